//! What `/status`, `/context`, `/usage`, `/skills` and `/tools` say.

use anyhow::Result;
use ws_agent::library::{Inventory, Library, Skill};
use ws_agent::turn::request::{Conversation, FULL_PERCENT};
use ws_agent::{mcp, tools};
use ws_api::session::{AgentView, Quota};
use ws_log::SessionId;
use ws_log::event::{self, AgentKind, Millis};

use super::Reports;

const CHATGPT_USAGE: &str = "https://chatgpt.com/settings/usage";

/// Lines up names and their values in two columns.
fn rows<'a>(rows: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    rows.iter().map(|(name, value)| format!("{name:<width$}  {value}")).collect::<Vec<_>>().join("\n")
}

fn known(count: Option<u64>) -> String {
    count.map_or("–".into(), |count| count.to_string())
}

fn cost(dollars: Option<f64>) -> String {
    dollars.map_or("cost unknown".into(), |dollars| format!("${dollars:.3}"))
}

fn usage_of(agent: &AgentView) -> String {
    let [input, cached, output] = [agent.input_tokens, agent.cached_tokens, agent.output_tokens].map(known);
    format!("{input} in, {cached} cached, {output} out, {}{}", cost(agent.cost_usd), agent.unknown_part())
}

/// It says how long a reset is away, since the server need not be in the person's time zone.
fn use_of(quota: &Quota, now: Millis) -> String {
    let used = quota.used_percent.map_or("use unknown".into(), |percent| format!("{percent}% used"));
    let Some(resets_at) = quota.resets_at else { return used };
    let wait = match (resets_at - now) / 60_000 + 1 {
        minutes @ ..60 => format!("{minutes} min"),
        minutes @ 60..1440 => format!("{} h {} min", minutes / 60, minutes % 60),
        minutes => format!("{} d {} h", minutes / 1440, minutes % 1440 / 60),
    };
    format!("{used}, resets in {wait}")
}

/// What the own agent takes from people's files, and what it finds and does not use.
fn describe_files(library: &Library, env: &ws_api::Env) -> String {
    let Inventory { instructions, skills, agents, hooks, rules, plugins, mut unused } = library.inventory();
    for Skill { name, .. } in skills.iter().filter(|skill| ws_api::command::find(&skill.name).is_some()) {
        unused.push(format!("your /{name}, since ws has one; /skill {name} uses yours"));
    }
    for mcp::UnusedServer { name, file, .. } in library.unused_mcp_servers(env) {
        unused.push(format!("the MCP server {name} of {}, until /mcp add {name}", library.shortened(&file)));
    }
    let listed = |names: Vec<String>| if names.is_empty() { "none".into() } else { names.join(", ") };
    let mut text = rows([
        ("reads", listed(instructions.iter().map(|path| library.shortened(path)).collect())),
        ("skills", skills.len().to_string()),
        ("agents", agents.to_string()),
        ("hooks", hooks.to_string()),
        ("rules", format!("{rules} of Claude Code and Codex")),
        // It is as wide as the widest name above, so that both tables line up.
        ("plugins  ", listed(plugins)),
    ]);
    if !unused.is_empty() {
        text += "\n\nFound, and not used:";
    }
    for what in unused {
        text += &format!("\n- {what}");
    }
    text
}

impl Reports {
    pub async fn status(&self, agent: SessionId) -> Result<String> {
        let settings = self.settings(agent)?;
        if self.core.kind(agent)? != AgentKind::Own {
            return Ok(settings);
        }
        let library = self.core.library(agent)?;
        let env = self.core.env(agent)?;
        let files = tools::blocking(move || Ok(describe_files(&library, &env))).await?;
        Ok(format!("{settings}\n\n{files}"))
    }

