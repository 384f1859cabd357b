//! The registries that the person's installed tools report as theirs.
//!
//! Each tool is asked in an empty folder, so that nothing in a project, which an agent can write, has a say.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use futures_util::future::{BoxFuture, Shared};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use ws_pty::sandbox::Target;

use super::network::{Proxies, target_of, urls_in};
use super::{Env, find_program, tool_settings};
use crate::provider::{self, Clients};

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_KEPT: usize = 64;
/// A proxy that no program can use, which makes a tool name the address that it wanted.
const NO_PROXY_AT_ALL: &str = "none://none";

/// A way to make a tool print its registries.
struct Inquiry {
    argv: &'static [&'static str],
    env: &'static [(&'static str, &'static str)],
    /// Only the lines with one of these are read.
    marks: &'static [&'static str],
    /// A page of the registry's that links to where its packages are downloaded from.
    index_page: Option<&'static str>,
}

const fn ask(argv: &'static [&'static str], marks: &'static [&'static str]) -> Inquiry {
    Inquiry { argv, env: &[], marks, index_page: None }
}

const INQUIRIES: &[Inquiry] = &[
    ask(&["npm", "config", "get", "registry"], &[""]),
    ask(&["pnpm", "config", "get", "registry"], &[""]),
    ask(&["yarn", "config", "get", "registry"], &[""]),
    Inquiry {
        index_page: Some("pip/"),
        env: &[("COLUMNS", "500")],
        ..ask(&["python3", "-I", "-m", "pip", "download", "--help"], &["Package Index"])
    },
    Inquiry {
        index_page: Some("pip/"),
        ..ask(&["uv", "pip", "install", "--help"], &["default package index", "Python package index"])
    },
    Inquiry {
        index_page: Some("pip/"),
        env: &[("https_proxy", "http://[::]:0"), ("no_proxy", "")],
        ..ask(&["poetry", "-vvv", "search", "pip"], &["/search", "/simple"])
    },
    Inquiry {
        env: &[
            ("CARGO_HTTP_PROXY", NO_PROXY_AT_ALL),
            ("CARGO_NET_RETRY", "0"),
            ("CARGO_HOME", "."),
            ("RUSTUP_AUTO_INSTALL", "0"),
        ],
        index_page: Some("config.json"),
        ..ask(&["cargo", "info", "libc"], &["failed to download from"])
    },
    Inquiry { env: &[("GOTOOLCHAIN", "local")], ..ask(&["go", "env", "GOPROXY", "GOSUMDB"], &[""]) },
    ask(&["mvn", "--offline", "--batch-mode", "-Dmaven.repo.local=.", "a:a:0:a"], &["Cannot access"]),
    ask(&["gem", "sources"], &[""]),
];
/// Parts of the keys and the variables that name a registry.
const REGISTRY_WORDS: &[&str] = &["registry", "registries", "index", "mirror", "url", "goproxy", "source", "channel"];

/// The person's variables, and when their tools and those tools' files last changed.
type Settings = (Env, Vec<i64>);
type Finding = Shared<BoxFuture<'static, Vec<Target>>>;

/// Asking takes seconds, so answers are kept while the tools' settings stay the same.
#[derive(Default)]
pub struct Registries(Mutex<HashMap<Settings, Vec<Finding>>>);

/// The registries that the person's settings and variables name.
pub fn configured(env: &Env) -> Vec<String> {
    let is_about_registries = |key: &str| REGISTRY_WORDS.iter().any(|word| key.to_lowercase().contains(word));
    let is_a_tools = |name: &str| {
        ["NPM_", "YARN_", "BUN_", "COREPACK_", "PIP_", "UV_", "POETRY_", "CARGO_", "GOPROXY"]
            .iter()
            .any(|it| name.to_uppercase().starts_with(it))
    };
    let variables = env.iter().filter(|(name, _)| is_a_tools(name) && is_about_registries(name));
    let mut urls: Vec<String> = variables.flat_map(|(_, value)| urls_in(value)).map(Into::into).collect();
    for (_, _, text) in tool_settings::read_all(env) {
        for line in
            text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';']) && !line.starts_with("<!--"))
        {
            // A line that is only an address goes on a list above it.
            let before = line.split("http").next().unwrap_or_default();
            if is_about_registries(before) || before.trim_matches([' ', '-', '"', '\'']).is_empty() {
                urls.extend(urls_in(line).map(String::from));
            }
        }
    }
    urls
}

