//! Giving a terminal to each command that comes through an agent's shim. A door serves one agent: that, its
//! wake-ups, and its git's transfers.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use ws_agent::SessionId;
use ws_agent::event::{Event, Kind, Purpose};
use ws_agent::ledger::Ledger;
use ws_pty::doorbell::private_folder;
use ws_pty::relay::{Caller, Door, Hello, Welcome};

use super::Server;
use super::sessions::title;
use super::state::State;

/// The word of a call can come a moment after its command.
const CALL_PATIENCE: Duration = Duration::from_millis(500);
const MAX_CALLERS: usize = 32;

impl State {
    pub fn open_door(&mut self, id: SessionId) -> Result<PathBuf> {
        let (server, folder) = (self.server(), self.paths.door(id));
        if self.agent(id)?.outside.door.is_none() {
            private_folder(&folder)?;
            let is_only_for_git = !self.ledger(id)?.kind.is_outside();
            let task = tokio::spawn(keep(server, id, Door::open(&folder, is_only_for_git)?));
            self.agent_mut(id)?.outside.door = Some(task.abort_handle());
        }
        Ok(folder)
    }
}

async fn keep(server: Arc<Server>, agent: SessionId, mut door: Door) {
    let mut callers = FuturesUnordered::new();
    loop {
        tokio::select! {
            hearing = door.next(), if callers.len() < MAX_CALLERS => {
                let Ok(hearing) = hearing else { return };
                callers.push(async { admit(&server, agent, hearing.await?).await });
            }
            Some(_) = callers.next() => {}
        }
    }
}

/// Where this fails before its welcome, the command runs without a terminal.
async fn admit(server: &Server, agent: SessionId, mut caller: Caller) -> Result<()> {
    let Hello { command, call: id, wish } = caller.hello.clone();
    let is_outside = server.state.lock().ledger(agent)?.kind.is_outside();
    if let Some(mut wish) = wish {
        let granting = async {
            match wish.get_mut("git").map(serde_json::Value::take) {
                Some(transfer) => server.transfer(agent, serde_json::from_value(transfer)?).await,
                None if is_outside => server.state.lock().schedule_wakeup(agent, serde_json::from_value(wish)?),
                None => bail!("this door is for git"),
            }
        };
        let granted = tokio::select! {
            granted = granting => granted,
            () = caller.gone() => return Ok(()),
        };
        caller.answer(&granted.map_or_else(|error| Welcome::Refuse(format!("{error:#}")), Welcome::Granted))?;
        return Ok(());
    }
    ensure!(is_outside, "the own agent's commands have their terminals already");
    let (rules, mut ledger) = {
        let state = server.state.lock();
        (state.config(agent)?.rules, state.agent(agent)?.ledger.subscribe())
    };
    if let Some(why) = rules.denial(&command) {
        caller.answer(&Welcome::Refuse(format!("Denied: {why}. Do not try to get around it.")))?;
        return server
            .state
            .lock()
            .record(agent, [Event::Notice { text: format!("Not run, since {why}: {}", title(&command)) }]);
    }
    let vetted = tokio::select! {
        vetted = server.vet_command(agent, &command, id.as_deref()) => vetted,
        () = caller.gone() => return Ok(()),
    };
    if let Err(why) = vetted {
        caller.answer(&Welcome::Refuse(format!("{why:#}")))?;
        return Ok(());
    }
    let takes_input = ledger.borrow().turn.as_ref().is_none_or(|turn| !turn.unattended);
    let wires = caller.answer(&Welcome::Run { takes_input })?;
    let named = |ledger: &Ledger| ledger.outside.call_for(id.as_deref(), &command);
    if matches!(ledger.borrow().kind, Kind::Acp(_)) {
        _ = tokio::time::timeout(CALL_PATIENCE, ledger.wait_for(|ledger| named(ledger).is_some())).await;
    }
    let purpose = named(&ledger.borrow()).map_or(Purpose::Agent, Purpose::Tool);
    server.state.lock().open_relayed(agent, command, purpose, wires, false).map(drop)
}
