//! Rules as Claude Code writes them, such as `Bash(git push:*)` or `Read(./.env)`. They are matched against what a call
//! would do, whichever tool it names, and they only ever tighten.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::commands::is_whole_line;
use super::{CommandLine, Need, Policy, Rule};

/// A rule on reading a file also holds for these programs' operands. Any other program can still read it.
const READERS: &[&str] = &[
    ".", "awk", "base64", "bat", "cat", "cp", "cut", "grep", "head", "less", "more", "nl", "od", "rg", "sed", "sort",
    "source", "strings", "tac", "tail", "xxd",
];

/// A set of calls. `None` in a variant is every call of its kind.
#[derive(Clone, Debug)]
pub enum ToolPattern {
    Command(Option<Rule>),
    Reading(Option<PathPattern>),
    Writing(Option<PathPattern>),
    /// It has a host's name, which may start with `*.`.
    Fetching(Option<String>),
    Mcp {
        server: String,
        tool: Option<String>,
    },
    Delegating,
}

/// Paths, written as in `.gitignore`. A folder covers all that is in it.
#[derive(Clone, Debug)]
pub struct PathPattern {
    start: Start,
    glob: GlobMatcher,
}

#[derive(Clone, Copy, Debug)]
enum Start {
    /// It is written `//path`.
    Root,
    Home,
    /// The top of the project, or the session's folder.
    Project,
}

/// The folders that patterns start in.
#[derive(Clone, Debug, Default)]
pub struct Starts {
    pub home: Option<PathBuf>,
    pub project: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Deny,
    Ask,
}

#[derive(Clone, Debug)]
pub struct ToolRule {
    /// The rule as it is written, with its file.
    pub text: String,
    pub effect: Effect,
    pub pattern: ToolPattern,
}

impl PathPattern {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim_end_matches('/');
        let (start, glob) = if let Some(rest) = text.strip_prefix("//") {
            (Start::Root, format!("/{rest}"))
        } else if let Some(rest) = text.strip_prefix("~/") {
            (Start::Home, rest.into())
        } else if let Some(rest) = text.strip_prefix("./").or(text.strip_prefix('/')) {
            (Start::Project, rest.into())
        } else if text.contains('/') {
            (Start::Project, text.into())
        } else {
            (Start::Project, format!("**/{text}"))
        };
        let glob = GlobBuilder::new(&glob).literal_separator(true).case_insensitive(true).build().ok()?;
        Some(Self { start, glob: glob.compile_matcher() })
    }

    pub fn matches(&self, path: &Path, starts: &Starts) -> bool {
        let covers = |path: &Path| path.ancestors().any(|above| self.glob.is_match(above));
        let covers_from = |start: &PathBuf| path.strip_prefix(start).is_ok_and(covers);
        match self.start {
            Start::Root => covers(path),
            Start::Home => starts.home.iter().any(covers_from),
            Start::Project => starts.project.iter().any(covers_from),
        }
    }
}

/// In Claude Code's rules, a `*` at the end runs on over the words that follow.
fn command_rule(text: &str) -> Option<Rule> {
    let text = match text.strip_suffix(":*").and_then(|start| Some((start, start.split_whitespace().next_back()?))) {
        // `rm:*` is not meant for `rmdir`, and an option is matched by its letters.
        Some((start, last_word)) if start == last_word || last_word.starts_with('-') => format!("{start} *"),
        // `npm run test:*` is meant for `test:unit` too.
        Some((start, _)) => format!("{start}* *"),
        None if text.ends_with('*') => format!("{text} *"),
        None => text.into(),
    };
    Rule::try_from(text).ok()
}

fn is_host_of(url: &str, wanted: &str) -> bool {
    let Ok(url) = url::Url::parse(url) else { return false };
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    match wanted.strip_prefix('*') {
        Some(ending) => host.ends_with(ending),
        None => host == wanted,
    }
}

