//! One request to the model: bringing it up to date, making it fit, and storing the reply.

use std::sync::Arc;

use anyhow::{Result, ensure};
use ws_log::context::{Context, estimate_tokens};
use ws_log::event::{Event, Reply, Stop};
use ws_log::ledger::DescribedModel;

use super::compaction::{self, Cause};
use super::{news, prompt};
use crate::files::blocking;
use crate::hooks::{Compaction, Hooks};
use crate::host::{self, Host};
use crate::provider::{History, KeptConversation, Model, ModelFacts, Progress, TooLong, WEB_SEARCH_TOOL};
use crate::safety::secrets::Mask;
use crate::tools;

/// The share of the window at which a conversation is summarised.
pub const FULL_PERCENT: u64 = 80;
/// No server's window is smaller than this.
const SMALLEST_WINDOW: u64 = 2000;
const MAX_EMPTY_REPLIES: u32 = 3;
const AFTER_AN_EMPTY_REPLY: &str = "Your reply was empty. Go on with the task, or say that it is done.";

/// The model's context during a turn, which is only a cache of the log.
pub struct Conversation<'a> {
    host: &'a dyn Host,
    pub context: Context,
    history: History,
    /// The mask that the context has been read through from its start.
    mask: Option<Arc<Mask>>,
    /// What is assumed of a model that could not be looked up, which is not tried again in this turn.
    assumed: Option<DescribedModel>,
    /// Whether summarising has failed in this turn. Then it is not tried again.
    has_given_up: bool,
}

