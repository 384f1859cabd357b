//! Opening or resuming a conversation with an agent that has just started.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, EnvVariable, Error, ErrorCode, HttpHeader, InitializeResponse, McpServer, McpServerHttp,
    McpServerSse, McpServerStdio, SessionNotification,
};
use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use ws_log::event::{Event, Reach};
use ws_log::outside::{Adoption, PendingAdoption};

use super::channel::{Channel, Incoming};
use super::history::History;
use super::{AcpHost, Dialect, Offer, dialect, offer, quota, readable};
use crate::mcp::{Definition, Transport};
use crate::outside::watch::{items, text};
use crate::outside::{self, Profile};

/// Starting can mean pulling an image, or `npx` fetching the agent.
const PATIENCE: Duration = Duration::from_secs(180);

/// The agent does nothing until a person has signed in.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotSignedIn(String);

pub fn refusal(profile: &Profile, error: &Error) -> anyhow::Error {
    let words = explain(profile, error);
    if error.code == ErrorCode::AuthRequired { NotSignedIn(words).into() } else { anyhow!(words) }
}

/// Puts an agent's refusal into words, with the fix.
pub fn explain(profile: &Profile, error: &Error) -> String {
    let mut detail = String::new();
    if let Some(data) = &error.data {
        detail = match data.get("message").or(data.get("details")).unwrap_or(data) {
            Value::String(text) => format!(": {text}"),
            other => format!(": {}", readable::fields(other).split_whitespace().collect::<Vec<_>>().join(" ")),
        };
    }
    let words = crate::tools::clip(&format!("{}{detail}", error.message), 600);
    match error.code {
        ErrorCode::AuthRequired => format!("{} is not logged in ({words}); {}", profile.name, profile.how_to_log_in()),
        _ => format!("{} failed: {words}", profile.name),
    }
}

/// Describes an MCP server for the agent, which runs it itself.
fn mcp_server(Definition { name, transport, cwd, inherited, .. }: Definition) -> McpServer {
    match transport {
        Transport::Stdio { command, args, env } => {
            let program = which::which_in(&command, inherited.get("PATH"), cwd).unwrap_or(command.into());
            let env = env.into_iter().map(|(name, value)| EnvVariable::new(name, value)).collect();
            McpServer::Stdio(McpServerStdio::new(name, program).args(args).env(env))
        }
        Transport::Http { url, headers, is_sse, .. } => {
            let headers = headers.into_iter().map(|(name, value)| HttpHeader::new(name, value)).collect();
            if is_sse {
                McpServer::Sse(McpServerSse::new(name, url).headers(headers))
            } else {
                McpServer::Http(McpServerHttp::new(name, url).headers(headers))
            }
        }
    }
}

struct Handshake<'a> {
    channel: &'a mut Channel,
    profile: &'a Profile,
    cwd: PathBuf,
    /// These are the MCP servers that the agent can take.
    servers: Vec<McpServer>,
    offer: Offer,
    /// What the agent has replayed, by the id of its conversation. Without this, replays are passed over.
    histories: Option<HashMap<String, History>>,
    /// The person is told these once the conversation is open.
    notices: Vec<String>,
}

/// What an agent says of itself.
struct Introduction {
    capabilities: AgentCapabilities,
    /// The answer as it came, which has what the crate has no types for.
    whole: Value,
}

/// A conversation that the agent has opened.
struct Opened {
    id: String,
    /// The agent's answer, which has its settings.
    response: Value,
}

impl Introduction {
    fn can_resume(&self) -> bool {
        self.capabilities.session_capabilities.resume.is_some() || self.capabilities.load_session
    }

    fn can_fork(&self) -> bool {
        self.whole["agentCapabilities"]["sessionCapabilities"]["fork"].is_object()
    }

    /// A way to sign in on a terminal is the agent's own command line with more arguments.
    fn sign_in_command(&self, profile: &Profile) -> Option<Vec<String>> {
        let method = items(&self.whole["authMethods"]).iter().find(|method| method["type"] == "terminal")?;
        let mut command = Vec::new();
        if let Some(variables) = method["env"].as_object().filter(|variables| !variables.is_empty()) {
            command.push("env".into());
            command.extend(variables.iter().map(|(name, value)| format!("{name}={}", text(value))));
        }
        command.extend(profile.config.acp.clone());
        command.extend(items(&method["args"]).iter().map(text));
        Some(command)
    }
}

