//! The command line.

mod api;
mod bin;
mod doctor;
mod history;
mod log;
mod oversight;
mod queue;
mod reference;
mod run;
mod schedule;
mod server;
mod service;
mod sessions;
mod stdio;
mod term;
mod workflow;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, CommandFactory, Parser, Subcommand};
use ws_agent::EventId;
use ws_agent::settings::{Effort, Environment, Mode, Permissions};
use ws_mux::client::Client;
use ws_mux::paths::Paths;
use ws_mux::protocol::{Name, Options, Origin, Request, Target, Verdict};
use ws_mux::remote::Host;
use ws_mux::view::SessionView;

pub use self::stdio::warn;
use self::stdio::{Format, print, read_stdin, table};
use ws_tui::app::Opening;
use ws_tui::look::Look;
use ws_tui::{actions, runtime};

/// A terminal workspace for coding agents, in which every shell they drive is live.
///
/// Without a command, opens the workspace. SESSION is an id or a name.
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

#[derive(Subcommand)]
enum Command {
    /// Open the workspace on a session
    Attach { session: Option<Name> },
    /// Run one task and print the answer
    Run(run::Run),
    /// Start a session in the background and print its id
    New {
        task: Vec<String>,
        #[command(flatten)]
        options: SessionOptions,
        #[command(flatten)]
        format: Format,
    },
    /// List sessions
    Ls {
        /// With those of every host of the config
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Show a session with its agents, requests and terminals
    Show {
        session: Name,
        #[command(flatten)]
        format: Format,
    },
    /// Print a session's conversation as Markdown, or all its events as JSON
    Export {
        session: Name,
        #[command(flatten)]
        format: Format,
    },
    /// Find words in all sessions
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Run a skill: the first word names it, and the rest is for it. With no words, list the skills
    Skill(run::Run),
    /// Send text as if typed in the composer, `!cmd` and `/command` included
    Send {
        session: Name,
        #[arg(required = true, allow_hyphen_values = true)]
        text: Vec<String>,
    },
    /// Wait until a session is no longer working, and print its state
    Wait {
        session: Name,
        /// Give up after this many seconds, with exit status 124
        #[arg(long, value_name = "S", value_parser = sessions::seconds)]
        timeout: Option<std::time::Duration>,
        #[command(flatten)]
        format: Format,
    },
    /// End the current turn
    Interrupt { session: Name },
    /// End the current turn and every terminal of a session
    Stop { session: Name },
    /// Stop a session and delete it
    Rm {
        session: Name,
        /// Also where its snapshots hold the only copy of something
        #[arg(long)]
        force: bool,
    },
    /// List and restore the files that a rollback or a discard took out of a project
    #[command(subcommand)]
    Bin(bin::Command),
    /// Approve a request; name it when several wait
    Approve {
        session: Name,
        request: Option<EventId>,
        /// Save a narrow rule, so that this project does not ask for it again
        #[arg(long)]
        always: bool,
        /// Save it for every project
        #[arg(long)]
        everywhere: bool,
    },
    /// Deny a request; name it when several wait
    Deny { session: Name, request: Option<EventId> },
    /// List the requests of all sessions, oldest first
    Requests(Format),
    /// Print a session's changes, or commit, merge or discard them
    Review(oversight::Review),
    /// List every command, edit and approval, with who and why
    Audit {
        #[arg(long)]
        session: Option<Name>,
        #[command(flatten)]
        format: Format,
    },
    /// Show tokens and cost by day and by session
    Usage(Format),
    /// Show this project's files that need trust, and trust them
    Trust {
        /// Do not ask
        #[arg(long)]
        yes: bool,
    },
    /// Queue tasks, and steer the queue
    #[command(subcommand)]
    Queue(queue::Command),
    /// Sum up what ran, what failed and what needs you
    Away {
        /// Then mark it all as seen
        #[arg(long)]
        clear: bool,
        #[command(flatten)]
        format: Format,
    },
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
    Man { folder: std::path::PathBuf },
    #[command(hide = true, name = "commands")]
    Reference,
}

#[derive(Args)]
struct SessionOptions {
    /// The session's name
    #[arg(long)]
    name: Option<String>,
    /// claude, codex, opencode, gemini, one of the config or of .agents/, or ws for the own loop
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The model, where it is not the default one
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// auto, off, low, medium, high, xhigh or max
    #[arg(long, value_name = "EFFORT")]
    reasoning: Option<Effort>,
    /// What asks first: auto, manual, plan or accept-all
    #[arg(long)]
    permissions: Option<Permissions>,
    /// code, researcher, plan or objective
    #[arg(long)]
    mode: Option<Mode>,
    /// The command that has to pass; this implies the objective mode
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// Where the agent's commands run: sandbox, host, or an environment of the config
    #[arg(long)]
    env: Option<Environment>,
    /// Work in a git worktree, on a branch of its own
    #[arg(long)]
    worktree: bool,
}

impl From<SessionOptions> for Options {
    fn from(
        SessionOptions { name, agent, model, reasoning, permissions, mode, check, env, worktree }: SessionOptions,
    ) -> Self {
        Self {
            name,
            agent,
            model,
            permissions,
            mode: mode.or(check.as_ref().map(|_| Mode::Objective)),
            check,
            environment: env,
            worktree,
            reasoning,
            fast: None,
        }
    }
}

impl Command {
    /// Such a command has to run on the machine that it is about.
    fn reads_files(&self) -> bool {
        matches!(self, Self::Trust { .. } | Self::Server(_) | Self::Doctor(_) | Self::Bin(_) | Self::Log(_))
            || matches!(self, Self::Skill(run) if run.task.is_empty())
    }
}

fn arguments_without_host() -> Vec<String> {
    let mut arguments: Vec<_> = std::env::args().skip(1).collect();
    if let Some(at) = arguments.iter().position(|it| it == "--host" || it.starts_with("--host=")) {
        arguments.drain(at..=at + usize::from(arguments[at] == "--host"));
    }
    arguments
}

pub async fn run() -> Result<ExitCode> {
    let (Cli { command, host, options }, paths) = (Cli::parse(), Paths::from_env()?);
    let (paths, options) = (&paths.on(host.map(|name| Host::find(&paths, &name)).transpose()?), Options::from(options));
    ensure!(command.is_none() || options == Options::default(), "a session's options go after the command");
    if let Some(host) = paths.remote.as_ref().filter(|_| command.as_ref().is_some_and(Command::reads_files)) {
        return host.run(arguments_without_host(), std::io::stdin().is_terminal() && std::io::stdout().is_terminal());
    }
    match command {
        None => runtime::run(paths, Opening::Here(options)).await?,
        Some(Command::Attach { session: None }) => runtime::run(paths, Opening::Latest).await?,
        Some(Command::Attach { session: Some(session) }) => {
            runtime::run(paths, Opening::Session(call::<SessionView>(paths, Request::Show { session }).await?.id))
                .await?;
        }
        Some(Command::Run(run)) => return run.execute(paths).await,
        Some(Command::New { task, options, format }) => {
            let text = (!task.is_empty()).then(|| task.join(" "));
            sessions::new(paths, Target::New(oversight::origin(paths)?, options.into()), text, format).await?;
        }
        Some(Command::Ls { all: false, format }) => sessions::list(paths, format).await?,
        Some(Command::Ls { all: true, format }) => sessions::list_everywhere(paths, format).await?,
        Some(Command::Queue(command)) => command.execute(paths).await?,
        Some(Command::Away { clear, format }) => queue::away(paths, clear, format).await?,
        Some(Command::Schedule(command)) => command.execute(paths).await?,
        Some(Command::Workflow(command)) => return command.execute(paths).await,
        Some(Command::Show { session, format }) => sessions::show(paths, session, format).await?,
        Some(Command::Export { session, format }) => history::export(paths, session, format).await?,
        Some(Command::Search { words, format }) => history::search(paths, words.join(" "), format).await?,
        Some(Command::Skill(run)) if run.task.is_empty() => history::skills(paths)?,
        Some(Command::Skill(mut run)) => {
            run.task.insert(0, "/skill".into());
            return run.execute(paths).await;
        }
        Some(Command::Send { session, text }) => sessions::send(paths, session, text.join(" ")).await?,
        Some(Command::Wait { session, timeout, format }) => {
            return sessions::wait(paths, session, timeout, format).await;
        }
        Some(Command::Interrupt { session }) => call(paths, Request::Interrupt { session }).await?,
        Some(Command::Stop { session }) => call(paths, Request::Halt { session }).await?,
        Some(Command::Rm { session, force }) => sessions::remove(paths, session, force).await?,
        Some(Command::Bin(command)) => command.execute(paths)?,
        Some(Command::Approve { session, request, always, everywhere }) => {
            let verdict = match (always, everywhere) {
                (_, true) => Verdict::Everywhere,
                (true, _) => Verdict::Always,
                _ => Verdict::Approve,
            };
            sessions::answer(paths, session, request, verdict).await?;
        }
        Some(Command::Deny { session, request }) => sessions::answer(paths, session, request, Verdict::Deny).await?,
        Some(Command::Requests(format)) => oversight::requests(paths, format).await?,
        Some(Command::Review(review)) => review.execute(paths).await?,
        Some(Command::Audit { session, format }) => oversight::audit(paths, session, format).await?,
        Some(Command::Usage(format)) => oversight::usage(paths, format).await?,
        Some(Command::Trust { yes }) => oversight::trust(paths, yes)?,
        Some(Command::Term(command)) => command.execute(paths).await?,
        Some(Command::Server(command)) => command.execute(paths).await?,
        Some(Command::Acp(options)) => ws_acp::serve(paths, options.into()).await?,
        Some(Command::Api(api)) => api.execute(paths).await?,
        Some(Command::Log(log)) => log.execute(paths).await?,
        Some(Command::Config) => print(&reference::settings())?,
        Some(Command::Reference) => print(&reference::commands(Cli::command()))?,
        Some(Command::Doctor(format)) => return doctor::run(paths, format).await,
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "ws", &mut script);
            std::io::stdout().write_all(&script)?;
        }
        Some(Command::Man { folder }) => {
            let written =
                std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(Cli::command(), &folder));
            written.with_context(|| format!("cannot write into {}", folder.display()))?;
        }
        Some(Command::Keys) => print(&actions::reference(&Look::load(paths, &Origin::here()?.env, None)?.keymap))?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn call<T: serde::de::DeserializeOwned>(paths: &Paths, request: Request) -> Result<T> {
    Client::connect(paths).await?.call(request).await
}
