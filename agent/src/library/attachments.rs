//! `@path` in a text, and the files and images that a person's message names.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pulldown_cmark::{Event as Markdown, Parser, Tag};
use ws_log::event::{Event, MessageContent};
use ws_sys::paths::Canonical;

use super::Library;
use crate::files::{DEFAULT_LINES, SeenFiles, image, numbered_lines};
use crate::safety::policy::{Need, Policy, Verdict};
use crate::safety::sandbox::expand;

const MAX_ATTACHMENTS: usize = 20;
const MAX_WORDS_A_LINE: usize = 200;
const IMAGE_ENDINGS: &[&str] = &["png", "jpg", "jpeg", "gif", "webp"];
const AFTER_A_PATH: &[char] = &['.', ',', ';', ':', '!', '?', ')', '*', '"', '\''];

/// What follows each `@` that starts a word outside code. Quotes hold a path with spaces together.
pub(super) fn mentions(text: &str) -> Vec<&str> {
    if !text.contains('@') {
        return Vec::new();
    }
    let is_code = |event: &Markdown| matches!(event, Markdown::Code(_) | Markdown::Start(Tag::CodeBlock(_)));
    let code: Vec<Range<usize>> =
        Parser::new(text).into_offset_iter().filter(|(event, _)| is_code(event)).map(|(_, span)| span).collect();
    let is_in_code =
        |at: usize| code.get(code.partition_point(|span| span.end <= at)).is_some_and(|span| span.start <= at);
    let starts_word =
        |at: usize| text[..at].chars().next_back().is_none_or(|before| before.is_whitespace() || "(*".contains(before));
    let path = |at: usize| match text[at + 1..].strip_prefix('"') {
        Some(quoted) => quoted.split(['"', '\n']).next(),
        None => text[at + 1..].split(char::is_whitespace).next().map(|word| word.trim_end_matches(AFTER_A_PATH)),
    };
    let signs = text.match_indices('@').map(|(at, _)| at).filter(|at| starts_word(*at) && !is_in_code(*at));
    signs.filter_map(path).filter(|path| !path.is_empty()).collect()
}

/// Terminals paste a dropped file's path bare, in quotes or with backslashes.
fn image_paths(text: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for line in text.lines() {
        let lower_case = line.to_lowercase();
        if !IMAGE_ENDINGS.iter().any(|ending| lower_case.contains(ending)) {
            continue;
        }
        // An apostrophe in the prose would upset a split of the whole line, so each word is read by itself.
        let starts = line.match_indices(['\'', '"', ' ']).map(|(at, _)| at).chain([0]);
        for start in starts.take(MAX_WORDS_A_LINE) {
            let Some(word) = shlex::Shlex::new(&line[start..]).next() else { continue };
            let path = word.trim_end_matches(AFTER_A_PATH).trim_start_matches("file://");
            if path.rsplit_once('.').is_some_and(|(_, ending)| IMAGE_ENDINGS.contains(&&*ending.to_lowercase())) {
                paths.push(path.into());
            }
        }
    }
    paths
}

/// Whether a path that has no link in it is in the project.
fn is_in_project(real: &Path, policy: &Policy) -> bool {
    policy.place.project.as_ref().is_some_and(|project| real.starts_with(project))
}

