//! `ws acp`: sessions of the server, served to an editor over the Agent Client Protocol.

mod prompt;
mod updates;

use std::path::PathBuf;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, CancelNotification, Implementation, InitializeRequest, InitializeResponse, LoadSessionRequest,
    LoadSessionResponse, NewSessionRequest, NewSessionResponse, PromptCapabilities, PromptRequest, SessionMode,
    SessionModeState, SessionNotification, SetSessionModeRequest, SetSessionModeResponse,
};
use agent_client_protocol::{Agent, Error, Stdio, on_receive_notification, on_receive_request};
use anyhow::Result;
use ws_agent::EventId;
use ws_agent::event::Record;
use ws_agent::settings::Mode;
use ws_mux::config::OWN_LOOP;
use ws_mux::paths::Paths;
use ws_mux::protocol::{Name, Options, Origin, PAGE, Refusal, Remedy, Request, Sent, Target};
use ws_mux::view::SessionView;

use self::updates::Updates;

type Editor = ConnectionTo<agent_client_protocol::Client>;

fn refusal(error: anyhow::Error) -> Error {
    let needs_model = error.downcast_ref::<Refusal>().is_some_and(|it| it.remedy == Some(Remedy::SetUpModel));
    Error::new(if needs_model { Error::auth_required() } else { Error::internal_error() }.code, format!("{error:#}"))
}

fn modes(current: Mode) -> SessionModeState {
    // An objective needs a check, which an editor has no way to give.
    let offered = Mode::ALL.iter().filter(|mode| **mode != Mode::Objective || current == **mode);
    let mode = |mode: &Mode| SessionMode::new(mode.to_string(), mode.to_string()).description(mode.about().to_owned());
    SessionModeState::new(current.to_string(), offered.map(mode).collect())
}

async fn create(paths: &Paths, cwd: PathBuf, options: Options) -> Result<NewSessionResponse> {
    let (mode, target) = (options.mode.unwrap_or_default(), Target::New(Origin { cwd, ..Origin::here()? }, options));
    let sent: Sent = call(paths, Request::Send { target, text: None, unattended: false }).await?;
    Ok(NewSessionResponse::new(sent.session.to_string()).modes(modes(mode)))
}

async fn load(paths: &Paths, session: Name, editor: &Editor) -> Result<LoadSessionResponse> {
    let view: SessionView = call(paths, Request::Show { session: session.clone() }).await?;
    call::<()>(
        paths,
        Request::Adopt { session: session.clone(), env: Origin::here()?.env, options: Options::default() },
    )
    .await?;
    let mut pages: Vec<Vec<Record>> = Vec::new();
    while pages.last().is_none_or(|page| page.len() == PAGE) {
        let before = pages.last().map_or(EventId(i64::MAX), |page| page[0].id);
        pages.push(call(paths, Request::Earlier { session: view.id, before }).await?);
    }
    let mut updates = Updates::replaying();
    for update in pages.into_iter().rev().flatten().flat_map(|record| updates.of(&record)) {
        editor.send_notification(SessionNotification::new(session.to_string(), update))?;
    }
    Ok(LoadSessionResponse::new().modes(modes(view.settings.mode)))
}

pub async fn serve(paths: &Paths, mut options: Options) -> Result<()> {
    options.agent.get_or_insert(OWN_LOOP.into());
    let abilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().embedded_context(true));
    let greeting = InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(abilities)
        .agent_info(Implementation::new("ws", ws_mux::protocol::VERSION));
    let served = Agent
        .v1()
        .on_receive_request(
            async |_: InitializeRequest, responder, _| responder.respond(greeting.clone()),
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: NewSessionRequest, responder, _| {
                responder.respond_with_result(create(paths, request.cwd, options.clone()).await.map_err(refusal))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: LoadSessionRequest, responder, editor: Editor| {
                responder.respond_with_result(
                    load(paths, request.session_id.to_string().into(), &editor).await.map_err(refusal),
                )
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: SetSessionModeRequest, responder, _| {
                let (target, text) = (
                    Target::Existing(request.session_id.to_string().into()),
                    Some(format!("/mode {}", request.mode_id)),
                );
                let sent = call::<Sent>(paths, Request::Send { target, text, unattended: false }).await;
                responder.respond_with_result(sent.map(|_| SetSessionModeResponse::new()).map_err(refusal))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: PromptRequest, responder, editor: Editor| {
                // The message is stored before the next one is read, so a cancel cannot overtake it.
                let (paths, begun) = (paths.clone(), prompt::begin(paths, request).await);
                editor.clone().spawn(async move {
                    let answered = async { begun?.follow(&paths, &editor).await };
                    responder.respond_with_result(answered.await.map_err(refusal))
                })
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |cancel: CancelNotification, _| {
                _ = call::<()>(paths, Request::Interrupt { session: cancel.session_id.to_string().into() }).await;
                Ok(())
            },
            on_receive_notification!(),
        );
    Ok(served.connect_to(Stdio::new()).await?)
}

async fn call<T: serde::de::DeserializeOwned>(paths: &Paths, request: Request) -> Result<T> {
    ws_mux::client::Client::connect(paths).await?.call(request).await
}
