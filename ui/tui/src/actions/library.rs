//! What an agent has to work with: its context, tools, skills and memory.

use ws_api::Paging;
use ws_api::command::RunCommand;
use ws_api::project::{GetProject, ListSkills};

use super::{Action, command, has_own_loop, has_subject, in_workspace, key, server_command};
use crate::app::dialog::{Choice, Picker};
use crate::app::{App, Effect};

pub const ACTIONS: &[Action] = &[
    server_command("status", |app, _| show_report(app, "Status", "status")).when(has_subject),
    server_command("usage", |app, _| show_report(app, "Usage", "usage")).also(&["cost"]).when(has_subject),
    server_command("context", |app, _| show_report(app, "Context", "context")).when(has_own_loop),
    server_command("tools", |app, _| show_report(app, "Tools", "tools")).when(has_own_loop),
    server_command("reload-mcp", |app, _| show_report(app, "Tools", "reload-mcp")).when(has_subject),
    server_command("skill", skill).also(&["skills"]).when(in_workspace),
    command("memory", "Edit what agents remember of this project", edit_memory)
        .when(|app| in_workspace(app) && app.is_here()),
    key("paste-image", "Attach the clipboard's image", |app, _| app.effects.push_back(Effect::PasteImage))
        .when(|app| app.is_composing() && app.is_here()),
];

/// Runs one of the session's commands, and shows all that it says.
fn show_report(app: &mut App, title: &'static str, command: &str) {
    let Some(session) = app.subject_id() else { return };
    app.ask(RunCommand::new(session, command, ""), move |app, result| app.show_text(title, result.text));
    app.hold_input();
}

fn skill(app: &mut App, words: &str) {
    if !words.is_empty() {
        return app.run_command("skill", words);
    }
    app.ask_list(ListSkills { location: app.location(), paging: Paging::default() }, |app, skills| {
        let choices = skills.items.into_iter().map(|skill| Choice::new(skill.name, skill.description)).collect();
        app.pick(Picker::new("Skills", choices, "", |app, name| {
            app.edit(|editor| editor.set(&format!("/skill {name} {}", editor.text())));
        }));
        app.show_warnings(&skills.warnings);
    });
    app.hold_input();
}

fn edit_memory(app: &mut App, _: &str) {
    app.ask(GetProject { location: app.location() }, |app, project| {
        app.effects.push_back(Effect::EditFile(project.memory_file));
    });
    app.hold_input();
}
