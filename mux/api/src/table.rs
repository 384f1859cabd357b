//! The one table of methods. Dispatch, the typed client, the schema, the reference and the SDKs all come from it.
//!
//! To add a method, define its parameters in its subject's file and give it a row here. The server then fails to compile
//! until it implements [`Handle`] for it.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::target::OnMachine;
use crate::{
    Done, Error, ErrorCode, Machine, NewSession, Page, Paged, Paging, Report, Scope, bin, command, conversation,
    device, history, message, model, plugin, project, pull_request, queue, report, request, review, server, session,
    telegram, terminal, transcript, workflow,
};

/// A method's parameters. The type is the method.
pub trait Method: Clone + Serialize + DeserializeOwned + Send + 'static {
    type Reply: Serialize + DeserializeOwned + Send + 'static;
    const INFO: MethodInfo;

    /// The machine of the session, terminal, task or schedule that it is about.
    fn machine(&self) -> Option<Machine>;
}

#[derive(Clone, Copy)]
pub struct MethodInfo {
    pub name: &'static str,
    /// `None` where anyone may call, or where the scope depends on the parameters alone.
    pub scope: Option<Scope>,
    pub repeat: Repeat,
    /// `None` for a method that only ws's own clients use, which may change in any release.
    pub(crate) schemas: Option<Schemas>,
}

impl MethodInfo {
    pub fn is_internal(&self) -> bool {
        self.schemas.is_none()
    }
}

/// Whether a call may be sent again when its reply was lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    Safe,
    /// Only with the same idempotency key.
    Unsafe,
}

#[derive(Clone, Copy)]
pub(crate) struct Schemas {
    pub params: fn(&mut SchemaGenerator) -> Schema,
    pub reply: fn(&mut SchemaGenerator) -> Schema,
}

/// What the server implements for each method.
pub trait Handle<M: Method>: Failure {
    fn handle(&self, params: M) -> impl Future<Output = Result<M::Reply, Self::Error>> + Send;
}

/// The error that all of a server's handlers share.
pub trait Failure {
    type Error: From<Error> + From<serde_json::Error>;
}

pub fn find(name: &str) -> Result<&'static MethodInfo, Error> {
    let unknown = || {
        let name: String = name.chars().take(80).collect();
        Error::new(ErrorCode::MethodNotFound, format!("no method is called {name:?}; `ws api --schema` lists them"))
    };
    METHODS.iter().find(|method| method.name == name).ok_or_else(unknown)
}

/// The error names the parameter that is wrong.
fn parse_params<M: Method>(params: &RawValue) -> Result<M, Error> {
    let invalid = |why: String| Error::new(ErrorCode::InvalidParams, format!("{}: {why}", M::INFO.name));
    if !params.get().starts_with('{') {
        return Err(invalid("params has to be an object".into()));
    }
    let mut json = serde_json::Deserializer::from_str(params.get());
    serde_path_to_error::deserialize(&mut json).map_err(|error| invalid(error.to_string()))
}

async fn call<M: Method, H: Handle<M>>(handler: &H, params: &RawValue) -> Result<Box<RawValue>, H::Error> {
    let reply = handler.handle(parse_params(params)?).await?;
    Ok(serde_json::value::to_raw_value(&reply)?)
}

macro_rules! scope {
    (Anyone) => {
        None
    };
    ($scope:ident) => {
        Some(Scope::$scope)
    };
}

macro_rules! schemas {
    (public, $params:ty, $reply:ty) => {
        Some(Schemas { params: <$params>::json_schema, reply: SchemaGenerator::subschema_for::<$reply> })
    };
    (internal, $params:ty, $reply:ty) => {
        None
    };
}

/// A row is: name, parameters, reply, scope, whether a repeat is safe, and the parameter that names its machine.
macro_rules! methods {
    ($($audience:ident {
        $($name:literal, $params:ty => $reply:ty, $scope:ident, $repeat:ident $(, by $field:ident)?;)*
    })*) => {
        $($(impl Method for $params {
            type Reply = $reply;
            const INFO: MethodInfo = MethodInfo {
                name: $name,
                scope: scope!($scope),
                repeat: Repeat::$repeat,
                schemas: schemas!($audience, $params, $reply),
            };

            fn machine(&self) -> Option<Machine> {
                None $(.or(self.$field.on_machine()))?
            }
        })*)*

        pub const METHODS: &[MethodInfo] = &[$($(<$params>::INFO),*),*];

        /// Parses `params`, calls the method's handler, and gives its reply as JSON. The caller has checked the scope.
        pub async fn dispatch<H>(handler: &H, method: &MethodInfo, params: &RawValue) -> Result<Box<RawValue>, H::Error>
        where
            H: $($(Handle<$params> +)*)*,
        {
            match method.name {
                // Boxed, so that a call takes the memory of its own handler and not of the largest.
                $($($name => Box::pin(call::<$params, H>(handler, params)).await,)*)*
                name => Err(Error::new(ErrorCode::MethodNotFound, name).into()),
            }
        }
    };
}

