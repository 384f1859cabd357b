//! Judging what the file tools read and write.

use std::path::{Path, PathBuf};

use super::{Policy, Verdict, ask};
use crate::safety::sandbox::{Access, guarded};
use ws_log::event::Diff;
use ws_log::event::Question;
use ws_log::settings::Permissions;

/// Why a file is not the agent's to use unasked.
#[derive(Clone, Copy)]
enum Barrier {
    Guarded,
    Sandbox,
    Project,
}

/// How far a verdict on a change is from letting it through.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Severity {
    Allowed,
    Asked,
    AskedPastBarrier,
    Refused,
}

impl Barrier {
    /// These words follow "read" or "write" in a question.
    fn description(self) -> &'static str {
        match self {
            Self::Guarded => "a file that makes other programs run things",
            Self::Sandbox => "beyond the sandbox",
            Self::Project => "outside the project",
        }
    }
}

impl Severity {
    fn of(verdict: &Verdict) -> Self {
        match verdict {
            Verdict::Allow(_) => Self::Allowed,
            Verdict::Ask(question) if question.action.starts_with("write") => Self::AskedPastBarrier,
            Verdict::Ask(_) => Self::Asked,
            Verdict::Refuse(_) => Self::Refused,
        }
    }
}

/// Has a question name every file, and show every change.
pub(super) fn about_changes(question: Question, changes: &[(PathBuf, Diff)]) -> Question {
    let names: Vec<_> = changes.iter().map(|(path, _)| path.display().to_string()).collect();
    let diff = match changes {
        [(_, only)] => only.clone(),
        _ => {
            let hunks = changes.iter().map(|(_, diff)| format!("@@\n {}:\n{}", diff.path, diff.hunks)).collect();
            Diff { hunks, ..Diff::default() }
        }
    };
    Question { subject: names.join("\n"), diff: Some(diff), ..question }
}

impl Policy {
    /// Several files are one question, which shows every change and is named for what goes furthest.
    pub(super) fn judge_changes(&self, changes: Vec<(PathBuf, Diff)>) -> Verdict {
        let verdicts = changes.iter().map(|(path, diff)| self.judge_file(path, Some(diff.clone())));
        match verdicts.max_by_key(Severity::of) {
            Some(Verdict::Ask(question)) => Verdict::Ask(about_changes(question, &changes)),
            Some(verdict) => verdict,
            None => Verdict::Refuse("it changes no file".into()),
        }
    }

    /// Judges a change to `path`, or with no `diff` a read of it.
    pub(super) fn judge_file(&self, path: &Path, diff: Option<Diff>) -> Verdict {
        let wanted = if diff.is_some() { Access::Write } else { Access::Read };
        let question = |action: &str| Verdict::Ask(Question { diff, ..ask(action, path.display().to_string()) });
        let Some(barrier) = self.barrier_to(path, wanted) else {
            if wanted == Access::Write && self.settings.permissions == Permissions::Manual {
                return question("change a file");
            }
            let why = if self.path_in_project(path).is_some() { "in the project" } else { "within the sandbox" };
            return Verdict::Allow(why.into());
        };
        let verb = if wanted == Access::Write { "write" } else { "read" };
        if self.settings.permissions != Permissions::AcceptAll {
            question(&format!("{verb} {}", barrier.description()))
        } else if self.confinement.is_some() {
            Verdict::Refuse(format!("the sandbox does not let you {verb} {}", path.display()))
        } else {
            Verdict::Allow("accept-all".into())
        }
    }

    fn barrier_to(&self, path: &Path, wanted: Access) -> Option<Barrier> {
        let is_write = wanted == Access::Write;
        if let Some(confinement) = &self.confinement {
            if is_write && confinement.is_guarded(path) {
                return Some(Barrier::Guarded);
            }
            return if confinement.access(path) < wanted { Some(Barrier::Sandbox) } else { None };
        }
        match self.path_in_project(path) {
            None => Some(Barrier::Project),
            Some(inner) if is_write && guarded::needs_approval(inner) => Some(Barrier::Guarded),
            Some(_) => None,
        }
    }

    fn path_in_project<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.strip_prefix(self.place.project.as_ref()?).ok()
    }
}
