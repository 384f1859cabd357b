//! An editor's requests about a session as a whole: starting it, loading it, its mode, and cancelling its turn.

use agent_client_protocol::v1::schema::{
    CancelNotification, LoadSessionRequest, LoadSessionResponse, NewSessionRequest, NewSessionResponse, SessionMode,
    SessionModeState, SessionNotification, SetSessionModeRequest, SetSessionModeResponse,
};
use anyhow::Result;
use ws_api::command::RunCommand;
use ws_api::session::{GetSession, InterruptSession, UseMcpServers, UseVariables};
use ws_api::transcript::ListTranscript;
use ws_api::{Mode, Name, NewSession, Options};
use ws_client::Paths;

use crate::updates::Updates;
use crate::{Editor, connect, mcp};

fn modes(current: Mode) -> SessionModeState {
    let mut offered = Vec::new();
    for mode in Mode::ALL {
        // An objective needs a check, which an editor has no way to give.
        if *mode != Mode::Objective || *mode == current {
            offered.push(SessionMode::new(mode.to_string(), mode.to_string()).description(mode.about().to_owned()));
        }
    }
    SessionModeState::new(current.to_string(), offered)
}

pub async fn create(paths: &Paths, request: NewSessionRequest, options: Options) -> Result<NewSessionResponse> {
    let mut client = connect(paths).await?;
    // The editor's folder is on this machine, so on another one the session starts in the connection's.
    let cwd = if paths.remote.is_some() { None } else { Some(request.cwd) };
    let servers = mcp::servers(request.mcp_servers)?;
    let session = client.call(NewSession { cwd, options }).await?;
    client.call(UseMcpServers { session: session.id.into(), servers }).await?;
    Ok(NewSessionResponse::new(session.id.to_string()).modes(modes(session.settings.mode)))
}

/// Sends the editor the whole conversation, and gives the session the editor's environment variables and MCP servers.
pub async fn load(paths: &Paths, request: LoadSessionRequest, editor: &Editor) -> Result<LoadSessionResponse> {
    let mut client = connect(paths).await?;
    let session = client.call(GetSession { session: request.session_id.to_string().into() }).await?;
    client.call(UseVariables { session: session.id.into(), only_in_same_project: false }).await?;
    client.call(UseMcpServers { session: session.id.into(), servers: mcp::servers(request.mcp_servers)? }).await?;
    let transcript =
        client.list_all(ListTranscript { session: session.id.into(), ..ListTranscript::default() }).await?;
    let mut updates = Updates::with_prompts();
    for item in transcript.items {
        for update in updates.of_item(item) {
            editor.send_notification(SessionNotification::new(request.session_id.clone(), update))?;
        }
    }
    Ok(LoadSessionResponse::new().modes(modes(session.settings.mode)))
}

pub async fn set_mode(paths: &Paths, request: SetSessionModeRequest) -> Result<SetSessionModeResponse> {
    let session = Name::from(request.session_id.to_string());
    connect(paths).await?.call(RunCommand::new(session, "mode", &request.mode_id.to_string())).await?;
    Ok(SetSessionModeResponse::new())
}

pub async fn cancel(paths: &Paths, cancel: CancelNotification) -> Result<()> {
    connect(paths).await?.call(InterruptSession { session: cancel.session_id.to_string().into() }).await?;
    Ok(())
}
