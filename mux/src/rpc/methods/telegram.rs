//! The methods that turn the Telegram bot on and off.

use anyhow::Result;
use ws_api::Done;
use ws_api::table::Handle;
use ws_api::telegram::{TelegramView, TurnTelegramOff, TurnTelegramOn};

use super::Context;

impl Handle<TurnTelegramOn> for Context {
    async fn handle(&self, params: TurnTelegramOn) -> Result<TelegramView> {
        self.ensure_no_agent_reads_the_reply()?;
        let variables = self.caller.variables.clone().unwrap_or_default();
        self.subjects.gateways.telegram.turn_on(params.token, &variables).await
    }
}

impl Handle<TurnTelegramOff> for Context {
    async fn handle(&self, _: TurnTelegramOff) -> Result<Done> {
        self.subjects.gateways.telegram.turn_off().await?;
        Ok(Done {})
    }
}
