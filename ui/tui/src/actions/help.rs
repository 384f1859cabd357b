//! The order of the help and of the key reference: the common keys, the prefix's keys by job, and then each place's own.

use super::{
    Action, agents, copying, editing, faces, fleet, history, layouts, library, mcp, models, moving, outside, panes,
    plugins, policy, pull_requests, queue, requests, review, review_tools, schedules, search, sessions, settings,
    terminals,
};
use crate::look::keymap::{Context, Keymap, ReferenceRow, ReferenceSection};
use crate::look::keys;

/// The actions for one job, which the help lists together.
struct Group {
    heading: &'static str,
    tables: &'static [&'static [Action]],
}

const GROUPS: &[Group] = &[
    Group { heading: "Sessions", tables: &[sessions::ACTIONS, fleet::ACTIONS] },
    Group { heading: "Panes and terminals", tables: &[panes::ACTIONS, terminals::ACTIONS] },
    Group { heading: "Layouts", tables: &[layouts::ACTIONS] },
    Group { heading: "Copying", tables: &[copying::ACTIONS] },
    Group {
        heading: "Agents and models",
        tables: &[models::ACTIONS, outside::ACTIONS, faces::ACTIONS, agents::ACTIONS],
    },
    Group { heading: "Requests and permissions", tables: &[requests::ACTIONS, policy::ACTIONS] },
    Group {
        heading: "Changes and pull requests",
        tables: &[review::ACTIONS, review_tools::ACTIONS, pull_requests::ACTIONS],
    },
    Group { heading: "History", tables: &[history::ACTIONS, search::ACTIONS] },
    Group { heading: "Usage, skills and tools", tables: &[library::ACTIONS, mcp::ACTIONS, plugins::ACTIONS] },
    Group { heading: "Tasks and schedules", tables: &[queue::ACTIONS, schedules::ACTIONS] },
    Group { heading: "Help and settings", tables: &[settings::ACTIONS] },
    Group { heading: "Editing and moving", tables: &[editing::ACTIONS, moving::ACTIONS] },
];

impl Group {
    fn actions(&self) -> impl Iterator<Item = &'static Action> {
        self.tables.iter().copied().flatten()
    }
}

/// What a newcomer needs on the first day. It fits a screen of 24 rows.
const COMMON: &[&str] = &[
    "shell",
    "split-right",
    "split-down",
    "next-pane",
    "zoom",
    "kill",
    "popup",
    "layout-number",
    "chat",
    "copy-mode",
    "paste",
    "next-needing",
    "approve",
    "review",
    "new",
    "sessions",
    "commands",
    "detach",
];

/// Gives the sections of the help. With a query, they keep only the rows that have all of its words.
pub fn help(keymap: &Keymap, query: &str) -> Vec<ReferenceSection> {
    let query = query.trim().to_lowercase();
    let prefixes: Vec<_> = keymap.prefixes.iter().map(|key| keys::label(&[*key])).collect();
    let after_prefix = |job: &str, rows: Vec<ReferenceRow>| ReferenceSection {
        context: Context::AfterPrefix,
        heading: format!("{job}, after {}", prefixes.join(" or ")),
        rows,
    };
    let mut sections = Vec::new();
    for section in keymap.reference() {
        if section.context != Context::AfterPrefix {
            sections.push(section);
            continue;
        }
        let rows_of = |name: &'static str| section.rows.iter().filter(move |row| row.action.name == name).cloned();
        // A search would find each of these twice.
        if query.is_empty() {
            sections.push(after_prefix("Common keys", COMMON.iter().copied().flat_map(rows_of).collect()));
        }
        for group in GROUPS {
            sections.push(after_prefix(group.heading, group.actions().flat_map(|it| rows_of(it.name)).collect()));
        }
    }
    for section in &mut sections {
        section.rows.retain(|row| {
            let text = format!("{} {} /{} {}", section.heading, row.keys.join(" "), row.action.name, row.about);
            let text = text.to_lowercase();
            query.split_whitespace().all(|word| text.contains(word))
        });
    }
    sections.retain(|section| !section.rows.is_empty());
    sections
}

/// Gives every binding, as Markdown.
pub fn reference(keymap: &Keymap) -> String {
    let mut text = String::new();
    for section in help(keymap, "") {
        text += &format!("## {}\n\n| Keys | Action | What it does |\n|---|---|---|\n", section.heading);
        for ReferenceRow { keys, action, about } in section.rows {
            let keys: Vec<_> = keys.iter().map(|key| format!("`{}`", key.replace('|', "\\|"))).collect();
            let slash = if action.is_command { "/" } else { "" };
            text += &format!("| {} | `{slash}{}` | {} |\n", keys.join(" "), action.name, about.replace('|', "\\|"));
        }
        text.push('\n');
    }
    text.trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Otherwise the help would lack its keys.
    #[test]
    fn every_action_is_in_one_group() {
        for action in crate::actions::all() {
            let listed = GROUPS.iter().flat_map(Group::actions).filter(|listed| listed.name == action.name);
            assert_eq!(listed.count(), 1, "{}", action.name);
        }
    }

    #[test]
    fn the_common_keys_are_of_actions_that_exist() {
        for name in COMMON {
            assert!(crate::actions::all().any(|action| action.name == *name), "{name}");
        }
    }
}