impl ToolPattern {
    /// Returns `None` for a tool that `ws` has nothing like, or a pattern that cannot be read.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (tool, inner) = match text.strip_suffix(')').and_then(|open| open.split_once('(')) {
            Some((tool, inner)) => (tool, Some(inner.trim()).filter(|inner| !matches!(*inner, "" | "*"))),
            None => (text, None),
        };
        if let Some(names) = tool.strip_prefix("mcp__") {
            let (server, tool) = names.split_once("__").unwrap_or((names, "*"));
            return Some(Self::Mcp { server: server.into(), tool: (tool != "*").then(|| tool.into()) });
        }
        Some(match (tool.to_lowercase().as_str(), inner) {
            ("bash", None) => Self::Command(None),
            ("bash", Some(line)) => Self::Command(Some(command_rule(line)?)),
            ("read", None) => Self::Reading(None),
            ("read" | "grep" | "glob", Some(path)) => Self::Reading(Some(PathPattern::parse(path)?)),
            ("edit" | "write" | "multiedit", None) => Self::Writing(None),
            ("edit" | "write" | "multiedit", Some(path)) => Self::Writing(Some(PathPattern::parse(path)?)),
            ("webfetch", None) => Self::Fetching(None),
            ("webfetch", Some(host)) => Self::Fetching(Some(host.strip_prefix("domain:")?.trim().to_lowercase())),
            ("agent" | "task", None) => Self::Delegating,
            _ => return None,
        })
    }

    /// A command line that cannot be read matches too, so that it does not slip past a hook.
    pub(crate) fn matches(&self, need: &Need, policy: &Policy) -> bool {
        let parsed = ParsedNeed::of(need);
        self.matches_parsed(&parsed, policy) || (self.might_match(&parsed) && parsed.line().is_none())
    }

    /// Whether only running the command line would show if this matches it.
    pub(super) fn might_match(&self, parsed: &ParsedNeed) -> bool {
        match (self, parsed.need) {
            (Self::Command(Some(_)), Need::Type { text, .. }) if !is_whole_line(text) => true,
            (Self::Command(Some(rule)), Need::Run { .. } | Need::RunOutside { .. } | Need::Type { .. }) => {
                parsed.line().is_none_or(|line| line.reachable.iter().any(|command| rule.might_match(command)))
            }
            (Self::Reading(Some(_)), Need::Run { .. } | Need::RunOutside { .. }) => parsed.line().is_none(),
            _ => false,
        }
    }

    pub(super) fn matches_parsed(&self, parsed: &ParsedNeed, policy: &Policy) -> bool {
        let need = parsed.need;
        let starts = &policy.rules.starts;
        let covers = |pattern: &Option<PathPattern>, path: &Path| {
            pattern.as_ref().is_none_or(|pattern| pattern.matches(path, starts))
        };
        match (self, need) {
            (Self::Command(None), _) => need.command_line().is_some(),
            (Self::Command(Some(rule)), _) => parsed.commands().iter().any(|command| rule.catches(command)),
            (Self::Reading(pattern), Need::Read(path)) => covers(pattern, path),
            (Self::Reading(pattern @ Some(_)), Need::Run { cwd, .. } | Need::RunOutside { cwd, .. }) => {
                files_read_by(parsed.commands(), cwd, policy).iter().any(|path| covers(pattern, path))
            }
            // A change shows the lines around it.
            (Self::Writing(pattern) | Self::Reading(pattern @ Some(_)), Need::Write(changes)) => {
                changes.iter().any(|(path, _)| covers(pattern, path))
            }
            (Self::Fetching(host), Need::Fetch(url)) => host.as_ref().is_none_or(|host| is_host_of(url, host)),
            (Self::Mcp { server: wanted_server, tool: wanted_tool }, Need::UseServer { server, tool, .. }) => {
                (wanted_server == "*" || wanted_server.eq_ignore_ascii_case(server))
                    && wanted_tool.as_ref().is_none_or(|wanted| super::rules::word_matches(wanted, tool))
            }
            (Self::Delegating, Need::Delegate { .. }) => true,
            _ => false,
        }
    }
}

/// A need whose command line is parsed at most once, however many rules look at it.
pub(super) struct ParsedNeed<'a> {
    need: &'a Need,
    line: OnceCell<Option<CommandLine>>,
}

impl<'a> ParsedNeed<'a> {
    pub fn of(need: &'a Need) -> Self {
        Self { need, line: OnceCell::new() }
    }

