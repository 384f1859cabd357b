//! Running this very command line on another machine.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::Result;
use ws_client::ssh::Host;

pub fn run_there(host: &Host) -> Result<ExitCode> {
    let has_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    host.run(arguments_without_host(), has_terminal)
}

fn arguments_without_host() -> Vec<String> {
    let mut kept = Vec::new();
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        if argument == "--host" {
            // The host's name is the next argument.
            arguments.next();
        } else if !argument.starts_with("--host=") {
            kept.push(argument);
        }
    }
    kept
}
