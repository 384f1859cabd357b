//! One request to the model: bringing it up to date, making it fit, and storing the reply.

use anyhow::Result;

use crate::context::{BYTES_PER_TOKEN, Context};
use crate::event::{Event, Reply, ToolSpec};
use crate::mcp::State;
use crate::provider::{Model, ModelFacts, Unfit};
use crate::turn::{compaction, prompt};
use crate::{Host, Progress, tools, turn};

const WARN_AT_REPEATS: u32 = 3;
/// The share of the window at which a conversation is summarised.
pub const FULL_PERCENT: u64 = 80;

/// The model's context during a turn, which is only a cache of the log.
pub struct Conversation<'a> {
    host: &'a dyn Host,
    pub context: Context,
    /// Summarising has failed in this turn, and is not tried again.
    has_given_up: bool,
}

impl<'a> Conversation<'a> {
    pub fn new(host: &'a dyn Host) -> Self {
        Self { host, context: Context::default(), has_given_up: false }
    }

    pub fn catch_up(&mut self) -> Result<()> {
        while self.context.cursor < self.host.ledger().borrow().last_event {
            let page = self.host.events_after(self.context.cursor)?;
            if page.is_empty() {
                break;
            }
            page.into_iter().for_each(|record| self.context.apply(record));
        }
        Ok(())
    }

    pub(crate) async fn ask_model(&mut self) -> Result<()> {
        let host = self.host;
        tell_news(host).await?;
        let queued = turn::prompts(&host.ledger().borrow());
        queued.into_iter().try_for_each(|prompt| host.record(prompt))?;
        let (model, mut facts) = self.model().await?;
        if facts.context.is_some_and(|window| self.is_nearly_full(window)) && !self.has_given_up {
            self.compact(&model, &facts, "", false).await?;
        }
        let mut trims = [true, false].into_iter();
        loop {
            self.brief(&model).await?;
            if facts.is_blind {
                self.context.drop_images();
            }
            let error = match model.complete(&self.context, &facts, &|progress| host.show(progress)).await {
                Ok(reply) => return self.store(&model, reply),
                Err(error) => error,
            };
            match error.downcast_ref() {
                Some(Unfit::Images) if self.context.drop_images() => {
                    facts.is_blind = true;
                    host.record(Event::ModelDescribed { model: model.name(), facts: facts.clone() })?;
                    notice(host, format!("{} refused an image, so it is sent none: {error}", model.name()))?;
                }
                Some(Unfit::TooLong) if self.context.has_replies() && !self.has_given_up => {
                    self.compact(&model, &facts, "", true).await?;
                }
                Some(Unfit::TooLong) if self.context.has_replies() => {
                    host.record(Event::Trimmed { spares_latest: trims.next().ok_or(error)? })?;
                }
                _ => return Err(error),
            }
        }
    }

    /// A summary cannot help where the brief alone takes most of the window.
    fn is_nearly_full(&self, window: u64) -> bool {
        let has_room_to_gain = || Some(self.context.breakdown()).is_some_and(|it| it.system + it.tools < window / 2);
        self.context.tokens() >= window / 100 * FULL_PERCENT && self.context.has_replies() && has_room_to_gain()
    }

    pub(crate) async fn compact_as_asked(&mut self, focus: &str) -> Result<()> {
        let (model, facts) = self.model().await?;
        self.compact(&model, &facts, focus, false).await
    }

    async fn compact(&mut self, model: &Model, facts: &ModelFacts, focus: &str, has_overflowed: bool) -> Result<()> {
        self.host.show(Progress::Delayed("summarising the conversation".into()));
        let compacted =
            compaction::summarise(self.host, (model, facts), self.context.clone(), focus, has_overflowed).await?;
        self.has_given_up = compacted.is_none();
        self.host.record(compacted.unwrap_or(Event::Trimmed { spares_latest: true }))?;
        self.catch_up()
    }

    /// A provider that has no list of models can still answer, so a failed look-up is not an error.
    async fn model(&mut self) -> Result<(Model, ModelFacts)> {
        let model = self.host.model().await?;
        let known = self.host.ledger().borrow().described.clone().filter(|(name, _)| *name == model.name());
        let mut facts = known.map(|(_, facts)| facts);
        if facts.is_none() {
            facts = model.describe().await;
            facts
                .clone()
                .into_iter()
                .try_for_each(|facts| self.host.record(Event::ModelDescribed { model: model.name(), facts }))?;
        }
        self.catch_up()?;
        let facts = facts.unwrap_or_default();
        Ok((model.clone(), ModelFacts { context: model.context.or(facts.context), ..facts }))
    }

