//! Finding the person's tools takes a thousand system calls, so what was found is kept while its folders stay the same.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

use super::{Access, Confinement, Env, home, tool_settings};

/// A change that no stamp shows, such as a link further down that now leads elsewhere, is seen after this long.
const MAX_AGE: Duration = Duration::from_secs(5);

type Stamp = Option<(u64, i64, i64)>;

/// All that a survey depends on.
#[derive(PartialEq, Eq, Hash)]
struct Premises {
    paths: BTreeMap<PathBuf, Access>,
    env: Env,
    generated: PathBuf,
    changeable: Vec<PathBuf>,
}

struct Survey {
    at: Instant,
    stamps: Vec<(PathBuf, Stamp)>,
    /// What it mounts, which has to be there still.
    needed: Vec<PathBuf>,
    surveyed: Confinement,
}

#[derive(Default)]
pub struct ToolSurveys(Mutex<HashMap<Premises, Arc<Survey>>>);

fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|found| (found.ino(), found.ctime(), found.ctime_nsec()))
}

impl Survey {
    fn is_current(&self) -> bool {
        self.at.elapsed() < MAX_AGE
            && self.stamps.iter().all(|(path, then)| stamp(path) == *then)
            && self.needed.iter().all(|path| path.exists())
    }
}

/// What does not exist yet will show in the nearest folder above it that does.
fn stamps_for(paths: impl Iterator<Item = PathBuf>) -> Vec<(PathBuf, Stamp)> {
    let nearest = |path: PathBuf| path.ancestors().find_map(|it| Some((it.to_owned(), Some(stamp(it)?))));
    paths.filter_map(nearest).collect::<BTreeMap<_, _>>().into_iter().collect()
}

impl Confinement {
    fn survey_tools(&mut self, has_mounts: bool) -> Result<()> {
        let changeable = self.changeable.clone();
        if has_mounts {
            self.show_tool_folders(&changeable)?;
        }
        for tool in home::read_only_tools(&self.env, has_mounts) {
            self.show_tool(&tool, &changeable);
        }
        self.show_path(&changeable);
        self.show_tool_settings(&changeable, has_mounts)
    }

    /// Shows their caches, toolchains and settings, and all that their `PATH` leads to.
    pub(super) fn show_persons_tools(&mut self, has_mounts: bool, surveys: &ToolSurveys) -> Result<()> {
        let premises = Premises {
            paths: self.paths.clone(),
            env: self.env.clone(),
            generated: self.generated.clone(),
            changeable: self.changeable.folders.clone(),
        };
        let known = surveys.0.lock().get(&premises).cloned();
        if let Some(Survey { surveyed, .. }) = known.as_deref().filter(|survey| survey.is_current()) {
            self.paths = surveyed.paths.clone();
            self.env = surveyed.env.clone();
            self.layers = surveyed.layers.clone();
            self.withheld_logins = surveyed.withheld_logins.clone();
            self.sources.extend(surveyed.sources.clone());
            self.links.extend(surveyed.links.clone());
            return Ok(());
        }
        let places =
            home::tool_places(&self.env).chain(tool_settings::places(&self.env)).chain(self.trusted_path.clone());
        let stamps = stamps_for(places);
        self.survey_tools(has_mounts)?;
        let added = self.paths.keys().filter(|path| !premises.paths.contains_key(*path));
        let needed = added.map(|path| self.sources.get(path).unwrap_or(path).clone()).collect();
        let mut kept = surveys.0.lock();
        kept.retain(|_, survey| survey.at.elapsed() < MAX_AGE);
        kept.insert(premises, Arc::new(Survey { at: Instant::now(), stamps, needed, surveyed: self.clone() }));
        Ok(())
    }
}