    /// Returns `None` where the need has no command line, or one that cannot be read.
    fn line(&self) -> Option<&CommandLine> {
        self.line.get_or_init(|| CommandLine::read(&self.need.command_line()?.replace('\r', "\n"))).as_ref()
    }

    fn commands(&self) -> &[Vec<Option<String>>] {
        self.line().map_or(&[], |line| &line.reachable)
    }
}

fn files_read_by(commands: &[Vec<Option<String>>], cwd: &Path, policy: &Policy) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for command in commands {
        if let [Some(program), operands @ ..] = &command[..]
            && READERS.contains(&program.as_str())
        {
            let home = policy.rules.starts.home.as_deref();
            let paths = operands.iter().flatten().map(|word| crate::safety::sandbox::expand(word, home, cwd));
            files.extend(paths.filter_map(|path| policy.resolve(&path).ok()));
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use ws_log::event::Diff;

    use super::super::tests::policy;
    use super::*;

    fn matches(pattern: &str, need: Need) -> bool {
        let mut policy = policy(Default::default(), &[], &[]);
        policy.rules.starts = Starts { home: Some("/h".into()), project: vec!["/p".into()] };
        ToolPattern::parse(pattern).unwrap().matches(&need, &policy)
    }

    #[test]
    fn a_command_is_matched_as_claude_code_means_it() {
        let runs = |pattern, line: &str| matches(pattern, Need::Run { command: line.into(), cwd: "/p".into() });
        assert!(runs("Bash(rm:*)", "cd a && rm -r b") && runs("Bash(rm:*)", "rm") && !runs("Bash(rm:*)", "rmdir a"));
        assert!(runs("Bash(npm run test:*)", "npm run test:unit -x") && runs("Bash(npm run test:*)", "npm run test"));
        assert!(runs("Bash(rm -rf:*)", "rm -fr a") && !runs("Bash(rm -rf:*)", "rm a"));
        assert!(runs("Bash(git push *)", "git push -f o") && !runs("Bash(git push *)", "git status"));
        assert!(runs("Bash(mkfs*)", "mkfs.ext4 disk") && runs("Bash", "ls") && !runs("Bash(ls)", "ls a"));
        assert!(runs("Read(./.env)", "true; cat .env") && !runs("Read(./.env)", "echo .env"));
    }

    #[test]
    fn a_hook_hears_of_a_line_that_cannot_be_read() {
        let runs = |pattern, line: &str| matches(pattern, Need::Run { command: line.into(), cwd: "/p".into() });
        assert!(runs("Bash(git push:*)", "git push\n'") && runs("Read(.env)", "cat .env\n'"));
        assert!(!runs("Edit(a)", "git push\n'") && !runs("Bash(git push:*)", "$CC a.c"));
    }

    #[test]
    fn a_path_starts_where_its_form_says() {
        let reads = |pattern, path: &str| matches(pattern, Need::Read(path.into()));
        assert!(reads("Read(.env)", "/p/a/.env") && reads("Read(./.env)", "/p/.env"));
        assert!(!reads("Read(./.env)", "/p/a/.env") && !reads("Read(./.env.*)", "/p/.env"));
        assert!(reads("Read(./secrets/**)", "/p/secrets/a/b") && reads("Read(secrets/)", "/p/secrets/a"));
        assert!(reads("Read(~/.ssh/**)", "/h/.ssh/id") && reads("Read(//etc/*)", "/etc/a"));
        assert!(!reads("Edit(a)", "/p/a") && matches("Edit(a)", Need::Write(vec![("/p/a".into(), Diff::default())])));
    }

    #[test]
    fn hosts_and_servers_are_matched_by_name() {
        let fetches = |pattern, url: &str| matches(pattern, Need::Fetch(url.into()));
        assert!(fetches("WebFetch(domain:a.test)", "https://A.test./x"));
        assert!(!fetches("WebFetch(domain:a.test)", "https://b.test/a.test"));
        let query =
            || Need::UseServer { server: "db".into(), tool: "query".into(), arguments: "".into(), is_read_only: true };
        assert!(matches("mcp__db", query()) && matches("mcp__db__q*", query()) && !matches("mcp__db__drop", query()));
    }
}
