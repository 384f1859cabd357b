//! Which tool calls go through, which ask a person first, and which are refused.
//!
//! Rules and the list of risky commands catch mistakes. What holds against malice is the sandbox.

mod command_line;
mod commands;
mod files;
mod push;
mod risk;
mod rules;
#[cfg(test)]
mod tests;
mod tool_rules;
mod windows_line;

use std::path::{Path, PathBuf};

use anyhow::Context;
use ws_pty::sandbox::Network;

pub(crate) use self::command_line::CommandLine;
use self::commands::Text;
pub use self::push::{Push, short_name};
pub use self::rules::{Rule, Rules};
pub use self::tool_rules::{Effect, PathPattern, Starts, ToolPattern, ToolRule};
use crate::files::paths;
use crate::safety::sandbox::Confinement;
use ws_log::TerminalId;
use ws_log::event::Diff;
use ws_log::event::Question;
use ws_log::event::Reach;
use ws_log::place::Place;
use ws_log::settings::Environment;
use ws_log::settings::Permissions;
use ws_log::settings::Settings;

/// Everything that a call is judged by.
pub struct Policy {
    pub settings: Settings,
    pub place: Place,
    pub rules: Rules,
    /// A session on the host has none.
    pub confinement: Option<Confinement>,
    /// Whether a sub-agent started here would be past the limit on depth.
    pub is_at_depth_limit: bool,
    /// The files that the tools make get the session's umask.
    pub umask: Option<u32>,
}

/// What a call would do. Paths have their links resolved.
#[derive(Clone)]
pub(crate) enum Need {
    Nothing,
    /// Writing the memory, which every later session reads.
    Remember,
    Run {
        command: String,
        cwd: PathBuf,
    },
    RunOutside {
        command: String,
        cwd: PathBuf,
        reason: String,
    },
    Type {
        terminal: TerminalId,
        text: String,
        reach: Reach,
    },
    Read(PathBuf),
    Write(Vec<(PathBuf, Diff)>),
    Fetch(String),
    /// An MCP server runs on the host.
    UseServer {
        server: String,
        tool: String,
        arguments: String,
        is_read_only: bool,
    },
    Answer(Question),
    /// `warning` says what an outside agent would get that this one has not.
    Delegate {
        task: String,
        writes: bool,
        warning: Option<String>,
    },
}

impl Need {
    pub fn paths(&self) -> Vec<PathBuf> {
        match self {
            Self::Read(path) | Self::Run { cwd: path, .. } => vec![path.clone()],
            Self::Write(changes) => changes.iter().map(|(path, _)| path.clone()).collect(),
            _ => Vec::new(),
        }
    }

    /// What a shell could come to run.
    pub fn command_line(&self) -> Option<&str> {
        match self {
            Self::Run { command, .. } | Self::RunOutside { command, .. } => Some(command),
            Self::Type { text, .. } => Some(text),
            _ => None,
        }
    }

    /// The question for a call that would go through unasked, had a rule or a hook not asked for one.
    pub fn question(&self, why: &str) -> Question {
        let question = match self {
            Self::Run { command, .. } => ask("run a command", command),
            Self::RunOutside { command, .. } => ask("run outside the sandbox", command),
            Self::Type { terminal, text, .. } => ask(format!("type into {terminal}"), text),
            Self::Read(path) => ask("read", path.display().to_string()),
            Self::Write(changes) => files::about_changes(ask("change a file", ""), changes),
            Self::Fetch(url) => ask("fetch a page", url),
            Self::UseServer { server, tool, arguments, .. } => {
                ask("use an MCP server, outside the sandbox", format!("{server} {tool} {arguments}"))
            }
            Self::Delegate { task, .. } => ask("start a sub-agent", task),
            Self::Answer(question) => return question.clone(),
            Self::Nothing | Self::Remember => ask("go on with its call", ""),
        };
        Question { subject: format!("{}\n\n{why}", question.subject).trim().into(), ..question }
    }

    pub fn may_write(&self) -> bool {
        matches!(
            self,
            Self::Run { .. }
                | Self::RunOutside { .. }
                | Self::Type { .. }
                | Self::Write(_)
                | Self::UseServer { is_read_only: false, .. }
        )
    }

    /// Whether a read-only session refuses it outright. A command still runs, since its sandbox is read-only.
    fn is_barred_when_read_only(&self) -> bool {
        match self {
            Self::Remember | Self::RunOutside { .. } | Self::Write(_) => true,
            Self::Delegate { writes, .. } => *writes,
            Self::Type { reach, .. } => *reach != Reach::ReadOnly,
            Self::UseServer { is_read_only, .. } => !is_read_only,
            Self::Nothing | Self::Run { .. } | Self::Read(_) | Self::Fetch(_) | Self::Answer(_) => false,
        }
    }
}

#[derive(Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "one lives on the stack for a moment")]
pub(crate) enum Verdict {
    /// The audit gets the reason.
    Allow(String),
    Ask(Question),
    /// The model gets the reason.
    Refuse(String),
}

const READ_ONLY: &str = "this session is read-only; only the user can change that";
const NEEDS_NO_APPROVAL: &str = "needs no approval";

fn ask(action: impl Into<String>, subject: impl Into<String>) -> Question {
    Question { action: action.into(), subject: subject.into(), ..Question::default() }
}

impl Policy {
    pub fn reach(&self) -> Reach {
        match &self.confinement {
            None => Reach::Host,
            Some(_) if self.settings.is_read_only() => Reach::ReadOnly,
            Some(_) => Reach::Contained,
        }
    }

