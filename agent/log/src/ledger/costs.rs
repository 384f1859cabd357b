//! What a session has used: tokens, dollars and replies. Where a provider reports none, the limits get an estimate.

use super::Ledger;
use crate::context::estimate_tokens;
use crate::event::{AgentKind, Event, Millis, Reply, Spent, Stop, Usage};
use crate::spend::{ASSUMED_DOLLARS_A_TOKEN, Spend};

impl Ledger {
    /// What counts against the session's limits.
    pub fn spend(&self, now: Millis) -> Spend {
        let is_outside = self.kind.is_outside();
        let mut tokens = self.usage.map_or(0, Usage::uncached);
        // An outside agent's estimate covers all of its work, and so does its report.
        let is_all_reported = is_outside && self.usage.is_some() && !self.has_uncounted;
        if !is_all_reported {
            tokens = tokens.saturating_add(self.estimated_tokens);
        }
        let unpriced = if is_outside && self.has_unpriced { tokens } else { self.unpriced_tokens };
        let dollars = self.dollars + unpriced as f64 * ASSUMED_DOLLARS_A_TOKEN;
        Spend { tokens, dollars, millis: self.elapsed(now), replies: self.replies }
    }

    /// Whether [`Self::spend`] rests on a guess.
    pub fn is_spend_estimated(&self) -> bool {
        self.has_unpriced || self.has_uncounted
    }

    pub(super) fn count_costs(&mut self, event: &Event) {
        match event {
            Event::Reply(reply) => self.count_reply(reply),
            Event::Spent(spent) => self.count_spent(spent),
            Event::Cut { requests } => self.cut_requests += requests,
            Event::ToolFinished { result, .. } if self.kind.is_outside() => {
                self.estimated_tokens += estimate_tokens(result.output.len());
            }
            _ => {}
        }
    }

    fn count_reply(&mut self, reply: &Reply) {
        self.add_reported(reply.usage, reply.cost);
        self.replies += 1;
        self.tool_calls += reply.calls().count() as u64;
        if let Some(usage) = reply.usage {
            self.context_tokens = Some(usage.input.saturating_add(usage.output));
        }
        // No provider reports on a reply that was cut short, and one Esc should not hide the whole cost.
        if reply.cost.is_none() && !matches!(reply.stop, Stop::Interrupted | Stop::Partial) {
            self.has_unpriced = true;
        }
        if self.kind.is_outside() {
            self.estimated_tokens += estimate_tokens(reply.written_bytes());
            return;
        }
        let tokens = reply.usage.map(Usage::uncached).or(reply.estimated_tokens).unwrap_or_default();
        self.estimated_tokens += reply.estimated_tokens.unwrap_or_default();
        if reply.cost.is_none() {
            self.unpriced_tokens = self.unpriced_tokens.saturating_add(tokens);
        }
        let dollars = reply.cost.unwrap_or(tokens as f64 * ASSUMED_DOLLARS_A_TOKEN);
        self.dearest_reply = self.dearest_reply.at_least(Spend { tokens, dollars, millis: 0, replies: 1 });
    }

    fn count_spent(&mut self, spent: &Spent) {
        self.add_reported(spent.usage, spent.cost);
        self.has_unpriced = match self.kind {
            AgentKind::Own => self.has_unpriced || spent.cost.is_none(),
            // An outside agent's cost is for all that it has done so far.
            _ => self.has_unpriced && spent.cost.is_none(),
        };
        self.has_uncounted |= spent.is_uncounted;
        if let Some((used, window)) = spent.context {
            self.context_tokens = Some(used);
            self.context_window = Some(window);
        }
    }

    fn add_reported(&mut self, usage: Option<Usage>, cost: Option<f64>) {
        if let Some(usage) = usage {
            self.usage = Some(usage.plus(self.usage.unwrap_or_default()));
        }
        self.dollars += cost.unwrap_or_default();
    }
}
