//! Turning what is seen of an agent in a terminal into the events of its log.

use ws_log::event::{Block, Call, Event, Outcome, Reply, Spent, Stop, ToolResult};
use ws_log::ledger::Ledger;
use ws_log::outside::seat::{self, Entry, Sighting};
use ws_log::outside::{self, SeatStatus, State};
use ws_log::{CallKey, EventId};

const LOST: &str = "the message was not sent, since it never showed in the agent's input box; its terminal may have it";
const UNDELIVERED: &str = "the agent left before it could be given this message";

pub fn seat_event(news: seat::Event) -> Event {
    Event::Outside(outside::Event::Seat { news })
}

/// The events of one commit, which get their ids in order.
pub(super) struct Batch<'a> {
    known: &'a Ledger,
    first_id: EventId,
    is_in_turn: bool,
    pub events: Vec<Event>,
}

impl<'a> Batch<'a> {
    pub fn new(known: &'a Ledger, first_id: EventId) -> Self {
        Self { known, first_id, is_in_turn: known.turn.is_some(), events: Vec::new() }
    }

    pub fn add_sighting(&mut self, Sighting { status, whereabouts, entries }: Sighting) {
        if whereabouts.conversation.is_some() && whereabouts != self.known.outside.seat.whereabouts {
            self.events.push(seat_event(seat::Event::Located(whereabouts)));
        }
        for entry in entries {
            self.add_entry(entry);
        }
        self.add_status(status);
    }

    /// Stores the messages that still wait, so that no text is lost and nobody waits for their turn for ever.
    pub fn give_up_on_queue(&mut self, outcome: Outcome) {
        let was_taken = |id| self.events.iter().any(|it| matches!(it, Event::Prompt { queued, .. } if *queued == id));
        let mut waiting = self.known.queue.clone();
        waiting.retain(|message| !was_taken(message.id));
        if waiting.is_empty() {
            return;
        }
        self.open_turn();
        self.events.extend(waiting.into_iter().map(|it| Event::Prompt { queued: it.id, text: it.text }));
        self.close_turn(outcome);
    }

    fn add_entry(&mut self, entry: Entry) {
        match entry {
            Entry::Prompt { text, queued } => {
                self.open_turn();
                self.events.push(Event::Prompt { queued: queued.unwrap_or_default(), text });
            }
            Entry::Reply { text } => self.add_reply(Block::Text(text)),
            Entry::Call { name, subject, status, output } => {
                let call = CallKey { reply: EventId(self.first_id.0 + self.events.len() as i64), index: 0 };
                self.add_reply(Block::Call(Call { name, subject: Some(subject), ..Call::default() }));
                self.events.push(Event::ToolFinished { call, result: ToolResult::new(status, output) });
            }
            Entry::Lost { message } => {
                let Some(lost) = self.known.queue.iter().find(|waiting| waiting.id == message) else { return };
                self.open_turn();
                self.events.push(Event::Prompt { queued: lost.id, text: lost.text.clone() });
                self.close_turn(Outcome::Failed(LOST.into()));
            }
        }
    }

    fn add_reply(&mut self, block: Block) {
        let model = self.known.name.clone();
        self.events.push(Event::Reply(Reply { model, blocks: vec![block], stop: Stop::Partial, ..Reply::default() }));
    }

    fn add_status(&mut self, SeatStatus { state, tool_calls, usage, cost }: SeatStatus) {
        let known = self.known;
        let earlier = known.outside.seat.earlier;
        let is_busy = matches!(state, State::Working | State::NeedsPerson);
        if is_busy {
            self.open_turn();
        }
        let tool_calls = known.tool_calls.max(earlier.tool_calls + tool_calls);
        if state != known.outside.state || tool_calls != known.tool_calls || !self.events.is_empty() {
            self.events.push(Event::Outside(outside::Event::Observed { state, task: None, answer: None, tool_calls }));
        }
        let usage = usage.map(|now| now.plus(earlier.usage)).filter(|now| Some(*now) != known.usage);
        let usage = usage.map(|now| now.minus(known.usage.unwrap_or_default()));
        let cost =
            cost.map(|now| now + earlier.dollars - known.dollars).filter(|more| *more > 1e-9 || known.has_unpriced);
        if usage.is_some() || cost.is_some() {
            self.events.push(Event::Spent(Spent { usage, cost, ..Spent::default() }));
        }
        if state == State::Gone {
            self.close_turn(Outcome::Interrupted);
            self.give_up_on_queue(Outcome::Failed(UNDELIVERED.into()));
        } else if !is_busy {
            self.close_turn(Outcome::Done);
        }
    }

    fn open_turn(&mut self) {
        if !self.is_in_turn {
            self.events.push(Event::TurnStarted { unattended: false });
            self.is_in_turn = true;
        }
    }

    fn close_turn(&mut self, outcome: Outcome) {
        if self.is_in_turn {
            self.events.push(Event::TurnEnded { outcome });
            self.is_in_turn = false;
        }
    }
}

#[cfg(test)]
mod tests {
    use ws_log::event::CallStatus;

    use super::*;

    #[test]
    fn a_turn_that_was_over_between_two_looks_still_starts_and_ends() {
        let prompt = Entry::Prompt { text: "tidy up".into(), queued: None };
        let call =
            Entry::Call { name: "Read".into(), subject: "a".into(), status: CallStatus::Done, output: "".into() };
        let known = Ledger::default();
        let mut batch = Batch::new(&known, EventId(10));
        batch.add_sighting(Sighting { entries: vec![prompt, call], ..Sighting::default() });
        assert!(matches!(
            batch.events[..],
            [
                Event::TurnStarted { .. },
                Event::Prompt { .. },
                Event::Reply(_),
                Event::ToolFinished { call: CallKey { reply: EventId(12), .. }, .. },
                Event::Outside(_),
                Event::TurnEnded { outcome: Outcome::Done }
            ]
        ));
    }
}
