//! Completing `@path` in a draft.

use std::path::PathBuf;

use ws_agent::event::Millis;
use ws_mux::composer::Typed;

use super::App;

const MAX_FILES: usize = 50_000;
const MAX_MATCHES: usize = 50;
const FRESH_FOR: Millis = 5000;

#[derive(Default)]
pub struct FileList {
    folder: PathBuf,
    read_at: Millis,
    names: Vec<String>,
}

impl App {
    /// For the word before the cursor, the likeliest first. None once it is a file's whole name.
    pub(super) fn matching_files(&mut self, word: &str) -> Vec<String> {
        let is_shell = matches!(Typed::parse(self.draft()), Typed::Shell { .. });
        let Some(typed) = word.strip_prefix('@').filter(|_| !is_shell && self.is_here()) else { return Vec::new() };
        let folder = self.addressee().map_or(&self.origin.cwd, |session| &session.cwd).clone();
        if self.files.folder != folder || self.now - self.files.read_at > FRESH_FOR {
            let names = ws_agent::place::files_in(&folder).take(MAX_FILES).collect();
            self.files = FileList { folder, read_at: self.now, names };
        }
        if self.files.names.iter().any(|name| name == typed) {
            return Vec::new();
        }
        let wanted = typed.to_lowercase();
        let rank = |name: &String| {
            let lower = name.to_lowercase();
            lower
                .contains(&wanted)
                .then(|| (!lower.rsplit('/').next().unwrap_or_default().starts_with(&wanted), name.len()))
        };
        let mut found: Vec<_> = self.files.names.iter().filter_map(|name| Some((rank(name)?, name))).collect();
        found.sort();
        let mention = |name: &String| if name.contains(' ') { format!("@\"{name}\"") } else { format!("@{name}") };
        found.into_iter().take(MAX_MATCHES).map(|(_, name)| mention(name)).collect()
    }
}
