//! Pickers, prompts, confirmations and help. Only the person opens one, and it has the keyboard while it is open.

use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;

use super::App;
use super::editor::Editor;

/// What to do with the person's answer.
pub type Then = Box<dyn FnOnce(&mut App, String)>;

pub enum Dialog {
    Picker(Picker),
    Prompt(Prompt),
    Confirm {
        question: String,
        then: Then,
    },
    /// A question about a text that has to be read first. `then` gets the text.
    Agree {
        question: String,
        text: String,
        scroll: usize,
        then: Then,
    },
    Pages(Pages),
    Help {
        scroll: usize,
    },
    /// For a request that may be slow. Esc gives up on it.
    Busy(String),
}

/// Text to read, a page at a time.
pub struct Pages {
    /// Each with its title.
    pub pages: Vec<(String, String)>,
    pub at: usize,
    pub scroll: usize,
}

impl Pages {
    pub fn turn(&mut self, step: isize) {
        (self.at, self.scroll) = (self.at.saturating_add_signed(step).min(self.pages.len().saturating_sub(1)), 0);
    }
}

#[derive(Clone)]
pub struct Choice {
    pub value: String,
    pub label: String,
    pub note: String,
    pub keys: String,
}

impl Choice {
    pub fn new(value: impl Into<String>, note: impl Into<String>) -> Self {
        let value = value.into();
        Self { label: value.clone(), value, note: note.into(), keys: String::new() }
    }
}

pub struct Picker {
    pub title: String,
    pub query: Editor,
    choices: Vec<Choice>,
    /// Those that match, the best first.
    pub matches: Vec<Choice>,
    pub selected: usize,
    /// Shows a choice before it is taken. Cancelling reloads the look.
    pub preview: Option<fn(&mut App, &str)>,
    /// With no match, the query itself is the answer.
    pub takes_any: bool,
    then: Then,
}

pub struct Prompt {
    pub title: String,
    pub note: String,
    pub editor: Editor,
    pub is_secret: bool,
    then: Then,
}

impl Picker {
    pub fn new(
        title: &str,
        choices: Vec<Choice>,
        current: &str,
        then: impl FnOnce(&mut App, String) + 'static,
    ) -> Self {
        let selected = choices.iter().position(|choice| choice.value == current).unwrap_or(0);
        let (query, matches) = (Editor::default(), choices.clone());
        Self {
            title: title.into(),
            query,
            choices,
            matches,
            selected,
            preview: None,
            takes_any: false,
            then: Box::new(then),
        }
    }

    /// A match in the label counts for more than any in the note.
    fn filter(&mut self) {
        let (matcher, query) = (SkimMatcherV2::default().ignore_case(), self.query.text().trim());
        let score = |choice: &Choice| {
            let by_label = matcher
                .fuzzy_match(&choice.label, &query.replace(' ', ""))
                .map(|score| (1 + u8::from(choice.label == query), score));
            by_label.or_else(|| Some((0, matcher.fuzzy_match(&choice.note, query)?)))
        };
        let mut scored: Vec<_> = self.choices.iter().filter_map(|choice| Some((score(choice)?, choice))).collect();
        scored.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        (self.matches, self.selected) = (scored.into_iter().map(|(_, choice)| choice.clone()).collect(), 0);
    }
}

impl Prompt {
    pub fn new(title: &str, initial: &str, then: impl FnOnce(&mut App, String) + 'static) -> Self {
        Self {
            title: title.into(),
            note: String::new(),
            editor: Editor::with(initial),
            is_secret: false,
            then: Box::new(then),
        }
    }
}

impl App {
    pub fn pick(&mut self, picker: Picker) {
        self.dialog = Some(Dialog::Picker(picker));
    }

    pub fn pick_from<T: 'static>(
        &mut self,
        title: &str,
        mut items: Vec<T>,
        choice: impl Fn(&App, &T) -> Choice,
        then: impl FnOnce(&mut App, T) + 'static,
    ) {
        let choices =
            items.iter().enumerate().map(|(at, item)| Choice { value: at.to_string(), ..choice(self, item) }).collect();
        self.pick(Picker::new(title, choices, "", move |app, at| {
            if let Ok(at) = at.parse() {
                then(app, items.swap_remove(at));
            }
        }));
    }

    pub fn show_pages(&mut self, pages: Vec<(String, String)>) {
        self.dialog = Some(Dialog::Pages(Pages { pages, at: 0, scroll: 0 }));
    }

    pub fn prompt(&mut self, prompt: Prompt) {
        self.dialog = Some(Dialog::Prompt(prompt));
    }

    pub fn confirm(&mut self, question: String, then: impl FnOnce(&mut App) + 'static) {
        self.dialog = Some(Dialog::Confirm { question, then: Box::new(|app, _| then(app)) });
    }

    /// Asks about a text that has to be read first.
    pub fn agree(&mut self, question: &str, text: String, then: impl FnOnce(&mut App) + 'static) {
        let then: Then = Box::new(|app, _| then(app));
        self.dialog = Some(Dialog::Agree { question: question.into(), text, scroll: 0, then });
    }

    /// Whether the person is still waiting for the slow request that has just been answered.
    pub fn end_busy(&mut self) -> bool {
        self.dialog.take_if(|dialog| matches!(dialog, Dialog::Busy(_))).is_some()
    }

    pub(super) fn edit_dialog(&mut self, change: impl FnOnce(&mut Editor)) {
        match &mut self.dialog {
            Some(Dialog::Prompt(prompt)) => change(&mut prompt.editor),
            Some(Dialog::Picker(picker)) => {
                change(&mut picker.query);
                picker.filter();
                self.move_in_dialog(0);
            }
            _ => {}
        }
    }

    pub fn move_in_dialog(&mut self, step: isize) {
        match &mut self.dialog {
            Some(Dialog::Help { scroll } | Dialog::Agree { scroll, .. } | Dialog::Pages(Pages { scroll, .. })) => {
                *scroll = scroll.saturating_add_signed(step)
            }
            Some(Dialog::Picker(picker)) => {
                picker.selected =
                    picker.selected.saturating_add_signed(step).min(picker.matches.len().saturating_sub(1));
                if let Some((preview, choice)) = picker.preview.zip(picker.matches.get(picker.selected).cloned()) {
                    preview(self, &choice.value);
                }
            }
            _ => {}
        }
    }

    pub fn accept_dialog(&mut self) {
        match self.dialog.take() {
            Some(Dialog::Prompt(prompt)) => (prompt.then)(self, prompt.editor.text().into()),
            Some(Dialog::Agree { text, then, .. }) => then(self, text),
            Some(Dialog::Confirm { then, .. }) => then(self, String::new()),
            Some(Dialog::Picker(picker)) => {
                let typed =
                    Some(picker.query.text().trim().to_owned()).filter(|typed| picker.takes_any && !typed.is_empty());
                match picker.matches.get(picker.selected).map(|choice| choice.value.clone()).or(typed) {
                    Some(value) => (picker.then)(self, value),
                    None => self.pick(picker),
                }
            }
            busy @ Some(Dialog::Busy(_)) => self.dialog = busy,
            Some(Dialog::Pages(mut pages)) if pages.at + 1 < pages.pages.len() => {
                pages.turn(1);
                self.dialog = Some(Dialog::Pages(pages));
            }
            Some(Dialog::Help { .. } | Dialog::Pages(_)) | None => {}
        }
    }

    pub fn cancel_dialog(&mut self) {
        if matches!(self.dialog.take(), Some(Dialog::Picker(picker)) if picker.preview.is_some()) {
            self.reload_look();
        }
        self.touch();
    }
}