/// Text is attached only where the agent could read it anyway, since pasted logs have `@` too. An image may be anywhere,
/// unless the sender is `project_only`: then any file has to be in the project and readable, and others stay mere words.
pub fn attachments(
    message: &str,
    policy: &Policy,
    home: Option<&Path>,
    seen_files: &SeenFiles,
    project_only: bool,
) -> Result<Vec<Event>> {
    let mentioned = mentions(message);
    let dropped = image_paths(message);
    let mut events = Vec::new();
    let mut paths: Vec<PathBuf> = Vec::new();
    for name in mentioned.iter().copied().chain(dropped.iter().map(String::as_str)) {
        let Ok(path) = expand(name, home, &policy.place.cwd).canonical() else { continue };
        let is_readable = || matches!(policy.judge(Need::Read(path.clone())), Verdict::Allow(_));
        let is_out_of_reach = project_only && !(is_in_project(&path, policy) && is_readable());
        if is_out_of_reach || !path.is_file() || paths.contains(&path) {
            continue;
        }
        paths.push(path.clone());
        ensure!(paths.len() <= MAX_ATTACHMENTS, "a message can name at most {MAX_ATTACHMENTS} files");
        let failure = || format!("cannot attach {name}");
        let content = if let Some(image) = image::read(&path).with_context(failure)? {
            MessageContent { text: format!("<image path={name:?}/>"), images: vec![image] }
        } else if mentioned.contains(&name) && is_readable() {
            seen_files.remember_as_it_is(&path);
            let lines = numbered_lines(&path, 1, DEFAULT_LINES).with_context(failure)?;
            MessageContent::from(format!("<file path={name:?}>\n{}</file>", lines.text))
        } else {
            continue;
        };
        events.push(Event::Attached { name: name.into(), content });
    }
    Ok(events)
}

impl Library {
    /// Outside agents attach files by themselves, in code too. This puts a backslash before each `@` that could lead one of
    /// them out of the project.
    pub fn escape_outside_mentions(&self, text: &str, policy: &Policy) -> String {
        const MAX_PATH_CHARS: usize = 1024;
        const MAX_CHECKED: usize = 1000;
        let stays_inside = |name: &str| {
            let path = expand(name, self.home.as_deref(), &policy.place.cwd);
            let nearest = path.ancestors().find_map(|part| part.canonical().ok());
            nearest.is_some_and(|real| is_in_project(&real, policy))
        };
        let starts_word =
            |at: usize| !text[..at].ends_with(|before: char| before.is_ascii_alphanumeric() || before == '\\');
        let mut escaped = String::new();
        let mut copied = 0;
        for (count, (at, _)) in text.match_indices('@').filter(|(at, _)| starts_word(*at)).enumerate() {
            let is_harmless = count < MAX_CHECKED && {
                let rest: String = text[at + 1..].chars().take(MAX_PATH_CHARS).collect();
                let whole = match rest.strip_prefix('"') {
                    Some(quoted) => quoted.split('"').next(),
                    None => rest.split(char::is_whitespace).next(),
                };
                let whole = whole.unwrap_or_default();
                // Some take `#L10` for a line's number, and what ends a sentence for no part of the path.
                let bare =
                    whole.split('#').next().unwrap_or_default().trim_end_matches(|last: char| !last.is_alphanumeric());
                whole.len() < MAX_PATH_CHARS - 1 && !whole.contains('\\') && stays_inside(whole) && stays_inside(bare)
            };
            if !is_harmless {
                escaped.extend([&text[copied..at], "\\"]);
                copied = at;
            }
        }
        escaped + &text[copied..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_at_sign_outside_code_that_starts_a_word_is_a_mention() {
        let text = "See @a.md, (@b/c_d_e.md) and @\"f g.md\". Not me@h.md, `@i.md` or\n```\n@j.md\n```\n@~/k.md";
        assert_eq!(mentions(text), ["a.md", "b/c_d_e.md", "f g.md", "~/k.md"]);
    }

    #[test]
    fn a_dropped_image_is_found_however_the_terminal_quotes_it() {
        for line in ["what's in '/a b/c.PNG'?", r"what's in /a\ b/c.PNG", "\"/a b/c.PNG\" shows it"] {
            assert!(image_paths(line).contains(&"/a b/c.PNG".into()), "{line}");
        }
    }

    #[test]
    fn any_text_gives_mentions_that_are_in_it() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String =
                (0..30).filter_map(|_| rng.choice(["@", "`", "\"", " ", "\n", "é", "a", "```", "("])).collect();
            assert!(mentions(&text).iter().all(|path| text.contains(path) && !path.contains('\n')), "{text:?}");
        }
    }
}
