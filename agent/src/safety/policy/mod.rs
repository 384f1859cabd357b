//! Which tool calls go through, which ask a person first, and which are refused.
//!
//! Rules and the list of risky commands catch mistakes. What holds against malice is the sandbox.

mod command_line;
mod push;
mod risk;
mod rules;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use ws_pty::sandbox::Network;

pub(crate) use self::command_line::CommandLine;
pub use self::push::{Push, short_name};
pub use self::rules::{Rule, Rules};
use crate::TerminalId;
use crate::event::{Diff, Question, Reach};
use crate::place::{self, Place};
use crate::safety::sandbox::{Access, Confinement, guarded};
use crate::settings::{Environment, Permissions, Settings};

/// Everything that a call is judged by.
pub struct Policy {
    pub settings: Settings,
    pub place: Place,
    pub rules: Rules,
    /// `None` on the host.
    pub confinement: Option<Confinement>,
    /// Whether a sub-agent started here would be past the limit on depth.
    pub is_at_depth_limit: bool,
    /// The session's, for the files that the tools make.
    pub umask: Option<u32>,
}

/// What a call would do. Paths have their links resolved.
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
}

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    /// With why, for the audit.
    Allow(String),
    Ask(Question),
    /// With why, for the model.
    Refuse(String),
}

