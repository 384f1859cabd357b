//! What a rollback or a discard will do, and that in words, before and afterwards.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Record;
use super::content::Content;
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
    /// In the order of their paths.
    pub(super) steps: Vec<Step>,
    /// The session changed these, and someone else did too or may have.
    pub(super) contested: Vec<OsString>,
    /// Only someone else changed these.
    pub(super) others: Vec<OsString>,
    pub(super) uncaptured: Vec<OsString>,
    /// Left as they are, since what is there now does not fit in the bin.
    pub(super) oversize: Vec<OsString>,
    /// Replaced or deleted although they do not.
    pub(super) unbinned: Vec<OsString>,
}

/// One kind of thing that a plan does.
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
            paths.into_iter().partition(|it| self.layout.repository_of(it).is_some());
        let mut in_git: Vec<_> = in_git.into_iter().map(|path| self.name_for(path)).collect();
        in_git.sort();
        in_git.dedup();
        in_git.into_iter().chain(work.into_iter().map(|path| self.name_for(path))).collect()
    }

    fn sections(&self, plan: &Plan) -> Vec<Section> {
        // A folder goes without saying where a file in it is named.
        let is_worth_naming = |step: &&Step| {
            let is_folder = [&step.from, &step.to].into_iter().flatten().all(Content::is_folder);
            let mut below = step.path.clone();
            below.push("/");
            let next = plan.steps.get(plan.steps.partition_point(|other| other.path < below));
            let has_more = next.is_some_and(|next| Path::new(&next.path).starts_with(&step.path));
            !is_folder || !has_more && self.layout.role(&step.path) == Role::Work
        };
        let named = |is_deleted: bool| {
            let steps = plan.steps.iter().filter(is_worth_naming).filter(|step| step.to.is_none() == is_deleted);
            self.names_for(steps.map(|step| &step.path))
        };
        let sections = [
            Section { before: "Puts back", afterwards: "Put back", names: named(false) },
            Section { before: "Deletes", afterwards: "Deleted", names: named(true) },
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

    /// For a plan that holds only the steps that were taken.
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
        (!paths.is_empty()).then(|| name_some(&self.names_for(paths)))
    }

    pub fn misfits(&self, plan: &Plan) -> Option<String> {
        (!plan.oversize.is_empty()).then(|| name_some(&self.names_for(&plan.oversize)))
    }
}
