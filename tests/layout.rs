//! The source keeps to its layout: all that is particular to a platform is behind `pty/sys`.

use std::fs;
use std::path::{Path, PathBuf};

const SOURCE_FOLDERS: &[&str] = &["agent", "mux", "pty", "ui"];
const SEAM: &str = "pty/sys";
/// The desktop app is built apart from `ws`, and has a seam of its own.
const SKIPPED: &[&str] = &["tests", "tests.rs", "target", "node_modules", "ui/desktop"];

const PLATFORM_NAMES: &[&str] = &[
    // Conditional compilation. `ws_sys::System` says which system this is.
    "target_os",
    "target_family",
    "(unix)",
    "(unix,",
    "(windows)",
    "(windows,",
    "consts::OS",
    // The parts of the standard library and of tokio that only some systems have.
    "std::os::",
    "::unix::",
    "UnixDatagram",
    "UnixListener",
    "UnixStream",
    ".arg0(",
    ".pre_exec(",
    ".process_group(",
    // Crates that call the system.
    "interprocess::",
    "landlock::",
    "libc::",
    "mio::",
    "portable_pty::",
    "rustix::",
    "signal_hook::",
    "sysinfo::",
    // What the seam has a name for, or has only on one system.
    "\"/bin/sh\"",
    "linux_sandbox",
];

/// Only Linux has sandboxes that commands join, so one module is compiled only there, from mechanisms of the seam's.
fn is_linux_sandbox(file: &Path, name: &str) -> bool {
    match name {
        "target_os" => file == Path::new("pty/src/sandbox/mod.rs"),
        "linux_sandbox" => file.starts_with("pty/src/sandbox/linux"),
        _ => false,
    }
}

fn add_source_files(folder: &Path, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if SKIPPED.iter().any(|name| path.ends_with(name)) {
            continue;
        }
        if path.is_dir() {
            add_source_files(&path, found);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            found.push(path);
        }
    }
}

/// Each line of `source` that names a platform, as `file:line: name`. Comments and the tests at its end are left out.
fn platform_names_in(file: &Path, source: &str) -> Vec<String> {
    let code = source.split("]\nmod tests {").next().unwrap();
    let mut found = Vec::new();
    for (index, line) in code.lines().enumerate() {
        if line.trim_start().starts_with("//") {
            continue;
        }
        for name in PLATFORM_NAMES {
            if line.contains(name) && !is_linux_sandbox(file, name) {
                found.push(format!("{}:{}: {name}", file.display(), index + 1));
            }
        }
    }
    found
}

#[test]
fn only_the_seam_names_a_platform() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut files = Vec::new();
    for folder in SOURCE_FOLDERS {
        add_source_files(&root.join(folder), &mut files);
    }
    let mut in_seam = Vec::new();
    let mut elsewhere = Vec::new();
    for path in files {
        let file = path.strip_prefix(root).unwrap();
        let found = platform_names_in(file, &fs::read_to_string(&path).unwrap());
        if file.starts_with(SEAM) {
            in_seam.extend(found);
        } else {
            elsewhere.extend(found);
        }
    }
    assert!(!in_seam.is_empty(), "the search finds nothing even in {SEAM}");
    assert!(elsewhere.is_empty(), "use ws_sys here, or add what is missing to {SEAM}:\n{}", elsewhere.join("\n"));
}