    /// Where a path leads for the agent's commands, which is what gets judged.
    pub(crate) fn resolve(&self, path: &Path) -> anyhow::Result<PathBuf> {
        let cwd = &self.place.cwd;
        let resolved = match &self.confinement {
            Some(confinement) => confinement.resolve(cwd, path),
            None => paths::resolve(cwd, path),
        };
        resolved.with_context(|| format!("cannot follow {}", path.display()))
    }

    pub(crate) fn on_host(&self, resolved: &Path) -> PathBuf {
        match &self.confinement {
            Some(confinement) => confinement.on_host(resolved),
            None => resolved.into(),
        }
    }

    pub(crate) fn judge(&self, need: Need) -> Verdict {
        let parsed = tool_rules::ParsedNeed::of(&need);
        let rule_with = |effect| {
            self.rules.borrowed.iter().find(|rule| rule.effect == effect && rule.pattern.matches_parsed(&parsed, self))
        };
        if let Some(rule) = rule_with(Effect::Deny) {
            return Verdict::Refuse(format!("the user's rule `{}` denies it", rule.text));
        }
        let why = if let Some(rule) = rule_with(Effect::Ask) {
            format!("Your rule `{}` asks.", rule.text)
        } else if let Some(rule) = self.rules.borrowed.iter().find(|rule| rule.pattern.might_match(&parsed)) {
            format!("ws cannot tell whether your rule `{}` covers this.", rule.text)
        } else {
            return self.judge_by_own_rules(need);
        };
        let question = need.question(&why);
        match self.judge_by_own_rules(need) {
            Verdict::Allow(_) => Verdict::Ask(question),
            // No rule that Always could save would end the asking.
            Verdict::Ask(own) => Verdict::Ask(Question { rule: None, ..own }),
            refusal @ Verdict::Refuse(_) => refusal,
        }
    }

    fn judge_by_own_rules(&self, need: Need) -> Verdict {
        if self.settings.is_read_only() && need.is_barred_when_read_only() {
            return Verdict::Refuse(READ_ONLY.into());
        }
        if self.settings.is_read_only() && self.confinement.is_none() && matches!(need, Need::Run { .. }) {
            return Verdict::Refuse(
                "with no sandbox, a read-only session runs no commands; read and search instead".into(),
            );
        }
        match need {
            Need::Nothing | Need::Remember => Verdict::Allow(NEEDS_NO_APPROVAL.into()),
            Need::Delegate { task, warning, .. } => self.judge_delegation(task, warning),
            Need::Run { command, cwd } => {
                let question = ask(self.in_folder("run a command", &cwd), command);
                self.judge_line(question, &cwd, self.reach(), Text::ShellLine)
            }
            Need::RunOutside { command, cwd, reason } => self.judge_outside_sandbox(command, &cwd, &reason),
            Need::Type { terminal, text, reach } => {
                self.judge_line(ask(format!("type into {terminal}"), text), &self.place.cwd, reach, Text::Typed)
            }
            Need::Read(path) => self.judge_file(&path, None),
            Need::Write(changes) => self.judge_changes(changes),
            Need::Answer(question) => Verdict::Ask(question),
            Need::Fetch(url) => self.judge_fetch(&url),
            Need::UseServer { server, tool, arguments, .. } => {
                let action = "use an MCP server, outside the sandbox";
                let subject = format!("{server} {tool} {arguments}");
                self.judge_words(action, &["mcp", &server, &tool], subject, Reach::Host)
            }
        }
    }

    /// Names the folder after `action`, unless it is the session's own.
    fn in_folder(&self, action: &str, cwd: &Path) -> String {
        if cwd == self.place.cwd { action.into() } else { format!("{action} in {}", cwd.display()) }
    }

    fn judge_delegation(&self, task: String, warning: Option<String>) -> Verdict {
        if self.is_at_depth_limit {
            return Verdict::Ask(ask("start a sub-agent past the limit on depth", task));
        }
        if let Some(warning) = warning
            && self.settings.permissions != Permissions::AcceptAll
        {
            return Verdict::Ask(ask("start an outside agent", format!("{warning}\n\nIts task: {task}")));
        }
        Verdict::Allow(NEEDS_NO_APPROVAL.into())
    }

    fn judge_outside_sandbox(&self, command: String, cwd: &Path, reason: &str) -> Verdict {
        let question = ask(self.in_folder("run outside the sandbox", cwd), command);
        match self.judge_line(question.clone(), cwd, Reach::Host, Text::ShellLine) {
            refusal @ Verdict::Refuse(_) => refusal,
            allowed @ Verdict::Allow(_) if self.settings.permissions == Permissions::AcceptAll => allowed,
            // An allow rule was written for commands that the sandbox holds.
            _ => {
                Verdict::Ask(Question { subject: format!("{}\n\nIts reason: {reason}", question.subject), ..question })
            }
        }
    }

    fn judge_fetch(&self, url: &str) -> Verdict {
        if self.confinement.as_ref().is_some_and(|confinement| confinement.network == Network::Closed) {
            return Verdict::Refuse("the network is off".into());
        }
        // The server does the fetching, and only the sandbox shares its network.
        let reach = match self.settings.environment {
            Environment::Container(_) => Reach::Host,
            _ => self.reach(),
        };
        self.judge_words("fetch a page", &["fetch", url], url.into(), reach)
    }

    /// Returns the question about a command that an outside agent has not asked about itself, if the command is risky.
    pub fn question_about(&self, command: &str) -> Option<Question> {
        match self.judge(Need::Run { command: command.into(), cwd: self.place.cwd.clone() }) {
            Verdict::Ask(question) if question.action.contains(" that may ") => {
                Some(Question { rule: None, ..question })
            }
            _ => None,
        }
    }
}
