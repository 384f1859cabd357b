//! The command line. This file is the table of commands, and each command's work is in the file of its subject.

mod api;
mod attempts;
mod bin;
mod doctor;
mod history;
mod host;
mod list;
mod log;
mod options;
mod plugin;
mod project;
mod queue;
mod reference;
mod reports;
mod requests;
mod review;
mod rpc;
mod run;
mod schedule;
mod server;
mod service;
mod sessions;
mod stdio;
mod task;
mod telegram;
mod term;
mod wait;
mod web;
mod workflow;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser, Subcommand};
use ws_api::session::{InterruptSession, StopSession};
use ws_api::{Name, Options};
use ws_client::Paths;
use ws_client::ssh::Host;
use ws_tui::app::Opening;
use ws_tui::runtime;

use self::options::SessionOptions;
use self::stdio::Format;
pub use self::stdio::warn;

/// What the command line needs of the server's code while no server runs. The binary has both, and passes these in.
#[derive(Clone, Copy)]
pub struct ServerCode {
    /// Gives the JSON schema of `config.toml`.
    pub config_schema: fn() -> serde_json::Value,
    /// Leaves all of the store in `ws.db`, unless a server runs.
    pub settle_store: fn(&Paths) -> Result<()>,
}

/// A terminal workspace for coding agents, in which every shell they drive is live.
///
/// Without a command, opens the workspace. With a task in quotes, as in `ws "fix the tests"`, opens it on a new session
/// that has that task. SESSION is an id or a name.
#[derive(Parser)]
#[command(name = "ws", version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Work on another machine, over SSH: a host of the config, or one that ssh knows
    #[arg(long, global = true, value_name = "NAME[:FOLDER]")]
    host: Option<String>,
    /// With any of these, the workspace opens on a new session
    #[command(flatten)]
    options: SessionOptions,
}

// Building the arguments of every command would take a third of a short command's time.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Open the workspace on a session
    Attach { session: Option<Name> },
    /// Run one task and print the answer
    Run(run::Run),
    /// Start a session in the background and print its id
    New(sessions::New),
    /// List sessions
    Ls(list::List),
    /// Show a session with its agents, requests and terminals
    Show(sessions::Show),
    /// Print a session's conversation as Markdown, or all its events as JSON
    Export(history::Export),
    /// List the conversations that outside agents began here without ws, or take one up
    Import(history::Import),
    /// Compare the attempts at a session's task
    Attempts(attempts::Attempts),
    /// Find words in all sessions
    Search(history::Search),
    /// Run a skill: the first word names it, and the rest is for it. With no words, list the skills
    Skill(run::Run),
    /// Send text as if typed in the composer, `!cmd` and `/command` included
    Send(sessions::SendText),
    /// Wait until a session is no longer working, and print its state
    Wait(wait::Wait),
    /// End the current turn
    Interrupt { session: Name },
    /// End the current turn and every terminal of a session
    Stop { session: Name },
    /// Stop a session and delete it
    Rm(sessions::Remove),
    /// List and restore the files that a rollback or a discard took out of a project
    #[command(subcommand)]
    Bin(bin::Command),
    /// Approve a request; name it when several wait
    Approve(requests::Approve),
    /// Deny a request; name it when several wait
    Deny(requests::Deny),
    /// List the requests of all sessions, oldest first
    Requests(Format),
    /// Print a session's changes, or commit, merge or discard them
    Review(review::Review),
    /// List every command, edit and approval, with who and why
    Audit(reports::Audit),
    /// Show tokens and cost by day and by session
    Usage(Format),
    /// Show this project's files that need trust, and trust them
    Trust(project::Trust),
    /// Install, list, update and remove plugins
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Queue tasks, and steer the queue
    #[command(subcommand)]
    Queue(queue::Command),
    /// Sum up what ran, what failed and what needs you
    Away(queue::Away),
    /// Run tasks at set times
    #[command(subcommand)]
    Schedule(schedule::Command),
    /// Run and list workflows
    #[command(subcommand)]
    Workflow(workflow::Command),
    /// Start, read and steer terminals
    #[command(subcommand)]
    Term(term::Command),
    /// Look at, restart or stop the server
    #[command(subcommand)]
    Server(server::Command),
    /// Turn the page for browsers and phones on, and print a link that pairs one
    Web(web::Web),
    /// Start your Telegram bot, whose token is TELEGRAM_BOT_TOKEN or is asked for, and print a code that pairs you
    Telegram(telegram::Telegram),
    /// Serve the own agent to an editor, over the Agent Client Protocol on standard input and output
    Acp(SessionOptions),
    /// Serve the API on standard input and output, as JSON-RPC 2.0 with a message to a line
    Api(api::Api),
    /// Print the log of the server and its keepers
    Log(log::Log),
    /// Print the keys of the current keymap, as Markdown
    Keys,
    /// Print every setting of config.toml, as Markdown
    Config,
    /// Check the terminal, server, store, sandbox, providers, agents and hosts, and say how to fix what fails
    Doctor(Format),
    /// Print completions for bash, zsh, fish, elvish or powershell
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    Man { folder: PathBuf },
    #[command(hide = true, name = "commands")]
    Reference,
}

