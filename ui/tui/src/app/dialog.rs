//! Pickers, prompts, confirmations and help. Only the person opens one, and it has the keyboard while it is open.

use super::App;
use super::editor::Editor;
pub use super::picker::{Choice, Picker};

/// What to do with the text that the person has chosen or typed.
pub(super) type OnAnswer = Box<dyn FnOnce(&mut App, String)>;
type OnYes = Box<dyn FnOnce(&mut App)>;

pub enum Dialog {
    Picker(Picker),
    Prompt(Prompt),
    Confirm {
        question: String,
        then: OnYes,
    },
    /// A question about a text that has to be read first.
    Agree {
        page: Page,
        scroll: usize,
        then: OnYes,
    },
    Pages(Pages),
    Help {
        scroll: usize,
        /// The words that a row must have. It is `None` until the person presses `/`.
        query: Option<Editor>,
    },
    /// This shows during a call that may be slow. Esc gives up on it.
    Busy(String),
}

pub struct Page {
    pub title: String,
    pub text: String,
}

/// Text to read, a page at a time.
pub struct Pages {
    pub pages: Vec<Page>,
    pub current: usize,
    pub scroll: usize,
}

impl Pages {
    pub fn turn(&mut self, step: isize) {
        self.current = self.current.saturating_add_signed(step).min(self.pages.len().saturating_sub(1));
        self.scroll = 0;
    }
}

pub struct Prompt {
    pub title: String,
    pub note: String,
    pub editor: Editor,
    pub is_secret: bool,
    then: OnAnswer,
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

    /// Opens a picker whose answer is one of `items`.
    pub fn pick_from<T: 'static>(
        &mut self,
        title: &str,
        mut items: Vec<T>,
        choice: impl Fn(&App, &T) -> Choice,
        then: impl FnOnce(&mut App, T) + 'static,
    ) {
        let numbered = |(index, item): (usize, &T)| Choice { value: index.to_string(), ..choice(self, item) };
        let choices = items.iter().enumerate().map(numbered).collect();
        self.pick(Picker::new(title, choices, "", move |app, index| {
            if let Ok(index) = index.parse() {
                then(app, items.swap_remove(index));
            }
        }));
    }

    pub fn show_text(&mut self, title: &str, text: String) {
        self.show_pages(vec![Page { title: title.into(), text }], 0);
    }

    pub fn show_pages(&mut self, pages: Vec<Page>, first: usize) {
        let current = first.min(pages.len().saturating_sub(1));
        self.dialog = Some(Dialog::Pages(Pages { pages, current, scroll: 0 }));
    }

    pub fn prompt(&mut self, prompt: Prompt) {
        self.dialog = Some(Dialog::Prompt(prompt));
    }

    pub fn confirm(&mut self, question: String, then: impl FnOnce(&mut App) + 'static) {
        self.dialog = Some(Dialog::Confirm { question, then: Box::new(then) });
    }

    /// Asks about a text that has to be read first.
    pub fn agree(&mut self, question: &str, text: String, then: impl FnOnce(&mut App) + 'static) {
        let page = Page { title: question.into(), text };
        self.dialog = Some(Dialog::Agree { page, scroll: 0, then: Box::new(then) });
    }

    /// Closes [`Dialog::Busy`]. It gives false if the person has given up on the call that has just been answered.
    pub fn end_busy(&mut self) -> bool {
        self.dialog.take_if(|dialog| matches!(dialog, Dialog::Busy(_))).is_some()
    }

    pub(super) fn edit_dialog(&mut self, change: impl FnOnce(&mut Editor)) {
        match &mut self.dialog {
            Some(Dialog::Prompt(prompt)) => change(&mut prompt.editor),
            Some(Dialog::Help { scroll, query: Some(query) }) => {
                change(query);
                *scroll = 0;
            }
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
            Some(Dialog::Help { scroll, .. } | Dialog::Agree { scroll, .. } | Dialog::Pages(Pages { scroll, .. })) => {
                *scroll = scroll.saturating_add_signed(step);
            }
            Some(Dialog::Picker(picker)) => {
                picker.step(step);
                if let Some(preview) = picker.preview
                    && let Some(value) = picker.selected_value()
                {
                    preview(self, &value);
                }
            }
            _ => {}
        }
    }

    pub fn accept_dialog(&mut self) {
        match self.dialog.take() {
            Some(Dialog::Prompt(prompt)) => (prompt.then)(self, prompt.editor.text().into()),
            Some(Dialog::Agree { then, .. } | Dialog::Confirm { then, .. }) => then(self),
            Some(Dialog::Picker(picker)) => match picker.answer() {
                Some(answer) => (picker.then)(self, answer),
                None => self.pick(picker),
            },
            busy @ Some(Dialog::Busy(_)) => self.dialog = busy,
            Some(Dialog::Pages(mut pages)) if pages.current + 1 < pages.pages.len() => {
                pages.turn(1);
                self.dialog = Some(Dialog::Pages(pages));
            }
            Some(Dialog::Help { .. } | Dialog::Pages(_)) | None => {}
        }
    }

    pub fn cancel_dialog(&mut self) {
        if let Some(Dialog::Picker(Picker { preview: Some(_), .. })) = self.dialog.take() {
            self.reload_look();
        }
        self.invalidate();
    }
}
