//! Getting a plugin or a marketplace from where a person says: a folder, a git repository, or `NAME@MARKETPLACE`.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};
use tempfile::TempDir;
use ws_sys::paths::Canonical;

use super::manifest::Manifest;
use super::marketplace::Catalogue;
use super::store::Original;
use super::{Marketplace, Plugin};
use crate::files::blocking;
use crate::library::{Library, inside};
use crate::safety::sandbox::{Env, expand};

/// This one needs no adding.
const OFFICIAL_MARKETPLACE: &str = "claude-plugins-official";
const OFFICIAL_REPOSITORY: &str = "anthropics/claude-plugins-official";
const GIT_TIMEOUT: Duration = Duration::from_secs(300);

pub enum Fetched {
    /// It is staged, and waits for the person's word.
    Plugin(Box<Plugin>),
    /// A marketplace needs no approval, so it has been added already.
    Marketplace(Marketplace),
}

/// Fetches with a person's own git, variables and logins.
pub struct Fetcher {
    pub library: Library,
    pub git: Option<PathBuf>,
    pub env: Env,
}

/// A repository's files, for as long as this is kept.
struct Clone {
    folder: PathBuf,
    _scratch: TempDir,
}

/// Gives the URL of what could be a repository. `owner/name` is one on GitHub.
fn git_url(source: &str) -> Option<String> {
    let is_name = |part: &str| {
        !part.is_empty() && !part.starts_with('.') && part.chars().all(|it| it.is_alphanumeric() || "-_.".contains(it))
    };
    if source.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name)) {
        return Some(format!("https://github.com/{source}"));
    }
    let is_url = source.contains("://") || source.split_once(':').is_some_and(|(login, _)| login.contains('@'));
    (is_url && !source.starts_with('-')).then(|| source.into())
}

fn last_name(source: &str) -> String {
    let path = source.split('#').next().unwrap_or_default().trim_end_matches('/').trim_end_matches(".git");
    path.rsplit(['/', ':']).next().unwrap_or_default().into()
}

impl Fetcher {
    /// A relative folder starts in the library's own. A URL may end in `#REF`.
    pub async fn fetch(&self, source: &str) -> Result<Fetched> {
        let folder = expand(source, self.library.home.as_deref(), &self.library.place.cwd);
        if !source.is_empty() && folder.is_dir() {
            let folder = folder.canonical()?;
            return self.take(folder.clone(), folder.display().to_string(), None).await;
        }
        let (address, reference) = source.split_once('#').unwrap_or((source, "HEAD"));
        if let Some(url) = git_url(address) {
            let clone = self.clone_repository(&url, reference).await?;
            let whole = if reference == "HEAD" { url } else { format!("{url}#{reference}") };
            return self.take(clone.folder.clone(), whole.clone(), Some(whole)).await;
        }
        let Some((name, marketplace)) = source.rsplit_once('@') else {
            bail!("{source:?} is no folder, git URL or NAME@MARKETPLACE");
        };
        let marketplace = self.marketplace(marketplace).await?;
        Ok(Fetched::Plugin(self.fetch_listed(name, &marketplace).await?.into()))
    }

    /// A folder that is both a plugin and a marketplace is taken as the plugin.
    async fn take(&self, folder: PathBuf, source: String, url: Option<String>) -> Result<Fetched> {
        let store = self.library.plugin_store.clone();
        blocking(move || {
            if Manifest::of(&folder)?.is_none()
                && let Some(catalogue) = Catalogue::of(&folder)?
            {
                return Ok(Fetched::Marketplace(store.keep_marketplace(catalogue.name()?, &folder, url)?));
            }
            let fallback_name = last_name(&source);
            let original = Original { bounds: folder.clone(), folder, listing: Map::new(), fallback_name, source };
            Ok(Fetched::Plugin(store.stage(original)?.into()))
        })
        .await
    }

