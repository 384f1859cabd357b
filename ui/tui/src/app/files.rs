//! Completing `@path` in a draft, from the files that the session's server finds.
//!
//! One search is on its way at a time. Text can be typed meanwhile, but a key that could take a completion waits until
//! the matches are those of the word as it stands.

use ws_api::composer::Typed;
use ws_api::project::{FileView, SearchFiles};
use ws_api::{Machine, Millis, Paging, SessionId};

use super::App;
use super::calls::MAX_HOLD;

const MAX_MATCHES: u32 = 50;

#[derive(Clone, PartialEq)]
struct Query {
    machine: Machine,
    session: Option<SessionId>,
    text: String,
}

#[derive(Default)]
pub struct FileSearch {
    /// It is `None` unless the word before the cursor starts with `@`.
    wanted: Option<Query>,
    is_asking: bool,
    /// While the matches are out of date, keys wait until this time at most.
    pub deadline: Option<Millis>,
    /// What the word could become, the likeliest first.
    pub matches: Vec<String>,
}

/// There are none once the word is a file's whole name.
fn mentions(files: &[FileView], typed: &str) -> Vec<String> {
    if files.iter().any(|file| file.path == typed) {
        return Vec::new();
    }
    let mention =
        |FileView { path }: &FileView| if path.contains(' ') { format!("@\"{path}\"") } else { format!("@{path}") };
    files.iter().map(mention).collect()
}

impl App {
    /// Takes the word before the cursor, after each change of the draft.
    pub(super) fn search_files(&mut self, word: &str) {
        let is_shell = matches!(Typed::parse(self.draft()), Typed::Shell { .. });
        let Some(text) = word.strip_prefix('@').filter(|_| !is_shell) else { return self.end_file_search() };
        let query = Query { machine: self.machine(), session: self.recipient_id(), text: text.into() };
        self.files.wanted = Some(query);
        self.files.deadline = Some(self.now + MAX_HOLD);
        self.ask_for_files();
    }

    pub(super) fn end_file_search(&mut self) {
        self.files = FileSearch { is_asking: self.files.is_asking, ..FileSearch::default() };
    }

    fn ask_for_files(&mut self) {
        let Some(query) = self.files.wanted.clone().filter(|_| !self.files.is_asking) else { return };
        self.files.is_asking = true;
        let params = SearchFiles {
            query: query.text.clone(),
            location: query.session.into(),
            paging: Paging::first(MAX_MATCHES),
        };
        self.try_ask_on(query.machine, params, move |app, found| {
            app.files.is_asking = false;
            if app.files.wanted.as_ref() != Some(&query) {
                return app.ask_for_files();
            }
            app.files.deadline = None;
            app.composer.completion = 0;
            app.files.matches = match found {
                Ok(page) => mentions(&page.items, &query.text),
                Err(error) => {
                    tracing::debug!(code = error.code.name(), "cannot search for files");
                    Vec::new()
                }
            };
        });
    }
}
