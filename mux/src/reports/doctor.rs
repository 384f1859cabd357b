//! The server's half of `ws doctor`: the store, the sandbox, providers and outside agents.

use anyhow::Result;
use futures_util::future::join_all;
use ws_agent::outside::Profile;
use ws_api::OWN_LOOP;
use ws_api::server::Finding;
use ws_client::Origin;
use ws_log::place::Place;
use ws_log::settings::Environment;
use ws_log::{EventId, SessionId};

use super::Reports;
use crate::config::Config;
use crate::core::{disk_use, free_bytes, remove_trees};
use crate::logged::Logged;
use crate::refusals::NoModel;
use crate::sandboxes::Enclosure;
use crate::store::{Damage, Store};

/// No session has this id, so the trial of the sandbox can borrow it.
const TRIAL: SessionId = SessionId(0);
const LOW_DISK_MIB: u64 = 100;
const MAX_NAMED_ROWS: usize = 20;
const INSTALL_BUBBLEWRAP: &str =
    "install bubblewrap, as with `sudo apt install bubblewrap`; or set environment = \"host\"";

impl Reports {
    pub async fn examine(&self, origin: &Origin) -> Result<Vec<Finding>> {
        self.sessions.ensure_config_is_sound(origin)?;
        let place = self.sessions.defaults(origin, Some(OWN_LOOP))?.place;
        let catalog = self.models.catalog(&origin.env, place.home_project())?;
        let agents: Vec<_> = Profile::names(&catalog.config.agents)
            .iter()
            .map(|name| examine_agent(name, &catalog.config, origin))
            .collect();
        let mut findings = vec![self.examine_store().await];
        findings.extend(self.examine_rows().await);
        findings.extend(self.examine_sandbox(origin, &place, &catalog.config).await);
        if self.models.renew_sign_in(&origin.env).await.is_err() {
            tracing::debug!("the sign-in was not renewed, which its provider's finding will show");
        }
        let examine_provider = async |name: &String| {
            let examining = async {
                let endpoint = catalog.endpoint(name)?;
                let count = endpoint.models().await?.len();
                Ok(match endpoint.cloud {
                    Some(_) => "has credentials, which only a request to a model can check".into(),
                    None => format!("answers; models listed: {count}"),
                })
            };
            let words: Result<String> = examining.await;
            Finding::of(name, words, "check its address and its key with /provider")
        };
        findings.extend(join_all(catalog.providers().iter().map(examine_provider)).await);
        let fix = "choose one with /model, or set one up with /provider";
        findings.push(match catalog.model(None) {
            Err(error) if error.is::<NoModel>() && agents.iter().any(Finding::is_fine) => {
                Finding::note("model", "none is set up, so only outside agents can work", fix)
            }
            model => Finding::of("model", model.map(|model| model.name()), fix),
        });
        findings.extend(agents);
        Ok(findings)
    }

    async fn examine_store(&self) -> Finding {
        let paths = self.core.paths.clone();
        let free = free_bytes(&paths.state) >> 20;
        if free < LOW_DISK_MIB {
            let words = format!("only {free} MiB is free under {}", paths.state.display());
            return Finding::failed("store", &words, "make room; `ws rm` deletes a session with all its files");
        }
        let checking = self.core.reader.read(move |store| {
            store.check()?;
            let store = disk_use(&paths.database()) >> 20;
            let output = disk_use(&paths.state.join("terminals")) >> 20;
            Ok(format!("{store} MiB, and {output} MiB of terminals' output, in {}", paths.state.display()))
        });
        let fix = "run `ws server stop`, copy ws.db somewhere safe, and try `sqlite3 ws.db .recover`";
        Finding::of("store", checking.await, fix)
    }

