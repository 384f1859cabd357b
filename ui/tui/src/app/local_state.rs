//! What this client keeps of each session: its draft, its panes and its unsent comments. All outlast the window.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, ErrorKind};
use std::path::Path;

use serde::{Deserialize, Serialize};
use ws_api::layout::Pane;
use ws_api::{Machine, Millis, SessionId, TerminalId};

use super::editor::Editor;
use super::review::{Anchor, Comments, Looked};
use super::{App, Focus};
use ws_api::review::ChangedFile;

const SAVE_DELAY: Millis = 1000;

#[derive(Default)]
pub struct LocalState {
    pub editor: Editor,
    /// The focused pane comes first, and then those that had the focus before it.
    pub panes: Vec<Pane>,
    /// The popup that is over them.
    pub popup: Option<TerminalId>,
    /// The terminals in panes that have been on the screen since they ended.
    pub seen_endings: BTreeSet<TerminalId>,
    /// The comments on the changes of each of the session's agents.
    pub comments: BTreeMap<SessionId, Comments>,
    /// What has been seen of each one's changes.
    pub looked: BTreeMap<SessionId, Looked>,
    saved: Saved,
}

/// The form on disk.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Saved {
    draft: String,
    panes: Vec<Pane>,
    popup: Option<TerminalId>,
    seen_endings: BTreeSet<TerminalId>,
    comments: Vec<SavedComment>,
    looked: BTreeMap<SessionId, Looked>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct SavedComment {
    agent: SessionId,
    anchor: Anchor,
    text: String,
}

impl Saved {
    fn read(path: &Path, machine: Machine) -> io::Result<Self> {
        match std::fs::read(path) {
            Ok(json) => Ok(machine.reading(|| serde_json::from_slice(&json))?),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(error),
        }
    }

    fn write(&self, path: &Path) -> io::Result<()> {
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder)?;
        }
        ws_sys::files::write_atomically(path, &serde_json::to_vec(self)?)
    }
}

impl LocalState {
    fn load(path: &Path, machine: Machine) -> Self {
        let saved = Saved::read(path, machine).unwrap_or_else(|error| {
            tracing::warn!(path = %path.display(), kind = %error.kind(), "cannot read a saved draft");
            Saved::default()
        });
        let mut comments: BTreeMap<_, Comments> = BTreeMap::new();
        for comment in &saved.comments {
            comments.entry(comment.agent).or_default().insert(comment.anchor.clone(), comment.text.clone());
        }
        Self {
            editor: Editor::with(&saved.draft),
            panes: saved.panes.clone(),
            popup: saved.popup,
            seen_endings: saved.seen_endings.clone(),
            comments,
            looked: saved.looked.clone(),
            saved,
        }
    }

    fn to_saved(&self) -> Saved {
        let mut comments = Vec::new();
        for (agent, own) in &self.comments {
            for (anchor, text) in own {
                comments.push(SavedComment { agent: *agent, anchor: anchor.clone(), text: text.clone() });
            }
        }
        Saved {
            draft: self.editor.text().into(),
            panes: self.panes.clone(),
            popup: self.popup,
            seen_endings: self.seen_endings.clone(),
            comments,
            looked: self.looked.clone(),
        }
    }
}

#[derive(Default)]
pub struct LocalStates {
    /// `None` is the session that has not been started yet.
    by_session: HashMap<Option<SessionId>, LocalState>,
    pub save_at: Option<Millis>,
}

impl App {
    pub fn local_state(&self) -> Option<&LocalState> {
        self.local_states.by_session.get(&self.current)
    }

    pub fn local_state_mut(&mut self) -> &mut LocalState {
        self.local_state_in(self.current)
    }

    pub(super) fn local_state_in(&mut self, session: Option<SessionId>) -> &mut LocalState {
        self.local_states.save_at.get_or_insert(self.now + SAVE_DELAY);
        let machine = session.unwrap_or_default().machine();
        let load = || LocalState::load(&self.servers[machine.0].paths.seat(session), machine);
        self.local_states.by_session.entry(session).or_insert_with(load)
    }

    /// Notes that the review's file has been shown.
    pub(super) fn note_look(&mut self) {
        let Some(review) = self.review.as_ref().filter(|_| self.focus == Focus::Review) else { return };
        let agent = review.agent;
        let is_known = |file: &&ChangedFile| self.looked_at(agent).is_some_and(|looked| looked.has_file(file));
        if let Some(file) = review.shown_file().filter(|file| !is_known(file)).cloned() {
            self.local_state_mut().looked.entry(agent).or_default().add(&file);
        }
    }

    pub fn looked_at(&self, agent: SessionId) -> Option<&Looked> {
        self.local_state()?.looked.get(&agent)
    }

    pub fn save_drafts(&mut self) {
        if self.exit_message.is_some() && !self.list.editor.text().is_empty() {
            let unsent = self.list.editor.take();
            self.local_state_in(None).editor.restore(&unsent);
        }
        self.local_states.save_at = None;
        for (session, state) in &mut self.local_states.by_session {
            let current = state.to_saved();
            if current == state.saved || session.is_some_and(|id| self.removed_sessions.contains(&id)) {
                continue;
            }
            let machine = session.unwrap_or_default().machine();
            let path = self.servers[machine.0].paths.seat(*session);
            match current.write(&path) {
                Ok(()) => state.saved = current,
                Err(error) => tracing::warn!(path = %path.display(), %error, "cannot save a draft"),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ws_api::review::{DiffLine, LineKind};

    use super::*;

    #[test]
    fn a_comment_that_the_first_release_saved_attaches_to_its_line() {
        let json = r#"{"draft":"","panes":["chat"],"comments":[
            {"agent":"s1","anchor":{"path":"src/a.rs","number":8,"text":"-old"},"text":"keep it"},
            {"agent":"s1","anchor":{"path":"src/a.rs","number":0,"text":"@@ -8 +8 @@"},"text":"this hunk"}]}"#;
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("s1.json");
        std::fs::write(&path, json).unwrap();
        let comments = &LocalState::load(&path, Machine(0)).comments[&SessionId(1)];

        let line = |kind, number, text: &str| DiffLine { kind, number, text: text.into(), changed_words: Vec::new() };
        let lines = vec![
            line(LineKind::Hunk, None, "@@ -8 +8 @@"),
            line(LineKind::Removed, Some(8), "old"),
            line(LineKind::Added, Some(8), "old"),
        ];
        let file = ChangedFile { path: "src/a.rs".into(), added: 1, removed: 1, lines, ..ChangedFile::default() };
        let said: Vec<_> = file.lines.iter().map(|line| comments.get(&Anchor::new(&file, line)).cloned()).collect();
        assert_eq!(said, [Some("this hunk".into()), Some("keep it".into()), None]);
    }
}
