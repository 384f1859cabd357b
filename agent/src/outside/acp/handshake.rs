//! Opening or resuming a conversation with an agent that has just started.

use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol::JsonRpcRequest;
use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    ClientCapabilities, EnvVariable, Error, ErrorCode, FileSystemCapabilities, HttpHeader, Implementation,
    InitializeRequest, InitializeResponse, LoadSessionRequest, McpServer, McpServerHttp, McpServerStdio,
    NewSessionRequest, ResumeSessionRequest, SessionNotification,
};
use anyhow::{Context, Result, anyhow, ensure};

use serde_json::{Value, json};

use super::channel::{Channel, Incoming};
use super::{Offer, Stage, offer};
use crate::event::{Event, Reach};
use crate::mcp::{Definition, Transport};
use crate::outside::{self, Profile};

/// Starting can mean pulling an image, or `npx` fetching the agent.
const PATIENCE: Duration = Duration::from_secs(180);

/// An agent's refusal, in words and with the fix.
pub fn explain(profile: &Profile, error: &Error) -> String {
    let data =
        error.data.as_ref().map(|data| ["message", "details"].iter().find_map(|name| data.get(name)).unwrap_or(data));
    let detail =
        data.map(|data| format!(": {}", data.as_str().map_or(data.to_string(), Into::into))).unwrap_or_default();
    let words = crate::tools::clip(&format!("{}{detail}", error.message), 600);
    match error.code {
        ErrorCode::AuthRequired => format!("{} is not logged in ({words}); {}", profile.name, profile.how_to_log_in()),
        _ => format!("{} failed: {words}", profile.name),
    }
}

/// The agent runs these itself.
fn mcp_server(Definition { name, transport, cwd, inherited }: Definition, takes_http: bool) -> Result<McpServer> {
    Ok(match transport {
        Transport::Stdio { command, args, env } => {
            let program = which::which_in(&command, inherited.get("PATH"), cwd).unwrap_or(command.into());
            let env = env.into_iter().map(|(name, value)| EnvVariable::new(name, value)).collect();
            McpServer::Stdio(McpServerStdio::new(name, program).args(args).env(env))
        }
        Transport::Http { url, headers } => {
            ensure!(takes_http, "goes without {name}, since it takes no MCP server over HTTP");
            let headers = headers.into_iter().map(|(name, value)| HttpHeader::new(name, value)).collect();
            McpServer::Http(McpServerHttp::new(name, url).headers(headers))
        }
    })
}

struct Opening<'a> {
    channel: &'a mut Channel,
    offer: Offer,
}

impl Opening<'_> {
    /// What the agent replays meanwhile is in the log already.
    async fn call(&mut self, request: impl JsonRpcRequest) -> Result<Result<Value, Error>> {
        self.channel.request(request.method(), &request).await?;
        loop {
            match self.channel.next().await? {
                Incoming::Response { id, result } if id == request.method() => return Ok(result),
                Incoming::Notification { params, .. } => {
                    serde_json::from_value(params)
                        .iter()
                        .for_each(|it: &SessionNotification| offer::update(&mut self.offer, &it.update));
                }
                Incoming::Request { id, .. } => {
                    self.channel.hold().await;
                    self.channel.answer(self.channel.line, id, Err(Error::method_not_found())).await?;
                }
                Incoming::Response { .. } | Incoming::Junk => {}
            }
            self.channel.release().await;
        }
    }
}

pub async fn connect(stage: &dyn Stage, channel: &mut Channel, profile: &Profile) -> Result<()> {
    let late = || format!("{} did not answer in {} s", profile.name, PATIENCE.as_secs());
    let events = tokio::time::timeout(PATIENCE, open(stage, channel, profile)).await.ok().with_context(late)??;
    stage.record_heard(events, channel.line)
}

