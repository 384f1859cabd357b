//! Gathering a session's secrets for its mask. Nothing here depends on a config that can be parsed.
//!
//! A `.env` at the top of a project is noticed at once. One further down takes a search, which runs on another thread:
//! for each message, and in the background while a session works.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use ws_agent::library;
use ws_agent::provider::credentials::Keyring;
use ws_agent::safety::secrets::{Mask, Secrets, dotenv, variables};
use ws_log::SessionId;
use ws_log::event::{AgentKind, Event, Record};
use ws_log::place::Place;
use ws_pty::shortage::{is_shortage, on_thread};

use super::Core;
use crate::config::makers::key_files;
use crate::config::{Stamps, keys_in_use};
use crate::logged::Logged;
use crate::store::Write;

/// A mask that is used starts a new search when the last one is this old.
const SEARCH_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Masks {
    by_session: Mutex<HashMap<SessionId, Gathered>>,
    searches: Searches,
    keyring: Keyring,
}

/// The latest search of each folder. The sessions of one project share it.
#[derive(Clone, Default)]
struct Searches(Arc<Mutex<HashMap<PathBuf, Search>>>);

struct Search {
    at: Instant,
    files: Vec<PathBuf>,
}

#[derive(Default)]
struct Gathered {
    /// These only grow, since a key that has been replaced may still be valid.
    secrets: Secrets,
    mask: Arc<Mask>,
    folders: BTreeSet<PathBuf>,
    dotenv_files: BTreeSet<PathBuf>,
    stamps: Stamps,
    keyring_revision: u64,
}

fn folders_of(place: &Place) -> impl Iterator<Item = PathBuf> {
    [place.project.as_deref(), place.home_project()].into_iter().flatten().map(Into::into)
}

impl Searches {
    fn run(&self, folder: &Path) -> Vec<PathBuf> {
        let files = dotenv::files_in(folder, true);
        self.0.lock().insert(folder.into(), Search { at: Instant::now(), files: files.clone() });
        files
    }

    async fn run_on_thread(self, folders: BTreeSet<PathBuf>) {
        if folders.is_empty() {
            return;
        }
        let searching = on_thread(move || {
            for folder in &folders {
                self.run(folder);
            }
        });
        searching.await.or_warn("a project was not searched for .env files");
    }

    fn is_newer_than(&self, folder: &Path, age: Duration) -> bool {
        self.0.lock().get(folder).is_some_and(|search| search.at.elapsed() < age)
    }

    fn files_in(&self, folder: &Path) -> Vec<PathBuf> {
        if let Some(search) = self.0.lock().get_mut(folder) {
            if search.at.elapsed() > SEARCH_INTERVAL
                && let Ok(runtime) = tokio::runtime::Handle::try_current()
            {
                search.at = Instant::now();
                runtime.spawn(self.clone().run_on_thread([folder.into()].into()));
            }
            return search.files.clone();
        }
        // No caller has awaited a search of this folder. Holding up the server once is better than storing a secret.
        self.run(folder)
    }
}

impl Masks {
    pub fn forget(&self, session: SessionId) {
        let Some(gathered) = self.by_session.lock().remove(&session) else { return };
        self.searches.0.lock().retain(|folder, _| !gathered.folders.contains(folder) || folder.exists());
    }
}

impl Core {
    /// Every key that a request takes from here is in each session's mask from then on.
    pub fn keyring(&self) -> &Keyring {
        &self.masks.keyring
    }

    /// Searches the folders of an agent's session for `.env` files, unless that was done within `max_age`.
    pub async fn search_for_secrets(&self, agent: SessionId, max_age: Duration) {
        let mut folders = self.folders_of_session(agent);
        folders.retain(|folder| !self.masks.searches.is_newer_than(folder, max_age));
        self.masks.searches.clone().run_on_thread(folders).await;
    }

    /// The same, for a session that is about to be made.
    pub async fn search_place_for_secrets(&self, place: &Place) {
        self.masks.searches.clone().run_on_thread(folders_of(place).collect()).await;
    }

    /// Gives the mask of a session that may not have been used for a while.
    pub async fn fresh_mask(&self, agent: SessionId) -> Result<Arc<Mask>> {
        self.search_for_secrets(agent, SEARCH_INTERVAL).await;
        self.mask(agent)
    }

    /// The same, for a caller on a thread that may block.
    pub fn mask_off_thread(&self, agent: SessionId) -> Result<Arc<Mask>> {
        for folder in self.folders_of_session(agent) {
            if !self.masks.searches.is_newer_than(&folder, SEARCH_INTERVAL) {
                self.masks.searches.run(&folder);
            }
        }
        self.mask(agent)
    }

    pub fn mask(&self, agent: SessionId) -> Result<Arc<Mask>> {
        self.mask_of(self.root_of(agent)?, None)
    }