const READ_ONLY: &str = "this session is read-only; only the user can change that";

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
        let resolved = self.confinement.as_ref().map_or_else(|| place::resolve(cwd, path), |it| it.resolve(cwd, path));
        anyhow::Context::with_context(resolved, || format!("cannot follow {}", path.display()))
    }

    pub(crate) fn on_host(&self, resolved: &Path) -> PathBuf {
        self.confinement.as_ref().map_or_else(|| resolved.into(), |confinement| confinement.on_host(resolved))
    }

    pub(crate) fn judge(&self, need: Need) -> Verdict {
        let is_read_only = self.settings.is_read_only();
        let within = |cwd: &Path| if cwd == self.place.cwd { String::new() } else { format!(" in {}", cwd.display()) };
        match need {
            Need::Remember if is_read_only => Verdict::Refuse(READ_ONLY.into()),
            Need::Nothing | Need::Remember => Verdict::Allow("needs no approval".into()),
            Need::Delegate { writes: true, .. } | Need::RunOutside { .. } if is_read_only => {
                Verdict::Refuse(READ_ONLY.into())
            }
            Need::Delegate { task, .. } if self.is_at_depth_limit => {
                Verdict::Ask(ask("start a sub-agent past the limit on depth", task))
            }
            Need::Delegate { task, warning: Some(warning), .. }
                if self.settings.permissions != Permissions::AcceptAll =>
            {
                Verdict::Ask(ask("start an outside agent", format!("{warning}\n\nIts task: {task}")))
            }
            Need::Delegate { .. } => Verdict::Allow("needs no approval".into()),
            Need::Run { command, cwd } => {
                self.judge_line(ask(format!("run a command{}", within(&cwd)), command), &cwd, self.reach(), true)
            }
            Need::RunOutside { command, cwd, reason } => {
                let question = ask(format!("run outside the sandbox{}", within(&cwd)), command);
                match self.judge_line(question.clone(), &cwd, Reach::Host, true) {
                    refusal @ Verdict::Refuse(_) => refusal,
                    allowed @ Verdict::Allow(_) if self.settings.permissions == Permissions::AcceptAll => allowed,
                    // An allow rule was written for commands that the sandbox holds.
                    _ => Verdict::Ask(Question {
                        subject: format!("{}\n\nIts reason: {reason}", question.subject),
                        ..question
                    }),
                }
            }
            Need::Type { reach, .. } if is_read_only && reach != Reach::ReadOnly => Verdict::Refuse(READ_ONLY.into()),
            Need::Type { terminal, text, reach } => {
                self.judge_line(ask(format!("type into {terminal}"), text), &self.place.cwd, reach, false)
            }
            Need::Read(path) => self.judge_file(&path, None),
            Need::Write(..) if is_read_only => Verdict::Refuse(READ_ONLY.into()),
            Need::Write(changes) => self.judge_changes(changes),
            Need::Answer(question) => Verdict::Ask(question),
            Need::Fetch(_) if self.confinement.as_ref().is_some_and(|it| it.network == Network::Closed) => {
                Verdict::Refuse("the network is off".into())
            }
            Need::Fetch(url) => {
                // The server does the fetching, and only the sandbox shares its network.
                let is_apart = matches!(self.settings.environment, Environment::Container(_));
                self.judge_words(
                    "fetch a page",
                    &["fetch", &url],
                    url.clone(),
                    if is_apart { Reach::Host } else { self.reach() },
                )
            }
            Need::UseServer { is_read_only: false, .. } if is_read_only => Verdict::Refuse(READ_ONLY.into()),
            Need::UseServer { server, tool, arguments, .. } => {
                let subject = format!("{server} {tool} {arguments}");
                self.judge_words(
                    "use an MCP server, outside the sandbox",
                    &["mcp", &server, &tool],
                    subject,
                    Reach::Host,
                )
            }
        }
    }

    /// Typed text may be for any program, so only `is_shell` text has to be shell syntax, or can be allowed by a rule.
    fn judge_line(&self, mut question: Question, cwd: &Path, reach: Reach, is_shell: bool) -> Verdict {
        let (Rules { allow, deny }, text) = (&self.rules, question.subject.clone());
        let line = CommandLine::parse(&text.replace('\r', "\n"));
        let reachable = || line.iter().flat_map(|line| &line.reachable);
        if let Some(why) = line.as_ref().and_then(|line| self.rules.denial_of(line)) {
            return Verdict::Refuse(why);
        }
        // Half a line, or keys that edit one, could add up to anything.
        let is_whole = is_shell
            || (text.ends_with(['\n', '\r']) && !text.contains(|it: char| it.is_control() && !"\r\n".contains(it)));
        let is_unclear =
            line.is_none() || !is_whole || deny.iter().any(|rule| reachable().any(|command| rule.might_match(command)));
        if is_unclear && !deny.is_empty() {
            return Verdict::Ask(question);
        }
        if self.settings.permissions == Permissions::AcceptAll {
            return Verdict::Allow("accept-all".into());
        }
        let rule_for =
            |command: &Vec<_>| allow.iter().find(|rule| rule.matches(command)).map(|rule| format!("`{}`", rule.text));
        let plain = line.as_ref().filter(|line| is_shell && !line.does_more && !line.commands.is_empty());
        if let Some(mut rules) = plain.and_then(|line| line.commands.iter().map(rule_for).collect::<Option<Vec<_>>>()) {
            rules.dedup();
            return Verdict::Allow(format!("rule {}", rules.join(", ")));
        }
        let risk = reachable().filter(|command| rule_for(command).is_none()).find_map(|command| {
            let folders = line.iter().flat_map(|line| &line.folders).map(|folder| cwd.join(folder));
            [cwd.to_owned()].into_iter().chain(folders).find_map(|folder| risk::of(command, &folder))
        });
        let is_contained = reach == Reach::ReadOnly || reach == Reach::Contained;
        if is_contained
            && self.settings.permissions != Permissions::Manual
            && risk.is_none()
            && (line.is_some() || !is_shell)
        {
            return Verdict::Allow(format!("contained by {}", self.settings.environment));
        }
        question.action += &risk.map(|risk| format!(" that may {risk}")).unwrap_or_default();
        question.rule = line.as_ref().filter(|_| is_shell).and_then(|line| rules::narrow_rule(line, risk.is_some()));
        if let Some(confinement) = self
            .confinement
            .as_ref()
            .filter(|_| reach == Reach::Contained && self.settings.environment == Environment::Sandbox)
        {
            question.pushes = reachable().flat_map(|command| push::pushes_of(command, &confinement.remotes)).collect();
            question.pushes.dedup();
            question.rule.take_if(|_| !question.pushes.iter().all(Push::is_routine));
        }
        Verdict::Ask(question)
    }

    /// For an outside agent's command that the agent itself has not asked about: the question, if it is a risky one.
    pub fn question_about(&self, command: &str) -> Option<Question> {
        match self.judge(Need::Run { command: command.into(), cwd: self.place.cwd.clone() }) {
            Verdict::Ask(question) if question.action.contains(" that may ") => {
                Some(Question { rule: None, ..question })
            }
            _ => None,
        }
    }

    /// For what is not a command, but is written as one in rules.
    fn judge_words(&self, action: &str, words: &[&str], subject: String, reach: Reach) -> Verdict {
        let Ok(line) = shlex::try_join(words.iter().copied()) else {
            return Verdict::Refuse("it has a NUL in it".into());
        };
        match self.judge_line(ask(action, line), &self.place.cwd, reach, true) {
            Verdict::Ask(question) => Verdict::Ask(Question { subject, ..question }),
            verdict => verdict,
        }
    }

    /// Several files are one question, which shows every change and is named for what goes furthest.
    fn judge_changes(&self, changes: Vec<(PathBuf, Diff)>) -> Verdict {
        let verdicts = changes.iter().map(|(path, diff)| self.judge_file(path, Some(diff.clone())));
        let gravity = |verdict: &Verdict| match verdict {
            Verdict::Allow(_) => 0,
            Verdict::Ask(question) => 1 + u8::from(question.action.starts_with("write")),
            Verdict::Refuse(_) => 3,
        };
        match verdicts.max_by_key(gravity) {
            Some(Verdict::Ask(question)) if changes.len() > 1 => {
                let names: Vec<_> = changes.iter().map(|(path, _)| path.display().to_string()).collect();
                let hunks = changes.iter().map(|(_, diff)| format!("@@\n {}:\n{}", diff.path, diff.hunks)).collect();
                Verdict::Ask(Question {
                    subject: names.join("\n"),
                    diff: Some(Diff { hunks, ..Diff::default() }),
                    ..question
                })
            }
            verdict => verdict.unwrap_or(Verdict::Refuse("it changes no file".into())),
        }
    }

    fn judge_file(&self, path: &Path, diff: Option<Diff>) -> Verdict {
        let (verb, wanted) = if diff.is_some() { ("write", Access::Write) } else { ("read", Access::Read) };
        let in_project = self.place.project.as_ref().and_then(|project| path.strip_prefix(project).ok());
        const GUARDED: &str = "a file that makes other programs run things";
        let (is_within, beyond) = match &self.confinement {
            Some(confinement) if diff.is_some() && confinement.is_guarded(path) => (false, GUARDED),
            Some(confinement) => (confinement.access(path) >= wanted, "beyond the sandbox"),
            None if in_project.is_none() => (false, "outside the project"),
            None => (diff.is_none() || !in_project.is_some_and(guarded::needs_persons_word), GUARDED),
        };
        let question =
            |action: String| Verdict::Ask(Question { diff: diff.clone(), ..ask(action, path.display().to_string()) });
        match self.settings.permissions {
            Permissions::Manual if is_within && diff.is_some() => question("change a file".into()),
            _ if is_within => {
                Verdict::Allow(if in_project.is_some() { "in the project" } else { "within the sandbox" }.into())
            }
            Permissions::AcceptAll if self.confinement.is_none() => Verdict::Allow("accept-all".into()),
            Permissions::AcceptAll => {
                Verdict::Refuse(format!("the sandbox does not let you {verb} {}", path.display()))
            }
            _ => question(format!("{verb} {beyond}")),
        }
    }
}
