//! Judging a command line, or text that is typed into a terminal: by the rules, then by its risk and by what holds it.

use std::path::Path;

use super::command_line::{CommandLine, Word};
use super::risk::{self, Risk};
use super::{Policy, Push, Rule, Verdict, ask, push, rules};
use ws_log::event::Question;
use ws_log::event::Reach;
use ws_log::settings::Environment;
use ws_log::settings::Permissions;

/// What the subject of a question is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Text {
    ShellLine,
    /// Typed text may be for any program, so it need not be shell syntax, and no rule can allow it.
    Typed,
}

/// Half a line, or keys that edit one, could add up to anything.
pub(super) fn is_whole_line(typed: &str) -> bool {
    let is_editing_key = |character: char| character.is_control() && character != '\r' && character != '\n';
    typed.ends_with(['\n', '\r']) && !typed.contains(is_editing_key)
}

impl Policy {
    /// Judges the subject of `question`, which is asked if nothing decides.
    pub(super) fn judge_line(&self, question: Question, cwd: &Path, reach: Reach, text: Text) -> Verdict {
        let line = CommandLine::read(&question.subject.replace('\r', "\n"));
        self.judge_parsed(line, question, cwd, reach, text)
    }

    fn judge_parsed(
        &self,
        line: Option<CommandLine>,
        mut question: Question,
        cwd: &Path,
        reach: Reach,
        text: Text,
    ) -> Verdict {
        if let Some(line) = &line
            && let Some(why) = self.rules.denial_of(line)
        {
            return Verdict::Refuse(why);
        }
        let is_whole = text == Text::ShellLine || is_whole_line(&question.subject);
        let is_surely_not_denied = is_whole && line.as_ref().is_some_and(|line| !self.rules.might_deny(line));
        if !self.rules.deny.is_empty() && !is_surely_not_denied {
            return Verdict::Ask(question);
        }
        if self.settings.permissions == Permissions::AcceptAll {
            return Verdict::Allow("accept-all".into());
        }
        let is_contained = matches!(reach, Reach::ReadOnly | Reach::Contained);
        let runs_unasked = is_contained && self.settings.permissions != Permissions::Manual;
        let contained = || Verdict::Allow(format!("contained by {}", self.settings.environment));
        let Some(line) = line else {
            return if runs_unasked && text == Text::Typed { contained() } else { Verdict::Ask(question) };
        };
        if text == Text::ShellLine
            && let Some(rules) = self.rules_allowing(&line)
        {
            return Verdict::Allow(format!("rule {rules}"));
        }
        let risk = self.risk_of(&line, cwd);
        match risk {
            Some(risk) => question.action += &format!(" that may {}", risk.description()),
            None if runs_unasked => return contained(),
            None => {}
        }
        if text == Text::ShellLine {
            question.rule = rules::narrow_rule(&line, risk);
        }
        if reach == Reach::Contained && self.settings.environment == Environment::Sandbox {
            self.add_pushes(&mut question, &line);
        }
        Verdict::Ask(question)
    }

    /// Judges what is not a command, but is written as one in rules.
    pub(super) fn judge_words(&self, action: &str, words: &[&str], subject: String, reach: Reach) -> Verdict {
        let Ok(line) = shlex::try_join(words.iter().copied()) else {
            return Verdict::Refuse("it has a NUL in it".into());
        };
        let parsed = CommandLine::parse(&line.replace('\r', "\n"));
        match self.judge_parsed(parsed, ask(action, line), &self.place.cwd, reach, Text::ShellLine) {
            Verdict::Ask(question) => Verdict::Ask(Question { subject, ..question }),
            verdict => verdict,
        }
    }

    fn rule_allowing(&self, command: &[Word]) -> Option<&Rule> {
        self.rules.allow.iter().find(|rule| rule.matches(command))
    }

    /// Names the allow rules that cover the line, if they cover all that it does.
    fn rules_allowing(&self, line: &CommandLine) -> Option<String> {
        if line.does_more || line.commands.is_empty() {
            return None;
        }
        let mut names = Vec::new();
        for command in &line.commands {
            names.push(format!("`{}`", self.rule_allowing(command)?.text));
        }
        names.dedup();
        Some(names.join(", "))
    }

    /// Finds the first risk of a command that no rule allows, in any folder that the line may run it in.
    fn risk_of(&self, line: &CommandLine, cwd: &Path) -> Option<Risk> {
        let mut folders = vec![cwd.to_owned()];
        folders.extend(line.folders.iter().map(|folder| cwd.join(folder)));
        for command in line.reachable.iter().filter(|command| self.rule_allowing(command).is_none()) {
            for folder in &folders {
                if let Some(risk) = risk::of(command, folder) {
                    return Some(risk);
                }
            }
        }
        None
    }

    /// Has the question cover the line's pushes too. No lasting rule is offered for one that is not routine.
    fn add_pushes(&self, question: &mut Question, line: &CommandLine) {
        let Some(confinement) = &self.confinement else { return };
        question.pushes =
            line.reachable.iter().flat_map(|command| push::pushes_of(command, &confinement.remotes)).collect();
        question.pushes.dedup();
        if !question.pushes.iter().all(Push::is_routine) {
            question.rule = None;
        }
    }
}