    /// Masks what is read back and sent on, since it may have been stored before its secret was known.
    pub fn masked(&self, agent: SessionId, mut records: Vec<Record>) -> Result<Vec<Record>> {
        if records.is_empty() {
            return Ok(records);
        }
        let mask = self.mask(agent)?;
        let is_outside = self.kind(agent)? != AgentKind::Own;
        for record in &mut records {
            mask.event(&mut record.event, is_outside)?;
        }
        Ok(records)
    }

    /// Nothing is stored unless this succeeds.
    pub(super) fn mask_writes(&self, writes: &mut [Write]) -> Result<()> {
        let mut roots_of_new_agents = HashMap::new();
        for write in writes {
            match write {
                Write::Session { id, root } => {
                    roots_of_new_agents.insert(*id, *root);
                }
                Write::Terminal(row) => self.mask_of(row.session, None)?.apply(&mut row.command)?,
                Write::Event(agent, event) => {
                    let session = match roots_of_new_agents.get(agent) {
                        Some(root) => *root,
                        None => self.root_of(*agent)?,
                    };
                    let new_place = if let Event::Created { place, .. } = &*event { Some(place) } else { None };
                    let mask = self.mask_of(session, new_place)?;
                    mask.event(event, self.ledger_is(*agent, |ledger| ledger.kind.is_outside()))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn folders_of_session(&self, agent: SessionId) -> BTreeSet<PathBuf> {
        let mut folders = BTreeSet::new();
        for member in self.members(agent) {
            folders.extend(folders_of(&member.ledger().place));
        }
        folders
    }

    /// `new_place` is that of an agent which is only being made.
    fn mask_of(&self, session: SessionId, new_place: Option<&Place>) -> Result<Arc<Mask>> {
        let mut by_session = self.masks.by_session.lock();
        let known = by_session
            .entry(session)
            .or_insert_with(|| Gathered { folders: self.folders_of_session(session), ..Gathered::default() });
        if let Some(place) = new_place {
            known.folders.extend(folders_of(place));
        }
        for folder in &known.folders {
            known.dotenv_files.extend(self.masks.searches.files_in(folder));
        }
        let mut own = vec![self.paths.environment(session), self.paths.config_file()];
        own.extend(key_files(&self.paths));
        let stamps = Stamps::of(own.iter().chain(&known.folders).chain(&known.dotenv_files));
        let keyring_revision = self.keyring().revision();
        if !known.stamps.still_hold(&stamps) || known.keyring_revision != keyring_revision {
            for folder in &known.folders {
                known.dotenv_files.extend(dotenv::files_in(folder, false));
            }
            self.gather(session, known)?;
            known.stamps = stamps;
            known.keyring_revision = keyring_revision;
        }
        Ok(known.mask.clone())
    }

    fn gather(&self, session: SessionId, known: &mut Gathered) -> Result<()> {
        let is_short = || std::fs::File::open(self.paths.environment(session)).is_err_and(|error| is_shortage(&error));
        let env = match self.environments.load(session) {
            Ok(env) => env,
            // What cannot be read now could be in a command's variables all the same.
            Err(error) if is_short() => return Err(error),
            Err(_) => Arc::default(),
        };
        let mut keys = keys_in_use(&self.paths, &env);
        keys.extend(self.keyring().secrets());
        let mut secrets = known.secrets.clone();
        for key in &keys {
            secrets.add_key(key);
            // Gateways also hand out keys that are as short as a dummy.
            if variables::is_distinctive(key) {
                secrets.add("KEY", key);
            }
        }
        for (name, value) in env.iter() {
            if variables::is_secret(name, value) {
                secrets.add(name, value);
            }
        }
        let mut key_names = Vec::new();
        for text in known.dotenv_files.iter().filter_map(|file| library::read(file).ok()?) {
            for (name, value) in dotenv::secrets_in(&text) {
                secrets.add(&name, &value);
                if keys.contains(&value) {
                    key_names.push(name);
                }
            }
        }
        if secrets != known.secrets || !key_names.is_empty() {
            known.mask = Arc::new(Mask::new(&secrets, &key_names)?);
            known.secrets = secrets;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::Fixture;
    use super::*;

    #[tokio::test]
    async fn a_secret_deep_in_the_project_is_not_stored_once_a_search_has_run() {
        const SECRET: &str = "4f9a1c7e2b8d6f3a5c0e9b7d1f";
        let fixture = Fixture::new();
        let session = fixture.add_session("first");
        std::fs::create_dir_all(fixture.project.join("a/b")).unwrap();
        std::fs::write(fixture.project.join("a/b/.env"), format!("API_KEY={SECRET}")).unwrap();
        fixture.core.search_for_secrets(session, Duration::ZERO).await;
        fixture.core.record(session, [Event::Queued { text: format!("use {SECRET}"), unattended: false }]).unwrap();
        let stored = fixture.restart().read(session, |ledger| ledger.queue[0].text.clone()).unwrap();
        assert!(stored.starts_with("use ") && !stored.contains(SECRET), "{stored}");
    }
}
