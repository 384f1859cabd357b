//! Editing a draft: completing `/commands` and `@paths`, and going back through earlier prompts.

use std::collections::HashSet;

use anyhow::Result;
use ws_api::layout::Pane;

use super::dialog::Choice;
use super::editor::{Editor, Motion};
use super::{App, Focus, prompt_history};
use crate::actions::{self, Action};
use crate::text;

/// A draft longer than this is not taken for the start of a command's name.
const MAX_COMMAND_BYTES: usize = 40;
/// An earlier prompt is searched by this many columns of its start.
const SEARCHED_WIDTH: usize = 400;

pub struct Completion {
    pub text: String,
    pub about: String,
    /// The name of the screen's action, if it is one.
    pub action: Option<&'static str>,
}

/// The way back through earlier prompts.
struct Recall {
    /// The draft that was being written is the last.
    prompts: Vec<String>,
    shown: usize,
}

#[derive(Default)]
pub struct Composer {
    /// The index of the selected completion.
    pub completion: usize,
    recall: Option<Recall>,
}

impl App {
    pub fn is_composing(&self) -> bool {
        let is_in_chat = self.focus == Focus::Pane && self.pane() == Pane::Chat && !self.is_lone_terminal;
        self.focus == Focus::Sessions || is_in_chat
    }

    pub fn draft(&self) -> &str {
        if self.focus == Focus::Sessions {
            self.list.editor.text()
        } else {
            self.local_state().map_or("", |state| state.editor.text())
        }
    }

    pub(super) fn draft_editor(&mut self) -> &mut Editor {
        if self.focus == Focus::Sessions { &mut self.list.editor } else { &mut self.local_state_mut().editor }
    }

    /// Changes the text that has the keyboard, if one does.
    pub fn edit(&mut self, change: impl FnOnce(&mut Editor)) {
        if self.dialog.is_some() {
            self.edit_dialog(change);
        } else if self.is_composing() {
            let was_command = self.draft().starts_with('/');
            change(self.draft_editor());
            if !was_command && self.draft().starts_with('/') {
                self.refresh_skills();
            }
            self.composer = Composer::default();
            let word = self.draft_editor().word_before_cursor().to_owned();
            self.search_files(&word);
        }
        self.invalidate();
    }

    pub fn take_edited_draft(&mut self, edited: Result<String>) {
        match edited {
            Ok(text) => self.edit(|editor| editor.set(&text.replace("\r\n", "\n"))),
            Err(error) => self.show_error(format!("{error:#}")),
        }
    }

    /// What the draft, or its last word, could be the start of.
    pub fn completions(&self) -> Vec<Completion> {
        if !self.is_composing() || self.dialog.is_some() || self.composer.recall.is_some() {
            return Vec::new();
        }
        if !self.files.matches.is_empty() {
            let completion = |text: &String| Completion { text: text.clone(), about: String::new(), action: None };
            return self.files.matches.iter().map(completion).collect();
        }
        match self.draft().strip_prefix('/') {
            Some(start) if start.len() < MAX_COMMAND_BYTES => self.command_completions(&start.to_lowercase()),
            _ => Vec::new(),
        }
    }

    /// The screen's actions come before the server's other commands, and a whole name before all.
    fn command_completions(&self, start: &str) -> Vec<Completion> {
        let mut found = Vec::new();
        let mut offer = |name: &str, about: &str, action| {
            if name.to_lowercase().starts_with(start) {
                found.push(Completion { text: format!("/{name}"), about: about.into(), action });
            }
        };
        for action in actions::all().filter(|action| action.is_command && (action.when)(self)) {
            offer(action.name, action.about, Some(action.name));
            for alias in action.aliases {
                offer(alias, action.about, Some(action.name));
            }
        }
        for command in &self.offer.commands {
            // An action that has nothing to act on hides the server's command too, but not an outside agent's.
            let is_hidden = actions::find_command(&command.name)
                .is_some_and(|action| !command.is_agents_own || (action.when)(self));
            if !is_hidden {
                offer(&command.name, &command.description, None);
            }
        }
        found.extend(self.skill_completions(start));
        found.sort_by_key(|completion| completion.text[1..] != *start);
        found
    }

    /// A skill is offered without its plugin's or its folder's name, where that is then still its alone.
    fn skill_completions(&self, start: &str) -> Vec<Completion> {
        let short = |name: &str| name.rsplit([':', ' ']).next().unwrap_or_default().to_owned();
        let is_taken = |name: &str| actions::find_command(name).is_some() || ws_api::command::find(name).is_some();
        let skills = &self.offer.skills;
        let mut found = Vec::new();
        for skill in skills.iter().filter(|_| !start.contains(' ')) {
            let short_name = short(&skill.name);
            if !short_name.starts_with(start) && !skill.name.starts_with(start) {
                continue;
            }
            let is_alone = skills.iter().filter(|other| short(&other.name) == short_name).count() == 1;
            let name = if is_taken(&skill.name) {
                format!("skill {}", skill.name)
            } else if is_alone && !is_taken(&short_name) && !start.contains(':') {
                short_name
            } else {
                skill.name.clone()
            };
            found.push(Completion { text: format!("/{name}"), about: skill.description.clone(), action: None });
        }
        found
    }

    /// The action that `/name` would run now.
    pub(super) fn available_command(&self, name: &str) -> Option<&'static Action> {
        actions::find_command(name).filter(|action| (action.when)(self))
    }

    pub fn complete(&mut self) {
        let completions = self.completions();
        let Some(Completion { text, .. }) = completions.get(self.composer.completion) else { return };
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

    /// Moves up or down: through completions, then through the draft's rows, then through earlier prompts.
    pub fn move_in_composer(&mut self, step: isize) {
        let count = self.completions().len();
        if count > 0 {
            self.composer.completion = (self.composer.completion + count).saturating_add_signed(step) % count;
        } else if !self.draft_editor().go_vertically(step) {
            self.recall_prompt(step);
        }
    }

    /// Offers what was sent before, the latest first, in place of the draft.
    pub fn search_prompts(&mut self) {
        let mut prompts = prompt_history::load(&self.paths.prompt_history());
        prompts.reverse();
        let mut seen = HashSet::new();
        prompts.retain(|prompt| seen.insert(prompt.clone()));
        if prompts.is_empty() {
            return self.show_info("Nothing has been sent yet");
        }
        let choice = |_: &App, prompt: &String| Choice::new(text::fit(prompt, SEARCHED_WIDTH), "");
        self.pick_from("Earlier messages", prompts, choice, |app, prompt| app.edit(|editor| editor.set(&prompt)));
    }

    fn recall_prompt(&mut self, step: isize) {
        let mut recall = self.composer.recall.take().unwrap_or_else(|| {
            let mut prompts = prompt_history::load(&self.paths.prompt_history());
            prompts.push(self.draft().into());
            Recall { shown: prompts.len() - 1, prompts }
        });
        let next = recall.shown.saturating_add_signed(step).min(recall.prompts.len() - 1);
        if next != recall.shown {
            recall.shown = next;
            self.draft_editor().set(&recall.prompts[next]);
        }
        self.composer.recall = Some(recall);
    }
}
