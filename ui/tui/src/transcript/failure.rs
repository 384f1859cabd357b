//! Finding what went wrong in a failed command's output. Its last lines are mostly a summary, a stack or a log's path.

use std::sync::LazyLock;

use regex::RegexSet;

/// The most telling come first.
const SIGNS: &[&str] = &[
    r"^\s*(E\s+)?[\w.]*(Error|Exception)\b.*: \S|(^|[\s:])(error|fatal)( TS\d+|\[\w+\])?: \S|panicked at",
    r"(?i)not found|no such file|permission denied|cannot find|missing script|^\s*(FAIL|not ok|✗|×|●)",
    r"(?i)^npm (error|ERR!) [^cA]|\berror\b",
];

static MATCHER: LazyLock<RegexSet> = LazyLock::new(|| RegexSet::new(SIGNS).unwrap_or_default());

/// The index of the first of the lines that say most.
pub fn first_error(lines: &[&str]) -> Option<usize> {
    let ranked =
        lines.iter().enumerate().filter_map(|(index, line)| Some((MATCHER.matches(line).iter().next()?, index)));
    ranked.min().map(|(_, index)| index)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_cause_is_found_before_the_summary() {
        for (output, expected) in [
            (
                "> tsc\nsrc/a.ts(3,1): error TS2304: Cannot find name 'x'.\nnpm error code 2\nnpm error A complete log",
                1,
            ),
            ("npm error Missing script: \"tset\"\nnpm error\nnpm error A complete log of this run", 0),
            ("node:internal:1\n  throw err;\n  ^\n\nError: Cannot find module 'x'\n    at f\nNode.js v22", 4),
            ("   Compiling a\nerror[E0425]: cannot find value\n --> a.rs\nerror: could not compile", 1),
            ("test error_is_shown ... ok\nthread 'a' panicked at a.rs:1\nerror: test failed", 1),
            ("> vite\nsh: 1: vite: not found\n\n", 1),
        ] {
            assert_eq!(super::first_error(&output.lines().collect::<Vec<_>>()), Some(expected), "{output}");
        }
    }
}
