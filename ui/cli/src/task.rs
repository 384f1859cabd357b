//! `ws "a task"`, which must never be what a mistyped command turns into.

use std::ffi::OsString;

use clap::Parser;
use clap::error::{ContextKind, ContextValue, ErrorKind};

/// Chinese, Japanese and Korean start here, and need no spaces.
const FIRST_UNSPACED: char = '\u{2e80}';
/// A command that was typed with such an input method on is shorter than this.
const MIN_UNSPACED_CHARS: usize = 6;

/// No command has a space in it, so only words in quotes are a task.
fn is_task(argument: &str) -> bool {
    let unspaced = argument.chars().filter(|sign| *sign >= FIRST_UNSPACED).count();
    argument.split_whitespace().count() > 1 || unspaced >= MIN_UNSPACED_CHARS
}

/// Gives the command line, and the task that stood in the place of its command. A mistake ends the process.
pub fn parse<Cli: Parser>() -> (Cli, Option<String>) {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let mut error = match Cli::try_parse_from(&arguments) {
        Ok(cli) => return (cli, None),
        Err(error) => error,
    };
    if error.kind() == ErrorKind::InvalidSubcommand
        && let Some(ContextValue::String(unknown)) = error.get(ContextKind::InvalidSubcommand)
    {
        let position = arguments.iter().rposition(|argument| argument == unknown.as_str());
        if let Some(position) = position.filter(|_| is_task(unknown)) {
            let task = unknown.clone();
            arguments.remove(position);
            return (Cli::parse_from(arguments), Some(task));
        }
        if position == Some(1) && error.get(ContextKind::SuggestedSubcommand).is_none() {
            let tip = "a task goes in quotes, as in ws \"fix the tests\"";
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
        }
    }
    error.exit()
}
