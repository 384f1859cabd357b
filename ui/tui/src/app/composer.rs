//! Sending a draft, completing `/commands`, and going back through earlier prompts.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use anyhow::Result;
use ws_agent::SessionId;
use ws_mux::composer::Typed;
use ws_mux::layout::Pane;
use ws_mux::protocol::{Options, Request, Sent, Target};

use super::editor::{Editor, Motion};
use super::{App, Focus};
use crate::actions::{self, Action};

const MAX_HISTORY: usize = 1000;
const MAX_REMEMBERED_BYTES: usize = 64 << 10;

pub struct Completion {
    pub text: String,
    pub about: String,
    pub action: Option<&'static str>,
}

#[derive(Default)]
pub struct Composer {
    /// Which completion is selected.
    pub completion: usize,
    /// What the `@path` at the cursor could become.
    files: Vec<String>,
    /// While going through history: the prompts, the draft last, and the one shown.
    recall: Option<(Vec<String>, usize)>,
}

impl App {
    pub fn is_composing(&self) -> bool {
        self.focus == Focus::Sessions || (self.focus == Focus::Pane && self.pane() == Pane::Chat && !self.is_solo)
    }

    pub fn draft(&self) -> &str {
        if self.focus == Focus::Sessions {
            self.list.editor.text()
        } else {
            self.seat().map_or("", |seat| seat.editor.text())
        }
    }

    fn draft_editor(&mut self) -> &mut Editor {
        if self.focus == Focus::Sessions { &mut self.list.editor } else { &mut self.seat_mut().editor }
    }

    /// Changes the text that has the keyboard, if one does.
    pub fn edit(&mut self, change: impl FnOnce(&mut Editor)) {
        if self.dialog.is_some() {
            self.edit_dialog(change);
        } else if self.is_composing() {
            change(self.draft_editor());
            let word = self.draft_editor().word_before_cursor().to_owned();
            self.composer = Composer { files: self.matching_files(&word), ..Composer::default() };
        }
        self.touch();
    }

    pub fn take_edited_draft(&mut self, edited: Result<String>) {
        match edited {
            Ok(text) => self.edit(|editor| editor.set(&text.replace("\r\n", "\n"))),
            Err(error) => self.complain(format!("{error:#}")),
        }
    }

    /// What the draft could be the start of.
    pub fn completions(&self) -> Vec<Completion> {
        let is_offered = self.is_composing() && self.dialog.is_none() && self.composer.recall.is_none();
        if is_offered && !self.composer.files.is_empty() {
            return self
                .composer
                .files
                .iter()
                .map(|name| Completion { text: name.clone(), about: String::new(), action: None })
                .collect();
        }
        let Some(start) = self.draft().strip_prefix('/').filter(|start| is_offered && start.len() < 40) else {
            return Vec::new();
        };
        let start = start.to_lowercase();
        let commands = actions::all().filter(|action| action.is_command && (action.when)(self));
        let names = commands
            .flat_map(|action| [Some(action.name), action.alias].into_iter().flatten().map(move |name| (name, action)));
        let own = names.map(|(name, action)| (name, action.about, Some(action.name)));
        let theirs = self
            .offer()
            .into_iter()
            .flat_map(|offer| &offer.commands)
            .filter(|(name, _)| self.own_command(name).is_none());
        let all = own.chain(theirs.map(|(name, about)| (name.as_str(), about.as_str(), None)));
        let completion = |(name, about, action): (&str, &str, _)| Completion {
            text: format!("/{name}"),
            about: about.into(),
            action,
        };
        let mut found: Vec<_> =
            all.filter(|(name, ..)| name.to_lowercase().starts_with(&start)).map(completion).collect();
        found.sort_by_key(|it| it.text[1..] != start);
        found
    }