async fn open(stage: &dyn Stage, channel: &mut Channel, profile: &Profile) -> Result<Vec<Event>> {
    let (cwd, known) = (stage.ledger().borrow().place.cwd.clone(), stage.ledger().borrow().outside.clone());
    let refused = |error: Error| anyhow!(explain(profile, &error));
    let mut opening = Opening { channel, offer: Offer::default() };
    // Without these two, some agents send a command's whole output again with every new line.
    let extensions = json!({"terminal_output": true, "terminal_output_delta": true}).as_object().cloned();
    let files = FileSystemCapabilities::new().read_text_file(true).write_text_file(true);
    let initialize = InitializeRequest::new(ProtocolVersion::V1)
        .client_capabilities(ClientCapabilities::new().fs(files).terminal(true).meta(extensions))
        .client_info(Implementation::new("ws", env!("CARGO_PKG_VERSION")));
    let agent: InitializeResponse = serde_json::from_value(opening.call(initialize).await?.map_err(refused)?)
        .with_context(|| format!("{} does not speak ACP", profile.name))?;
    ensure!(agent.protocol_version == ProtocolVersion::V1, "{} does not speak version 1 of ACP", profile.name);
    let (resumes, loads) =
        (agent.agent_capabilities.session_capabilities.resume.is_some(), agent.agent_capabilities.load_session);
    let (definitions, mut problems) = stage.mcp_definitions()?;
    let takes_http = agent.agent_capabilities.mcp_capabilities.http;
    let servers = definitions.into_iter().map(|definition| mcp_server(definition, takes_http));
    let servers: Vec<_> =
        servers.filter_map(|it| it.map_err(|error| problems.push(format!("{} {error}", profile.name))).ok()).collect();
    let mut events: Vec<_> = problems.into_iter().map(|text| Event::Notice { text }).collect();
    let mut opened = None;
    if let Some(id) = known.conversation.clone().filter(|_| known.has_history) {
        let result = match (resumes, loads) {
            (true, _) => opening.call(ResumeSessionRequest::new(id.clone(), &cwd).mcp_servers(servers.clone())).await?,
            (_, true) => opening.call(LoadSessionRequest::new(id.clone(), &cwd).mcp_servers(servers.clone())).await?,
            _ => Err(Error::new(ErrorCode::MethodNotFound.into(), "it cannot resume")),
        };
        match result {
            Ok(session) => opened = Some((id, session)),
            Err(error) if error.code == ErrorCode::AuthRequired => return Err(refused(error)),
            Err(error) => events.push(Event::Notice {
                text: format!("{} starts afresh, without the conversation above: {}", profile.name, error.message),
            }),
        }
    }
    let (conversation, session) = match opened {
        Some(opened) => opened,
        None => {
            let session = opening.call(NewSessionRequest::new(&cwd).mcp_servers(servers)).await?.map_err(refused)?;
            (
                session["sessionId"].as_str().with_context(|| format!("{} gave no session id", profile.name))?.into(),
                session,
            )
        }
    };
    let mut offer = opening.offer;
    offer::adopt(&mut offer, &session);
    // A new process has forgotten what was chosen. Choices that are still waiting come after.
    let waiting = stage.ledger().borrow().outside.choices.clone();
    let forgotten = known
        .offer
        .settings
        .iter()
        .filter(|was| offer.choice(&was.id, &was.current).is_ok_and(|(now, _)| now.current != was.current));
    let mut choices: Vec<_> = forgotten.map(|was| (was.id.clone(), was.current.clone())).collect();
    if let Some(loose) = profile.recipe.and_then(|recipe| recipe.mode_when_confined) {
        // It must not follow the agent out of our sandbox.
        choices.retain(|(_, value)| value != loose);
        if stage.ledger().borrow().settings.reach() != Reach::Host {
            choices.push(("mode".into(), loose.into()));
        }
    }
    let choices: Vec<_> =
        choices.into_iter().chain(waiting.iter().map(|(_, option, value)| (option.clone(), value.clone()))).collect();
    let own = [
        outside::Event::Connected { conversation, can_resume: resumes || loads },
        outside::Event::Offered { offer: Arc::new(offer), settled: waiting.last().map(|(id, ..)| *id) },
    ];
    let chosen = choices.into_iter().map(|(option, value)| outside::Event::Chosen { option, value });
    events.extend(own.into_iter().chain(chosen).map(Event::Outside));
    Ok(events)
}
