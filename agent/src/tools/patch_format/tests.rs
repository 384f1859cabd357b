use anyhow::bail;

use super::*;

fn patched(file: &str, hunks: &str) -> Result<String> {
    match &parse(&format!("*** Begin Patch\n*** Update File: f\n{hunks}*** End Patch"))?[..] {
        [FilePatch { operation: Operation::Update { hunks, .. }, .. }] => revise(file, hunks),
        other => bail!("{other:?}"),
    }
}

#[test]
fn a_diff_of_any_two_files_turns_one_into_the_other_and_keeps_its_line_endings() {
    for seed in 0..500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let [old, new] = [0, 1]
            .map(|_| (0..30).filter(|n| *n == 9 || rng.u8(..5) > 0).map(|n| format!("line {n}\n")).collect::<String>());
        let diff = similar::TextDiff::from_lines(&old, &new).unified_diff().to_string();
        let hunks: String =
            diff.lines().map(|line| format!("{}\n", if line.starts_with('@') { "@@" } else { line })).collect();
        let mark = ["", "\u{feff}"][rng.usize(..2)];
        let ending = ["\n", "\r\n"][rng.usize(..2)];
        let is_cut = rng.bool();
        let saved = |text: &str| format!("{mark}{}", if is_cut { text.trim_end() } else { text }.replace('\n', ending));
        assert_eq!(patched(&saved(&old), &hunks).unwrap(), saved(&new), "seed {seed}");
    }
}

#[test]
fn an_anchor_picks_among_equal_lines() {
    assert_eq!(patched("a:\n  x\nb:\n  x\n", "@@ b:\n-  x\n+  y\n").unwrap(), "a:\n  x\nb:\n  y\n");
    assert_eq!(patched("x\nx\n", "@@\n-x\n+y\n*** End of File\n").unwrap(), "x\ny\n");
}

#[test]
fn junk_is_refused_or_keeps_the_lines_that_it_does_not_name() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..5000 {
        let pieces = ["@@", "@@ a", " a", "-a", "+é", "-b", " b", "", "*** End of File", "é"];
        let hunks: String = (0..rng.usize(..7)).map(|_| format!("{}\n", pieces[rng.usize(..pieces.len())])).collect();
        assert!(
            patched("a\nkeep\nb\na", &hunks).ok().is_none_or(|text| text.lines().any(|line| line == "keep")),
            "{hunks}"
        );
    }
}

/// What each file of a patch comes to, where every file holds `file` before.
fn outcome(file: &str, patch: &str) -> Result<String> {
    let mut parts = Vec::new();
    for part in parse(patch)? {
        let name = part.target().map_or(part.path.clone(), |target| format!("{}>{target}", part.path));
        parts.push(match &part.operation {
            Operation::Add(text) => format!("+{name}={text}"),
            Operation::Delete => format!("-{name}"),
            Operation::Update { hunks, .. } => format!("{name}={}", revise(file, hunks)?),
        });
    }
    Ok(parts.join("|"))
}

#[test]
fn a_unified_diff_of_any_two_files_turns_one_into_the_other_although_lines_repeat() {
    for seed in 0..2000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let [old, new] = [0, 1].map(|_| {
            let lines: String = (0..rng.usize(..20)).map(|_| ["a\n", "b\n", "\n", " a\n"][rng.usize(..4)]).collect();
            lines + ["", "end"][rng.usize(..2)]
        });
        let lines = similar::TextDiff::from_lines(&old, &new);
        let diff = lines.unified_diff().context_radius(rng.usize(1..4)).header("a/f", "b/f").to_string();
        if old != new {
            assert_eq!(outcome(&old, &diff).unwrap(), format!("f={new}"), "seed {seed}:\n{diff}");
        }
    }
}