impl Command {
    /// Such a command has to work with no server, so it runs on the machine that it is about.
    fn runs_on_its_host(&self) -> bool {
        matches!(self, Self::Server(_) | Self::Doctor(_) | Self::Log(_))
    }

    async fn execute(self, paths: &Paths, server_code: ServerCode) -> Result<ExitCode> {
        match self {
            Self::Attach { session } => sessions::attach(paths, session).await?,
            Self::Run(run) => return run.execute(paths).await,
            Self::New(new) => new.execute(paths).await?,
            Self::Ls(list) => list.execute(paths).await?,
            Self::Show(show) => show.execute(paths).await?,
            Self::Export(export) => export.execute(paths).await?,
            Self::Attempts(attempts) => attempts.execute(paths).await?,
            Self::Import(import) => import.execute(paths).await?,
            Self::Search(search) => search.execute(paths).await?,
            Self::Skill(run) if run.task.is_empty() => project::list_skills(paths).await?,
            Self::Skill(run) => return run.of_skill().execute(paths).await,
            Self::Send(send) => send.execute(paths).await?,
            Self::Wait(wait) => return wait.execute(paths).await,
            Self::Interrupt { session } => rpc::perform(paths, InterruptSession { session }).await?,
            Self::Stop { session } => rpc::perform(paths, StopSession { session }).await?,
            Self::Rm(remove) => remove.execute(paths).await?,
            Self::Bin(command) => command.execute(paths).await?,
            Self::Approve(approve) => approve.execute(paths).await?,
            Self::Deny(deny) => deny.execute(paths).await?,
            Self::Requests(format) => requests::list(paths, format).await?,
            Self::Review(review) => review.execute(paths).await?,
            Self::Audit(audit) => audit.execute(paths).await?,
            Self::Usage(format) => reports::usage(paths, format).await?,
            Self::Trust(trust) => trust.execute(paths).await?,
            Self::Plugin(command) => command.execute(paths).await?,
            Self::Queue(command) => command.execute(paths).await?,
            Self::Away(away) => away.execute(paths).await?,
            Self::Schedule(command) => command.execute(paths).await?,
            Self::Workflow(command) => return command.execute(paths).await,
            Self::Term(command) => return command.execute(paths).await,
            Self::Server(command) => command.execute(paths, server_code).await?,
            Self::Web(web) => web.execute(paths).await?,
            Self::Telegram(telegram) => telegram.execute(paths).await?,
            Self::Acp(options) => ws_acp::serve(paths, options.enter(paths)?).await?,
            Self::Api(api) => api.execute(paths).await?,
            Self::Log(log) => log.execute(paths).await?,
            Self::Keys => reference::print_keys(paths)?,
            Self::Config => reference::print_settings(&(server_code.config_schema)())?,
            Self::Doctor(format) => return doctor::run(paths, format).await,
            Self::Completions { shell } => reference::print_completions(Cli::command(), shell)?,
            Self::Man { folder } => reference::write_man_pages(Cli::command(), &folder)?,
            Self::Reference => reference::print_commands(Cli::command())?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub async fn run(server_code: ServerCode) -> Result<ExitCode> {
    let (cli, task) = task::parse::<Cli>();
    let mut paths = Paths::from_env()?;
    if let Some(name) = &cli.host {
        paths.remote = Some(Host::find(&paths, name)?);
    }
    ensure!(task.is_none() || cli.command.is_none(), "a task in quotes takes no command; `ws run TASK` runs one");
    if let Some(task) = task.clone().filter(|_| !std::io::stdout().is_terminal()) {
        return run::Run::of_task(task, cli.options).execute(&paths).await;
    }
    let options = cli.options.enter(&paths)?;
    let Some(command) = cli.command else {
        let opening = match task {
            Some(task) => Opening::Task { options, task },
            None => Opening::Here(options),
        };
        runtime::run(&paths, opening).await?;
        return Ok(ExitCode::SUCCESS);
    };
    ensure!(options == Options::default(), "a session's options go after the command");
    match &paths.remote {
        Some(remote) if command.runs_on_its_host() => host::run_there(remote),
        _ => command.execute(&paths, server_code).await,
    }
}
