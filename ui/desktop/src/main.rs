//! The desktop app: the web page in a window, a tray icon that counts who needs the person, and notifications.
//!
//! It is a client like any other, through `ws api`. Threads follow the machines and pair the window, and all that they
//! learn reaches `App` as an `Event` on the main thread.

#![windows_subsystem = "windows"]

mod api;
mod app;
mod event;
mod following;
mod icon;
mod instance;
mod notice;
mod pairing;
mod session;
mod system;
mod text;
mod tray;
mod view;
mod window;

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use tao::event::{Event as Native, StartCause, WindowEvent};
use tao::event_loop::{ControlFlow, EventLoopBuilder};

use crate::app::{App, Launch};
use crate::event::{Event, Events};
use crate::instance::Instance;

const IN_TRAY: &str = "--tray";
const USAGE: &str = "\
Usage: ws-desktop [--tray]

Opens ws in a window. If it is running already, its window comes to the front.

Options:
      --tray     Start in the tray, with no window
  -h, --help     Print help
  -V, --version  Print the version";

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            warn(&error);
            ExitCode::FAILURE
        }
    }
}

/// Standard error may be a terminal that has gone, which `eprintln!` would panic on.
fn warn(error: &anyhow::Error) {
    use std::io::Write;
    _ = writeln!(std::io::stderr(), "ws-desktop: {error:#}");
}

fn run() -> Result<()> {
    let mut launch = Launch::Window;
    for argument in env::args_os().skip(1) {
        match argument.to_str() {
            Some(IN_TRAY) => launch = Launch::Tray,
            Some("-h" | "--help") => {
                println!("{USAGE}");
                return Ok(());
            }
            Some("-V" | "--version") => {
                println!("ws-desktop {}", env!("CARGO_PKG_VERSION"));
                return Ok(());
            }
            _ => bail!("there is no option {argument:?}; `ws-desktop --help` lists them"),
        }
    }
    let folder = own_folder()?;
    let Some(instance) = Instance::claim(&folder)? else {
        return if launch == Launch::Window { instance::call_first(&folder) } else { Ok(()) };
    };
    system::prepare()?;
    let event_loop = EventLoopBuilder::with_user_event().build();
    let events = Events::new(event_loop.create_proxy());
    instance.listen(events.clone());
    let mut app = App::new(folder, events)?;
    event_loop.run(move |native, windows, flow| {
        let event = match native {
            // On macOS, there can be no tray icon before the loop runs.
            Native::NewEvents(StartCause::Init) => Event::Launched(launch),
            Native::WindowEvent { event: WindowEvent::CloseRequested, .. } => Event::Close,
            Native::Reopen { .. } => Event::Open(None),
            Native::UserEvent(event) => event,
            _ => return,
        };
        app.take(event, windows);
        *flow = if app.has_quit() { ControlFlow::Exit } else { ControlFlow::Wait };
    })
}

fn ws_home() -> Option<PathBuf> {
    env::var_os("WS_HOME").filter(|home| !home.is_empty()).and_then(|home| std::path::absolute(home).ok())
}

/// It holds the lock and the web view's storage. Each `WS_HOME` has a server of its own, and so an app of its own.
fn own_folder() -> Result<PathBuf> {
    let usual = || Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("ws-desktop"));
    let folder = ws_home().map(|home| home.join("desktop")).or_else(usual);
    let folder = folder.context("cannot find the home folder; set HOME or WS_HOME")?;
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder).with_context(|| format!("cannot use {}", folder.display()))?;
    Ok(folder)
}