    /// One that `ws` cloned is brought up to date first.
    async fn marketplace(&self, name: &str) -> Result<Marketplace> {
        let known = self.library.marketplaces();
        let url = match known.iter().find(|marketplace| marketplace.name.eq_ignore_ascii_case(name)) {
            Some(Marketplace { url: Some(url), .. }) => url.as_str(),
            Some(marketplace) => return Ok(marketplace.clone()),
            None if name.eq_ignore_ascii_case(OFFICIAL_MARKETPLACE) => OFFICIAL_REPOSITORY,
            None => bail!("no marketplace is called {name:?}; `ws plugin add` takes its folder or its git URL"),
        };
        match Box::pin(self.fetch(url)).await? {
            Fetched::Marketplace(marketplace) => Ok(marketplace),
            Fetched::Plugin(_) => bail!("{name} is no longer a marketplace"),
        }
    }

    async fn fetch_listed(&self, name: &str, marketplace: &Marketplace) -> Result<Plugin> {
        let catalogue = marketplace.catalogue()?;
        let found = catalogue.listings().find(|(listed, _)| listed.eq_ignore_ascii_case(name));
        let missing = || format!("{} has no plugin called {name:?}; `ws plugin search` lists them", marketplace.name);
        let (name, listing) = found.with_context(missing)?;
        let place = listing.get("source").unwrap_or(&Value::Null);
        let clone = match place["url"].as_str().or(place["repo"].as_str()) {
            Some(address) => {
                let url = git_url(address).with_context(|| format!("{address:?} is no git URL"))?;
                let reference = place["sha"].as_str().or(place["ref"].as_str()).unwrap_or("HEAD");
                Some(self.clone_repository(&url, reference).await?)
            }
            None => None,
        };
        let bounds = clone.as_ref().map_or(&marketplace.folder, |clone| &clone.folder).canonical()?;
        let inner = match place.as_str().or(place["path"].as_str()) {
            Some(path) if clone.is_none() && !path.starts_with('.') => {
                Path::new(catalogue.plugin_root().unwrap_or(".")).join(path)
            }
            Some(path) => path.into(),
            None if clone.is_some() => PathBuf::new(),
            None => bail!("{name} comes from {}, and ws takes only folders and git repositories", place["source"]),
        };
        let folder = inside(&bounds.join(&inner), &bounds);
        let original = Original {
            folder: folder.with_context(|| format!("{} is not in the repository", inner.display()))?,
            bounds,
            listing: listing.clone(),
            fallback_name: name.into(),
            source: format!("{name}@{}", marketplace.name),
        };
        let store = self.library.plugin_store.clone();
        blocking(move || store.stage(original)).await
    }

    /// `reference` is a branch, a tag or a commit.
    async fn clone_repository(&self, url: &str, reference: &str) -> Result<Clone> {
        let scratch = self.library.plugin_store.scratch()?;
        let folder = scratch.path().join("clone");
        std::fs::create_dir(&folder)?;
        let is_plain = reference.chars().all(|sign| !sign.is_whitespace() && !":*^".contains(sign));
        ensure!(is_plain && !reference.starts_with('-'), "{reference:?} is no branch, tag or commit");
        self.git(&folder, &["init", "--quiet", "--template="]).await?;
        self.git(&folder, &["fetch", "--quiet", "--depth=1", "--no-tags", "--", url, reference]).await?;
        self.git(&folder, &["checkout", "--quiet", "--detach", "FETCH_HEAD"]).await?;
        Ok(Clone { folder, _scratch: scratch })
    }

    async fn git(&self, folder: &Path, arguments: &[&str]) -> Result<()> {
        let mut command = tokio::process::Command::new(self.git.as_ref().context("git is not installed")?);
        command.args(["-c", &format!("core.hooksPath={}", ws_sys::paths::NULL_DEVICE)]).args(arguments);
        command.current_dir(folder).env_clear().envs(&self.env).env_remove("GIT_INDEX_FILE");
        command.env("GIT_DIR", folder.join(".git")).env("GIT_WORK_TREE", folder);
        command.env("GIT_TERMINAL_PROMPT", "0").env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file");
        let running = command.stdin(Stdio::null()).kill_on_drop(true).output();
        let output =
            tokio::time::timeout(GIT_TIMEOUT, running).await.ok().context("git did not end in 5 minutes")??;
        ensure!(output.status.success(), "git failed: {}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(())
    }
}
