//! Working a confinement out takes a thousand system calls, so it is kept while what it rests on stays the same.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

use super::git_settings::GitSettings;
use super::{Confinement, Premises, Repository, expand, home, home_folder, tool_settings};

/// A change that no stamp shows, such as a link further down that now leads elsewhere, is seen after this long.
const MAX_AGE: Duration = Duration::from_secs(5);
const GITS_PARTS: &[&str] =
    &["HEAD", "commondir", "config", "config.worktree", "hooks", "info", "modules", "shallow", "worktrees"];

type Stamp = Option<(u64, i64, i64)>;

struct Survey {
    premises: Premises,
    at: Instant,
    stamps: Vec<(PathBuf, Stamp)>,
    confinement: Confinement,
}

#[derive(Default)]
pub struct Surveys {
    git: GitSettings,
    kept: Mutex<Vec<Arc<Survey>>>,
}

fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|found| (found.ino(), found.ctime(), found.ctime_nsec()))
}

/// What does not exist yet will show in the nearest folder above it that does.
fn stamps_for(paths: Vec<PathBuf>) -> Vec<(PathBuf, Stamp)> {
    let nearest = |path: PathBuf| path.ancestors().find_map(|it| Some((it.to_owned(), Some(stamp(it)?))));
    paths.into_iter().filter_map(nearest).collect::<BTreeMap<_, _>>().into_iter().collect()
}

impl Premises {
    /// Where a change would make for another confinement.
    fn places(&self) -> Vec<PathBuf> {
        let Self { place, env, config, folders, .. } = self;
        let base = place.project.as_deref().unwrap_or(&place.cwd);
        let home = home_folder(env);
        let mut places: Vec<_> = home::tool_places(env).chain(tool_settings::places(env)).collect();
        places.extend(std::env::split_paths(env.get("PATH").map_or("", String::as_str)).filter(|it| it.is_absolute()));
        places.extend(config.readable.iter().chain(&config.writable).map(|text| expand(text, home.as_deref(), base)));
        places.extend(folders.skills.iter().cloned().chain([base.join(".git")]));
        places.extend(home.iter().flat_map(|home| [".gitconfig", ".config/git/config"].map(|name| home.join(name))));
        for Repository { own, common } in Repository::of(base).iter() {
            places.extend([own, common].into_iter().flat_map(|folder| GITS_PARTS.iter().map(|name| folder.join(name))));
        }
        places
    }
}

impl Survey {
    fn is_current(&self) -> bool {
        let Confinement { temp, sources, .. } = &self.confinement;
        self.at.elapsed() < MAX_AGE
            && self.stamps.iter().all(|(path, then)| stamp(path) == *then)
            && sources.values().chain([temp]).all(|path| path.exists())
    }
}

impl Surveys {
    pub async fn confinement(&self, premises: Premises) -> Result<Confinement> {
        let known = self.kept.lock().iter().find(|survey| survey.premises == premises).cloned();
        if let Some(survey) = known.filter(|survey| survey.is_current()) {
            return Ok(survey.confinement.clone());
        }
        let mut stamps = stamps_for(premises.places());
        let confinement = Confinement::new(premises.clone(), &self.git).await?;
        stamps.extend(stamps_for(confinement.git_sources.clone()));
        let mut kept = self.kept.lock();
        kept.retain(|survey| survey.at.elapsed() < MAX_AGE && survey.premises != premises);
        kept.push(Arc::new(Survey { premises, at: Instant::now(), stamps, confinement: confinement.clone() }));
        Ok(confinement)
    }
}
