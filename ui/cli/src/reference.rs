//! The references of commands and of settings, made from the code that reads them.

use std::fmt::Write;

use clap::{Arg, Command};
use serde_json::Value;

fn row(cells: [&str; 3]) -> String {
    format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|").replace('\n', " ")).join(" | "))
}

fn code(text: impl std::fmt::Display) -> String {
    format!("`{text}`")
}

/// As Markdown. Options that several commands share are listed once.
pub fn commands(mut root: Command) -> String {
    root.build();
    let is_listed = |argument: &&Arg| !["help", "version"].contains(&argument.get_id().as_str());
    let shared: Vec<_> = root.get_arguments().filter(is_listed).collect();
    let mut text = String::from("| Command | Its own options | What it does |\n|---|---|---|\n");
    let mut waiting: Vec<_> = root.get_subcommands().collect();
    waiting.reverse();
    while let Some(command) = waiting.pop() {
        if command.is_hide_set() || command.get_name() == "help" {
            continue;
        }
        if command.has_subcommands() {
            waiting.extend(command.get_subcommands().collect::<Vec<_>>().into_iter().rev());
            continue;
        }
        let (common, own): (Vec<_>, Vec<_>) = command
            .get_arguments()
            .filter(is_listed)
            .partition(|it| shared.iter().any(|other| other.get_id() == it.get_id()));
        let words = own.iter().filter(|it| it.is_positional()).map(|it| format!(" {it}")).collect::<String>();
        let usage = format!(
            "{}{}{words}",
            command.get_bin_name().unwrap_or_default(),
            if common.len() > 1 { " [OPTIONS]" } else { "" }
        );
        let option = |it: &&Arg| {
            it.get_help().filter(|_| it.get_id() != "json").map_or(code(it), |help| format!("{} {help}", code(it)))
        };
        let options: Vec<_> = own.iter().filter(|it| !it.is_positional()).map(option).collect();
        text += &row([&code(usage), &options.join("<br>"), &command.get_about().unwrap_or_default().to_string()]);
    }
    text +=
        "\nEvery command takes `--host`. The rest are OPTIONS, which `ws` alone takes too.\n\n| Option | |\n|---|---|";
    for argument in shared {
        _ = write!(text, "\n| {} | {} |", code(argument), argument.get_help().unwrap_or_default());
    }
    text
}

/// As Markdown.
pub fn settings() -> String {
    let mut text = String::from("| Key | Default | |\n|---|---|---|\n");
    add_settings(&ws_mux::config::Config::schema(), "", &mut text);
    text.trim_end().into()
}

fn add_settings(table: &Value, path: &str, text: &mut String) {
    for (key, setting) in table["properties"].as_object().into_iter().flatten() {
        if setting["properties"].is_object() {
            add_settings(setting, &format!("{path}{key}."), text);
        } else if setting["additionalProperties"]["properties"].is_object() {
            add_settings(&setting["additionalProperties"], &format!("{path}{key}.NAME."), text);
        } else {
            let is_required = table["required"].as_array().is_some_and(|keys| keys.iter().any(|it| it == key));
            let default = match setting["default"].to_string().as_str() {
                _ if is_required => "required".into(),
                "null" | "[]" | "{}" => String::new(),
                value => code(value),
            };
            *text +=
                &row([&code(format!("{path}{key}")), &default, setting["description"].as_str().unwrap_or_default()]);
        }
    }
}
