//! Joining a deleted file and a new one that is much like it. Git cannot, since a session's own diff is not made by git.

use std::collections::HashSet;
use std::time::Duration;

use similar::TextDiff;
use ws_api::review::{ChangedFile, DiffLine, LineKind};

/// With more pairs than this, only files of the same name or the same size are compared.
const MAX_PAIRS: usize = 2500;
const LEAST_LIKENESS: f64 = 0.5;

struct Candidate<'a> {
    index: usize,
    file: &'a ChangedFile,
    lines: HashSet<&'a str>,
}

fn own_lines(file: &ChangedFile) -> impl Iterator<Item = &str> {
    file.lines.iter().filter(|line| line.number.is_some()).map(|line| line.text.as_str())
}

fn candidates<'a>(files: &'a [ChangedFile], note: &str) -> Vec<Candidate<'a>> {
    let is_it = |file: &ChangedFile| {
        file.lines.first().is_some_and(|line| line.kind == LineKind::Note && line.text.starts_with(note))
    };
    let found = files.iter().enumerate().filter(|(_, file)| is_it(file) && file.added + file.removed > 0);
    found.map(|(index, file)| Candidate { index, file, lines: own_lines(file).collect() }).collect()
}

fn renamed(old: &ChangedFile, new: &ChangedFile, context: u32) -> ChangedFile {
    let [before, after] = [old, new].map(|file| own_lines(file).flat_map(|line| [line, "\n"]).collect::<String>());
    let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(&before, &after);
    let section = format!("diff --git a/a b/a\n{}", diff.unified_diff().context_radius(context as usize));
    let mut file = super::parse_file(&section).unwrap_or_default();
    let note = DiffLine {
        kind: LineKind::Note,
        number: None,
        text: format!("renamed from {}", old.path),
        changed_words: Vec::new(),
    };
    file.lines.insert(0, note);
    ChangedFile {
        path: new.path.clone(),
        old_path: Some(old.path.clone()),
        digest: format!("{}{}", old.digest, new.digest),
        ..file
    }
}

pub fn join(files: Vec<ChangedFile>, context: u32) -> Vec<ChangedFile> {
    let mut deleted = candidates(&files, "deleted file");
    let added = candidates(&files, "new file");
    let compares_all = deleted.len() * added.len() <= MAX_PAIRS;
    let mut pairs = Vec::new();
    for new in &added {
        let likeness = |old: &Candidate| {
            let has_same_name = old.file.path.rsplit('/').next() == new.file.path.rsplit('/').next();
            if !compares_all && !has_same_name && old.file.removed != new.file.added {
                return 0.0;
            }
            old.lines.intersection(&new.lines).count() as f64 / old.lines.len().max(new.lines.len()) as f64
        };
        let best = deleted.iter().map(likeness).enumerate().max_by(|one, other| one.1.total_cmp(&other.1));
        if let Some((place, _)) = best.filter(|(_, likeness)| *likeness >= LEAST_LIKENESS) {
            let old = deleted.swap_remove(place);
            pairs.push(([old.index, new.index], renamed(old.file, new.file, context)));
        }
    }
    let mut files: Vec<_> = files.into_iter().map(Some).collect();
    for ([old, new], file) in pairs {
        files[old] = None;
        files[new] = Some(file);
    }
    files.into_iter().flatten().collect()
}
