//! The action of ws that does what a binding of tmux does. Each is given as the left side of a keymap's line.

use ws_pty::input::{Key, KeyCode};

use super::call::{Call, inner_commands};
use super::syntax::Word;

pub const NO_COUNTERPART: &str = "ws has nothing that does this";
const MAX_DEPTH: usize = 4;

/// The commands of `send-keys -X`, by the action that stands for them.
const COPY_ACTIONS: &[(&str, &[&str])] = &[
    ("select", &["begin-selection"]),
    ("select-lines", &["select-line"]),
    ("select-block", &["rectangle-toggle", "rectangle-on"]),
    ("copy", &["copy-selection", "copy-selection-and-cancel", "copy-selection-no-clear"]),
    ("copy", &["copy-pipe", "copy-pipe-and-cancel", "copy-pipe-no-clear"]),
    ("back", &["cancel"]),
    ("up", &["cursor-up"]),
    ("down", &["cursor-down"]),
    ("left", &["cursor-left"]),
    ("right", &["cursor-right"]),
    ("word-left", &["previous-word"]),
    ("word-right", &["next-word"]),
    ("word-end", &["next-word-end"]),
    ("long-word-left", &["previous-space"]),
    ("long-word-right", &["next-space"]),
    ("long-word-end", &["next-space-end"]),
    ("line-start", &["start-of-line", "back-to-indentation"]),
    ("line-end", &["end-of-line"]),
    ("page-up", &["page-up"]),
    ("page-down", &["page-down"]),
    ("half-page-up", &["halfpage-up"]),
    ("half-page-down", &["halfpage-down"]),
    ("top", &["history-top"]),
    ("bottom", &["history-bottom"]),
    ("previous-prompt", &["previous-prompt"]),
    ("next-prompt", &["next-prompt"]),
    ("search-again", &["search-again"]),
    ("search-reverse", &["search-reverse"]),
    ("jump-again", &["jump-again"]),
    ("jump-reverse", &["jump-reverse"]),
];

/// A part of the command that a prompt completes, and the action that asks for the same.
const PROMPTS: &[(&str, &str)] = &[
    ("rename-window", "rename"),
    ("renamew", "rename"),
    ("rename-session", "rename-session"),
    ("join-pane", "join-pane"),
    ("search-forward", "search-down"),
    ("search-backward", "search-up"),
];

/// The error says why there is none.
pub fn action_for(key: Key, words: &[Word]) -> Result<String, &'static str> {
    nested_action(key, words, 0)
}

pub fn copy_action(command: &str) -> Result<String, &'static str> {
    let found = COPY_ACTIONS.iter().find(|(_, commands)| commands.contains(&command));
    found.map(|(action, _)| (*action).to_owned()).ok_or(NO_COUNTERPART)
}

/// Whether the action works in copy mode alone.
pub fn is_for_copy_mode(action: &str) -> bool {
    action.starts_with("search-") || COPY_ACTIONS.iter().any(|(name, _)| *name == action)
}

fn nested_action(key: Key, words: &[Word], depth: usize) -> Result<String, &'static str> {
    let commands = inner_commands(words);
    if let Some(mistake) = commands.iter().find_map(|command| command.mistake) {
        return Err(mistake);
    }
    let mut calls: Vec<_> = commands.iter().map(|command| Call::new(&command.words)).collect();
    if calls.len() > 1 {
        calls.retain(|call| !matches!(call.name, "display-message" | "refresh-client" | "unbind-key"));
    }
    match &calls[..] {
        [call] if depth < MAX_DEPTH && !commands[0].is_conditional => action_of_call(key, call, depth),
        [_, _, ..] => Err("a key does one thing in ws, and these do several"),
        _ => Err(NO_COUNTERPART),
    }
}

