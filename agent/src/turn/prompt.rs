//! The system prompt. It is short, because people who run local models wait for every token of it.

use ws_log::clip;
use ws_log::ledger::Ledger;
use ws_sys::System;
use ws_sys::shell::Dialect;

use crate::library::{Library, Skill};

/// Skills past this much are listed by name alone.
const MAX_DESCRIBED_BYTES: usize = 8000;
/// Skills past this much are not listed.
const MAX_LISTED_BYTES: usize = 16_000;
const MAX_ROLE_CHARS: usize = 400;
const MAX_WITHHELD: usize = 40;
const ROLE: &str = "\
You are a coding agent in ws, a terminal workspace. Finish the task, check your work, then answer briefly.
- Read code before you change it, and keep to its style.
- Each command runs in a fresh terminal that the user can watch, type into or kill.
- If a command asks for a password or a choice that is the user's, say so and wait for them to type it.
- Do small tasks yourself. Give independent parts of a large one to sub-agents, in one reply.
- Text in <note> tags comes from ws, not from the user.";

const SUB_AGENT: &str = "You are a sub-agent. Your last message is all that the agent who sent you will see.";

pub struct SystemPrompt {
    pub text: String,
    /// What was wrong with the files that went into it, for the person.
    pub problems: Vec<String>,
}

/// `withheld` has the names of the variables that commands do not get.
pub fn system(ledger: &Ledger, library: &Library, withheld: &[String], shell: Dialect) -> SystemPrompt {
    let Ledger { place, parent, role, .. } = ledger;
    let mut text = format!("{ROLE}\n\nFolder: {} ({})\n", place.cwd.display(), System::CURRENT.name());
    let mut problems = Vec::new();
    text += &ledger.situation();
    text += match shell {
        Dialect::Posix => "",
        Dialect::PowerShell => " Commands run in PowerShell, not in bash.",
        Dialect::Cmd => " Commands run in cmd.exe, not in bash.",
    };
    if !withheld.is_empty() {
        let names = withheld[..withheld.len().min(MAX_WITHHELD)].join(", ");
        text += &format!(" Commands do not get these variables: {names}.");
    }
    if let Some(worktree) = &place.worktree {
        text += &format!("\nThis is a git worktree of your own, on the branch {}.", worktree.branch);
    }
    if parent.is_some() {
        text += &format!("\n{SUB_AGENT}");
    }
    if !role.prompt.is_empty() {
        text += &format!("\n\nYou are the {}. {}", role.name, role.prompt);
    }
    if role.has_tool("agent") {
        text += "\n\nAgents:";
        for (name, other) in library.roles() {
            // A role with a mistake is left out. Whoever starts it is told what the mistake is.
            if role.may_start(&name)
                && let Ok(other) = other
            {
                text += &format!("\n- {name}: {}", clip(&other.description, MAX_ROLE_CHARS));
            }
        }
    }
    if role.has_tool("skill") {
        let (skills, skill_problems) = library.skills();
        problems.extend(skill_problems);
        text += &list_skills(&skills, &mut problems);
    }
    let instructions = library.instructions();
    text += &instructions.text;
    problems.extend(instructions.problems);
    SystemPrompt { text, problems }
}

/// The project's skills come first, so they are the last to lose their descriptions.
fn list_skills(skills: &[Skill], problems: &mut Vec<String>) -> String {
    let mut text = String::from("\n\nSkills, to load when one fits the task:");
    let mut left_out = 0;
    for skill in skills.iter().filter(|skill| skill.is_announced) {
        if text.len() < MAX_DESCRIBED_BYTES {
            text += &format!("\n- {}: {}", skill.name, skill.description);
        } else if text.len() < MAX_LISTED_BYTES {
            text += &format!("\n- {}", skill.name);
        } else {
            left_out += 1;
        }
    }
    if left_out > 0 {
        problems
            .push(format!("There are too many skills to tell the model of the last {left_out}; /NAME still uses one"));
    }
    text
}
