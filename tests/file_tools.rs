//! The file tools on what people and models really give them: other encodings, odd names, loose patches and long lines.

use crate::harness::*;

const PATCH: &str = "*** Begin Patch\n*** Update File: a\n@@\n-old\n+new\n*** End Patch\n";

fn set_up() -> (Model, World) {
    let model = Model::obeying();
    let world = World::with(&model);
    (model, world)
}

fn search(pattern: &str) -> Step {
    call("search", json!({"pattern": pattern}))
}

#[test]
fn one_edit_makes_all_of_its_replacements_or_none() {
    let (model, world) = set_up();
    world.write("a", "one x\r\ntwo x\nthree x\r\n");
    let first = json!({"old": "one", "new": "1"});
    let results = world.attempt(
        &model,
        &[],
        [
            call("edit", json!({"path": "a", "edits": [first, {"old": "four", "new": "4"}]})),
            call("edit", json!({"path": "a", "old": "x", "new": "y"})),
            call("edit", json!({"path": "a", "old": "x"})),
            call("edit", json!({"path": "a", "old": "", "new": "", "edits": [first, {"old": "1 x", "new": "1 z"}]})),
            call("edit", json!({"path": "a", "old": "x", "new": "y", "replace_all": true})),
            call("replace", json!({"file_path": "a", "edits": r#"[{"old_string": "two", "new_string": "2"}]"#})),
        ],
    );
    assert_has(&results[0], "nothing was changed: in edit 2, old does not occur");
    assert_has(&results[1], "or set replace_all");
    assert_has(&results[2], "give both old and new");
    assert_eq!(world.read("a"), "1 z\r\n2 y\nthree y\r\n");
}

#[test]
fn utf16_is_read_searched_and_changed_and_stays_utf16() {
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let saved = |text: &str| -> Vec<u8> { format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect() };
        let (model, world) = set_up();
        world.write("a", saved("old\r\nerror 42 é😀\r\n"));
        world.write("b", saved("whole\r\n"));
        let results = world.attempt(
            &model,
            &[],
            [
                call("read", json!({"path": "a"})),
                search("^old$|42 é"),
                call("edit", json!({"path": "a", "old": "42", "new": "43\nñ"})),
                call("apply_patch", json!({"input": PATCH})),
                call("write", json!({"path": "b", "content": "über\n"})),
            ],
        );
        assert_eq!(results[..3], ["1\told\n2\terror 42 é😀\n", "a:1:old\na:2:error 42 é😀", "Wrote a (+2 -1)."]);
        assert_eq!(std::fs::read(world.project.join("a")).unwrap(), saved("new\r\nerror 43\r\nñ é😀\r\n"));
        assert_eq!(std::fs::read(world.project.join("b")).unwrap(), saved("über\r\n"));
    }
}

#[test]
fn a_secret_in_a_utf16_env_file_is_masked() {
    let (model, world) = set_up();
    let secret = "decoy-4f9a8b7c6d5e4f3a2b1c";
    world.write(
        ".env",
        format!("\u{feff}API_KEY={secret}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    let results = world.attempt(&model, &[], [call("read", json!({"path": ".env"})), search("API_KEY")]);
    assert_eq!(results, ["1\tAPI_KEY=[secret:API_KEY]\n", ".env:1:API_KEY=[secret:API_KEY]"]);
}

#[test]
fn a_near_miss_of_a_name_is_named_unless_the_sandbox_hides_it() {
    let (model, world) = set_up();
    let misses = [
        ("Shot 1.02\u{202f}PM.txt", "Shot 1.02 PM.txt", r#""Shot 1.02\u202fPM.txt""#),
        ("Ann’s/cafe\u{301}.md", "Ann's/café.md", r#""Ann\u2019s/cafe\u0301.md""#),
        ("README.md", "readme.md", r#""README.md""#),
        ("src/App.tsx", "src/App.js", r#""src/App.tsx""#),
        ("src/deep/config.rs", "config.rs", r#""src/deep/config.rs""#),
    ];
    for (name, ..) in misses {
        world.write(name, "old\n");
    }
    let results = world.attempt(&model, &[], misses.map(|(_, asked, _)| call("read", json!({"path": asked}))));
    for ((_, asked, named), result) in misses.iter().zip(results) {
        assert_eq!(result, format!("Error: {asked} does not exist. Did you mean {named}?"));
    }
    world.write("../home/diary.txt", "private");
    let calls = [
        call("edit", json!({"path": "readme.md", "old": "old", "new": "new"})),
        call("apply_patch", json!({"input": PATCH.replace(": a", ": readme.md")})),
        call("search", json!({"pattern": "old", "path": "readme.md"})),
        call("read", json!({"path": world.root.join("home/diary.md")})),
    ];
    let results = world.attempt(&model, &[], calls);
    for result in &results[..3] {
        assert_has(result, "Did you mean \"README.md\"?");
    }
    assert_lacks(&results[3], "diary.txt");
}

#[test]
fn a_patch_is_applied_however_it_is_sent() {
    let (model, world) = set_up();
    let heredoc = format!("apply_patch <<'EOF'\n{PATCH}EOF\n");
    let calls = [
        call("exec_command", json!({"cmd": heredoc, "workdir": "0"})),
        shell(&format!("cd 1 && {heredoc}")),
        call("shell", json!({"command": ["apply_patch", PATCH], "cwd": "2"})),
        call("shell", json!({"command": ["bash", "-lc", format!("cd 3; {heredoc}")]})),
        call("apply_patch", json!({"input": format!("cd 4 && {heredoc}")})),
        call("apply_patch", json!({"patch": "```diff\n--- a/5/a\n+++ b/5/a\n@@ -1 +1 @@\n-old\n+new\n```"})),
        call("apply_patch", json!({"input": PATCH.replace("*** Update File: a", " *** Update File: 6/a")})),
        shell(&format!("cd 7 && {heredoc}touch ran")),
    ];
    for folder in 0..calls.len() {
        world.write(format!("{folder}/a"), "old\n");
    }
    let results = world.attempt(&model, &[], calls);
    for (folder, result) in results.iter().enumerate() {
        assert_eq!(world.read(format!("{folder}/a")), "new\n", "{result}");
    }
    assert_has(&results[7], "was not run; send it by itself: touch ran");
}

#[test]
fn a_patch_in_a_command_is_judged_as_a_change_to_its_files() {
    let (model, world) = set_up();
    world.write("a", "old\n");
    world.write("../home/a", "old\n");
    let heredoc = format!("apply_patch <<'EOF'\n{PATCH}EOF\n");
    assert_has(&world.attempt(&model, &[], [shell(&format!("cd ../home && {heredoc}"))])[0], "Denied");
    assert_has(&world.attempt(&model, &["--mode", "plan"], [shell(&heredoc)])[0], "read-only");
    assert_eq!([world.read("a"), world.read("../home/a")], ["old\n", "old\n"]);
}

#[test]
fn a_search_finds_a_match_wherever_it_is() {
    let (model, world) = set_up();
    let long = "x".repeat(9 << 20);
    world.write("dump", format!("{long}INSIDE{long}\nAFTER\n"));
    world.write("latin", b"caf\xe9 au lait\r\n\r\nitems[0]\r\n");
    world.write("binary", b"\0\0COMPILED");
    world.write("log", format!("{}\n\0\nLATE\n", "y".repeat(99_000)));
    let narrow = |pattern: &str, glob: &str| call("search", json!({"pattern": pattern, "glob": glob}));
    let whole_path = world.project.join("lat*");
    let calls = [
        search("INSIDE|AFTER|COMPILED|LATE"),
        narrow("café.*lait$", whole_path.to_str().unwrap()),
        narrow("^$", "la*, no*"),
        narrow("items[0]", "!dump"),
    ];
    let results = world.attempt(&model, &[], calls);
    let inside = format!("dump:1:…{}INSIDE{}…", &long[..100], &long[..194]);
    assert_eq!(results[0], format!("binary: a binary file that matches\n{inside}\ndump:2:AFTER\nlog:3:LATE"));
    assert_eq!(results[1..3], ["latin:1:café au lait", "latin:2:"]);
    assert_has(&results[3], "As plain text:]\nlatin:3:items[0]");
}

#[test]
fn a_search_that_finds_nothing_says_what_it_left_out() {
    let (model, world) = set_up();
    world.write(".gitignore", "built\n");
    world.write("built/out", "GENERATED");
    let calls = [
        search("GENERATED"),
        call("search", json!({"pattern": "GENERATED", "path": "built"})),
        call("search", json!({"pattern": "built", "glob": "*.go"})),
        search("ABSENT"),
    ];
    let results = world.attempt(&model, &[], calls);
    assert_has(&results[0], "Only files that git ignores match; give one, or its folder, as the path: built/out");
    assert_eq!(results[1], "built/out:1:GENERATED");
    assert_has(&results[2], "no file there fits");
    assert_eq!(results[3], "[Nothing matches.]");
    world.sh("ln -s /usr/share shared");
    assert_has(&world.attempt(&model, &[], [search("ABSENT")])[0], "Links are not followed");
}
