//! The files of a project that an outside agent would obey as soon as it starts there. None of those agents asks first.

use std::path::{Path, PathBuf};

use ws_sys::paths::Canonical;

use super::Recipe;
use crate::files::read_text;
use crate::library::Trust;
use ws_log::place::Place;

/// Returns what a person is shown of a file, and agrees to.
fn text_of(path: &Path, project: &Path) -> Option<String> {
    let real = path.canonical().ok()?;
    if !real.starts_with(project) {
        return Some(format!("(a link to {})", real.display()));
    }
    if let Ok(text) = read_text(&real) {
        return text;
    }
    let metadata = real.metadata().ok()?;
    Some(format!("({} bytes that cannot be shown, changed at {:?})", metadata.len(), metadata.modified().ok()?))
}

/// Lists the files that the person has not agreed to, each by its path in the project and with its text.
///
/// Agents look in every folder from their own up to the project's.
pub fn untrusted(recipe: &Recipe, place: &Place, trust: &Trust) -> Vec<(PathBuf, String)> {
    let Some(project) = &place.project else { return Vec::new() };
    let mut files = Vec::new();
    for folder in place.cwd.ancestors().take_while(|folder| folder.starts_with(project)) {
        for top in recipe.project_files.iter().map(|name| folder.join(name)).filter(|top| top.exists()) {
            let mut walk = ignore::WalkBuilder::new(top);
            walk.standard_filters(false)
                .sort_by_file_name(Ord::cmp)
                .filter_entry(|entry| entry.file_name() != "node_modules");
            for entry in walk.build().flatten().filter(|entry| entry.path_is_symlink() || !entry.path().is_dir()) {
                let name = entry.path().strip_prefix(project).unwrap_or(entry.path());
                if let Some(text) = text_of(entry.path(), project)
                    && !trust.covers(name, &text)
                {
                    files.push((name.to_owned(), text));
                }
            }
        }
    }
    files
}