methods! {
    public {
        "initialize", server::Initialize => server::Initialized, Anyone, Safe;
        "server/get", server::GetServer => server::ServerView, Read, Safe;
        "server/check", server::CheckServer => Page<server::Finding>, Admin, Safe;
        "server/restart", server::RestartServer => Done, Admin, Unsafe;
        "server/stop", server::StopServer => Done, Admin, Safe;

        "session/list", session::ListSessions => Page<session::SessionView>, Read, Safe;
        "session/get", session::GetSession => session::SessionView, Read, Safe, by session;
        "session/create", NewSession => session::SessionView, Message, Unsafe;
        "session/get_defaults", session::GetDefaults => session::Defaults, Read, Safe;
        "session/configure", session::ConfigureSession => session::SessionView, Message, Safe, by session;
        "session/use_variables", session::UseVariables => Done, Admin, Safe, by session;
        "session/use_mcp_servers", session::UseMcpServers => Done, Admin, Safe, by session;
        "session/interrupt", session::InterruptSession => Done, Message, Unsafe, by session;
        "session/stop", session::StopSession => Done, Shell, Safe, by session;
        "session/remove", session::RemoveSession => session::Removed, Admin, Safe, by session;
        "session/mark_seen", session::MarkSeen => Done, Message, Safe, by session;
        "session/focus", session::FocusSession => Done, Message, Safe, by session;
        "session/subscribe", session::SubscribeToSessions => Done, Read, Safe, by session;
        "session/unsubscribe", session::UnsubscribeFromSessions => Done, Read, Safe;
        "option/list", session::ListOptions => Page<session::AgentOption>, Read, Safe, by session;
        "option/set", session::SetOption => Report, Admin, Safe, by session;
        "alert/subscribe", session::SubscribeToAlerts => Done, Read, Safe;

        "message/send", message::SendMessage => message::Sent, Message, Unsafe, by session;
        "turn/wait", message::WaitForTurn => message::TurnView, Read, Safe;
        "command/list", command::ListCommands => Page<command::CommandView>, Read, Safe, by session;
        "command/run", command::RunCommand => command::CommandResult, Anyone, Unsafe, by session;

        "request/list", request::ListRequests => Page<request::RequestView>, Read, Safe, by session;
        "request/answer", request::AnswerRequest => Report, Approve, Unsafe, by session;
        "request/reply", request::ReplyToRequest => Done, Message, Unsafe, by session;

        "transcript/list", transcript::ListTranscript => Page<transcript::Item>, Read, Safe, by session;
        "transcript/search", transcript::SearchTranscripts => Page<transcript::Hit>, Read, Safe;
        "transcript/subscribe", transcript::SubscribeToTranscript => Done, Read, Safe, by session;
        "transcript/unsubscribe", transcript::UnsubscribeFromTranscript => Done, Read, Safe, by session;
        "event/list", transcript::ListEvents => Page<transcript::EventView>, Read, Safe, by session;
        "event/get", transcript::GetEvent => transcript::EventView, Read, Safe, by session;
        "event/subscribe", transcript::SubscribeToEvents => Done, Read, Safe, by session;
        "event/unsubscribe", transcript::UnsubscribeFromEvents => Done, Read, Safe, by session;
        "image/get", transcript::GetImage => transcript::ImageView, Read, Safe, by session;

        "history/list", history::ListHistory => Page<history::Point>, Read, Safe, by session;
        "history/rewind", history::Rewind => Report, Message, Unsafe, by session;
        "history/branch", history::Branch => session::SessionView, Message, Unsafe, by session;
        "history/roll_back", history::RollBack => Report, Approve, Unsafe, by session;
        "conversation/list", conversation::ListConversations => Page<conversation::ConversationView>, Admin, Safe;
        "conversation/import", conversation::ImportConversation => session::SessionView, Admin, Unsafe;
        "review/get", review::GetReview => review::Review, Read, Safe, by session;
        "review/get_patch", review::GetPatch => review::Patch, Read, Safe, by session;
        "review/commit", review::CommitChanges => Report, Approve, Unsafe, by session;
        "review/merge", review::MergeChanges => Report, Approve, Unsafe, by session;
        "review/discard", review::DiscardChanges => Report, Approve, Unsafe, by session;
        "review/take", review::TakePart => Report, Approve, Unsafe, by session;
        "review/drop", review::DropPart => Report, Approve, Unsafe, by session;

        "pull_request/draft", pull_request::DraftPullRequest => pull_request::Draft, Admin, Unsafe, by session;
        "pull_request/open", pull_request::OpenPullRequest => pull_request::Published, Admin, Unsafe, by session;
        "bin/list", bin::ListBin => Page<bin::BinItem>, Read, Safe;
        "bin/restore", bin::RestoreFromBin => Report, Admin, Unsafe;
        "bin/delete", bin::DeleteFromBin => bin::Deleted, Admin, Safe;

        "shell/run", terminal::RunShell => terminal::TerminalView, Shell, Unsafe, by session;
        "terminal/list", terminal::ListTerminals => Page<terminal::TerminalView>, Read, Safe, by session;
        "terminal/create", terminal::CreateTerminal => terminal::TerminalView, Shell, Unsafe, by session;
        "terminal/read", terminal::ReadTerminal => terminal::ScreenView, Read, Safe, by terminal;
        "terminal/list_history", terminal::ListScrollback => Page<terminal::HistoryRow>, Read, Safe, by terminal;
        "terminal/write", terminal::WriteTerminal => Done, Shell, Unsafe, by terminal;
        "terminal/input", terminal::SendInput => Done, Shell, Unsafe, by terminal;
        "terminal/resize", terminal::ResizeTerminal => Done, Shell, Safe, by terminal;
        "terminal/rename", terminal::RenameTerminal => Done, Shell, Safe, by terminal;
        "terminal/interrupt", terminal::InterruptTerminal => Done, Shell, Unsafe, by terminal;
        "terminal/kill", terminal::KillTerminal => Done, Shell, Safe, by terminal;
        "terminal/report", terminal::ReportFromTerminal => Done, Shell, Safe, by terminal;
        "terminal/wait", terminal::WaitForTerminal => terminal::TerminalView, Read, Safe, by terminal;
        "terminal/subscribe", terminal::SubscribeToTerminal => Done, Read, Safe, by terminal;
        "terminal/unsubscribe", terminal::UnsubscribeFromTerminal => Done, Read, Safe, by terminal;

        "task/list", queue::ListTasks => Page<queue::TaskView>, Read, Safe;
        "task/add", queue::AddTask => queue::TaskView, Message, Unsafe, by session;
        "task/retry", queue::RetryTask => Done, Message, Unsafe, by task;
        "task/cancel", queue::CancelTask => Done, Message, Unsafe, by task;
        "task/move", queue::MoveTask => Done, Message, Safe, by task;
        "away/list", queue::ListAway => Page<queue::TaskView>, Read, Safe;
        "schedule/list", queue::ListSchedules => Page<queue::ScheduleView>, Read, Safe;
        "schedule/preview", queue::PreviewSchedule => queue::SchedulePreview, Read, Safe;
        "schedule/add", queue::AddSchedule => queue::ScheduleView, Message, Unsafe, by session;
        "schedule/remove", queue::RemoveSchedule => Done, Message, Safe, by schedule;
        "workflow/list", queue::ListWorkflows => Page<queue::WorkflowView>, Read, Safe, by location;
        "workflow/get", workflow::GetWorkflow => workflow::WorkflowSource, Read, Safe, by location;
        "workflow/check", workflow::CheckWorkflow => workflow::WorkflowCheck, Read, Safe, by location;
        "workflow/save", workflow::SaveWorkflow => workflow::WorkflowSource, Admin, Unsafe, by location;
        "workflow/run", queue::RunWorkflow => message::Sent, Admin, Unsafe, by session;

        "project/list", project::ListProjects => Page<project::KnownProject>, Read, Safe;
        "project/get", project::GetProject => project::ProjectView, Read, Safe, by location;
        "trust/list", project::ListUntrusted => Page<project::UntrustedFile>, Admin, Safe, by location;
        "trust/grant", project::GrantTrust => Done, Admin, Safe, by location;
        "agent/list", project::ListAgents => Page<project::AgentChoice>, Read, Safe, by location;
        "skill/list", project::ListSkills => Page<project::SkillView>, Read, Safe, by location;
        "environment/list", project::ListEnvironments => Page<project::EnvironmentView>, Read, Safe, by location;
        "mcp_server/list", project::ListMcpServers => Page<project::McpServerView>, Read, Safe, by location;
        "file/search", project::SearchFiles => Page<project::FileView>, Message, Safe, by location;

        "plugin/list", plugin::ListPlugins => Page<plugin::PluginView>, Admin, Safe;
        "plugin/search", plugin::SearchPlugins => Page<plugin::PluginOffer>, Read, Safe;
        "plugin/fetch", plugin::FetchPlugin => plugin::FetchedPlugin, Admin, Safe;
        "plugin/install", plugin::InstallPlugin => plugin::PluginView, Admin, Unsafe;
        "plugin/remove", plugin::RemovePlugin => Done, Admin, Unsafe;

        "model/list", model::ListModels => Page<model::ModelView>, Read, Safe;
        "model/choose", model::ChooseModel => Done, Admin, Safe, by session;
        "provider/list", model::ListProviders => Page<model::Preset>, Read, Safe;
        "provider/add", model::AddProvider => Page<model::ModelView>, Admin, Safe;
        "provider/begin_sign_in", model::BeginSignIn => model::SignIn, Admin, Safe;
        "provider/finish_sign_in", model::FinishSignIn => Page<model::ModelView>, Admin, Unsafe;

        "audit/list", report::ListAudit => Page<report::AuditEntry>, Read, Safe, by session;
        "usage/list", report::ListUsage => Page<report::UsageRow>, Read, Safe;

        "host/list", device::ListHosts => Page<device::HostView>, Read, Safe;
        "device/list", device::ListDevices => Page<device::DeviceView>, Read, Safe;
        "device/pair", device::PairDevice => device::Pairing, Admin, Unsafe;
        "device/revoke", device::RevokeDevice => Done, Read, Unsafe;
        "push/get_key", device::GetPushKey => device::PushKey, Read, Safe;
        "push/subscribe", device::SubscribeToPush => Done, Read, Safe;
        "push/unsubscribe", device::UnsubscribeFromPush => Done, Read, Safe;
    }
    internal {
        "layout/change", terminal::ChangeLayout => Done, Shell, Unsafe, by session;
        "terminal/relay", terminal::RelayToKeeper => Done, Shell, Unsafe, by terminal;
        "terminal/get_scrollback", terminal::GetScrollback => terminal::Scrollback, Read, Safe, by terminal;
        "seat/open", terminal::OpenSeat => terminal::Seat, Admin, Unsafe, by terminal;
        "seat/report", terminal::ReportSeat => Done, Admin, Safe, by agent;
        "seat/next_message", terminal::NextSeatMessage => terminal::SeatMessage, Read, Safe, by agent;
        "seat/await_dismissal", terminal::AwaitDismissal => Done, Read, Safe, by agent;
        "seat/ask", terminal::AskForSeat => terminal::SeatAnswer, Admin, Safe, by agent;
        "web/turn_on", device::TurnOnWeb => device::WebView, Admin, Safe;
        "web/turn_off", device::TurnOffWeb => Done, Admin, Safe;
        "web/create_token", device::CreateToken => device::IssuedToken, Admin, Unsafe;
        "telegram/turn_on", telegram::TurnTelegramOn => telegram::TelegramView, Admin, Unsafe;
        "telegram/turn_off", telegram::TurnTelegramOff => Done, Admin, Safe;
    }
}