impl Inquiry {
    async fn urls(&self, env: &Env, path: &[PathBuf], empty: &Path) -> Option<Vec<String>> {
        let mut command = tokio::process::Command::new(find_program(self.argv[0], path).ok()?);
        let folder = tempfile::tempdir_in(empty).ok()?;
        command.args(&self.argv[1..]).current_dir(folder.path()).env_clear().envs(env).envs(self.env.iter().copied());
        command.env("PATH", std::env::join_paths(path).ok()?).env("COREPACK_ENABLE_NETWORK", "0");
        let output =
            tokio::time::timeout(TIMEOUT, command.stdin(Stdio::null()).kill_on_drop(true).output()).await.ok()?.ok()?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let mut urls = Vec::new();
        for line in said.lines().filter(|line| self.marks.iter().any(|mark| line.contains(mark))) {
            urls.extend(urls_in(line).take(if self.marks == [""] { usize::MAX } else { 1 }).map(String::from));
            // Go names its checksum database without a scheme.
            if self.argv[0] == "go" && line.contains('.') && !line.contains([':', ' ']) {
                urls.push(format!("https://{}", line.split('+').next().unwrap_or_default()));
            }
        }
        Some(urls)
    }
}

/// Where a registry says that its packages are.
async fn download_hosts(registry: &str, page: &str, env: &Env) -> Option<Vec<Target>> {
    let url = format!("{}/{page}", registry.trim_end_matches(page).trim_end_matches('/'));
    let client = Clients::default().get(&url, provider::Proxies::from_env(env)).ok()?;
    let text = client.get(&url).timeout(TIMEOUT).send().await.ok()?.error_for_status().ok()?.text().await.ok()?;
    // Cargo's page also names the address for publishing, which downloads do not need.
    let links = match serde_json::from_str::<serde_json::Value>(&text) {
        Ok(config) => config["dl"].as_str()?.to_owned(),
        Err(_) => text.split("href=").nth(1)?.to_owned(),
    };
    Some(urls_in(&links).take(1).filter_map(target_of).collect())
}

impl Registries {
    /// `path` holds the folders that no agent can write to. `empty` is a folder of `ws`'s own.
    pub async fn include(&self, target: &Target, env: &Env, path: &[PathBuf], empty: &Path) -> bool {
        if configured(env).iter().any(|url| target_of(url).as_ref() == Some(target)) {
            return !Proxies::of(env).includes(target);
        }
        // What a tool has by default is on the public web.
        if target.port != 443 || target.host == ws_pty::sandbox::LOOPBACK {
            return false;
        }
        let mut findings: FuturesUnordered<_> = self.findings(env, path, empty).into_iter().collect();
        while let Some(targets) = findings.next().await {
            if targets.contains(target) {
                return true;
            }
        }
        false
    }

    fn findings(&self, env: &Env, path: &[PathBuf], empty: &Path) -> Vec<Finding> {
        let mut env = env.clone();
        env.retain(|name, _| {
            !name.starts_with("WS_") && !["PWD", "SSH_AUTH_SOCK", "_", "SHLVL"].contains(&name.as_str())
        });
        let files = tool_settings::read_all(&env).map(|(path, ..)| path).chain(path.iter().cloned());
        let stamp = files.map(|file| file.metadata().map_or(0, |found| found.mtime())).collect();
        let mut kept = self.0.lock();
        if kept.len() >= MAX_KEPT {
            kept.clear();
        }
        let start = |inquiry: &'static Inquiry| {
            let (env, path, empty) = (env.clone(), path.to_owned(), empty.to_owned());
            let urls = tokio::spawn({
                let env = env.clone();
                async move { inquiry.urls(&env, &path, &empty).await.unwrap_or_default() }
            });
            let urls = urls.map(Result::unwrap_or_default).shared();
            let own = urls.clone().map(|urls| urls.iter().filter_map(|url| target_of(url)).collect());
            let downloads = tokio::spawn(async move {
                let Some((url, page)) = urls.await.into_iter().next().zip(inquiry.index_page) else {
                    return Vec::new();
                };
                download_hosts(&url, page, &env).await.unwrap_or_default()
            });
            [own.boxed().shared(), downloads.map(Result::unwrap_or_default).boxed().shared()]
        };
        kept.entry((env.clone(), stamp)).or_insert_with(|| INQUIRIES.iter().flat_map(start).collect()).clone()
    }
}
