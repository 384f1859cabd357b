//! The server's modules form no cycle: each names only those that `mux/src/lib.rs` declares before it.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

fn source_files(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.with_extension("rs")] };
    let is_source = |path: &PathBuf| path.extension().is_none_or(|extension| extension == "rs");
    entries.map(|entry| entry.unwrap().path()).filter(is_source).flat_map(|path| source_files(&path)).collect()
}

/// The first name of each path that starts at the crate's root. `super` gets there from a file that is `depth` below it.
fn named_modules(source: &str, depth: usize) -> Vec<String> {
    let code: Vec<_> = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let code = code.join("\n");
    let outside_tests = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let from_root = Regex::new(r"\bcrate::(\w+|\{)").unwrap();
    let through_parents = Regex::new(&format!(r"[^:](?:super::){{{depth}}}(\w+|\{{)")).unwrap();
    let found = from_root.captures_iter(&code).chain(through_parents.captures_iter(outside_tests));
    found.map(|found| found[1].to_owned()).collect()
}

#[test]
fn no_module_of_the_server_names_one_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("mux/src");
    let declarations = fs::read_to_string(root.join("lib.rs")).unwrap();
    let declaration = Regex::new(r"(?m)^(?:pub )?mod (\w+);").unwrap();
    let order: Vec<_> = declaration.captures_iter(&declarations).map(|found| found[1].to_owned()).collect();
    assert!(order.iter().any(|module| module == "core"), "{order:?}");

    let mut upward = Vec::new();
    for (level, module) in order.iter().enumerate() {
        for file in source_files(&root.join(module)) {
            let inner = file.strip_prefix(&root).unwrap();
            let depth = inner.components().count() - usize::from(inner.ends_with("mod.rs"));
            for named in named_modules(&fs::read_to_string(&file).unwrap(), depth) {
                // A group in braces, or a re-export at the root, would hide which module is meant.
                if !order[..=level].contains(&named) {
                    upward.push(format!("{} names crate::{named}", inner.display()));
                }
            }
        }
    }
    assert!(upward.is_empty(), "{}", upward.join("\n"));
}
