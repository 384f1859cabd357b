//! Working a confinement out takes a thousand system calls, so it is kept while what it rests on stays the same.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use ws_sys::files::Stamp;

use super::git_settings::{GLOBAL_CONFIGS, GitSettings};
use super::{Confinement, ConfinementInputs, Repository, base_folder, home};
use crate::safety::locate::{expand, home_folder, search_path};
use crate::safety::tool_settings;

/// A change that no stamp shows, such as a link further down that now leads elsewhere, is seen after this long.
const MAX_AGE: Duration = Duration::from_secs(5);
const PARTS_OF_GIT_FOLDER: &[&str] =
    &["HEAD", "commondir", "config", "config.worktree", "hooks", "info", "modules", "shallow", "worktrees"];

/// A confinement, with what it was worked out from.
struct Survey {
    premises: ConfinementInputs,
    at: Instant,
    stamps: BTreeMap<PathBuf, Stamp>,
    confinement: Confinement,
}

#[derive(Default)]
pub struct ConfinementCache {
    git: GitSettings,
    kept: Mutex<Vec<Arc<Survey>>>,
}

/// What does not exist yet will show in the nearest folder above it that does.
fn add_stamps(stamps: &mut BTreeMap<PathBuf, Stamp>, paths: &[PathBuf]) {
    for path in paths {
        for nearest in path.ancestors() {
            if let Some(stamp) = Stamp::at(nearest) {
                // The earlier stamp stays, so that a change in between is not missed.
                stamps.entry(nearest.into()).or_insert(stamp);
                break;
            }
        }
    }
}

impl ConfinementInputs {
    /// Where a change would make for another confinement.
    fn places(&self) -> Vec<PathBuf> {
        let Self { place, env, config, folders, .. } = self;
        let base = base_folder(place);
        let home = home_folder(env);
        let mut places = home::tool_places(env);
        places.extend(tool_settings::places(env));
        places.extend(search_path(env).into_iter().filter(|folder| folder.is_absolute()));
        places.extend(config.readable.iter().chain(&config.writable).map(|text| expand(text, home.as_deref(), base)));
        places.extend_from_slice(&folders.skills);
        places.push(base.join(".git"));
        if let Some(home) = home {
            places.extend(GLOBAL_CONFIGS.iter().map(|name| home.join(name)));
        }
        if let Some(Repository { own, common }) = Repository::of(base) {
            for name in PARTS_OF_GIT_FOLDER {
                places.push(own.join(name));
                places.push(common.join(name));
            }
        }
        places
    }
}

impl Survey {
    fn is_current(&self) -> bool {
        let Confinement { temp, sources, .. } = &self.confinement;
        self.at.elapsed() < MAX_AGE
            && self.stamps.iter().all(|(path, then)| Stamp::at(path) == Some(*then))
            && sources.values().all(|path| path.exists())
            && temp.exists()
    }
}

impl ConfinementCache {
    pub async fn confinement(&self, premises: ConfinementInputs) -> Result<Confinement> {
        let known = self.kept.lock().iter().find(|survey| survey.premises == premises).cloned();
        if let Some(survey) = known.filter(|survey| survey.is_current()) {
            return Ok(survey.confinement.clone());
        }
        let mut stamps = BTreeMap::new();
        add_stamps(&mut stamps, &premises.places());
        let confinement = Confinement::new(premises.clone(), &self.git).await?;
        add_stamps(&mut stamps, &confinement.git_sources);
        let mut kept = self.kept.lock();
        kept.retain(|survey| survey.at.elapsed() < MAX_AGE && survey.premises != premises);
        kept.push(Arc::new(Survey { premises, at: Instant::now(), stamps, confinement: confinement.clone() }));
        Ok(confinement)
    }
}
