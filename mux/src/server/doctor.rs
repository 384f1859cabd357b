//! The server's half of `ws doctor`: the store, the sandbox, providers and outside agents.

use anyhow::Result;
use futures_util::future::join_all;
use ws_agent::outside::Profile;
use ws_agent::safety::sandbox::Holding;
use ws_agent::settings::Environment;
use ws_agent::{EventId, SessionId};

use super::pruning::disk_use;
use super::sessions::Outset;
use super::store::Damage;
use super::{Server, disk, environment};
use crate::config::{Config, OWN_LOOP};
use crate::models::Models;
use crate::protocol::{NoModel, Origin};
use crate::view::Finding;

/// No session has this id, so the trial of the sandbox can borrow it.
const TRIAL: SessionId = SessionId(0);
const LOW_DISK_MIB: u64 = 100;
const MAX_NAMED_ROWS: usize = 20;
const INSTALL_BUBBLEWRAP: &str =
    "install bubblewrap, as with `sudo apt install bubblewrap`; or set environment = \"host\"";

impl Server {
    pub(super) async fn examine(&self, origin: &Origin) -> Result<Vec<Finding>> {
        let outset = self.defaults(origin, Some(OWN_LOOP))?;
        let models = Models::load(&self.paths, &origin.env, outset.place.home_project())?;
        let agents = examine_agents(&models.config, origin);
        let mut findings = vec![self.examine_store()];
        findings.extend(self.examine_rows().await);
        findings.extend(self.examine_sandbox(origin, &outset, &models.config).await);
        _ = self.renew_sign_in(&origin.env).await;
        let provider = async |name: &String| {
            let listed = async { models.endpoint(name, &self.http)?.models().await };
            let words = listed.await.map(|list| format!("answers; models listed: {}", list.len()));
            Finding::of(name, words, "check its address and its key with /provider")
        };
        findings.extend(join_all(models.providers().iter().map(provider)).await);
        let fix = "choose one with /model, or set one up with /provider";
        findings.push(match models.model(None, &self.http) {
            Err(error) if error.is::<NoModel>() && agents.iter().any(Finding::is_fine) => {
                Finding::note("model", "none is set up, so only outside agents can work", fix)
            }
            model => Finding::of("model", model.map(|model| model.name()), fix),
        });
        Ok([findings, agents].concat())
    }

    fn examine_store(&self) -> Finding {
        let folder = &self.paths.state;
        let free = disk::free_bytes(folder) >> 20;
        if free < LOW_DISK_MIB {
            let error = anyhow::anyhow!("only {free} MiB is free under {}", folder.display());
            return Finding::of("store", Err(error), "make room; `ws rm` deletes a session with all its files");
        }
        let words = |()| {
            let [store, output] = [self.paths.database(), folder.join("terminals")].map(|path| disk_use(&path) >> 20);
            format!("{store} MiB, and {output} MiB of terminals' output, in {}", folder.display())
        };
        let fix = "run `ws server stop`, copy ws.db somewhere safe, and try `sqlite3 ws.db .recover`";
        Finding::of("store", self.state.lock().store.check().map(words), fix)
    }

    /// A finding for each row that cannot be read.
    async fn examine_rows(&self) -> Vec<Finding> {
        // If the file itself cannot be read, `examine_store` has said so.
        let mut damage = self.state.lock().store.damaged_rows().unwrap_or_default();
        let mut cursor = Some(EventId(0));
        while let Some(after) = cursor {
            cursor = self.state.lock().store.find_damaged_events(after, &mut damage).unwrap_or_default();
            tokio::task::yield_now().await;
        }
        let failure = |words: String, fix: &str| Finding::of("store", Err(anyhow::anyhow!(words)), fix);
        let mut findings = Vec::new();
        for row in damage.iter().take(MAX_NAMED_ROWS) {
            findings.push(match row {
                Damage::Event { id, agent, session } => failure(
                    format!("event {id} of {agent} is damaged"),
                    &format!("the session goes on without it; `ws export {session}` saves the rest, and `ws rm {session}` clears this"),
                ),
                Damage::Terminal { id, session } => failure(
                    format!("the record of terminal {id} of {session} is damaged"),
                    &format!("its output still shows; `ws rm {session}` clears this"),
                ),
                Damage::Desk(session) => failure(
                    format!("the layout of {session} is damaged"),
                    "arrange its panes again, which stores a new one",
                ),
                Damage::Schedule(id) => failure(
                    format!("schedule {id} is damaged, and does not run"),
                    &format!("run `ws schedule rm {id}`, and add it again"),
                ),
            });
        }
        if damage.len() > MAX_NAMED_ROWS {
            let words = format!("{} more rows are damaged", damage.len() - MAX_NAMED_ROWS);
            findings.push(failure(words, "check the disk, and copy ws.db somewhere safe after `ws server stop`"));
        }
        findings
    }

    async fn examine_sandbox(&self, origin: &Origin, outset: &Outset, config: &Config) -> Vec<Finding> {
        let trial = async {
            environment::keep(&self.paths, TRIAL, &origin.env)?;
            self.try_mechanisms(TRIAL, &self.confine(TRIAL, &outset.place, (Holding::Sandbox, false), config).await?)
                .await
        };
        let result = trial.await;
        environment::forget(&self.paths, TRIAL);
        let mechanisms = match result {
            Ok(mechanisms) => mechanisms,
            Err(_) if config.environment != Environment::Sandbox => {
                return vec![Finding::note(
                    "sandbox",
                    "does not start, so the read-only modes cannot work",
                    INSTALL_BUBBLEWRAP,
                )];
            }
            Err(error) => return vec![Finding::of("sandbox", Err(error), INSTALL_BUBBLEWRAP)],
        };
        let finding = |(subject, found): (&str, Result<&str, String>)| match found {
            Ok(words) => Finding::fine(subject, words),
            Err(words) => {
                Finding::note(subject, &words, "this is as safe; the manual's page on the sandbox says what it needs")
            }
        };
        [("sandbox", Ok("starts"))].into_iter().chain(mechanisms).map(finding).collect()
    }
}

fn examine_agents(config: &Config, origin: &Origin) -> Vec<Finding> {
    let examine = |name: String| {
        let is_wanted = config.agents.contains_key(&name) || config.agent.as_ref() == Some(&name);
        let found = Profile::find(&name, &config.agents)
            .and_then(|it| it.iter().try_for_each(|it| it.check_installed(&origin.env)));
        match found.map_err(|error| format!("{error:#}")) {
            Ok(()) => Finding::fine(&name, "installed; its login is its own"),
            Err(why) => {
                let (what, fix) = why.split_once("; ").unwrap_or((&why, "mend its table in the config"));
                if is_wanted {
                    Finding::of(&name, Err(anyhow::anyhow!("{what}")), fix)
                } else {
                    Finding::note(&name, what, fix)
                }
            }
        }
    };
    Profile::names(&config.agents).into_iter().map(examine).collect()
}
