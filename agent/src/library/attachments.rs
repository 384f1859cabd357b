//! `@path` in a text, and the files and images that a person's message names.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pulldown_cmark::{Event as Markdown, Parser, Tag};

use crate::event::{Event, Said};

use crate::safety::policy::{Need, Policy, Verdict};
use crate::safety::sandbox::expand;
use crate::tools::{SeenFiles, read};

const MAX_ATTACHMENTS: usize = 20;
const IMAGE_ENDINGS: &[&str] = &["png", "jpg", "jpeg", "gif", "webp"];
const AFTER_A_PATH: &[char] = &['.', ',', ';', ':', '!', '?', ')', '*', '"', '\''];

/// What follows each `@` that starts a word outside code. Quotes hold a path with spaces together.
pub(super) fn mentions(text: &str) -> Vec<&str> {
    if !text.contains('@') {
        return Vec::new();
    }
    let is_code = |event: &Markdown| matches!(event, Markdown::Code(_) | Markdown::Start(Tag::CodeBlock(_)));
    let code: Vec<Range<usize>> =
        Parser::new(text).into_offset_iter().filter(|(it, _)| is_code(it)).map(|it| it.1).collect();
    let is_in_code =
        |at: usize| code.get(code.partition_point(|span| span.end <= at)).is_some_and(|span| span.start <= at);
    let starts_word =
        |at: usize| text[..at].chars().next_back().is_none_or(|it| it.is_whitespace() || "(*".contains(it));
    let path = |at: usize| match text[at + 1..].strip_prefix('"') {
        Some(quoted) => quoted.split(['"', '\n']).next(),
        None => text[at + 1..].split(char::is_whitespace).next().map(|word| word.trim_end_matches(AFTER_A_PATH)),
    };
    let signs = text.match_indices('@').map(|(at, _)| at).filter(|at| starts_word(*at) && !is_in_code(*at));
    signs.filter_map(path).filter(|path| !path.is_empty()).collect()
}

/// Terminals paste a dropped file's path bare, in quotes or with backslashes.
fn image_paths(text: &str) -> Vec<String> {
    let is_image =
        |word: &String| word.rsplit_once('.').is_some_and(|(_, it)| IMAGE_ENDINGS.contains(&&*it.to_lowercase()));
    let words = |line: &str| {
        let starts = line.match_indices(['\'', '"', ' ']).map(|(at, _)| at).chain([0]).take(200);
        starts.filter_map(|at| shlex::Shlex::new(&line[at..]).next()).collect::<Vec<_>>()
    };
    let mentioning =
        text.lines().filter(|line| IMAGE_ENDINGS.iter().any(|ending| line.to_lowercase().contains(ending)));
    let words =
        mentioning.flat_map(words).map(|word| word.trim_end_matches(AFTER_A_PATH).trim_start_matches("file://").into());
    words.filter(is_image).collect()
}

/// An image may be anywhere. Text is attached only where the agent could read it anyway, since pasted logs have `@` too.
pub fn attachments(message: &str, policy: &Policy, home: Option<&Path>, seen_files: &SeenFiles) -> Result<Vec<Event>> {
    let (mut events, mut seen) = (Vec::new(), Vec::<PathBuf>::new());
    let named = mentions(message).into_iter().map(|name| (name.to_owned(), true));
    for (name, may_be_text) in named.chain(image_paths(message).into_iter().map(|name| (name, false))) {
        let Ok(path) = expand(&name, home, &policy.place.cwd).canonicalize() else { continue };
        if !path.is_file() || seen.contains(&path) {
            continue;
        }
        seen.push(path.clone());
        anyhow::ensure!(seen.len() <= MAX_ATTACHMENTS, "a message can name at most {MAX_ATTACHMENTS} files");
        let content = || {
            let is_readable = may_be_text && matches!(policy.judge(Need::Read(path.clone())), Verdict::Allow(_));
            if let Some(image) = read::image(&path)? {
                return Ok(Some(Said { text: format!("<image path={name:?}/>"), images: vec![image] }));
            }
            if is_readable {
                seen_files.remember_as_it_is(&path);
            }
            let lines = is_readable.then(|| read::numbered(&path, 1, read::DEFAULT_LINES)).transpose()?;
            anyhow::Ok(lines.map(|lines| format!("<file path={name:?}>\n{}</file>", lines.output).into()))
        };
        let content = content().with_context(|| format!("cannot attach {name}"))?;
        events.extend(content.map(|content| Event::Attached { name, content }));
    }
    Ok(events)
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
