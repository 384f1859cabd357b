//! The files and terminals that ACP lets an agent ask for. They reach what the agent's own process can, and no more.

use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::{
    CreateTerminalRequest, CreateTerminalResponse, Error, ReadTextFileRequest, ReadTextFileResponse,
    TerminalExitStatus, TerminalOutputResponse, WriteTextFileRequest,
};
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, from_value, json, to_value};
use ws_pty::Terminal;
use ws_pty::protocol::{Actor, Exit, Request, Status};

use super::Stage;
use crate::Writing;
use crate::event::{Event, Purpose};
use crate::safety::sandbox::Access;
use crate::tools::seen::{self, Extent};
use crate::tools::{OUTPUT_BYTES, change, report};

/// With `is_repeat`, a server that has since died may have begun on this request.
pub async fn serve(stage: &dyn Stage, method: &str, params: Value, is_repeat: bool) -> Result<Value, Error> {
    let served = async {
        match method {
            "fs/read_text_file" => read(stage, from_value(params)?).await,
            "fs/write_text_file" => write(stage, from_value(params)?).await,
            "terminal/create" if is_repeat => bail!("outcome unknown: ws restarted while this began"),
            "terminal/create" => create(stage, from_value(params)?).await,
            "terminal/output" => stage.mask()?.to_json(&output(&terminal(stage, &params)?).await?),
            "terminal/wait_for_exit" => {
                Ok(to_value(exit_status(report::outcome(&terminal(stage, &params)?.0).await?.0))?)
            }
            "terminal/kill" | "terminal/release" => kill(&terminal(stage, &params)?).await,
            _ => Err(Error::method_not_found().into()),
        }
    };
    served.await.map_err(|error| error.downcast().unwrap_or_else(|error| Error::new(-32603, format!("{error:#}"))))
}

async fn reach(stage: &dyn Stage, path: &Path, wanted: Access) -> Result<PathBuf> {
    let policy = stage.policy().await?;
    let resolved = policy.resolve(path)?;
    ensure!(
        policy.confinement.as_ref().is_none_or(|it| it.access(&resolved) >= wanted),
        "{} is beyond the sandbox",
        path.display()
    );
    Ok(policy.on_host(&resolved))
}

async fn read(stage: &dyn Stage, request: ReadTextFileRequest) -> Result<Value> {
    let missing = || anyhow!(Error::resource_not_found(Some(request.path.display().to_string())));
    let path = reach(stage, &request.path, Access::Read).await?;
    let bytes = change::existing(&path)?;
    stage.seen_files()?.remember(&path, bytes.as_deref());
    let bytes = bytes.ok_or_else(missing)?;
    let text = stage.mask()?.text(&String::from_utf8_lossy(&bytes)).into_owned();
    let (skipped, limit) =
        (request.line.unwrap_or(1).saturating_sub(1) as usize, request.limit.map_or(usize::MAX, |it| it as usize));
    Ok(to_value(ReadTextFileResponse::new(text.split_inclusive('\n').skip(skipped).take(limit).collect::<String>()))?)
}

async fn write(stage: &dyn Stage, request: WriteTextFileRequest) -> Result<Value> {
    let path = reach(stage, &request.path, Access::Write).await?;
    stage.begin_writing(Writing { files: Some(vec![path.clone()]), ..Writing::default() }).await?;
    let written = write_unless_stale(stage, &path, &request.content).await;
    stage.end_writing(None, None).await;
    written.map(|()| json!({}))
}

async fn write_unless_stale(stage: &dyn Stage, path: &Path, text: &str) -> Result<()> {
    let before = change::existing(path)?;
    seen::check(stage, path, before.as_deref(), Extent::Whole).await?;
    let contents = change::rewritten(&*stage.mask()?, before.as_deref(), text)?;
    let link_note = change::write(path, &contents, stage.policy().await?.umask)?;
    stage.seen_files()?.remember(path, Some(&contents));
    // The protocol's answer has no room for it, so the person is told.
    link_note.map_or(Ok(()), |note| stage.record(Event::Notice { text: format!("{}: {note}", path.display()) }))
}

async fn create(stage: &dyn Stage, request: CreateTerminalRequest) -> Result<Value> {
    let policy = stage.policy().await?;
    let words = [&request.command].into_iter().chain(&request.args).map(String::as_str);
    // With no arguments, agents mean a line for a shell.
    let line = if request.args.is_empty() { request.command.clone() } else { shlex::try_join(words)? };
    if let Some(why) = policy.rules.denial(&line) {
        bail!("denied: {why}");
    }
    stage.vet_command(&line).await?;
    let last = request.args.last().unwrap_or(&line);
    let call = [&line, last].into_iter().find_map(|text| stage.ledger().borrow().outside.call_for(None, text));
    let export = |it: &agent_client_protocol::v1::schema::EnvVariable| {
        Ok(format!("export {}; ", shlex::try_quote(&format!("{}={}", it.name, it.value))?))
    };
    let command = request.env.iter().map(export).collect::<Result<String>>()? + &line;
    let cwd = policy.resolve(request.cwd.as_deref().unwrap_or(Path::new(".")))?;
    let id = stage.start_command(call.map_or(Purpose::Agent, Purpose::Tool), &command, &cwd, Some(&policy)).await?;
    let limit = request.output_byte_limit.map_or(OUTPUT_BYTES, |limit| limit.min(1 << 20) as usize);
    Ok(to_value(CreateTerminalResponse::new(format!("{id}/{limit}")))?)
}

/// The id that the agent holds carries its limit on output, so that nothing has to be remembered.
fn terminal(stage: &dyn Stage, params: &Value) -> Result<(Terminal, usize)> {
    let (id, limit) = params["terminalId"].as_str().and_then(|id| id.split_once('/')).context("no such terminal")?;
    Ok((stage.terminal(id.parse().map_err(anyhow::Error::msg)?)?.0, limit.parse()?))
}

fn exit_status(exit: Option<Exit>) -> TerminalExitStatus {
    match exit {
        Some(Exit::Code(code)) => TerminalExitStatus::new().exit_code(code as u32),
        Some(signal) => TerminalExitStatus::new().signal(signal.to_string()),
        None => TerminalExitStatus::new(),
    }
}

async fn output((terminal, limit): &(Terminal, usize)) -> Result<Value> {
    let snapshot = terminal.snapshot().await?;
    let Status { exit, touches, .. } = snapshot.status;
    let mut text = terminal.excerpt(&snapshot, 0, 4 << 20).text;
    text.extend(touches.deeds_since(Default::default()).map(|deeds| format!("\n[The user {deeds} this command.]")));
    let cut = text.ceil_char_boundary(text.len().saturating_sub(*limit));
    let ended = snapshot.status.has_ended().then(|| exit_status(exit));
    Ok(to_value(TerminalOutputResponse::new(&text[cut..], cut > 0).exit_status(ended))?)
}

async fn kill((terminal, _): &(Terminal, usize)) -> Result<Value> {
    if !terminal.snapshot().await?.status.has_ended() {
        _ = terminal.send(Request::Kill { force: false, by: Actor::Agent }).await;
    }
    Ok(json!({}))
}
