//! Reads git's unified diff into files and numbered lines, so that no client has to.

use ws_api::review::{ChangedFile, DiffLine, LineKind};

/// The numbers of a hunk's next lines, in the old and the new file.
struct NextLines {
    old: usize,
    new: usize,
}

/// With renames off, a header has the same name twice.
fn path_in_header(names: &str) -> String {
    let path = names.get(names.len() / 2 + 1..).unwrap_or(names).trim_matches('"');
    path.strip_prefix("b/").unwrap_or(path).into()
}

fn start_of_hunk(header: &str) -> NextLines {
    let first_line =
        |sign| header.split(' ').find_map(|part| part.strip_prefix(sign)?.split(',').next()?.parse().ok()).unwrap_or(0);
    NextLines { old: first_line('-'), new: first_line('+') }
}

pub fn parse(diff: &str) -> Vec<ChangedFile> {
    let mut files = Vec::new();
    // It is `None` within a file's header.
    let mut next = None;
    for line in diff.lines() {
        if let Some(names) = line.strip_prefix("diff --git ") {
            files.push(ChangedFile { path: path_in_header(names), added: 0, removed: 0, lines: Vec::new() });
            next = None;
            continue;
        }
        let Some(file) = files.last_mut() else { continue };
        let numbered = |kind, number| DiffLine { kind, number: Some(number), text: line[1..].into() };
        let whole = |kind| DiffLine { kind, number: None, text: line.into() };
        match (line.bytes().next(), &mut next) {
            (Some(b'@'), _) => {
                next = Some(start_of_hunk(line));
                file.lines.push(whole(LineKind::Hunk));
            }
            (Some(b' '), Some(next)) => {
                file.lines.push(numbered(LineKind::Context, next.new));
                next.old += 1;
                next.new += 1;
            }
            (Some(b'+'), Some(next)) => {
                file.lines.push(numbered(LineKind::Added, next.new));
                file.added += 1;
                next.new += 1;
            }
            (Some(b'-'), Some(next)) => {
                file.lines.push(numbered(LineKind::Removed, next.old));
                file.removed += 1;
                next.old += 1;
            }
            _ if ["index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start)) => {}
            _ => file.lines.push(whole(LineKind::Note)),
        }
    }
    files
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
}
