//! What an agent has to work with: its context, tools, skills and memory.

use super::{Action, command, has_own_loop, has_subject, in_workspace, key, report};
use crate::app::dialog::{Choice, Picker};
use crate::app::{App, Effect};

pub const ACTIONS: &[Action] = &[
    command("status", "Show the session's model, policy and files", |app, _| report(app, "Status", "/status"))
        .when(has_subject),
    command("usage", "Show the session's tokens and cost", |app, _| report(app, "Usage", "/usage")).when(has_subject),
    command("context", "Show what fills the model's window", |app, _| report(app, "Context", "/context"))
        .when(has_own_loop),
    command("tools", "List the tools and the MCP servers", |app, _| report(app, "Tools", "/tools")).when(has_own_loop),
    command("reload-mcp", "Start the MCP servers again", |app, _| report(app, "Tools", "/reload-mcp"))
        .when(has_subject),
    command("skill", "Use a skill", skill).also("skills").when(in_workspace),
    command("memory", "Edit what agents remember of this project", |app, _| {
        app.effects.push_back(Effect::EditFile(app.library().memory))
    })
    .when(|app| in_workspace(app) && app.is_here()),
    key("paste-image", "Attach the clipboard's image", |app, _| app.effects.push_back(Effect::PasteImage))
        .when(|app| app.is_composing() && app.is_here()),
];

fn skill(app: &mut App, words: &str) {
    if !words.is_empty() {
        return app.send(format!("/skill {words}"));
    }
    if !app.is_here() {
        return report(app, "Skills", "/skills");
    }
    let (skills, problems) = app.library().skills();
    let choices = skills.into_iter().map(|skill| Choice::new(skill.name, skill.description)).collect();
    app.pick(Picker::new("Skills", choices, "", |app, name| {
        app.edit(|editor| editor.set(&format!("/skill {name} {}", editor.text())))
    }));
    problems.into_iter().for_each(|problem| app.complain(problem));
}
