//! The `ws` program: its command line, its screen, and the hidden modes in which it is a server, a keeper or a shim.

mod manual;

use std::env::ArgsOs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};
use ws_agent::outside::acp::opencode;
use ws_agent::outside::{codex_hook, shim};
use ws_agent::safety::network::transfer;
use ws_agent::tools::wakeup_server;
use ws_cli::ServerCode;
use ws_client::ssh;
use ws_mux::config::Config;
use ws_mux::paths::Paths;
use ws_mux::repo::jobs;
use ws_mux::server::{self, launch};
use ws_pty::sandbox;

const SERVER_CODE: ServerCode = ServerCode { config_schema: Config::schema, settle_store: server::settle_store };

static PAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/ui/web/dist");

fn page_file(name: &str) -> Option<&'static [u8]> {
    Some(PAGE.get_file(name)?.contents())
}

fn main() -> ExitCode {
    ws_sys::processes::run_main(run_and_report)
}

fn run_and_report() -> ExitCode {
    let error = match run() {
        Ok(status) => return status,
        Err(error) => error,
    };
    // A reader that has seen enough, as `head` does, is no mistake to report.
    let is_closed_pipe = error.downcast_ref::<std::io::Error>().is_some_and(|io| io.kind() == ErrorKind::BrokenPipe);
    if !is_closed_pipe {
        ws_cli::warn(&format!("{error:#}"));
    }
    ExitCode::FAILURE
}

/// Through a link with another program's name, `ws` stands in for that program.
fn run() -> Result<ExitCode> {
    let mut arguments = std::env::args_os();
    let own_name = PathBuf::from(arguments.next().unwrap_or_default());
    if let Some(shell) = shim::SHELLS.iter().find(|shell| own_name.ends_with(shell)) {
        shim::run(shell, arguments.collect())?;
    } else if own_name.ends_with(transfer::GIT) {
        transfer::run_git(arguments.collect())?;
    } else if own_name.ends_with(transfer::HELPER) {
        transfer::run_helper(arguments.collect())?;
    } else {
        return run_mode(arguments);
    }
    Ok(ExitCode::SUCCESS)
}

/// The first argument may name a hidden mode. A keeper starts no runtime and parses no command line, which keeps it small.
fn run_mode(mut arguments: ArgsOs) -> Result<ExitCode> {
    let mode = arguments.next().unwrap_or_default();
    let mut path = || arguments.next().map(PathBuf::from).context("this mode is for ws's own use");
    match mode.to_str() {
        Some(ws_pty::keeper::ARGUMENT) => ws_pty::keeper::run(path()?)?,
        Some(ws_pty::pipes::ARGUMENT) => block_on(ws_pty::pipes::run(path()?))?,
        Some(sandbox::ARGUMENT) => sandbox::run(path()?)?,
        Some(sandbox::FIRST_PROCESS) => sandbox::run_first_process()?,
        Some(sandbox::JOIN) => return sandbox::run_joined(arguments.collect()),
        Some(jobs::ARGUMENT) => return jobs::run(&path()?),
        Some(server::SEATED) => return block_on(ws_mux::seated::run(arguments.collect())),
        Some(ws_mux::seated::HOOK) => block_on(ws_mux::seated::run_hook())?,
        Some(codex_hook::ARGUMENT) => return codex_hook::run(),
        Some(opencode::ARGUMENT) => return block_on(opencode::run(arguments.collect())),
        Some(wakeup_server::SERVER) => block_on(wakeup_server::serve(path()?))?,
        Some(ssh::FAR_END) => block_on(ssh::serve(&path()?.to_string_lossy()))?,
        Some(launch::SUPERVISOR) => return launch::supervise(&Paths::new(path()?, path()?)),
        Some(launch::SERVER) => block_on(server::run(Paths::new(path()?, path()?), manual::PAGES, page_file))?,
        _ => return block_on(ws_cli::run(SERVER_CODE)),
    }
    Ok(ExitCode::SUCCESS)
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // The process ends next. Dropping the tasks first would tell clients that the server is gone before it is.
    std::mem::forget(runtime);
    result
}
