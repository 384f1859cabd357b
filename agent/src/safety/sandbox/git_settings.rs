//! Git's settings for a folder. Asking git would add a fifth to the sandbox's cost, so answers are kept while their
//! files stay the same.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tracing::{debug, warn};
use ws_sys::files::Stamp;

use super::{Env, Repository};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_KEPT: usize = 256;
/// Git looks for the person's own settings here, from the home folder.
pub const GLOBAL_CONFIGS: &[&str] = &[".gitconfig", ".config/git/config"];

pub struct Setting {
    pub is_global: bool,
    pub file: PathBuf,
    pub key: String,
    pub value: String,
}

/// What git is asked with.
#[derive(PartialEq, Eq, Hash)]
struct Query {
    folder: PathBuf,
    env: Env,
}

#[derive(Clone)]
struct Answer {
    settings: Arc<[Setting]>,
    stamps: Vec<Option<Stamp>>,
}

#[derive(Default)]
pub struct GitSettings(Mutex<HashMap<Query, Answer>>);

impl Query {
    /// Stamps the files that the settings came from, and the usual ones in case they appear.
    fn stamps(&self, settings: &[Setting]) -> Vec<Option<Stamp>> {
        let mut files = Vec::new();
        if let Some(home) = self.env.get("HOME") {
            files.extend(GLOBAL_CONFIGS.iter().map(|name| Path::new(home).join(name)));
        }
        if let Some(repository) = Repository::of(&self.folder) {
            files.push(repository.common.join("config"));
        }
        files.extend(settings.iter().map(|setting| setting.file.clone()));
        files.dedup();
        files.iter().map(|file| Stamp::at(file)).collect()
    }

    /// Listing the settings runs nothing that they name. Where git cannot be run, there are none.
    async fn ask(&self, git: &str) -> Vec<Setting> {
        let mut command = tokio::process::Command::new(git);
        command.arg("-C").arg(&self.folder).args(["config", "--list", "--show-scope", "--show-origin", "--null"]);
        command.env_clear().envs(&self.env).stdin(Stdio::null()).kill_on_drop(true);
        match tokio::time::timeout(TIMEOUT, command.output()).await {
            Ok(Ok(output)) => self.parse(&String::from_utf8_lossy(&output.stdout)),
            Ok(Err(error)) => {
                debug!(%error, "git cannot be asked for its settings");
                Vec::new()
            }
            Err(_) => {
                warn!("git did not list its settings in time");
                Vec::new()
            }
        }
    }

    fn parse(&self, listing: &str) -> Vec<Setting> {
        let fields: Vec<_> = listing.split_terminator('\0').collect();
        let (records, _) = fields.as_chunks();
        let mut settings = Vec::new();
        for [scope, origin, entry] in records {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            settings.push(Setting {
                is_global: *scope == "global",
                file: self.folder.join(origin.trim_start_matches("file:")),
                key: key.into(),
                value: value.into(),
            });
        }
        settings
    }
}

impl GitSettings {
    pub(super) async fn of(&self, folder: &Path, git: &str, env: &Env) -> Arc<[Setting]> {
        let query = Query { folder: folder.into(), env: env.clone() };
        let known = self.0.lock().get(&query).cloned();
        if let Some(answer) = known
            && answer.stamps == query.stamps(&answer.settings)
        {
            return answer.settings;
        }
        let settings: Arc<[Setting]> = query.ask(git).await.into();
        let answer = Answer { stamps: query.stamps(&settings), settings: settings.clone() };
        let mut kept = self.0.lock();
        if kept.len() >= MAX_KEPT {
            kept.clear();
        }
        kept.insert(query, answer);
        settings
    }
}