#[test]
fn a_patch_is_understood_in_the_shapes_that_models_give_it() {
    let plain = "*** Begin Patch\n*** Update File: f\n@@\n one\n-two\n+2\n*** End Patch\n";
    let unified = "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n";
    let shapes = [
        format!("Here it is:\n```patch\n{plain}```\nDone."),
        format!("<<'EOF'\n{plain}EOF\n"),
        format!("    {}", plain.replace('\n', "\n    ")),
        plain.replace('\n', "\n  "),
        plain.replace('\n', "\r\n"),
        plain.replace("***", " ***").replace("Patch", "Patch ***  "),
        plain.replace("File: f\n", "file: `f`\n\n").replace("+2\n", "+2\n\n\n"),
        plain.replace("@@\n one", "one"),
        plain.replace("@@\n", "--- a/f\n+++ b/f\n@@ -7,9 +7,9 @@ fn gone()\n"),
        plain.replace("*** Begin Patch\n", "").replace("*** End Patch\n", ""),
        format!("```diff\ndiff --git a/f b/f\nindex 1..2 100644\n{unified}```\n- a remark"),
        format!("*** Begin Patch\n{unified}*** End Patch"),
        unified.replace("a/f", "f.orig\t2030-01-01").replace("b/f", "f").replace("-1,2 +1,2", "..."),
        "--- a/f\n+++ b/f\n@@ -2 +1,0 @@\n-two\n@@ -2,0 +2 @@\n+2\n".into(),
    ];
    for shape in shapes {
        assert_eq!(outcome("one\ntwo\nthree\n", &shape).unwrap(), "f=one\n2\nthree\n", "{shape}");
    }
}

#[test]
fn files_are_added_deleted_and_moved_in_either_form() {
    let git = "diff --git a/n b/n\nnew file mode 100644\n--- /dev/null\n+++ b/n\n@@ -0,0 +1 @@\n+x\n\
        diff --git a/d b/d\ndeleted file mode 100644\n--- a/d\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n\
        diff --git a/m \"b/\\303\\251\"\nsimilarity index 100%\nrename from m\nrename to \"\\303\\251\"\n";
    assert_eq!(outcome("a\n", git).unwrap(), "+n=x\n|-d|m>é=a\n");
    let replaced = "*** Begin Patch\n*** Delete File: f\n*** Add File: f\n+a\n\n+b\n\n+*** End Patch";
    assert_eq!(outcome("", replaced).unwrap(), "+f=a\n\nb\n");
}

#[test]
fn hunks_may_come_out_of_order_share_context_or_be_in_two_sections() {
    for hunks in [
        "@@\n-c\n+C\n@@\n-a\n+A\n",
        "@@\n-a\n+A\n b\n@@\n b\n-c\n+C\n",
        "-c\n+C\n*** End Patch\n*** Begin Patch\n*** Update File: f\n-a\n+A\n",
    ] {
        assert_eq!(patched("a\nb\nc\n", hunks).unwrap(), "A\nb\nC\n", "{hunks}");
    }
    assert_eq!(
        patched("def ab():\n x\ndef a():\n x\n", "@@ def a\n- x\n+ y\n").unwrap(),
        "def ab():\n x\ndef a():\n y\n"
    );
    assert_eq!(patched("“a” – b\nc\n", " \"a\" - b\n-c\n").unwrap(), "“a” – b\n");
}

#[test]
fn what_could_mean_something_else_is_context_or_is_refused() {
    let about_patches = "a\n*** Delete File: g\n";
    assert_eq!(patched(about_patches, "-a\n *** Delete File: g\n").unwrap(), "*** Delete File: g\n");
    for (patch, words) in [
        ("*** Begin Patch\n*** Add File: f\n+half", "cut off"),
        ("*** Begin Patch\n*** Add File: f\n+a\nb\n*** End Patch", "out of place: b"),
        ("*** Update File: f\n-a\n+1\n@@\n-a\n+2", "two hunks change the same line"),
        ("diff --git a/f b/f\nold mode 100644\nnew mode 100755\n", "old mode"),
        ("hello", "names no file"),
    ] {
        assert!(outcome("a\n", patch).unwrap_err().to_string().contains(words), "{patch}");
    }
}
