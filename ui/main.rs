//! The `ws` program: its command line, its screen, and the hidden modes in which it is a server, a keeper or a shim.

mod manual;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use ws_agent::outside::shim;
use ws_agent::safety::network::transfer;
use ws_agent::wakeup;
use ws_mux::paths::Paths;
use ws_mux::remote;
use ws_mux::repo::jobs;
use ws_mux::server::{self, launch};
use ws_pty::sandbox;

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        let is_closed_pipe =
            error.downcast_ref::<std::io::Error>().is_some_and(|it| it.kind() == std::io::ErrorKind::BrokenPipe);
        if !is_closed_pipe {
            ws_cli::warn(&format!("{error:#}"));
        }
        ExitCode::FAILURE
    })
}

fn run() -> Result<ExitCode> {
    let mut arguments = std::env::args_os();
    let own_name = PathBuf::from(arguments.next().unwrap_or_default());
    if let Some(shell) = shim::SHELLS.iter().find(|shell| own_name.ends_with(shell)) {
        return shim::run(shell, arguments.collect()).map(|()| ExitCode::SUCCESS);
    }
    if own_name.ends_with(transfer::GIT) {
        return transfer::run_git(arguments.collect()).map(|()| ExitCode::SUCCESS);
    }
    if own_name.ends_with(transfer::HELPER) {
        return transfer::run_helper(arguments.collect()).map(|()| ExitCode::SUCCESS);
    }
    let mode = arguments.next().unwrap_or_default();
    let mut path = || arguments.next().map(PathBuf::from).context("this mode is for ws's own use");
    // A keeper starts no runtime and parses no command line, which keeps it small.
    match mode.to_str() {
        Some(ws_pty::keeper::ARGUMENT) => ws_pty::keeper::run(path()?).map(|()| ExitCode::SUCCESS),
        Some(ws_pty::pipes::ARGUMENT) => block_on(ws_pty::pipes::run(path()?)).map(|()| ExitCode::SUCCESS),
        Some(sandbox::ARGUMENT) => sandbox::run(path()?).map(|()| ExitCode::SUCCESS),
        Some(sandbox::FIRST_PROCESS) => sandbox::run_first_process().map(|()| ExitCode::SUCCESS),
        Some(sandbox::JOIN) => sandbox::run_joined(arguments.collect()),
        Some(jobs::ARGUMENT) => jobs::run(&path()?),
        Some(server::SEATED) => block_on(ws_mux::seated::run(arguments.collect())),
        Some(wakeup::SERVER) => block_on(wakeup::serve(path()?)).map(|()| ExitCode::SUCCESS),
        Some(remote::FAR_END) => block_on(remote::serve(&path()?.to_string_lossy())).map(|()| ExitCode::SUCCESS),
        Some(launch::SUPERVISOR) => launch::supervise(&Paths::new(path()?, path()?)),
        Some(launch::SERVER) => {
            block_on(server::run(Paths::new(path()?, path()?), manual::PAGES)).map(|()| ExitCode::SUCCESS)
        }
        _ => block_on(ws_cli::run()),
    }
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // The process ends next. Dropping the tasks first would tell clients that the server is gone before it is.
    std::mem::forget(runtime);
    result
}
