//! Naming the files that a model may have meant by a path that does not exist.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{CallContext, blocking};
use crate::files::paths::files_in;
use crate::safety::locate::readable_entries;
use crate::safety::policy::{Need, Verdict};

const MAX_NAMED: usize = 3;
/// The project is looked through for a file of the same name only this far.
const MAX_WALKED: usize = 20_000;
const LEAST_SIMILARITY: f64 = 0.75;

struct Candidate {
    /// The path as the agent's commands see it.
    path: PathBuf,
    /// This is 1 for a name that looks the same to a person.
    similarity: f64,
}

/// Fails if nothing is at a judged path, and then names what is near it.
pub(super) async fn ensure_exists(context: &CallContext<'_>, name: &str) -> Result<()> {
    let policy = &context.policy;
    if !matches!(context.judged(name)?.try_exists(), Ok(false)) {
        return Ok(());
    }
    let wanted = context.resolve(name)?;
    let folder = wanted.ancestors().find(|folder| policy.on_host(folder).exists()).unwrap_or(Path::new("/")).to_owned();
    let folder_on_host = policy.on_host(&folder);
    let project = policy.place.project.clone().filter(|project| wanted.starts_with(project));
    let finding = blocking(move || {
        let mut found = Vec::new();
        for Candidate { path, similarity } in beside(&folder_on_host, wanted.strip_prefix(&folder)?) {
            found.push(Candidate { path: folder.join(path), similarity });
        }
        if let Some(project) = project
            && found.is_empty()
        {
            found = elsewhere(&project, &wanted);
        }
        found.sort_by(|a, b| b.similarity.total_cmp(&a.similarity).then_with(|| a.path.cmp(&b.path)));
        Ok(found)
    });
    // A person who let it use one path has not let it list the folder. A name that looks the same tells it nothing new.
    let may_name = |it: &Candidate| {
        (it.similarity == 1.0 && !policy.rules.hides(&it.path))
            || matches!(policy.judge(Need::Read(it.path.clone())), Verdict::Allow(_))
    };
    let spell = |it: Candidate| spelled_out(it.path.strip_prefix(&policy.place.cwd).unwrap_or(&it.path));
    let names: Vec<_> = finding.await?.into_iter().filter(may_name).take(MAX_NAMED).map(spell).collect();
    if names.is_empty() {
        bail!("{name} does not exist");
    }
    bail!("{name} does not exist. Did you mean {}?", names.join(" or "))
}

/// The paths below `folder` that are like `wanted`, step by step. No link to a folder is followed.
fn beside(folder: &Path, wanted: &Path) -> Vec<Candidate> {
    let mut steps = wanted.iter();
    let Some(step) = steps.next() else { return Vec::new() };
    let step = as_it_looks(&step.to_string_lossy());
    let rest = steps.as_path();
    let mut found = Vec::new();
    for entry in readable_entries(folder) {
        let name = PathBuf::from(entry.file_name());
        let similarity = similarity(&step, &as_it_looks(&name.to_string_lossy()));
        if similarity < LEAST_SIMILARITY {
            continue;
        }
        if rest.as_os_str().is_empty() {
            found.push(Candidate { path: name, similarity });
        } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            for below in beside(&entry.path(), rest) {
                found.push(Candidate { path: name.join(below.path), similarity: similarity * below.similarity });
            }
        }
    }
    found
}

/// The project's files with the wanted name, in other folders.
fn elsewhere(project: &Path, wanted: &Path) -> Vec<Candidate> {
    let name_of = |path: &Path| as_it_looks(&path.file_name().unwrap_or_default().to_string_lossy());
    let name = name_of(wanted);
    let mut found = Vec::new();
    for path in files_in(project).take(MAX_WALKED).map(|file| project.join(file)) {
        if name_of(&path) == name {
            let closeness = strsim::normalized_levenshtein(&path.to_string_lossy(), &wanted.to_string_lossy());
            found.push(Candidate { path, similarity: closeness });
        }
    }
    found
}

fn similarity(wanted: &str, found: &str) -> f64 {
    let spelling = strsim::normalized_damerau_levenshtein(wanted, found);
    let stem = Path::new(wanted).file_stem();
    let differs_only_in_extension = stem == Path::new(found).file_stem() || stem == Some(found.as_ref());
    if differs_only_in_extension { spelling.max(LEAST_SIMILARITY) } else { spelling }
}

/// Whether a character has no width of its own, as a combining accent has not.
fn is_unseen(character: char) -> bool {
    matches!(character, '\u{300}'..='\u{36f}' | '\u{3099}' | '\u{309a}' | '\u{ad}' | '\u{200b}'..='\u{200f}')
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{fe0f}' | '\u{feff}')
}

/// The ASCII character that a model writes for a typographic space, quote or dash. Any other stays.
pub(super) fn typed_as(character: char) -> char {
    match character {
        '‘' | '’' | '‚' | '‛' | 'ʼ' => '\'',
        '“' | '”' | '„' | '‟' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        _ if character.is_whitespace() => ' ',
        _ => character,
    }
}

fn as_it_looks(name: &str) -> String {
    name.trim().chars().filter(|it| !is_unseen(*it)).map(typed_as).flat_map(char::to_lowercase).collect()
}

/// A JSON string, in which what a model would take for another character is an escape that it can copy.
fn spelled_out(path: &Path) -> String {
    let mut spelled = String::new();
    for character in serde_json::Value::from(path.to_string_lossy()).to_string().chars() {
        let is_korean_letter_part = ('\u{1100}'..='\u{11ff}').contains(&character);
        if is_unseen(character) || typed_as(character) != character || is_korean_letter_part {
            spelled += &format!("\\u{:04x}", u32::from(character));
        } else {
            spelled.push(character);
        }
    }
    spelled
}
