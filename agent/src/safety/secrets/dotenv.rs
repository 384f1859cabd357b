//! Finding a project's `.env` files, and the secrets in them.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use super::variables::{is_secret, looks_random};
use crate::safety::locate::readable_entries;

const MAX_DEPTH: usize = 3;
const MAX_FOLDERS: usize = 3000;
/// The endings of files that show what a real one should hold.
const EXAMPLES: &[&str] = &["example", "sample", "template", "dist", "defaults", "schema"];
const NOT_SEARCHED: &[&str] = &["node_modules", "target", "vendor", "venv", "__pycache__", "dist", "build"];

struct Unsearched {
    folder: PathBuf,
    levels_left: usize,
}

pub fn is_dotenv(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_named_so =
        [".env", ".envrc", ".dev.vars"].contains(&name.as_str()) || name.starts_with(".env.") || name.ends_with(".env");
    is_named_so && !name.split('.').any(|part| EXAMPLES.contains(&part))
}

/// Finds the `.env` files in `root`, and with `goes_deep` those a few folders below it.
pub fn files_in(root: &Path, goes_deep: bool) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let levels_left = if goes_deep { MAX_DEPTH } else { 0 };
    let mut folders = VecDeque::from([Unsearched { folder: root.into(), levels_left }]);
    for _ in 0..MAX_FOLDERS {
        let Some(Unsearched { folder, levels_left }) = folders.pop_front() else { break };
        for entry in readable_entries(&folder) {
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if levels_left > 0 && !name.starts_with('.') && !NOT_SEARCHED.contains(&&*name) {
                    folders.push_back(Unsearched { folder: entry.path(), levels_left: levels_left - 1 });
                }
            } else if name.contains(['v', 'V']) && is_dotenv(&name) {
                found.push(entry.path());
            }
        }
    }
    found
}

/// Lists each secret's name and value. A value is as it is written, which is the form that a command would print.
///
/// A parser of the format would expand variables and stop at the first line that it does not understand.
pub fn secrets_in(text: &str) -> Vec<(String, String)> {
    let mut found = Vec::new();
    let mut lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']);
    while let Some(line) = lines.next() {
        // A key that is commented out is still a key.
        let Some((name, rest)) = line.trim_start_matches([' ', '\t', '#']).split_once('=') else { continue };
        let name = name.trim().trim_start_matches("export ").trim();
        let rest = rest.trim();
        let mut values = Vec::new();
        match rest.chars().next().filter(|first| "\"'`".contains(*first)) {
            None => values.push(rest.split(" #").next().unwrap_or_default().trim()),
            Some(quote) => {
                // A value goes on over the lines up to its closing quote, unless it is commented out.
                let is_comment = line.trim_start().starts_with('#');
                let mut piece = &rest[1..];
                loop {
                    if let Some(end) = piece.rfind(quote) {
                        values.push(&piece[..end]);
                        break;
                    }
                    values.push(piece);
                    if is_comment {
                        break;
                    }
                    let Some(next) = lines.next() else { break };
                    piece = next;
                }
            }
        }
        let is_plain_name = !name.is_empty() && !name.contains(char::is_whitespace);
        if is_plain_name && values.iter().any(|value| is_secret(name, value) || looks_random(value)) {
            let literal = values.into_iter().filter(|value| !value.is_empty() && !value.starts_with('$'));
            found.extend(literal.map(|value| (name.to_owned(), value.to_owned())));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_people_save_it_gives_the_same_secrets() {
        let text = "\u{feff}export api_key = 'a b'\r\n\r\nPORT=3000\r# OLD_TOKEN=gone\nnot a line\nSECRET=x # why\n\
                    PRIVATE=\"one\ntwo\"\nOTHER_KEY=${API_KEY}\nID=4f9a1c7e2b8d6f3a5c0e9b7d1f";
        let values: Vec<_> = secrets_in(text).into_iter().map(|(_, value)| value).collect();
        assert_eq!(values, ["a b", "gone", "x", "one", "two", "4f9a1c7e2b8d6f3a5c0e9b7d1f"]);
        assert!(is_dotenv(".ENV.local") && is_dotenv("prod.env") && !is_dotenv(".env.example") && !is_dotenv("env.rs"));
    }
}
