//! Gathering a session's secrets for its mask. Nothing here depends on a config that can be parsed.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use ws_agent::event::{Event, Kind, Record};
use ws_agent::safety::secrets::{Mask, Secrets, dotenv, variables};
use ws_agent::{SessionId, library};

use super::environment;
use super::state::State;
use super::store::Write;
use crate::models;

/// A `.env` at the top of a project is noticed at once, and one further down at the next turn or after this long.
const SEARCH_INTERVAL: Duration = Duration::from_secs(30);

type Stamp = Option<(u64, u64, i64, i64)>;

/// By session.
#[derive(Default)]
pub struct Masks(RefCell<HashMap<SessionId, Gathered>>);

#[derive(Default)]
struct Gathered {
    /// They only grow: a key that has been replaced may still be valid.
    secrets: Secrets,
    mask: Arc<Mask>,
    folders: BTreeSet<PathBuf>,
    dotenv_files: BTreeSet<PathBuf>,
    searched_at: Option<Instant>,
    stamps: Vec<Stamp>,
}

fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|found| (found.ino(), found.len(), found.ctime(), found.ctime_nsec()))
}

impl Masks {
    pub fn forget(&self, session: SessionId) {
        self.0.borrow_mut().remove(&session);
    }
}

impl State {
    pub fn mask(&self, agent: SessionId) -> Result<Arc<Mask>> {
        self.mask_of(self.agent(agent)?.root, None)
    }

    /// `new_folder` is that of an agent which is only being made.
    fn mask_of(&self, session: SessionId, new_folder: Option<PathBuf>) -> Result<Arc<Mask>> {
        let mut masks = self.masks.0.borrow_mut();
        let known = masks.entry(session).or_default();
        let count = known.folders.len();
        known.folders.extend(new_folder);
        if known.searched_at.is_none() {
            for ledger in
                self.session(session).into_iter().flat_map(|it| &it.agents).filter_map(|id| self.ledger(*id).ok())
            {
                known
                    .folders
                    .extend(ledger.place.project.iter().cloned().chain(ledger.place.home_project().map(Into::into)));
            }
        }
        if known.folders.len() > count || known.searched_at.is_none_or(|at| at.elapsed() > SEARCH_INTERVAL) {
            known.dotenv_files.extend(known.folders.iter().flat_map(|folder| dotenv::files_in(folder, true)));
            known.searched_at = Some(Instant::now());
        }
        let own = [self.paths.environment(session), self.paths.keys(), self.paths.login(), self.paths.config_file()];
        let stamps = |known: &Gathered| {
            own.iter().chain(&known.folders).chain(&known.dotenv_files).map(|path| stamp(path)).collect::<Vec<_>>()
        };
        if stamps(known) == known.stamps {
            return Ok(known.mask.clone());
        }
        known.dotenv_files.extend(known.folders.iter().flat_map(|folder| dotenv::files_in(folder, false)));
        let stamps = stamps(known);
        let env = match environment::load(&self.paths, session) {
            Ok(env) => env,
            // What cannot be read now could be in a command's variables all the same.
            Err(error) if std::fs::File::open(&own[0]).is_err_and(|it| ws_pty::shortage::is_shortage(&it)) => {
                return Err(error);
            }
            Err(_) => Default::default(),
        };
        let keys = models::keys_in_use(&self.paths, &env);
        let mut secrets = known.secrets.clone();
        keys.iter().for_each(|key| secrets.add_key(key));
        let mut named: Vec<_> = env.into_iter().filter(|(name, value)| variables::is_secret(name, value)).collect();
        let mut key_names = Vec::new();
        for text in known.dotenv_files.iter().filter_map(|file| library::read(file).ok()?) {
            let found = dotenv::secrets_in(&text);
            key_names.extend(found.iter().filter(|(_, value)| keys.contains(value)).map(|(name, _)| name.clone()));
            named.extend(found);
        }
        named.iter().for_each(|(name, value)| secrets.add(name, value));
        if secrets != known.secrets || !key_names.is_empty() {
            known.mask = Arc::new(Mask::new(&secrets, &key_names)?);
            known.secrets = secrets;
        }
        known.stamps = stamps;
        Ok(known.mask.clone())
    }

    /// Nothing is stored unless this succeeds.
    pub(super) fn mask_writes(&self, writes: &mut [Write]) -> Result<()> {
        let mut new_agents = HashMap::new();
        for write in writes {
            match write {
                Write::Session { id, root } => drop(new_agents.insert(*id, *root)),
                Write::Terminal(row) => self.mask_of(row.session, None)?.apply(&mut row.command)?,
                Write::Event(agent, event) => {
                    let session =
                        new_agents.get(agent).copied().map_or_else(|| self.agent(*agent).map(|it| it.root), Ok)?;
                    let mut new_folder = None;
                    match event {
                        Event::Created { place, .. } => new_folder = place.project.clone(),
                        Event::TurnStarted { .. } => {
                            self.masks.0.borrow_mut().entry(session).or_default().searched_at = None
                        }
                        _ => {}
                    }
                    let is_outside = self.ledger(*agent).is_ok_and(|ledger| ledger.kind.is_outside());
                    self.mask_of(session, new_folder)?.event(event, is_outside)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// For what is read back and sent on. It may have been stored before its secret was known.
    pub fn masked(&self, agent: SessionId, mut records: Vec<Record>) -> Result<Vec<Record>> {
        if !records.is_empty() {
            let (mask, is_outside) = (self.mask(agent)?, self.ledger(agent)?.kind != Kind::Own);
            records.iter_mut().try_for_each(|record| mask.event(&mut record.event, is_outside))?;
        }
        Ok(records)
    }
}