    /// Gives a finding for each row that cannot be read.
    async fn examine_rows(&self) -> Vec<Finding> {
        // If the file itself cannot be read, `examine_store` has said so.
        let damage = self.core.reader.read(all_damage).await.or_warn("the store cannot be read").unwrap_or_default();
        let mut findings: Vec<_> = damage.iter().take(MAX_NAMED_ROWS).map(finding_of).collect();
        if damage.len() > MAX_NAMED_ROWS {
            let words = format!("{} more rows are damaged", damage.len() - MAX_NAMED_ROWS);
            let fix = "check the disk, and copy ws.db somewhere safe after `ws server stop`";
            findings.push(Finding::failed("store", &words, fix));
        }
        findings
    }

    async fn examine_sandbox(&self, origin: &Origin, place: &Place, config: &Config) -> Vec<Finding> {
        if ws_sys::System::is_windows() && config.environment == Environment::Host {
            let words = "Windows has none, so each command asks first";
            return vec![Finding::note("sandbox", words, "for one, install ws in WSL and run `ws --host wsl`")];
        }
        let trial = async {
            self.core.environments.write(TRIAL, &origin.env)?;
            let confinement = self.sandboxes.confine(TRIAL, place, Enclosure::WRITABLE_SANDBOX).await?;
            self.sandboxes.try_mechanisms(TRIAL, &confinement).await
        };
        let result = trial.await;
        self.core.environments.forget(TRIAL);
        remove_trees(vec![self.core.paths.scratch(TRIAL)]).await.or_warn("the trial of the sandbox left files");
        let mechanisms = match result {
            Ok(mechanisms) => mechanisms,
            Err(_) if config.environment != Environment::Sandbox => {
                let words = "does not start, so the read-only modes cannot work";
                return vec![Finding::note("sandbox", words, INSTALL_BUBBLEWRAP)];
            }
            Err(error) => return vec![Finding::failed("sandbox", &format!("{error:#}"), INSTALL_BUBBLEWRAP)],
        };
        let mut findings = vec![Finding::fine("sandbox", "starts")];
        for mechanism in mechanisms {
            findings.push(if mechanism.works {
                Finding::fine(mechanism.subject, &mechanism.words)
            } else {
                let advice = "this is as safe; the manual's page on the sandbox says what it needs";
                Finding::note(mechanism.subject, &mechanism.words, advice)
            });
        }
        findings
    }
}

fn all_damage(store: &Store) -> Result<Vec<Damage>> {
    let mut damage = store.damaged_rows()?;
    let mut cursor = Some(EventId(0));
    while let Some(after) = cursor {
        cursor = store.find_damaged_events(after, &mut damage)?;
    }
    Ok(damage)
}

fn finding_of(damage: &Damage) -> Finding {
    let failed = |words: String, fix: String| Finding::failed("store", &words, &fix);
    match damage {
        Damage::Event { id, agent, session } => failed(
            format!("event {id} of {agent} is damaged"),
            format!(
                "the session goes on without it; `ws export {session}` saves the rest, and `ws rm {session}` clears this"
            ),
        ),
        Damage::Terminal { id, session } => failed(
            format!("the record of terminal {id} of {session} is damaged"),
            format!("its output still shows; `ws rm {session}` clears this"),
        ),
        Damage::Arrangement(session) => failed(
            format!("the layout of {session} is damaged"),
            "arrange its panes again, which stores a new one".into(),
        ),
        Damage::Schedule(id) => failed(
            format!("schedule {id} is damaged, and does not run"),
            format!("run `ws schedule rm {id}`, and add it again"),
        ),
    }
}

fn check_agent(name: &str, config: &Config, origin: &Origin) -> Result<()> {
    match Profile::find(name, &config.agents)? {
        Some(profile) => profile.check_installed(&origin.env),
        None => Ok(()),
    }
}

/// An agent that the config does not name may well be missing.
fn examine_agent(name: &str, config: &Config, origin: &Origin) -> Finding {
    let Err(error) = check_agent(name, config, origin) else {
        return Finding::fine(name, "installed; its login is its own");
    };
    let why = format!("{error:#}");
    let (what, fix) = why.split_once("; ").unwrap_or((&why, "mend its table in the config"));
    let is_wanted = config.agents.contains_key(name) || config.agent.as_deref() == Some(name);
    if is_wanted { Finding::failed(name, what, fix) } else { Finding::note(name, what, fix) }
}