impl Handshake<'_> {
    async fn initialize(&mut self) -> Result<Introduction> {
        let capabilities = json!({
            "fs": {"readTextFile": true, "writeTextFile": true},
            "terminal": true,
            "auth": {"terminal": true},
            "elicitation": {"form": {}, "url": {}},
            "subagents": {},
            // Without these two, some agents send a command's whole output again with every new line.
            "_meta": {"terminal_output": true, "terminal_output_delta": true},
        });
        let client = json!({"name": "ws", "version": env!("CARGO_PKG_VERSION")});
        let params = json!({"protocolVersion": 1, "clientCapabilities": capabilities, "clientInfo": client});
        let whole = self.call("initialize", params).await?.map_err(|error| refusal(self.profile, &error))?;
        let name = &self.profile.name;
        let agent: InitializeResponse =
            serde_json::from_value(whole.clone()).with_context(|| format!("{name} does not speak ACP"))?;
        ensure!(agent.protocol_version == ProtocolVersion::V1, "{name} does not speak version 1 of ACP");
        Ok(Introduction { capabilities: agent.agent_capabilities, whole })
    }

    fn take_servers(&mut self, definitions: Vec<Definition>, capabilities: &AgentCapabilities) {
        for definition in definitions {
            let lacking = match definition.transport {
                Transport::Http { is_sse: true, .. } if !capabilities.mcp_capabilities.sse => Some("SSE"),
                Transport::Http { is_sse: false, .. } if !capabilities.mcp_capabilities.http => Some("HTTP"),
                _ => None,
            };
            if let Some(transport) = lacking {
                let agent = &self.profile.name;
                let server = definition.name;
                self.notices
                    .push(format!("{agent} goes without {server}, since it takes no MCP server over {transport}"));
            } else {
                self.servers.push(mcp_server(definition));
            }
        }
    }

    /// Sends one of the requests that open a conversation, which all have the same form. Each but `session/new` names one.
    async fn open(&mut self, method: &str, conversation: Option<&str>) -> Result<Result<Value, Error>> {
        let mut params = json!({"cwd": self.cwd, "mcpServers": self.servers});
        if let Some(id) = conversation {
            params["sessionId"] = id.into();
        }
        if let Some(meta) = Dialect::of(self.profile).opening_meta() {
            params["_meta"] = meta.into();
        }
        self.call(method, params).await
    }

    async fn load(&mut self, id: &str, agent: &Introduction) -> Result<Result<Value, Error>> {
        if !agent.capabilities.load_session {
            return Ok(Err(Error::new(ErrorCode::MethodNotFound.into(), "it cannot resume")));
        }
        self.open("session/load", Some(id)).await
    }

    async fn resume(&mut self, id: &str, agent: &Introduction) -> Result<Result<Value, Error>> {
        if agent.capabilities.session_capabilities.resume.is_some() {
            self.open("session/resume", Some(id)).await
        } else {
            self.load(id, agent).await
        }
    }

    async fn resume_or_start_new(&mut self, id: String, agent: &Introduction) -> Result<Opened> {
        match self.resume(&id, agent).await? {
            Ok(response) => Ok(Opened { id, response }),
            Err(error) if error.code == ErrorCode::AuthRequired => Err(refusal(self.profile, &error)),
            Err(error) => {
                let name = &self.profile.name;
                self.notices.push(format!("{name} starts afresh, without the conversation above: {}", error.message));
                self.start_new().await
            }
        }
    }

    async fn start_new(&mut self) -> Result<Opened> {
        let response = self.open("session/new", None).await?.map_err(|error| refusal(self.profile, &error))?;
        self.opened_by(response)
    }

    fn opened_by(&self, response: Value) -> Result<Opened> {
        let id = response["sessionId"].as_str().with_context(|| format!("{} gave no session id", self.profile.name))?;
        Ok(Opened { id: id.into(), response })
    }

    async fn adopt(&mut self, adoption: &PendingAdoption, agent: &Introduction) -> Result<Opened> {
        let profile = self.profile;
        let mut id = adoption.conversation.clone();
        if adoption.method != Adoption::Resume {
            self.histories = Some(HashMap::new());
        }
        if adoption.method == Adoption::Fork {
            ensure!(agent.can_fork(), "it cannot fork a conversation");
            let response = self.open("session/fork", Some(&id)).await?.map_err(|error| refusal(profile, &error))?;
            let fork = self.opened_by(response)?;
            let is_replayed = self.histories.as_ref().is_some_and(|histories| histories.contains_key(&fork.id));
            if is_replayed || !agent.capabilities.load_session {
                return Ok(fork);
            }
            id = fork.id;
        }
        let result = match adoption.method {
            Adoption::Resume => self.resume(&id, agent).await?,
            Adoption::Load | Adoption::Fork => self.load(&id, agent).await?,
        };
        Ok(Opened { id, response: result.map_err(|error| refusal(profile, &error))? })
    }

    /// Sends a request and waits for its answer.
    async fn call(&mut self, method: &str, params: Value) -> Result<Result<Value, Error>> {
        self.channel.request_untyped(method, method, params).await?;
        loop {
            match self.channel.next().await? {
                Incoming::Response { id, result } if id == method => return Ok(result),
                Incoming::Notification { params, .. } => {
                    if let Ok(notification) = serde_json::from_value(params) {
                        self.take_update(notification);
                    }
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

    fn take_update(&mut self, SessionNotification { session_id, update, .. }: SessionNotification) {
        offer::update(&mut self.offer, &update);
        let Some(histories) = &mut self.histories else { return };
        let id = session_id.to_string();
        let mut history =
            histories.remove(&id).unwrap_or_else(|| History::new(Dialect::of(self.profile), self.cwd.clone()));
        history.add(update);
        if !history.is_empty() {
            histories.insert(id, history);
        }
    }
}

pub async fn connect(host: &dyn AcpHost, channel: &mut Channel, profile: &Profile) -> Result<()> {
    let late = || format!("{} did not answer in {} s", profile.name, PATIENCE.as_secs());
    let events = tokio::time::timeout(PATIENCE, open(host, channel, profile)).await.ok().with_context(late)??;
    host.record_heard(events, channel.line)
}

async fn open(host: &dyn AcpHost, channel: &mut Channel, profile: &Profile) -> Result<Vec<Event>> {
    let cwd = host.ledger().borrow().place.cwd.clone();
    let known = host.ledger().borrow().outside.clone();
    let (definitions, notices) = host.mcp_definitions()?;
    let offer = Offer::default();
    let mut handshake = Handshake { channel, profile, cwd, servers: Vec::new(), offer, histories: None, notices };
    let agent = handshake.initialize().await?;
    // A login that is made on the host reaches a confined agent only where `ws` knows its files.
    let would_get_login = profile.recipe.is_some() || host.ledger().borrow().settings.reach() == Reach::Host;
    if would_get_login
        && let Some(command) = dialect::sign_in_command(profile).or_else(|| agent.sign_in_command(profile))
        && known.sign_in_command.as_ref() != Some(&command)
    {
        host.record(Event::Outside(outside::Event::SignInOffered { command }))?;
    }
    handshake.take_servers(definitions, &agent.capabilities);
    let opened = if let Some(adoption) = &known.adoption {
        let failed = || format!("{} could not take up the conversation {}", profile.name, adoption.conversation);
        handshake.adopt(adoption, &agent).await.with_context(failed)?
    } else if let Some(id) = known.conversation.clone().filter(|_| known.has_history) {
        handshake.resume_or_start_new(id, &agent).await?
    } else {
        handshake.start_new().await?
    };
    if agent.whole["agentCapabilities"]["quota"].is_object() {
        handshake.channel.request_untyped(quota::STATUS, quota::STATUS, json!({})).await?;
    }
    let Handshake { mut offer, notices, histories, .. } = handshake;
    if let Some(history) = histories.and_then(|mut histories| histories.remove(&opened.id)) {
        history.store(host, &profile.name).await?;
    }
    offer::adopt(&mut offer, &opened.response);

    let reach = host.ledger().borrow().settings.reach();
    let mut choices = choices_to_repeat(&known.offer, &offer, profile, reach);
    // Choices that are still waiting are made again after those, so that they win.
    let waiting = host.ledger().borrow().outside.choices.clone();
    let mut settled = None;
    for outside::Choice { id, option, value } in waiting {
        settled = Some(id);
        choices.push(outside::Event::Chosen { option, value });
    }
    let mut events: Vec<_> = notices.into_iter().map(|text| Event::Notice { text }).collect();
    events.push(Event::Outside(outside::Event::Connected {
        conversation: opened.id,
        can_resume: agent.can_resume(),
        can_fork: agent.can_fork(),
        steering: dialect::steering_of(&agent.whole),
    }));
    events.push(Event::Outside(outside::Event::Offered { offer: Arc::new(offer), settled }));
    events.extend(choices.into_iter().map(Event::Outside));
    Ok(events)
}

/// A new process has forgotten what was chosen in the one before.
fn choices_to_repeat(before: &Offer, now: &Offer, profile: &Profile, reach: Reach) -> Vec<outside::Event> {
    let mode_when_confined = profile.recipe.and_then(|recipe| recipe.mode_when_confined);
    let mut choices = Vec::new();
    for earlier in &before.settings {
        let is_forgotten =
            now.choice(&earlier.id, &earlier.current).is_ok_and(|(setting, _)| setting.current != earlier.current);
        // The mode that has no sandbox of its own must not follow the agent out of ours.
        if is_forgotten && mode_when_confined != Some(earlier.current.as_str()) {
            choices.push(outside::Event::Chosen { option: earlier.id.clone(), value: earlier.current.clone() });
        }
    }
    if let Some(mode) = mode_when_confined
        && reach != Reach::Host
    {
        choices.push(outside::Event::Chosen { option: "mode".into(), value: mode.into() });
    }
    choices
}