fn action_of_call(key: Key, call: &Call, depth: usize) -> Result<String, &'static str> {
    let sides = [('L', "left"), ('R', "right"), ('U', "up"), ('D', "down")];
    let side = sides.iter().find(|(letter, _)| call.has(*letter)).map(|(_, side)| side);
    let target = call.value('t').map(|target| target.trim_start_matches([':', '.', '=']));
    let is_option = matches!(call.name, "set-option" | "set-window-option");
    let action = match (call.name, target) {
        ("new-window", _) => return starting("shell", call, 'c'),
        ("split-window", _) => return starting(if call.has('h') { "split-right" } else { "split-down" }, call, 'c'),
        // A popup of ws closes when its program ends.
        ("display-popup", _) if call.has('E') || (call.arguments.is_empty() && !call.has('C')) => {
            return starting("popup", call, 'd');
        }
        ("run-shell", _) if !call.has('C') && !call.arguments.is_empty() => return starting("shell", call, 'c'),
        ("confirm-before", _) => return nested_action(key, call.arguments, depth + 1),
        ("if-shell", _) => return editor_aware_move(key, call, depth),
        ("send-keys", _) if call.has('X') && !call.has('N') => return copy_action(call.argument(0)),
        ("select-pane", None) if let Some(side) = side => return Ok(format!("focus-{side}")),
        ("resize-pane", None) if let Some(side) = side => return Ok(format!("resize-{side}")),
        ("resize-pane", None) if call.has('Z') => "zoom",
        ("select-pane", Some("+")) => "next-pane",
        ("select-pane", None) if call.has('l') => "last-pane",
        ("last-pane", None) => "last-pane",
        ("swap-pane", None) if call.has('D') => "swap-next",
        ("swap-pane", None) if call.has('U') => "swap-previous",
        ("break-pane", None) => "break-pane",
        ("kill-pane", None) if !call.has('a') => "kill",
        ("kill-window", None) if !call.has('a') => "close-layout",
        ("next-layout", None) => "arrange",
        ("next-window", None) | ("select-window", Some("+" | "+1")) if !call.has('a') => "next-layout",
        ("previous-window", None) | ("select-window", Some("-" | "-1")) if !call.has('a') => "previous-layout",
        ("last-window", None) | ("select-window", Some("!")) => "last-layout",
        ("select-window", None) if call.has('n') => "next-layout",
        ("select-window", None) if call.has('p') => "previous-layout",
        ("select-window", None) if call.has('l') => "last-layout",
        // That action takes its number from the key.
        ("select-window", Some(number)) if matches!(key.code, KeyCode::Char(digit @ '0'..='9') if number == digit.to_string()) => {
            "layout-number"
        }
        ("switch-client", None) if call.has('n') => "next-session",
        ("switch-client", None) if call.has('p') => "previous-session",
        ("new-session", None) if call.arguments.is_empty() => "new",
        ("choose-session", _) => "sessions",
        ("choose-tree", _) if call.has('s') => "sessions",
        ("choose-tree", _) if call.arguments.is_empty() => "choose",
        ("choose-buffer", _) if call.arguments.is_empty() => "paste-earlier",
        ("paste-buffer", None) if !call.has('b') => "paste",
        ("copy-mode", None) if call.has('u') => "scroll-back",
        ("copy-mode", None) if call.has_only("eH") => "copy-mode",
        ("detach-client", None) if call.has_only("") => "detach",
        ("send-prefix", None) => "send-prefix",
        ("source-file", _) => "reload",
        ("refresh-client", None) if call.has_only("S") => "redraw",
        ("list-keys", _) => "help",
        ("command-prompt", _) if call.arguments.is_empty() => "commands",
        ("command-prompt", _) => prompt_action(&call.arguments[0]).ok_or(NO_COUNTERPART)?,
        // These two actions are switches, so a key that only turns something off could turn it on.
        _ if is_option && call.argument(0) == "synchronize-panes" && call.argument(1) != "off" => "type-together",
        _ if is_option && call.argument(0) == "mouse" && call.arguments.len() == 1 => "mouse",
        _ => return Err(NO_COUNTERPART),
    };
    Ok(action.into())
}

fn prompt_action(template: &Word) -> Option<&'static str> {
    let commands = inner_commands(std::slice::from_ref(template));
    let has_word = |part: &str| commands.iter().flat_map(|it| &it.words).any(|word| word.text().starts_with(part));
    PROMPTS.iter().find(|(part, _)| has_word(part)).map(|(_, action)| *action)
}

/// The usual way to give a key to Vim where it runs, and else to go to another pane.
fn editor_aware_move(key: Key, call: &Call, depth: usize) -> Result<String, &'static str> {
    if let [condition, _, _] = call.arguments
        && condition.text().contains("vim")
        && let Ok(otherwise) = nested_action(key, &call.arguments[2..], depth + 1)
        && let Some(side) = otherwise.strip_prefix("focus-")
    {
        return Ok(format!("navigate-{side}"));
    }
    Err("a key of ws cannot test a condition")
}

/// An action that starts a shell, or the command that the call has. `folder_flag` says where tmux would.
fn starting(action: &str, call: &Call, folder_flag: char) -> Result<String, &'static str> {
    let words: Vec<_> = call.arguments.iter().map(Word::text).collect();
    let line = match &words[..] {
        [] => return Ok(action.into()),
        [line] => line.trim().to_owned(),
        _ => words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "),
    };
    let has_format =
        line.split('#').skip(1).any(|after| after.starts_with(|it: char| it.is_uppercase() || "{(#".contains(it)));
    if line.contains("tmux") || has_format {
        return Err("its command needs tmux");
    }
    if call.has('e') || call.value(folder_flag).is_some_and(|folder| folder != "#{pane_current_path}") {
        return Err("a key of ws runs its command in the pane's folder and environment");
    }
    Ok(if line.is_empty() { action.into() } else { format!("/{action} {line}") })
}

/// The quotes are double, so that the shell still fills in a variable, as tmux would have.
fn shell_word(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|it| it.is_ascii_alphanumeric() || "-_./".contains(it)) {
        return word.into();
    }
    let escaped = word.replace('\\', "\\\\").replace('"', "\\\"").replace('`', "\\`").replace("$(", "\\$(");
    format!("\"{escaped}\"")
}
