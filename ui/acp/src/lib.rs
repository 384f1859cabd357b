//! `ws acp`: sessions of the server, served to an editor over the Agent Client Protocol.

mod mcp;
mod permission;
mod prompt;
mod session;
mod updates;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, CancelNotification, Implementation, InitializeRequest, InitializeResponse, LoadSessionRequest,
    McpCapabilities, NewSessionRequest, PromptCapabilities, PromptRequest, SetSessionModeRequest,
};
use agent_client_protocol::{Agent, Error, Stdio, on_receive_notification, on_receive_request};
use anyhow::Result;
use ws_api::{ErrorCode, OWN_LOOP, Options, VERSION};
use ws_client::{Client, Paths, error_code};

use self::prompt::Prompt;

type Editor = ConnectionTo<agent_client_protocol::Client>;

/// The audit names this as where an answer came from.
const CLIENT_NAME: &str = "an editor";

/// Each of an editor's requests has a connection of its own, so that the server can restart or go idle between them.
async fn connect(paths: &Paths) -> Result<Client> {
    Client::connect(paths, CLIENT_NAME).await
}

fn refusal(error: anyhow::Error) -> Error {
    let kind = match error_code(&error) {
        Some(ErrorCode::NoModel) => Error::auth_required(),
        _ => Error::internal_error(),
    };
    Error::new(kind.code, format!("{error:#}"))
}

fn greeting() -> InitializeResponse {
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .mcp_capabilities(McpCapabilities::new().http(true).sse(true))
        .prompt_capabilities(PromptCapabilities::new().embedded_context(true));
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .agent_info(Implementation::new("ws", VERSION))
}

/// Serves until the editor closes standard input. New sessions get `options`.
pub async fn serve(paths: &Paths, mut options: Options) -> Result<()> {
    options.agent.get_or_insert(OWN_LOOP.into());
    let agent = Agent
        .v1()
        .on_receive_request(
            async |_: InitializeRequest, responder, _| responder.respond(greeting()),
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: NewSessionRequest, responder, _| {
                let created = session::create(paths, request, options.clone()).await;
                responder.respond_with_result(created.map_err(refusal))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: LoadSessionRequest, responder, editor: Editor| {
                responder.respond_with_result(session::load(paths, request, &editor).await.map_err(refusal))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: SetSessionModeRequest, responder, _| {
                responder.respond_with_result(session::set_mode(paths, request).await.map_err(refusal))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: PromptRequest, responder, editor: Editor| {
                // The message is stored before the editor's next request is read, so a cancel cannot overtake it.
                match Prompt::send(paths, request, editor.clone()).await {
                    Ok(prompt) => editor
                        .spawn(async move { responder.respond_with_result(prompt.follow().await.map_err(refusal)) }),
                    Err(error) => responder.respond_with_result(Err(refusal(error))),
                }
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |cancel: CancelNotification, _| {
                // A notification has no reply that could carry the error.
                if let Err(error) = session::cancel(paths, cancel).await {
                    tracing::warn!(code = ?error_code(&error), "cannot cancel an editor's prompt");
                }
                Ok(())
            },
            on_receive_notification!(),
        );
    Ok(agent.connect_to(Stdio::new()).await?)
}
