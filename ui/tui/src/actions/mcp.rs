//! MCP servers: their states, and signing in to one.

use ws_api::command::RunCommand;

use super::{Action, has_own_loop, in_workspace, server_command};
use crate::app::{App, Effect};

pub const ACTIONS: &[Action] = &[server_command("mcp", mcp).when(in_workspace)];

fn mcp(app: &mut App, words: &str) {
    let first = words.split_whitespace().next();
    let signs_in = first.is_some_and(|verb| verb.eq_ignore_ascii_case("login"));
    let Some(session) = app.subject_id().filter(|_| has_own_loop(app) && (first.is_none() || signs_in)) else {
        return app.run_command("mcp", words);
    };
    app.ask(RunCommand::new(session, "mcp", words), move |app, result| {
        let page = result.text.lines().nth(1).filter(|line| signs_in && line.starts_with("http"));
        match page.map(str::to_owned) {
            Some(page) => {
                app.copy(page.clone());
                app.effects.push_back(Effect::OpenBrowser(page));
                app.show_text("Sign in", format!("{}\n\nThe link is on the clipboard.", result.text));
            }
            None if signs_in => app.show_info(result.text),
            None => app.show_text("MCP servers", result.text),
        }
    });
    app.hold_input();
}
