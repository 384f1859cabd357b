//! The references of commands, settings and keys, and the completions and man pages. All are made from the code.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use clap::{Arg, Command};
use serde_json::Value;
use ws_client::{Origin, Paths};
use ws_tui::actions;
use ws_tui::look::Look;

use crate::stdio::print;

pub fn print_completions(mut root: Command, shell: clap_complete::Shell) -> Result<()> {
    // The generator panics if a write fails, as into a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut root, "ws", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

pub fn write_man_pages(mut root: Command, folder: &Path) -> Result<()> {
    root.build();
    let failure = || format!("cannot write into {}", folder.display());
    std::fs::create_dir_all(folder).with_context(failure)?;
    clap_mangen::generate_to(root, folder).with_context(failure)
}

pub fn print_keys(paths: &Paths) -> Result<()> {
    let look = Look::load(paths, &Origin::here()?.env, None)?;
    print(&actions::reference(&look.keymap))
}

/// Options that several commands share are listed once.
pub fn print_commands(mut root: Command) -> Result<()> {
    root.build();
    let shared = listed_arguments(&root);
    let mut lines = vec!["| Command | Its own options | What it does |\n|---|---|---|".into()];
    add_commands(&root, &shared, &mut lines);
    lines.push("\nEvery command takes `--host`. The rest are OPTIONS, which `ws` alone takes too.\n".into());
    lines.push("| Option | |\n|---|---|".into());
    for argument in shared {
        lines.push(format!("| {} | {} |", code(argument), argument.get_help().unwrap_or_default()));
    }
    print(&lines.join("\n"))
}

fn listed_arguments(command: &Command) -> Vec<&Arg> {
    command.get_arguments().filter(|argument| !matches!(argument.get_id().as_str(), "help" | "version")).collect()
}

fn add_commands(parent: &Command, shared: &[&Arg], lines: &mut Vec<String>) {
    for command in parent.get_subcommands() {
        if command.is_hide_set() || command.get_name() == "help" {
            continue;
        }
        if command.has_subcommands() {
            add_commands(command, shared, lines);
        } else {
            lines.push(command_row(command, shared));
        }
    }
}

fn command_row(command: &Command, shared: &[&Arg]) -> String {
    let mut shared_count = 0;
    let mut positionals = String::new();
    let mut own_options = Vec::new();
    for argument in listed_arguments(command) {
        if shared.iter().any(|other| other.get_id() == argument.get_id()) {
            shared_count += 1;
        } else if argument.is_positional() {
            positionals += &format!(" {argument}");
        } else {
            own_options.push(match argument.get_help() {
                Some(help) if argument.get_id() != "json" => format!("{} {help}", code(argument)),
                _ => code(argument),
            });
        }
    }
    // Every command has one shared option, which is `--host`.
    let options = if shared_count > 1 { " [OPTIONS]" } else { "" };
    let usage = format!("{}{options}{positionals}", command.get_bin_name().unwrap_or_default());
    row([&code(usage), &own_options.join("<br>"), &command.get_about().unwrap_or_default().to_string()])
}

pub fn print_settings(schema: &Value) -> Result<()> {
    let mut lines = vec!["| Key | Default | |\n|---|---|---|".into()];
    add_settings(schema, "", &mut lines);
    print(&lines.join("\n"))
}

fn add_settings(table: &Value, path: &str, lines: &mut Vec<String>) {
    let Some(settings) = table["properties"].as_object() else { return };
    for (key, setting) in settings {
        if setting["properties"].is_object() {
            add_settings(setting, &format!("{path}{key}."), lines);
        } else if setting["additionalProperties"]["properties"].is_object() {
            add_settings(&setting["additionalProperties"], &format!("{path}{key}.NAME."), lines);
        } else {
            let is_required = table["required"].as_array().is_some_and(|keys| keys.iter().any(|other| other == key));
            let default = match setting["default"].to_string().as_str() {
                _ if is_required => "required".into(),
                "null" | "[]" | "{}" => String::new(),
                value => code(value),
            };
            let description = setting["description"].as_str().unwrap_or_default();
            lines.push(row([&code(format!("{path}{key}")), &default, description]));
        }
    }
}

fn row(cells: [&str; 3]) -> String {
    format!("| {} |", cells.map(|cell| cell.replace('|', "\\|").replace('\n', " ")).join(" | "))
}

fn code(text: impl Display) -> String {
    format!("`{text}`")
}
