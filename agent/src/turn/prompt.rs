//! The system prompt. It is short, because people who run local models wait for every token of it.

use std::fmt::Write;

use crate::ledger::Ledger;
use crate::library::Library;

const MAX_SKILLS: usize = 100;
const MAX_WITHHELD: usize = 40;
const ROLE: &str = "\
You are a coding agent in ws, a terminal workspace. Finish the task, check your work, then answer briefly.
- Read code before you change it, and keep to its style.
- Each command runs in a fresh terminal that the user can watch, type into or kill.
- If a command asks for a password or a choice that is the user's, say so and wait for them to type it.
- Do small tasks yourself. Give independent parts of a large one to sub-agents, in one reply.
- Text in <note> tags comes from ws, not from the user.";

const SUB_AGENT: &str = "You are a sub-agent. Your last message is all that the agent who sent you will see.";

/// With what was wrong with the files that went into it.
pub fn system(ledger: &Ledger, library: &Library, withheld: &[String]) -> (String, Vec<String>) {
    let Ledger { place, parent, role, .. } = ledger;
    let mut prompt = format!("{ROLE}\n\nFolder: {} ({})\n", place.cwd.display(), std::env::consts::OS);
    prompt += &ledger.situation();
    if !withheld.is_empty() {
        _ = write!(
            prompt,
            " Commands do not get these variables: {}.",
            withheld[..withheld.len().min(MAX_WITHHELD)].join(", ")
        );
    }
    if let Some(worktree) = &place.worktree {
        _ = write!(prompt, "\nThis is a git worktree of your own, on the branch {}.", worktree.branch);
    }
    if parent.is_some() {
        _ = write!(prompt, "\n{SUB_AGENT}");
    }
    if !role.prompt.is_empty() {
        _ = write!(prompt, "\n\nYou are the {}. {}", role.name, role.prompt);
    }
    if role.has_tool("agent") {
        prompt += "\n\nAgents:";
        for other in library.role_names().iter().filter(|name| role.may_start(name)) {
            library
                .role(other)
                .into_iter()
                .flatten()
                .for_each(|it| _ = write!(prompt, "\n- {other}: {}", it.description));
        }
    }
    let (instructions, mut problems) = (library.instructions(), Vec::new());
    if role.has_tool("skill") {
        let skills;
        (skills, problems) = library.skills();
        prompt += "\n\nSkills, to load when one fits the task:";
        skills
            .iter()
            .take(MAX_SKILLS)
            .for_each(|skill| _ = write!(prompt, "\n- {}: {}", skill.name, skill.description));
    }
    problems.extend(instructions.problems);
    (prompt + &instructions.text, problems)
}