    /// The system prompt is made when a conversation starts or has been summarised. The tools follow the model and
    /// the MCP servers.
    async fn brief(&mut self, model: &Model) -> Result<()> {
        let host = self.host;
        self.catch_up()?;
        let mut tools = tools::specs(model.toolkit, &host.ledger().borrow().role);
        tools.extend(mcp_tools(host).await?);
        let mut system = self.context.system.clone();
        if system.is_empty() {
            let withheld = host.withheld_variables()?;
            let (ledger, library, problems);
            (ledger, library) = (host.ledger().borrow().clone(), host.library()?);
            (system, problems) = tools::blocking(move || Ok(prompt::system(&ledger, &library, &withheld))).await?;
            problems.into_iter().try_for_each(|problem| notice(host, problem))?;
        }
        if (&system, &tools) != (&self.context.system, &self.context.tools) {
            host.record(Event::Briefed { system, tools })?;
        }
        self.catch_up()
    }

    fn store(&self, model: &Model, mut reply: Reply) -> Result<()> {
        if reply.usage.is_none() {
            let said = reply.text().len() + reply.calls().map(|call| call.arguments.len()).sum::<usize>();
            reply.estimated_tokens = Some(self.context.tokens() + said as u64 / BYTES_PER_TOKEN);
        }
        // Servers that cut a prompt in silence do so at their window, which is a power of two.
        let is_a_window = |read: &u64| {
            *read >= 2000 && read.checked_next_power_of_two().is_some_and(|window| window - read <= window / 50)
        };
        let read = reply.usage.map(|usage| usage.input).filter(is_a_window);
        if let Some((read, sent)) =
            read.map(|read| (read, self.context.breakdown().total())).filter(|(read, sent)| *sent > read / 2 * 3)
        {
            let text = format!(
                "{} read only {read} tokens of about {sent}, and dropped the rest. Raise its window: for Ollama, set \
                 OLLAMA_CONTEXT_LENGTH, or use api = \"ollama\" with context in the config",
                model.name()
            );
            self.host.record(Event::Notice { text })?;
        }
        self.host.record(Event::Reply(reply))
    }
}

/// Tells the person, unless they have been told just this.
pub(crate) fn notice(host: &dyn Host, text: String) -> Result<()> {
    let is_known = host.ledger().borrow().notices.contains(&text);
    if is_known { Ok(()) } else { host.record(Event::Notice { text }) }
}

async fn mcp_tools(host: &dyn Host) -> Result<Vec<ToolSpec>> {
    let ((servers, mut problems), mut specs) = (host.mcp_servers()?, Vec::new());
    for server in servers {
        let name = &server.definition.name;
        match server.settled().await {
            State::Ready(_, tools) => specs.extend(tools.iter().map(|tool| tool.spec.clone())),
            State::Starting => {
                problems.push(format!("The MCP server {name} has not answered yet; going on without it"))
            }
            State::Failed(why) => {
                problems.push(format!("The MCP server {name} failed: {why}. /reload-mcp tries again"))
            }
            State::Retired => {}
        }
    }
    problems.into_iter().try_for_each(|problem| notice(host, problem)).map(|()| specs)
}

/// Tells the model what happened while it was not looking.
async fn tell_news(host: &dyn Host) -> Result<()> {
    let (mut lines, mut seen) = (Vec::new(), Vec::new());
    let terminals: Vec<_> = host.ledger().borrow().terminals.values().copied().collect();
    for known in terminals {
        if let Some((line, now_seen)) = tools::terminal_news(host, known).await {
            lines.push(line);
            seen.push(now_seen);
        }
    }
    let ledger = host.ledger().borrow().clone();
    let situation = ledger.situation();
    let has_changed = ledger.briefed_on.is_some_and(|known| known != situation);
    lines.extend(has_changed.then(|| format!("The user changed the settings. {situation}")));
    lines.extend(ledger.notes.iter().cloned());
    if ledger.turn.is_some_and(|turn| turn.repeats >= WARN_AT_REPEATS) {
        lines.push("You keep making the same call. Do something else or answer, or the turn will be stopped.".into());
    }
    if lines.is_empty() { Ok(()) } else { host.record(Event::Note { text: lines.join("\n\n"), seen }) }
}