macro_rules! paged {
    ($($params:ty => $item:ty),* $(,)?) => {$(
        impl Paged for $params {
            type Item = $item;

            fn paging(&mut self) -> &mut Paging {
                &mut self.paging
            }
        }
    )*};
}

paged! {
    server::CheckServer => server::Finding,
    session::ListSessions => session::SessionView,
    session::ListOptions => session::AgentOption,
    command::ListCommands => command::CommandView,
    request::ListRequests => request::RequestView,
    transcript::ListTranscript => transcript::Item,
    transcript::SearchTranscripts => transcript::Hit,
    transcript::ListEvents => transcript::EventView,
    history::ListHistory => history::Point,
    conversation::ListConversations => conversation::ConversationView,
    bin::ListBin => bin::BinItem,
    terminal::ListTerminals => terminal::TerminalView,
    queue::ListTasks => queue::TaskView,
    queue::ListAway => queue::TaskView,
    queue::ListSchedules => queue::ScheduleView,
    queue::ListWorkflows => queue::WorkflowView,
    project::ListProjects => project::KnownProject,
    project::ListUntrusted => project::UntrustedFile,
    project::ListAgents => project::AgentChoice,
    project::ListSkills => project::SkillView,
    project::ListEnvironments => project::EnvironmentView,
    project::SearchFiles => project::FileView,
    plugin::ListPlugins => plugin::PluginView,
    plugin::SearchPlugins => plugin::PluginOffer,
    model::ListModels => model::ModelView,
    model::ListProviders => model::Preset,
    report::ListAudit => report::AuditEntry,
    report::ListUsage => report::UsageRow,
    terminal::ListScrollback => terminal::HistoryRow,
    project::ListMcpServers => project::McpServerView,
    device::ListHosts => device::HostView,
    device::ListDevices => device::DeviceView,
}
