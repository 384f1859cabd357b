//! Reads git's unified diff into files and numbered lines, so that no client has to, and cuts parts out of it.

mod renames;
mod words;

use std::ffi::OsString;

use anyhow::{Context, Result, ensure};
use ws_api::review::{ChangedFile, DiffLine, LineKind, ReviewPart};

pub use self::words::mark_changed_words;

const FILE_START: &str = "diff --git ";

/// The numbers of a hunk's next lines, in the old and the new file.
pub struct NextLines {
    pub old: usize,
    pub new: usize,
}

/// A patch of one file or one hunk.
pub struct Part {
    pub patch: String,
    pub paths: Vec<OsString>,
}

/// Cuts a text before each line that begins with `start`. No line of a file can, since it has a sign in front.
fn split_before<'a>(text: &'a str, start: &str) -> Vec<&'a str> {
    let mut cuts: Vec<_> = text.match_indices(&format!("\n{start}")).map(|(at, _)| at + 1).collect();
    cuts.insert(0, 0);
    cuts.push(text.len());
    cuts.windows(2).map(|ends| &text[ends[0]..ends[1]]).collect()
}

/// With git's renames off, a header has the same name twice.
fn path_of(section: &str) -> Option<String> {
    let names = section.lines().next()?.strip_prefix(FILE_START)?;
    let path = names.get(names.len() / 2 + 1..).unwrap_or(names).trim_matches('"');
    Some(path.strip_prefix("b/").unwrap_or(path).into())
}

pub fn start_of_hunk(header: &str) -> NextLines {
    let first_line =
        |sign| header.split(' ').find_map(|part| part.strip_prefix(sign)?.split(',').next()?.parse().ok()).unwrap_or(0);
    NextLines { old: first_line('-'), new: first_line('+') }
}

fn parse_file(section: &str) -> Option<ChangedFile> {
    let mut file = ChangedFile { path: path_of(section)?, ..ChangedFile::default() };
    // It is `None` within the header.
    let mut next = None;
    let mut changes = String::new();
    for line in section.lines().skip(1) {
        let (kind, number) = match (line.bytes().next(), &mut next) {
            (Some(b'@'), _) => {
                next = Some(start_of_hunk(line));
                (LineKind::Hunk, None)
            }
            (Some(b' '), Some(next)) => {
                next.old += 1;
                next.new += 1;
                (LineKind::Context, Some(next.new - 1))
            }
            (Some(b'+'), Some(next)) => {
                file.added += 1;
                next.new += 1;
                (LineKind::Added, Some(next.new - 1))
            }
            (Some(b'-'), Some(next)) => {
                file.removed += 1;
                next.old += 1;
                (LineKind::Removed, Some(next.old - 1))
            }
            _ => (LineKind::Note, None),
        };
        if !matches!(kind, LineKind::Hunk | LineKind::Context) {
            changes.extend([line, "\n"]);
        }
        if kind != LineKind::Note || !["index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start)) {
            let text = if number.is_some() { &line[1..] } else { line };
            file.lines.push(DiffLine { kind, number, text: text.into(), changed_words: Vec::new() });
        }
    }
    file.digest = ws_agent::sha256(changes.as_bytes())[..16].into();
    Some(file)
}

pub fn parse(diff: &str) -> Vec<ChangedFile> {
    parse_with_context(diff, ws_api::review::USUAL_CONTEXT)
}

/// `context` is the number of unchanged lines that `diff` has around its changes, which a renamed file gets too.
pub fn parse_with_context(diff: &str, context: u32) -> Vec<ChangedFile> {
    renames::join(split_before(diff, FILE_START).into_iter().filter_map(parse_file).collect(), context)
}

/// Refuses if the file is no longer as it was shown.
pub fn part_of(diff: &str, part: &ReviewPart) -> Result<Part> {
    let files = parse_with_context(diff, part.context);
    let file = files.iter().find(|file| file.path == part.path && file.digest == part.digest);
    let file = file.with_context(|| format!("nothing was done, since {} has changed; look at it again", part.path))?;
    let paths: Vec<_> = file.old_path.iter().chain([&file.path]).cloned().collect();
    let is_its_own = |section: &&str| path_of(section).is_some_and(|path| paths.contains(&path));
    let mut patch: String = split_before(diff, FILE_START).into_iter().filter(is_its_own).collect();
    // Git escapes an unusual name, and the bin would look for the wrong file.
    let is_plain = !patch.contains("\nBinary files ") && !patch.contains('\u{fffd}') && !paths.concat().contains('\\');
    ensure!(is_plain, "{} is binary, not UTF-8 or oddly named, so ask the agent or use git", file.path);
    if let Some(hunk) = part.hunk {
        ensure!(file.old_path.is_none(), "a renamed file can only be taken or dropped whole");
        let pieces = split_before(&patch, "@@");
        patch = format!("{}{}", pieces[0], pieces.get(hunk.saturating_add(1)).context("the file has no such hunk")?);
    }
    Ok(Part { patch, paths: paths.into_iter().map(Into::into).collect() })
}

#[cfg(test)]
mod tests {
    #[test]
    fn lines_are_numbered_and_content_is_not_taken_for_headers() {
        let diff = "diff --git a/a b/c b/a b/c\nindex 1..2\n--- a/a b/c\n+++ b/a b/c\n@@ -7,2 +9,2 @@ fn\n same\n--- old\n+++ new\n";
        let [file] = &super::parse(diff)[..] else { panic!() };
        assert_eq!((file.path.as_str(), file.added, file.removed), ("a b/c", 1, 1));
        assert_eq!(file.lines.iter().map(|line| line.number).collect::<Vec<_>>(), [None, Some(9), Some(8), Some(10)]);
        assert_eq!(file.lines[2].with_sign(), "--- old");
    }

    #[test]
    fn any_text_is_read_without_a_panic() {
        let pieces = [
            "diff --git a/a b/a\n",
            "@@ -1 +1 @@\n",
            "@",
            "+",
            "-",
            " ",
            "é",
            "\n",
            "new file mode 1\n",
            "deleted file mode 1\n",
        ];
        let mut random = fastrand::Rng::with_seed(15);
        for _ in 0..2000 {
            let diff: String = (0..random.usize(..24)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let mut files = super::parse(&diff);
            super::mark_changed_words(&mut files);
            for line in files.iter().flat_map(|file| &file.lines) {
                assert!(
                    line.changed_words.iter().all(|word| line.text.get(word.start..word.end).is_some()),
                    "{diff:?}"
                );
            }
        }
    }
}
