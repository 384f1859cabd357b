//! How paths are written in a message to a person.

use std::path::Path;

/// How many paths a message names before it only counts them.
const MAX_NAMED: usize = 20;

/// Lists paths for a sentence, as in "a, b, and 3 more".
pub fn name_some<P: AsRef<Path>>(paths: &[P]) -> String {
    let mut names: Vec<_> = paths.iter().take(MAX_NAMED).map(|path| printable(path.as_ref())).collect();
    if paths.len() > MAX_NAMED {
        names.push(format!("and {} more", paths.len() - MAX_NAMED));
    }
    names.join(", ")
}

/// A file's name may hold a line break or an escape, which must not pass for part of the message.
pub fn printable(path: &Path) -> String {
    let name = path.to_string_lossy();
    if name.contains(char::is_control) { format!("{name:?}") } else { name.into_owned() }
}
