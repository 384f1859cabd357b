//! The methods about agents in a person's terminals, and about conversations that began without ws.

use anyhow::Result;
use ws_api::conversation::{ConversationView, ImportConversation, ListConversations};
use ws_api::session::SessionView;
use ws_api::table::Handle;
use ws_api::terminal::{
    AskForSeat, AwaitDismissal, NextSeatMessage, OpenSeat, ReportFromTerminal, ReportSeat, Seat, SeatAnswer,
    SeatMessage,
};
use ws_api::{Done, Page};

use super::Context;
use crate::rpc::paging;

impl Handle<ListConversations> for Context {
    async fn handle(&self, params: ListConversations) -> Result<Page<ConversationView>> {
        let found = self.subjects.sessions.outside_conversations(&self.origin(params.cwd)?).await?;
        Ok(Page { warnings: found.warnings, ..paging::by_position(found.items, &params.paging)? })
    }
}

impl Handle<ImportConversation> for Context {
    async fn handle(&self, params: ImportConversation) -> Result<SessionView> {
        self.view(self.subjects.sessions.import(self.origin(params.cwd)?, &params.id).await?).await
    }
}

impl Handle<ReportFromTerminal> for Context {
    async fn handle(&self, params: ReportFromTerminal) -> Result<Done> {
        self.subjects.outside.take_report(params).await?;
        Ok(Done {})
    }
}

impl Handle<OpenSeat> for Context {
    async fn handle(&self, params: OpenSeat) -> Result<Seat> {
        self.subjects.outside.open_seat(params.terminal, &params.name).await
    }
}

impl Handle<ReportSeat> for Context {
    async fn handle(&self, params: ReportSeat) -> Result<Done> {
        self.subjects.outside.observe(params.agent, params.sighting, params.earlier_entries)?;
        Ok(Done {})
    }
}

impl Handle<NextSeatMessage> for Context {
    async fn handle(&self, params: NextSeatMessage) -> Result<SeatMessage> {
        self.subjects.outside.next_message(params.agent, params.after).await
    }
}

impl Handle<AskForSeat> for Context {
    async fn handle(&self, params: AskForSeat) -> Result<SeatAnswer> {
        Ok(SeatAnswer { answer: self.subjects.outside.ask_for_seat(params.agent, params.question).await? })
    }
}

impl Handle<AwaitDismissal> for Context {
    async fn handle(&self, params: AwaitDismissal) -> Result<Done> {
        let mut ledger = self.subjects.core.agent(params.agent)?.watch_ledger();
        ledger.wait_for(|ledger| ledger.outside.seat.is_dismissed).await?;
        Ok(Done {})
    }
}
