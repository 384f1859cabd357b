//! What `/status`, `/context`, `/usage` and `/skills` say.

use anyhow::Result;
use ws_agent::turn::request::{Conversation, FULL_PERCENT};
use ws_agent::{SessionId, tools};

use crate::server::Server;
use crate::server::state::State;
use crate::view::AgentView;

fn rows<'a>(rows: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    rows.iter().map(|(name, value)| format!("{name:<width$}  {value}")).collect::<Vec<_>>().join("\n")
}

fn known(count: Option<u64>) -> String {
    count.map_or("–".into(), |count| count.to_string())
}

impl State {
    pub fn status(&self, agent: SessionId) -> Result<String> {
        let (ledger, library) = (self.ledger(agent)?.clone(), self.library(agent)?);
        let (settings, view) = (&ledger.settings, self.session_view(self.agent(agent)?.root)?);
        let own = view.agent(agent).unwrap_or(&view.agents[0]);
        let model = match (&own.outside, self.model(agent)) {
            (Some(outside), _) => format!("{}, {}", outside.name, own.model.as_deref().unwrap_or("its own choice")),
            (None, Ok(model)) => format!("{} at {}", model.name(), model.endpoint.base_url),
            (None, Err(error)) => format!("{error:#}"),
        };
        Ok(rows([
            ("session", format!("{agent}, {}, {}", ledger.name, own.state)),
            ("folder", ledger.place.cwd.display().to_string()),
            ("agent", Some(ledger.role.name.clone()).filter(|name| !name.is_empty()).unwrap_or(own.name.clone())),
            ("model", model),
            ("reasoning", format!("{}{}", settings.reasoning, if settings.fast { ", on the fast tier" } else { "" })),
            ("policy", format!("{} · {} · {}", settings.mode, settings.permissions, own.confinement)),
            ("context", format!("{} of {} tokens", known(own.context_tokens), known(own.context_window))),
            ("memory", library.memory.display().to_string()),
            ("config", self.paths.config_file().display().to_string()),
        ]))
    }

    pub fn usage(&self, agent: SessionId) -> Result<String> {
        let view = self.session_view(self.agent(agent)?.root)?;
        let cost = |dollars: Option<f64>| dollars.map_or("cost unknown".into(), |dollars| format!("${dollars:.3}"));
        let line = |it: &AgentView| {
            let [input, cached, output] = [it.input_tokens, it.cached_tokens, it.output_tokens].map(known);
            format!("{input} in, {cached} cached, {output} out, {}{}", cost(it.cost_usd), it.unknown_part())
        };
        let agents = view.agents.iter().map(|agent| (agent.name.as_str(), line(agent)));
        Ok(rows(agents.chain([("session", cost(view.cost_usd))])) + "\n\n`ws usage` has every session and day.")
    }
}

impl Server {
    pub(in crate::server) async fn context(&self, agent: SessionId) -> Result<String> {
        let host = self.state.lock().host(agent)?;
        let (mut conversation, window) = (Conversation::new(&host), host.ledger.borrow().context_window);
        conversation.catch_up()?;
        let (sizes, tokens) = (conversation.context.breakdown(), conversation.context.tokens());
        let parts = [
            ("system prompt", sizes.system),
            ("tools", sizes.tools),
            ("your messages", sizes.messages),
            ("replies", sizes.replies),
            ("tools' output", sizes.results),
        ];
        let when = match window {
            Some(window @ 1..) => {
                format!("{}% of {window}. It is summarised at {FULL_PERCENT}%", tokens.saturating_mul(100) / window)
            }
            _ => "of an unknown window. It is summarised when the model refuses it".into(),
        };
        Ok(format!(
            "{tokens} tokens, {when}, or by /compact.\n\n{}",
            rows(parts.map(|(name, size)| (name, format!("about {size}"))))
        ))
    }

    pub(in crate::server) async fn list_skills(&self, agent: SessionId) -> Result<String> {
        let library = self.state.lock().library(agent)?;
        let (skills, problems) = tools::blocking(move || Ok(library.skills())).await?;
        let listed = rows(skills.iter().map(|skill| (skill.name.as_str(), skill.description.clone())));
        Ok([vec![listed], problems].concat().join("\n\n"))
    }
}
