//! The files and terminals that ACP lets an agent ask for. They reach what the agent's own process can, and no more.

use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::{
    CreateTerminalRequest, CreateTerminalResponse, Error, ReadTextFileRequest, ReadTextFileResponse,
    TerminalExitStatus, TerminalOutputResponse, WriteTextFileRequest,
};
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, from_value, json, to_value};
use tracing::debug;
use ws_pty::Terminal;
use ws_pty::protocol::{Actor, Exit, Request, Status};

use super::{AcpHost, Dialect};
use crate::Writing;
use crate::files::utf16::decoded;
use crate::safety::sandbox::Access;
use crate::tools::seen::{self, Extent};
use crate::tools::{OUTPUT_BYTES, change, report};
use ws_log::event::Event;
use ws_log::event::Purpose;

/// JSON-RPC's code for an error inside the one who was asked.
const INTERNAL_ERROR: i32 = -32603;

/// Whether a line of the agent's is heard for the first time.
#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    First,
    /// A server that has since died may have begun on it.
    Repeat,
}

/// A terminal that the agent has had made.
struct AgentTerminal {
    terminal: Terminal,
    output_limit: usize,
}

pub async fn serve(host: &dyn AcpHost, method: &str, params: Value, delivery: Delivery) -> Result<Value, Error> {
    let served = async {
        match method {
            "fs/read_text_file" => read(host, from_value(params)?).await,
            "fs/write_text_file" => write(host, from_value(params)?).await,
            "terminal/create" if delivery == Delivery::Repeat => {
                bail!("outcome unknown: ws restarted while this began")
            }
            "terminal/create" => create(host, from_value(params)?).await,
            "terminal/output" => host.mask()?.to_json(&output(&terminal(host, &params)?).await?),
            "terminal/wait_for_exit" => {
                let (exit, ..) = report::outcome(&terminal(host, &params)?.terminal).await?;
                Ok(to_value(exit_status(exit))?)
            }
            "terminal/kill" | "terminal/release" => kill(&terminal(host, &params)?.terminal).await,
            _ => Err(Error::method_not_found().into()),
        }
    };
    served
        .await
        .map_err(|error| error.downcast().unwrap_or_else(|error| Error::new(INTERNAL_ERROR, format!("{error:#}"))))
}

async fn path_on_host(host: &dyn AcpHost, path: &Path, wanted: Access) -> Result<PathBuf> {
    let policy = host.policy().await?;
    let resolved = policy.resolve(path)?;
    ensure!(
        policy.confinement.as_ref().is_none_or(|confinement| confinement.access(&resolved) >= wanted),
        "{} is beyond the sandbox",
        path.display()
    );
    Ok(policy.on_host(&resolved))
}

async fn read(host: &dyn AcpHost, request: ReadTextFileRequest) -> Result<Value> {
    let path = path_on_host(host, &request.path, Access::Read).await?;
    let bytes = change::existing(&path)?;
    host.seen_files()?.remember(&path, bytes.as_deref());
    let bytes = match bytes {
        Some(bytes) => bytes,
        None if Dialect::of(&host.profile()?).reads_missing_file_as_empty() => Vec::new(),
        None => return Err(Error::resource_not_found(Some(request.path.display().to_string())).into()),
    };
    let text = host.mask()?.text(&decoded(&bytes)).into_owned();
    let skipped = request.line.unwrap_or(1).saturating_sub(1) as usize;
    let limit = request.limit.map_or(usize::MAX, |limit| limit as usize);
    Ok(to_value(ReadTextFileResponse::new(text.split_inclusive('\n').skip(skipped).take(limit).collect::<String>()))?)
}

async fn write(host: &dyn AcpHost, request: WriteTextFileRequest) -> Result<Value> {
    let path = path_on_host(host, &request.path, Access::Write).await?;
    host.begin_writing(Writing { files: Some(vec![path.clone()]), ..Writing::default() }).await?;
    let written = write_unless_stale(host, &path, &request.content).await;
    host.end_writing(None, None).await;
    written?;
    Ok(json!({}))
}

