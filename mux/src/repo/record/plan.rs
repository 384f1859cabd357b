//! What a rollback or a discard will do, and that in words, before and afterwards.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Record;
use super::content::{Content, is_folder_or_nothing};
use super::layout::Role;
use crate::repo::{name_some, printable, refs};

/// How many paths of one kind a preview lists.
const MAX_LISTED: usize = 200;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub path: OsString,
    pub from: Option<Content>,
    pub to: Option<Content>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// The steps are in the order of their paths.
    pub(super) steps: Vec<Step>,
    /// The session changed these, and someone else did too or may have.
    pub(super) contested: Vec<OsString>,
    /// Only someone else changed these.
    pub(super) others: Vec<OsString>,
    pub(super) uncaptured: Vec<OsString>,
    /// These are left as they are, since what is there now does not fit in the bin.
    pub(super) oversize: Vec<OsString>,
    /// These are replaced or deleted although they do not fit in the bin.
    pub(super) unbinned: Vec<OsString>,
}

/// One kind of thing that a plan does, with its heading in the preview and in the report.
struct Section {
    before: &'static str,
    afterwards: &'static str,
    names: Vec<String>,
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }
}

impl Record {
    /// Git's files go by what they mean.
    fn name_for(&self, path: &OsStr) -> String {
        let Some(git) = self.layout.git_path(path) else { return printable(Path::new(path)) };
        let inner = printable(&git.inner);
        let name = match (git.role(), inner.split_once('/')) {
            _ if inner.ends_with(refs::STASH) => "the stash".into(),
            (Role::Index, _) => "the index".into(),
            (Role::Object, _) => "objects".into(),
            (Role::Ref, Some((_, name))) => match name.split_once('/') {
                Some(("heads", branch)) => format!("the branch {branch}"),
                Some(("tags", tag)) => format!("the tag {tag}"),
                _ => "other refs".into(),
            },
            (Role::Ref | Role::State, None) if !inner.is_empty() => inner,
            _ => "other files".into(),
        };
        let is_main = git.git_folder == Path::new(".git")
            || self.layout.outer.as_ref().is_some_and(|outer| [&outer.own, &outer.common].contains(&&git.git_folder));
        if is_main { format!("{name} in git") } else { format!("{name} in {}", printable(&git.git_folder)) }
    }

    pub(super) fn names_for<'a>(&self, paths: impl IntoIterator<Item = &'a OsString>) -> Vec<String> {
        let (in_git, work): (Vec<_>, Vec<_>) =
            paths.into_iter().partition(|path| self.layout.repository_of(path).is_some());
        let mut names: Vec<_> = in_git.into_iter().map(|path| self.name_for(path)).collect();
        names.sort();
        names.dedup();
        names.extend(work.into_iter().map(|path| self.name_for(path)));
        names
    }

    /// A folder goes without saying where a file in it is named.
    fn is_worth_naming(&self, step: &Step, plan: &Plan) -> bool {
        if !is_folder_or_nothing(&step.from) || !is_folder_or_nothing(&step.to) {
            return true;
        }
        let mut below = step.path.clone();
        below.push("/");
        let next = plan.steps.get(plan.steps.partition_point(|other| other.path < below));
        let has_steps_inside = next.is_some_and(|next| Path::new(&next.path).starts_with(&step.path));
        !has_steps_inside && self.layout.role(&step.path) == Role::Work
    }

    fn sections(&self, plan: &Plan) -> Vec<Section> {
        let mut put_back = Vec::new();
        let mut deleted = Vec::new();
        for step in plan.steps.iter().filter(|step| self.is_worth_naming(step, plan)) {
            match step.to {
                Some(_) => put_back.push(&step.path),
                None => deleted.push(&step.path),
            }
        }
        let sections = [
            Section { before: "Puts back", afterwards: "Put back", names: self.names_for(put_back) },
            Section { before: "Deletes", afterwards: "Deleted", names: self.names_for(deleted) },
            Section {
                before: "Keeps no copy, since the bin has no room, of",
                afterwards: "The bin had no room for",
                names: self.names_for(&plan.unbinned),
            },
            Section {
                before: "Keeps what someone else changed too, or may have",
                afterwards: "Kept what someone else changed too, or may have:",
                names: self.names_for(&plan.contested),
            },
            Section {
                before: "Leaves alone what only someone else changed",
                afterwards: "Left alone what someone else changed:",
                names: self.names_for(&plan.others),
            },
            Section {
                before: "Cannot undo what was not captured",
                afterwards: "Not captured, and so not undone:",
                names: self.names_for(&plan.uncaptured),
            },
            Section {
                before: "Leaves what does not fit in the bin",
                afterwards: "Left what does not fit in the bin:",
                names: self.names_for(&plan.oversize),
            },
        ];
        sections.into_iter().filter(|section| !section.names.is_empty()).collect()
    }

    pub fn preview(&self, plan: &Plan) -> String {
        let mut parts = Vec::new();
        if plan.is_empty() {
            parts.push("No file has to be put back.".to_owned());
        }
        for Section { before, names, .. } in self.sections(plan) {
            let mut lines = vec![format!("{before}:")];
            lines.extend(names.iter().take(MAX_LISTED).map(|name| format!("  {name}")));
            if names.len() > MAX_LISTED {
                lines.push(format!("  and {} more", names.len() - MAX_LISTED));
            }
            parts.push(lines.join("\n"));
        }
        if plan.steps.iter().any(|step| self.deposit_for(step).is_some()) {
            parts.push("What it replaces or deletes goes to the bin.".into());
        }
        parts.join("\n\n")
    }

    /// Says what was done. The plan has to hold only the steps that were taken.
    pub fn report(&self, plan: &Plan) -> String {
        let mut sentences = Vec::new();
        if plan.is_empty() {
            sentences.push("No file was put back.".to_owned());
        }
        for Section { afterwards, names, .. } in self.sections(plan) {
            sentences.push(format!("{afterwards} {}.", name_some(&names)));
        }
        sentences.join(" ")
    }

    /// The files that a person has to decide on before `plan` can go ahead, if any.
    pub fn open_choice(&self, plan: &Plan) -> Option<String> {
        let paths = if plan.contested.is_empty() && plan.is_empty() { &plan.others } else { &plan.contested };
        self.name_any(paths)
    }

    pub fn misfits(&self, plan: &Plan) -> Option<String> {
        self.name_any(&plan.oversize)
    }

    fn name_any(&self, paths: &[OsString]) -> Option<String> {
        if paths.is_empty() { None } else { Some(name_some(&self.names_for(paths))) }
    }
}