impl<'a> Conversation<'a> {
    pub fn new(host: &'a dyn Host) -> Self {
        Self {
            host,
            context: Context::default(),
            history: History::default(),
            mask: None,
            assumed: None,
            has_given_up: false,
        }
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

    pub(super) async fn ask_model(&mut self, hooks: &Hooks) -> Result<()> {
        let host = self.host;
        news::tell(host).await?;
        host::take_queued_messages(host)?;
        let (model, facts) = self.model().await?;
        if facts.context.is_some_and(|window| self.is_nearly_full(window)) && !self.has_given_up {
            self.compact(hooks, &model, &facts, Cause::NearlyFull).await?;
        }
        let mut trims = 0;
        let mut empty_replies = 0;
        loop {
            self.brief(&model).await?;
            match model.complete(&self.context, &mut self.history, &facts, &|progress| host.show(progress)).await {
                Ok(reply) if reply.is_empty() && reply.stop == Stop::Finished => {
                    host.show(Progress::Discarded(&reply));
                    empty_replies += 1;
                    ensure!(
                        empty_replies < MAX_EMPTY_REPLIES,
                        "{} sent an empty reply {empty_replies} times",
                        model.name()
                    );
                    // A note takes the place of any that wait, so those go first.
                    news::tell(host).await?;
                    host.record(Event::Note { text: AFTER_AN_EMPTY_REPLY.into(), seen: Vec::new() })?;
                }
                Ok(reply) => return self.store(&model, reply),
                Err(error) if !error.is::<TooLong>() || !self.context.has_replies() => return Err(error),
                Err(_) if !self.has_given_up => self.compact(hooks, &model, &facts, Cause::Overflowed).await?,
                // The first trim leaves the latest results whole, and the second does not.
                Err(_) if trims < 2 => {
                    host.record(Event::Trimmed { spares_latest: trims == 0 })?;
                    trims += 1;
                }
                Err(error) => return Err(error),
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

    pub(super) async fn compact_as_asked(&mut self, hooks: &Hooks, focus: &str) -> Result<()> {
        let (model, facts) = self.model().await?;
        self.compact(hooks, &model, &facts, Cause::Asked { focus }).await
    }

    async fn compact(&mut self, hooks: &Hooks, model: &Model, facts: &ModelFacts, cause: Cause<'_>) -> Result<()> {
        let focus = if let Cause::Asked { focus } = cause { Some(focus) } else { None };
        hooks.before_summary(self.host, Compaction { focus }).await?;
        self.host.show(Progress::Delayed("summarising the conversation".into()));
        let compacted = compaction::summarise(self.host, model, facts, self.context.clone(), cause).await?;
        self.has_given_up = compacted.is_none();
        self.host.record(compacted.clone().unwrap_or(Event::Trimmed { spares_latest: true }))?;
        if let Some(Event::Compacted { summary, .. }) = compacted {
            hooks.after_summary(self.host, Compaction { focus }, &summary).await?;
        }
        // What the hooks add has to reach the very next request.
        news::tell(self.host).await?;
        self.catch_up()
    }

    /// A provider that has no list of models can still answer, so a failed look-up is not an error.
    async fn model(&mut self) -> Result<(Model, ModelFacts)> {
        let model = self.host.model().await?;
        let described = self.host.ledger().borrow().described.clone();
        let known = described.into_iter().chain(self.assumed.clone()).find(|known| known.name == model.name());
        let mut facts = if let Some(known) = known {
            known.facts
        } else if let Some(found) = model.describe().await? {
            self.host.record(Event::ModelDescribed { model: model.name(), facts: found.clone() })?;
            found
        } else {
            self.assumed.insert(DescribedModel { name: model.name(), facts: model.assumed_facts() }).facts.clone()
        };
        if self.mask.is_none() {
            self.take_up(&model)?;
        }
        self.catch_up()?;
        facts.context = model.context.or(facts.context);
        Ok((model, facts))
    }

    /// Starts from where the last turn left off, if that is still kept and still true.
    fn take_up(&mut self, model: &Model) -> Result<()> {
        let mask = self.host.mask()?;
        if let Some(kept) = model.recent.take(&model.cache_key)
            && Arc::ptr_eq(&kept.mask, &mask)
            && kept.rewinds == self.rewinds()
        {
            self.context = kept.context;
            self.history = kept.history;
        }
        self.mask = Some(mask);
        Ok(())
    }

    fn keep_for_next_turn(&mut self, model: &Model) {
        let Some(mask) = self.mask.take() else { return };
        let context = std::mem::take(&mut self.context);
        let history = std::mem::take(&mut self.history);
        model.recent.keep(&model.cache_key, KeptConversation { context, history, mask, rewinds: self.rewinds() });
    }

    fn rewinds(&self) -> usize {
        self.host.ledger().borrow().lineage.rewinds.len()
    }

    /// The system prompt is made when a conversation starts or has been summarised. The tools follow the model and
    /// the MCP servers.
    async fn brief(&mut self, model: &Model) -> Result<()> {
        let host = self.host;
        self.catch_up()?;
        let mut tools = tools::specs(model.toolkit, &host.ledger().borrow().role);
        if !model.can_search() {
            tools.retain(|tool| tool.name != WEB_SEARCH_TOOL);
        }
        let servers = tools::mcp::offer(host, &self.context.tools).await?;
        tools.extend(servers.tools);
        let mut system = self.context.system.clone();
        if system.is_empty() {
            let withheld = host.withheld_variables()?;
            let ledger = host.ledger().borrow().clone();
            let library = host.library()?;
            let shell = host.shell()?;
            let prompt = blocking(move || Ok(prompt::system(&ledger, &library, &withheld, shell))).await?;
            for problem in prompt.problems {
                host::notice(host, problem)?;
            }
            system = prompt.text;
        }
        servers.instructions.put_into(&mut system);
        if system != self.context.system || tools != self.context.tools {
            host.record(Event::Briefed { system, tools })?;
        }
        self.catch_up()
    }

    fn store(&mut self, model: &Model, mut reply: Reply) -> Result<()> {
        match reply.usage {
            Some(usage) => self.warn_if_prompt_was_cut(model, usage.input)?,
            None => reply.estimated_tokens = Some(self.context.tokens() + estimate_tokens(reply.written_bytes())),
        }
        if reply.calls().next().is_none() {
            self.keep_for_next_turn(model);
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
