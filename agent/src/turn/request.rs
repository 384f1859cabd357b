//! One request to the model: bringing it up to date, making it fit, and storing the reply.

use anyhow::Result;
use ws_log::context::{Context, estimate_tokens};
use ws_log::event::{Event, Reply};

use super::compaction::{self, Cause};
use super::{news, prompt};
use crate::files::blocking;
use crate::host::{self, Host};
use crate::provider::{Model, ModelFacts, Progress, Rejection};
use crate::tools;

/// The share of the window at which a conversation is summarised.
pub const FULL_PERCENT: u64 = 80;
/// No server's window is smaller than this.
const SMALLEST_WINDOW: u64 = 2000;

/// The model's context during a turn, which is only a cache of the log.
pub struct Conversation<'a> {
    host: &'a dyn Host,
    pub context: Context,
    /// Whether summarising has failed in this turn. Then it is not tried again.
    has_given_up: bool,
}

impl<'a> Conversation<'a> {
    pub fn new(host: &'a dyn Host) -> Self {
        Self { host, context: Context::default(), has_given_up: false }
    }

    /// Applies the events that the context does not have yet.
    pub fn catch_up(&mut self) -> Result<()> {
        while self.context.cursor < self.host.ledger().borrow().last_event {
            let page = self.host.events_after(self.context.cursor)?;
            if page.is_empty() {
                break;
            }
            for record in page {
                self.context.apply(record);
            }
        }
        Ok(())
    }

    pub(super) async fn ask_model(&mut self) -> Result<()> {
        let host = self.host;
        news::tell(host).await?;
        host::take_queued_messages(host)?;
        let (model, mut facts) = self.model().await?;
        if facts.context.is_some_and(|window| self.is_nearly_full(window)) && !self.has_given_up {
            self.compact(&model, &facts, Cause::NearlyFull).await?;
        }
        let mut trims = 0;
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
                Some(Rejection::Images) => {
                    let had_images = self.context.drop_images();
                    if !had_images {
                        return Err(error);
                    }
                    facts.is_blind = true;
                    host.record(Event::ModelDescribed { model: model.name(), facts: facts.clone() })?;
                    host::notice(host, format!("{} refused an image, so it is sent none: {error}", model.name()))?;
                }
                Some(Rejection::TooLong) if self.context.has_replies() && !self.has_given_up => {
                    self.compact(&model, &facts, Cause::Overflowed).await?;
                }
                // The first trim leaves the latest results whole, and the second does not.
                Some(Rejection::TooLong) if self.context.has_replies() && trims < 2 => {
                    host.record(Event::Trimmed { spares_latest: trims == 0 })?;
                    trims += 1;
                }
                _ => return Err(error),
            }
        }
    }

    fn is_nearly_full(&self, window: u64) -> bool {
        if self.context.tokens() < window / 100 * FULL_PERCENT || !self.context.has_replies() {
            return false;
        }
        // A summary cannot help where the system prompt and the tools alone take most of the window.
        let sizes = self.context.breakdown();
        sizes.system + sizes.tools < window / 2
    }

    pub(super) async fn compact_as_asked(&mut self, focus: &str) -> Result<()> {
        let (model, facts) = self.model().await?;
        self.compact(&model, &facts, Cause::Asked { focus }).await
    }

    async fn compact(&mut self, model: &Model, facts: &ModelFacts, cause: Cause<'_>) -> Result<()> {
        self.host.show(Progress::Delayed("summarising the conversation".into()));
        let compacted = compaction::summarise(self.host, model, facts, self.context.clone(), cause).await?;
        self.has_given_up = compacted.is_none();
        self.host.record(compacted.unwrap_or(Event::Trimmed { spares_latest: true }))?;
        self.catch_up()
    }

    /// A provider that has no list of models can still answer, so a failed look-up is not an error.
    async fn model(&mut self) -> Result<(Model, ModelFacts)> {
        let model = self.host.model().await?;
        let described = self.host.ledger().borrow().described.clone();
        let mut facts = ModelFacts::default();
        if let Some(known) = described
            && known.name == model.name()
        {
            facts = known.facts;
        } else if let Some(found) = model.describe().await {
            self.host.record(Event::ModelDescribed { model: model.name(), facts: found.clone() })?;
            facts = found;
        }
        self.catch_up()?;
        facts.context = model.context.or(facts.context);
        Ok((model, facts))
    }

    /// The system prompt is made when a conversation starts or has been summarised. The tools follow the model and
    /// the MCP servers.
    async fn brief(&mut self, model: &Model) -> Result<()> {
        let host = self.host;
        self.catch_up()?;
        let mut tools = tools::specs(model.toolkit, &host.ledger().borrow().role);
        tools.extend(tools::mcp::specs(host).await?);
        let mut system = self.context.system.clone();
        if system.is_empty() {
            let withheld = host.withheld_variables()?;
            let ledger = host.ledger().borrow().clone();
            let library = host.library()?;
            let prompt = blocking(move || Ok(prompt::system(&ledger, &library, &withheld))).await?;
            for problem in prompt.problems {
                host::notice(host, problem)?;
            }
            system = prompt.text;
        }
        if system != self.context.system || tools != self.context.tools {
            host.record(Event::Briefed { system, tools })?;
        }
        self.catch_up()
    }

    fn store(&self, model: &Model, mut reply: Reply) -> Result<()> {
        match reply.usage {
            Some(usage) => self.warn_if_prompt_was_cut(model, usage.input)?,
            None => reply.estimated_tokens = Some(self.context.tokens() + estimate_tokens(reply.written_bytes())),
        }
        self.host.record(Event::Reply(reply))
    }

    /// Servers that cut a prompt in silence do so at their window, which is a power of two.
    fn warn_if_prompt_was_cut(&self, model: &Model, read: u64) -> Result<()> {
        let is_near_a_window = read.checked_next_power_of_two().is_some_and(|window| window - read <= window / 50);
        if read < SMALLEST_WINDOW || !is_near_a_window {
            return Ok(());
        }
        let sent = self.context.breakdown().total();
        if sent <= read / 2 * 3 {
            return Ok(());
        }
        let text = format!(
            "{} read only {read} tokens of about {sent}, and dropped the rest. Raise its window: for Ollama, set \
             OLLAMA_CONTEXT_LENGTH, or use api = \"ollama\" with context in the config",
            model.name()
        );
        self.host.record(Event::Notice { text })
    }
}
