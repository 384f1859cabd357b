//! A core on a real store in a temporary folder, for the unit tests of every folder.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ws_log::SessionId;
use ws_log::place::Place;
use ws_log::settings::Settings;

use super::{Commit, Core, NewAgent, Watcher};
use crate::paths::Paths;
use crate::store::Store;

#[derive(Default)]
struct EventCounter(AtomicUsize);

impl Watcher for EventCounter {
    fn on_commit(&self, commit: &Commit) {
        self.0.fetch_add(commit.records.len(), Ordering::Relaxed);
    }
}

pub struct Fixture {
    pub core: Arc<Core>,
    pub project: PathBuf,
    counter: Arc<EventCounter>,
    _home: tempfile::TempDir,
}

fn open(paths: &Paths, counter: &Arc<EventCounter>) -> Arc<Core> {
    let store = Store::open(&paths.database()).unwrap();
    let reader = store.reader().unwrap();
    let core = Core::new(paths.clone(), store, reader, &[], Arc::<EventCounter>::downgrade(counter));
    core.load().unwrap();
    core
}

impl Fixture {
    pub fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let project = home.path().join("project");
        std::fs::create_dir(&project).unwrap();
        let counter = Arc::default();
        let core = open(&Paths::new(home.path().into(), home.path().into()), &counter);
        Self { core, project, counter, _home: home }
    }

    /// What the next server would load.
    pub fn restart(&self) -> Arc<Core> {
        open(&self.core.paths, &self.counter)
    }

    pub fn configure(&self, text: &str) {
        std::fs::write(self.core.paths.config_file(), text).unwrap();
    }

    pub fn add_session(&self, name: &str) -> SessionId {
        let id = self.core.new_session_id();
        self.core.environments.save(id, &Default::default()).unwrap();
        let place = Place { cwd: self.project.clone(), project: Some(self.project.clone()), worktree: None };
        self.core.commit(NewAgent::new(id, name.into(), place, Settings::default()).into_writes(id)).unwrap();
        id
    }

    pub fn events_heard(&self) -> usize {
        self.counter.0.load(Ordering::Relaxed)
    }
}