async fn write_unless_stale(host: &dyn AcpHost, path: &Path, text: &str) -> Result<()> {
    let before = change::existing(path)?;
    seen::check(host, path, before.as_deref(), Extent::Whole).await?;
    let contents = change::rewritten(&*host.mask()?, before.as_deref(), text)?;
    let link_note = change::write(path, &contents, host.policy().await?.umask)?;
    host.seen_files()?.remember(path, Some(&contents));
    // The protocol's answer has no room for it, so the person is told.
    if let Some(note) = link_note {
        host.record(Event::Notice { text: format!("{}: {note}", path.display()) })?;
    }
    Ok(())
}

async fn create(host: &dyn AcpHost, request: CreateTerminalRequest) -> Result<Value> {
    let policy = host.policy().await?;
    let mut words = vec![request.command.as_str()];
    words.extend(request.args.iter().map(String::as_str));
    let shell = host.shell()?;
    // With no arguments, agents mean a line for a shell.
    let line = if request.args.is_empty() { request.command.clone() } else { shell.join(&words)? };
    if let Some(why) = policy.rules.denial(&line) {
        bail!("denied: {why}");
    }
    host.vet_command(&line).await?;
    let last = request.args.last().unwrap_or(&line);
    let call = [&line, last].into_iter().find_map(|text| host.ledger().borrow().outside.call_for(None, text));
    let mut command = String::new();
    for variable in &request.env {
        command += &shell.export(&variable.name, &variable.value)?;
    }
    command += &line;
    let cwd = policy.resolve(request.cwd.as_deref().unwrap_or(Path::new(".")))?;
    let id = host.start_command(call.map_or(Purpose::Agent, Purpose::Tool), &command, &cwd, Some(&policy)).await?;
    let limit = request.output_byte_limit.map_or(OUTPUT_BYTES, |limit| limit.min(1 << 20) as usize);
    Ok(to_value(CreateTerminalResponse::new(format!("{id}/{limit}")))?)
}

/// The id that the agent holds carries its limit on output, so that nothing has to be remembered.
fn terminal(host: &dyn AcpHost, params: &Value) -> Result<AgentTerminal> {
    let (id, limit) = params["terminalId"].as_str().and_then(|id| id.split_once('/')).context("no such terminal")?;
    let (terminal, _) = host.terminal(id.parse().map_err(anyhow::Error::msg)?)?;
    Ok(AgentTerminal { terminal, output_limit: limit.parse()? })
}

fn exit_status(exit: Option<Exit>) -> TerminalExitStatus {
    match exit {
        Some(Exit::Code(code)) => TerminalExitStatus::new().exit_code(code as u32),
        Some(signal) => TerminalExitStatus::new().signal(signal.to_string()),
        None => TerminalExitStatus::new(),
    }
}

async fn output(AgentTerminal { terminal, output_limit }: &AgentTerminal) -> Result<Value> {
    let snapshot = terminal.snapshot().await?;
    let Status { exit, touches, .. } = snapshot.status;
    let mut text = terminal.excerpt(&snapshot, 0, 4 << 20).text;
    if let Some(deeds) = touches.deeds_since(Default::default()) {
        text += &format!("\n[The user {deeds} this command.]");
    }
    let cut = text.ceil_char_boundary(text.len().saturating_sub(*output_limit));
    let ended = if snapshot.status.has_ended() { Some(exit_status(exit)) } else { None };
    Ok(to_value(TerminalOutputResponse::new(&text[cut..], cut > 0).exit_status(ended))?)
}

async fn kill(terminal: &Terminal) -> Result<Value> {
    if !terminal.snapshot().await?.status.has_ended()
        && let Err(error) = terminal.send(Request::Kill { force: false, by: Actor::Agent }).await
    {
        debug!(%error, "a command that an agent wants ended cannot be reached");
    }
    Ok(json!({}))
}
