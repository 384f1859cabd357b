//! Git's settings for a folder. Asking git would add a fifth to the sandbox's cost, so answers are kept while their
//! files stay the same.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::{Env, Repository};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_KEPT: usize = 256;

pub struct Setting {
    pub is_global: bool,
    pub file: PathBuf,
    pub key: String,
    pub value: String,
}

/// Where a repository fetches from and pushes to.
#[derive(Clone, Debug, Default)]
pub struct Remotes {
    pub all: Vec<Remote>,
    /// The branch that is checked out, and the remote that it is pushed to.
    pub branch: Option<String>,
    usual: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Remote {
    pub name: String,
    /// As the config has it, and after the person's `insteadOf`.
    pub written_url: String,
    pub url: String,
    pub is_for_pushing: bool,
}

impl Remotes {
    pub(super) fn of(checkout: &Path, settings: &[Setting]) -> Self {
        let value = |key: &str| settings.iter().rfind(|it| it.key == key).map(|it| it.value.clone());
        let rewritten = |url: &str| {
            let rules = settings.iter().filter(|it| url.starts_with(&it.value));
            let bases =
                rules.filter_map(|it| Some((it.key.strip_prefix("url.")?.strip_suffix(".insteadof")?, it.value.len())));
            bases
                .max_by_key(|(_, length)| *length)
                .map_or(url.into(), |(base, length)| format!("{base}{}", &url[length..]))
        };
        let remote = |setting: &Setting| {
            let (name, kind) = setting
                .key
                .strip_prefix("remote.")?
                .rsplit_once('.')
                .filter(|(_, it)| ["url", "pushurl"].contains(it))?;
            Some(Remote {
                name: name.into(),
                written_url: setting.value.clone(),
                url: rewritten(&setting.value),
                is_for_pushing: kind == "pushurl",
            })
        };
        let all: Vec<_> = settings.iter().filter_map(remote).collect();
        let head =
            || std::io::read_to_string(crate::files::open(&Repository::of(checkout)?.own.join("HEAD")).ok()?).ok();
        let branch = all.first().and_then(|_| Some(head()?.trim().strip_prefix("ref: refs/heads/")?.to_owned()));
        let of_branch = |name: &str| value(&format!("branch.{}.{name}", branch.as_ref()?));
        let usual = of_branch("pushremote").or(value("remote.pushdefault")).or(of_branch("remote"));
        Self { all, branch, usual }
    }

    pub fn push_url(&self, name: Option<&str>) -> Option<String> {
        let name = name.or(self.usual.as_deref()).unwrap_or("origin");
        let remote = self.all.iter().filter(|remote| remote.name == name).max_by_key(|remote| remote.is_for_pushing)?;
        Some(crate::safety::secrets::without_url_logins(&remote.url).into())
    }
}

type Stamp = Vec<Option<(u64, i64, i64)>>;
type Answer = (Stamp, Arc<[Setting]>);

#[derive(Default)]
pub struct GitSettings(Mutex<HashMap<(PathBuf, Env), Answer>>);

/// Covers the files that the settings came from, and the usual ones in case they appear.
fn stamp(folder: &Path, env: &Env, settings: &[Setting]) -> Stamp {
    let global = env
        .get("HOME")
        .into_iter()
        .flat_map(|home| [".gitconfig", ".config/git/config"].map(|name| Path::new(home).join(name)));
    let local = Repository::of(folder).map(|repository| repository.common.join("config"));
    let mut files: Vec<_> = global.chain(local).chain(settings.iter().map(|setting| setting.file.clone())).collect();
    files.dedup();
    files.iter().map(|file| file.metadata().ok().map(|it| (it.ino(), it.ctime(), it.ctime_nsec()))).collect()
}

impl GitSettings {
    /// Listing them runs nothing that they name.
    pub(super) async fn of(&self, folder: &Path, git: &str, env: &Env) -> Arc<[Setting]> {
        let key = (folder.to_owned(), env.clone());
        let kept = self.0.lock().get(&key).cloned();
        if let Some((_, settings)) = kept.filter(|(then, settings)| *then == stamp(folder, env, settings)) {
            return settings;
        }
        let mut command = tokio::process::Command::new(git);
        command.arg("-C").arg(folder).args(["config", "--list", "--show-scope", "--show-origin", "--null"]);
        let listing = command.env_clear().envs(env).stdin(Stdio::null()).kill_on_drop(true).output();
        let output = tokio::time::timeout(TIMEOUT, listing)
            .await
            .ok()
            .and_then(Result::ok)
            .map(|it| it.stdout)
            .unwrap_or_default();
        let text = String::from_utf8_lossy(&output);
        let setting = |[scope, origin, entry]: &[&str; 3]| {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            Setting {
                is_global: *scope == "global",
                file: folder.join(origin.trim_start_matches("file:")),
                key: key.into(),
                value: value.into(),
            }
        };
        let settings: Arc<[Setting]> =
            text.split_terminator('\0').collect::<Vec<_>>().as_chunks().0.iter().map(setting).collect();
        let mut kept = self.0.lock();
        if kept.len() >= MAX_KEPT {
            kept.clear();
        }
        kept.insert(key, (stamp(folder, env, &settings), settings.clone()));
        settings
    }
}