    fn settings(&self, agent: SessionId) -> Result<String> {
        let view = self.views.session(self.core.root_of(agent)?)?;
        let own = view.agent(self.core.lead_of(agent)).unwrap_or(view.lead());
        let model = match &own.outside {
            Some(outside) => format!("{}, {}", outside.name, own.model.as_deref().unwrap_or("its own choice")),
            None => match self.models.of_agent(agent) {
                Ok(model) => format!("{} at {}", model.name(), model.endpoint.base_url),
                Err(error) => format!("{error:#}"),
            },
        };
        let memory = self.core.library(agent)?.memory;
        self.core.read(agent, |ledger| {
            let settings = &ledger.settings;
            let tier = if settings.fast { ", on the fast tier" } else { "" };
            rows([
                ("session", format!("{agent}, {}, {}", ledger.name, own.state)),
                ("folder", ledger.place.cwd.display().to_string()),
                ("agent", if ledger.role.name.is_empty() { own.name.clone() } else { ledger.role.name.clone() }),
                ("model", model),
                ("reasoning", format!("{}{tier}", settings.reasoning)),
                ("policy", format!("{} · {} · {}", settings.mode, settings.permissions, own.confinement)),
                ("context", format!("{} of {} tokens", known(own.context_tokens), known(own.context_window))),
                ("memory", memory.display().to_string()),
                ("config", self.core.paths.config_file().display().to_string()),
            ])
        })
    }

    pub fn usage(&self, agent: SessionId) -> Result<String> {
        let view = self.views.session(self.core.root_of(agent)?)?;
        let agents = view.agents.iter().map(|agent| (agent.name.as_str(), usage_of(agent)));
        let mut paragraphs = vec![rows(agents.chain([("session", cost(view.cost_usd))]))];
        let own = view.agent(self.core.lead_of(agent)).unwrap_or(view.lead());
        let now = event::now();
        if !own.quotas.is_empty() {
            paragraphs.push(rows(own.quotas.iter().map(|quota| (quota.name.as_str(), use_of(quota, now)))));
        } else if own.outside.is_none() && self.models.of_agent(agent).is_ok_and(|it| it.endpoint.is_subscription) {
            paragraphs.push(format!("ChatGPT has not said how much of your plan is used; {CHATGPT_USAGE} does."));
        }
        paragraphs.push("`ws usage` has every session and day.".into());
        Ok(paragraphs.join("\n\n"))
    }

    pub async fn context(&self, agent: SessionId) -> Result<String> {
        let host = self.runner.host(agent)?;
        self.core.fresh_mask(agent).await?;
        let reading = tools::blocking(move || {
            let mut conversation = Conversation::new(&host);
            conversation.catch_up()?;
            Ok(conversation.context)
        });
        let context = reading.await?;
        let sizes = context.breakdown();
        let tokens = context.tokens();
        let parts = [
            ("system prompt", sizes.system),
            ("tools", sizes.tools),
            ("your messages", sizes.messages),
            ("replies", sizes.replies),
            ("tools' output", sizes.results),
        ];
        let when = match self.core.read(agent, |ledger| ledger.context_window)? {
            Some(window @ 1..) => {
                format!("{}% of {window}. It is summarised at {FULL_PERCENT}%", tokens.saturating_mul(100) / window)
            }
            _ => "of an unknown window. It is summarised when the model refuses it".into(),
        };
        let breakdown = rows(parts.map(|(name, size)| (name, format!("about {size}"))));
        Ok(format!("{tokens} tokens, {when}, or by /compact.\n\n{breakdown}"))
    }

    pub async fn skills(&self, agent: SessionId) -> Result<String> {
        let library = self.core.library(agent)?;
        let (skills, problems) = tools::blocking(move || Ok(library.skills())).await?;
        let mut paragraphs = vec![rows(skills.iter().map(|skill| (skill.name.as_str(), skill.description.clone())))];
        paragraphs.extend(problems);
        Ok(paragraphs.join("\n\n"))
    }

    /// This starts the agent's MCP servers, and waits a while for them to answer.
    pub async fn tools(&self, agent: SessionId) -> Result<String> {
        let toolkit = self.models.of_agent(agent).map(|model| model.toolkit).unwrap_or_default();
        let specs = self.core.read(agent, |ledger| tools::specs(toolkit, &ledger.role))?;
        let names: Vec<_> = specs.into_iter().map(|spec| spec.name).collect();
        let mut paragraphs = vec![format!("Built in: {}", names.join(", "))];
        let found = self.mcp.of_agent(agent)?;
        for server in found.servers {
            let state = match server.settled().await {
                mcp::State::Ready(_, tools) => {
                    tools.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>().join(", ")
                }
                mcp::State::Starting => "has not answered yet".into(),
                mcp::State::Failed(why) => format!("failed: {why}"),
                mcp::State::Retired => "ended".into(),
            };
            paragraphs.push(format!("{}: {state}", server.definition.name));
        }
        paragraphs.extend(found.problems);
        Ok(paragraphs.join("\n\n"))
    }
}