    fn own_command(&self, name: &str) -> Option<&'static Action> {
        actions::find(&name.to_lowercase()).filter(|action| action.is_command && (action.when)(self))
    }

    pub fn complete(&mut self) {
        if let Some(Completion { text, .. }) = self.completions().get(self.composer.completion) {
            self.edit(|editor| {
                if text.starts_with('@') {
                    while !editor.word_before_cursor().is_empty() {
                        editor.delete(Motion::Left);
                    }
                    editor.insert(&format!("{text} "));
                } else {
                    editor.set(&format!("{text} "));
                }
            });
        }
    }

    /// Up or down: through completions, then through the draft's rows, then through history.
    pub fn move_in_composer(&mut self, step: isize) {
        let completions = self.completions().len();
        if completions > 0 {
            self.composer.completion =
                (self.composer.completion + completions).saturating_add_signed(step) % completions;
        } else if !self.draft_editor().go_vertically(step) {
            let (prompts, shown) = self.composer.recall.take().unwrap_or_else(|| {
                let prompts = [self.earlier_prompts(), vec![self.draft().into()]].concat();
                let last = prompts.len() - 1;
                (prompts, last)
            });
            let next = shown.saturating_add_signed(step).min(prompts.len() - 1);
            if next != shown {
                self.draft_editor().set(&prompts[next]);
            }
            self.composer.recall = Some((prompts, next));
        }
    }

    fn earlier_prompts(&self) -> Vec<String> {
        let file = std::fs::read_to_string(self.paths.prompt_history()).unwrap_or_default();
        let lines: Vec<_> = file.lines().collect();
        let latest = &lines[lines.len().saturating_sub(MAX_HISTORY)..];
        if lines.len() > 2 * MAX_HISTORY {
            _ = ws_pty::write_atomically(&self.paths.prompt_history(), (latest.join("\n") + "\n").as_bytes());
        }
        let mut prompts: Vec<String> = latest.iter().filter_map(|line| serde_json::from_str(line).ok()).collect();
        prompts.dedup();
        prompts
    }

    fn remember_prompt(&self, text: &str) {
        if text.len() <= MAX_REMEMBERED_BYTES
            && let Ok(mut file) =
                std::fs::File::options().create(true).append(true).mode(0o600).open(self.paths.prompt_history())
        {
            _ = file.write_all(&ws_pty::wire::to_line(&text).unwrap_or_default());
        }
    }

    pub fn send_draft(&mut self) {
        if self.draft_editor().follows('\\') {
            return self.edit(|editor| {
                editor.delete(Motion::Left);
                editor.insert("\n");
            });
        }
        let was_naming_file = !self.composer.files.is_empty();
        self.complete();
        if was_naming_file {
            return;
        }
        if self.draft().trim().is_empty() {
            return if self.focus == Focus::Sessions {
                self.open(self.list.selected)
            };
        }
        if !(matches!(Typed::parse(self.draft()), Typed::Message(_)) && self.ask_before_sending()) {
            self.submit_draft();
        }
    }

    pub fn submit_draft(&mut self) {
        let text = self.draft().trim_end().to_owned();
        let command = match Typed::parse(&text) {
            Typed::Slash { name, .. } if self.outside_agent().is_some() && self.own_command(name).is_none() => None,
            Typed::Slash { name, argument } => match actions::find(&name.to_lowercase())
                .filter(|action| action.is_command)
            {
                Some(action) if (action.when)(self) => Some((action, argument)),
                Some(_) => return self.complain(format!("/{name} has nothing to act on here")),
                None => {
                    return self
                        .complain(format!("There is no command /{name}; a space before the / sends it as a message"));
                }
            },
            _ => None,
        };
        self.edit(|editor| _ = editor.take());
        self.remember_prompt(&text);
        match command {
            Some((action, argument)) => (action.run)(self, argument),
            None => self.send(text),
        }
    }

    /// A name, a worktree and an objective are for one session; the other options are for all that this client starts.
    pub fn forget_one_time_options(&mut self) {
        let Options { agent, model, reasoning, permissions, environment, .. } = std::mem::take(&mut self.options);
        self.options = Options { agent, model, reasoning, permissions, environment, ..Options::default() };
    }

    pub fn target(&self, session: Option<SessionId>) -> Target {
        session.map_or_else(|| Target::New(self.origin.clone(), self.options.clone()), Target::from)
    }

    /// Sends text to the session in view, or starts one with it. If that fails, the text is the draft again.
    pub fn send(&mut self, text: String) {
        let is_from_list = self.focus == Focus::Sessions;
        let is_command = matches!(Typed::parse(&text), Typed::Slash { .. });
        let session =
            if is_from_list { self.list.selected.filter(|_| self.list.is_peeking || is_command) } else { self.current };
        if let Some(session) = session.filter(|id| id.machine() == super::HERE && self.paths.remote.is_none()) {
            self.mention(Request::TypeFrom { session, origin: self.origin.clone() });
        }
        let request = Request::Send { target: self.target(session), text: Some(text.clone()), unattended: false };
        self.with_transcript(|transcript, height, pen| transcript.scroll(isize::MAX, height, pen));
        self.ask_or(request, move |app, sent: Result<Sent, _>| match sent {
            Ok(Sent { session: id, notice, .. }) => {
                notice.into_iter().for_each(|notice| app.inform(notice));
                if session.is_none() {
                    app.forget_one_time_options();
                }
                match session {
                    None if is_from_list => app.list.selected = Some(id),
                    None => app.open(Some(id)),
                    Some(own) if own != id => app.open(Some(id)),
                    Some(_) => {}
                }
            }
            Err(refusal) => {
                if !is_command {
                    if is_from_list { &mut app.list.editor } else { &mut app.seat_in(session).editor }.restore(&text);
                }
                app.offer_remedy(refusal);
            }
        });
        if session.is_none() {
            self.hold_input();
        }
    }
}
