//! The registries that the person's installed tools report as theirs.
//!
//! Each tool is asked in an empty folder, so that nothing in a project, which an agent can write, has a say.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::{BoxFuture, Shared};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use reqwest::Client;
use tracing::{debug, warn};
use ws_pty::sandbox::{LOOPBACK, Target};
use ws_sys::files::Stamp;

use super::{Proxies, target_of, urls_in};
use crate::safety::locate::find_program;
use crate::safety::{Env, tool_settings};

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_KEPT: usize = 64;
/// A proxy that no program can use, which makes a tool name the address that it wanted.
const NO_PROXY_AT_ALL: &str = "none://none";

/// A way to make a tool print its registries.
struct Inquiry {
    argv: &'static [&'static str],
    env: &'static [(&'static str, &'static str)],
    lines: Lines,
    /// A page of the registry's that links to where its packages are downloaded from.
    index_page: Option<&'static str>,
}

/// Where in a tool's output its registries are.
#[derive(Clone, Copy)]
enum Lines {
    /// Every URL is a registry.
    All,
    /// The first URL on each line that has one of these texts is a registry.
    With(&'static [&'static str]),
}

const fn ask(argv: &'static [&'static str], lines: Lines) -> Inquiry {
    Inquiry { argv, env: &[], lines, index_page: None }
}

const INQUIRIES: &[Inquiry] = &[
    ask(&["npm", "config", "get", "registry"], Lines::All),
    ask(&["pnpm", "config", "get", "registry"], Lines::All),
    ask(&["yarn", "config", "get", "registry"], Lines::All),
    Inquiry {
        index_page: Some("pip/"),
        env: &[("COLUMNS", "500")],
        ..ask(&["python3", "-I", "-m", "pip", "download", "--help"], Lines::With(&["Package Index"]))
    },
    Inquiry {
        index_page: Some("pip/"),
        ..ask(&["uv", "pip", "install", "--help"], Lines::With(&["default package index", "Python package index"]))
    },
    Inquiry {
        index_page: Some("pip/"),
        env: &[("https_proxy", "http://[::]:0"), ("no_proxy", "")],
        ..ask(&["poetry", "-vvv", "search", "pip"], Lines::With(&["/search", "/simple"]))
    },
    Inquiry {
        env: &[
            ("CARGO_HTTP_PROXY", NO_PROXY_AT_ALL),
            ("CARGO_NET_RETRY", "0"),
            ("CARGO_HOME", "."),
            ("RUSTUP_AUTO_INSTALL", "0"),
        ],
        index_page: Some("config.json"),
        ..ask(&["cargo", "info", "libc"], Lines::With(&["failed to download from"]))
    },
    Inquiry { env: &[("GOTOOLCHAIN", "local")], ..ask(&["go", "env", "GOPROXY", "GOSUMDB"], Lines::All) },
    ask(&["mvn", "--offline", "--batch-mode", "-Dmaven.repo.local=.", "a:a:0:a"], Lines::With(&["Cannot access"])),
    ask(&["gem", "sources"], Lines::All),
];
/// Parts of the keys and the variables that name a registry.
const REGISTRY_WORDS: &[&str] = &["registry", "registries", "index", "mirror", "url", "goproxy", "source", "channel"];
/// The variables of package managers start with one of these.
const TOOL_PREFIXES: &[&str] = &["NPM_", "YARN_", "BUN_", "COREPACK_", "PIP_", "UV_", "POETRY_", "CARGO_", "GOPROXY"];
/// These differ from one terminal to the next, and say nothing about registries.
const PASSING_VARIABLES: &[&str] = &["PWD", "SSH_AUTH_SOCK", "_", "SHLVL"];

/// Makes an HTTP client for a URL, which goes through the proxies that the variables name.
pub type MakeClient = fn(url: &str, env: &Env) -> Result<Client>;

/// All that the tools' answers depend on.
#[derive(PartialEq, Eq, Hash)]
struct Settings {
    env: Env,
    /// These are the stamps of the tools' settings files, and of the folders that the tools are in.
    stamps: Vec<Option<Stamp>>,
}

/// Some hosts that are being looked for, or have been found.
type Finding = Shared<BoxFuture<'static, Vec<Target>>>;

/// Asking takes seconds, so answers are kept while the tools' settings stay the same.
pub struct Registries {
    make_client: MakeClient,
    kept: Mutex<HashMap<Settings, Vec<Finding>>>,
}

/// The registries that the person's settings and variables name.
pub fn configured(env: &Env) -> Vec<String> {
    let is_about_registries = |key: &str| REGISTRY_WORDS.iter().any(|word| key.to_lowercase().contains(word));
    let mut urls = Vec::new();
    for (name, value) in env {
        let belongs_to_tool = TOOL_PREFIXES.iter().any(|prefix| name.to_uppercase().starts_with(prefix));
        if belongs_to_tool && is_about_registries(name) {
            urls.extend(urls_in(value).map(String::from));
        }
    }
    for file in tool_settings::read_all(env) {
        for line in file.text.lines().map(str::trim) {
            if line.starts_with(['#', ';']) || line.starts_with("<!--") {
                continue;
            }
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
    /// Runs the tool, and returns all that it prints. Returns `None` where it is not installed.
    async fn output(&self, env: &Env, path: &[PathBuf], empty: &Path) -> Result<Option<String>> {
        let Ok(program) = find_program(self.argv[0], path) else { return Ok(None) };
        let folder = tempfile::tempdir_in(empty)?;
        let mut command = tokio::process::Command::new(program);
        command.args(&self.argv[1..]).current_dir(folder.path()).env_clear().envs(env).envs(self.env.iter().copied());
        command.env("PATH", std::env::join_paths(path)?).env("COREPACK_ENABLE_NETWORK", "0");
        command.stdin(Stdio::null()).kill_on_drop(true);
        let output = tokio::time::timeout(TIMEOUT, command.output()).await??;
        Ok(Some(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()))
    }

    async fn urls(&self, env: &Env, path: &[PathBuf], empty: &Path) -> Vec<String> {
        let output = match self.output(env, path, empty).await {
            Ok(output) => output.unwrap_or_default(),
            Err(error) => {
                debug!(%error, tool = self.argv[0], "a tool cannot be asked for its registries");
                return Vec::new();
            }
        };
        let mut urls = Vec::new();
        for line in output.lines() {
            match self.lines {
                Lines::All => urls.extend(urls_in(line).map(String::from)),
                Lines::With(marks) if marks.iter().any(|mark| line.contains(mark)) => {
                    urls.extend(urls_in(line).take(1).map(String::from));
                }
                Lines::With(_) => {}
            }
            // Go names its checksum database without a scheme.
            if self.argv[0] == "go" && line.contains('.') && !line.contains([':', ' ']) {
                urls.push(format!("https://{}", line.split('+').next().unwrap_or_default()));
            }
        }
        urls
    }

    /// Starts to find the tool's registries, and then where the first of them keeps its packages.
    fn start(&'static self, env: &Env, path: &[PathBuf], empty: &Path, make_client: MakeClient) -> Vec<Finding> {
        let urls = {
            let env = env.clone();
            let path = path.to_owned();
            let empty = empty.to_owned();
            in_background(async move { self.urls(&env, &path, &empty).await })
        };
        let registries = urls.clone().map(|urls| urls.iter().filter_map(|url| target_of(url)).collect());
        let env = env.clone();
        let downloads = in_background(async move {
            let Some(page) = self.index_page else { return Vec::new() };
            let Some(registry) = urls.await.into_iter().next() else { return Vec::new() };
            let host = download_host(&registry, page, &env, make_client).await;
            if host.is_none() {
                debug!(tool = self.argv[0], "a registry does not say where its packages are");
            }
            Vec::from_iter(host)
        });
        vec![registries.boxed().shared(), downloads]
    }
}

/// The work goes on even when nobody waits for it, so that its answer is there the next time.
fn in_background<T: Clone + Send + Sync + 'static>(
    work: impl Future<Output = Vec<T>> + Send + 'static,
) -> Shared<BoxFuture<'static, Vec<T>>> {
    let found = tokio::spawn(work).map(|ended| {
        ended.unwrap_or_else(|error| {
            warn!(task = %error.id(), "the search for a registry ended early");
            Vec::new()
        })
    });
    found.boxed().shared()
}

/// Where a registry says that its packages are.
async fn download_host(registry: &str, page: &str, env: &Env, make_client: MakeClient) -> Option<Target> {
    let url = format!("{}/{page}", registry.trim_end_matches(page).trim_end_matches('/'));
    let client = make_client(&url, env).ok()?;
    let response = client.get(&url).timeout(TIMEOUT).send().await.ok()?;
    let text = response.error_for_status().ok()?.text().await.ok()?;
    // Cargo's page also names the address for publishing, which downloads do not need.
    let links = match serde_json::from_str::<serde_json::Value>(&text) {
        Ok(config) => config["dl"].as_str()?.to_owned(),
        Err(_) => text.split("href=").nth(1)?.to_owned(),
    };
    target_of(urls_in(&links).next()?)
}

impl Registries {
    pub fn new(make_client: MakeClient) -> Self {
        Self { make_client, kept: Mutex::default() }
    }

    /// Tells whether `target` is one of the person's registries.
    ///
    /// `path` holds the folders that no agent can write to. `empty` is a folder of `ws`'s own.
    pub async fn include(&self, target: &Target, env: &Env, path: &[PathBuf], empty: &Path) -> bool {
        if configured(env).iter().any(|url| target_of(url).as_ref() == Some(target)) {
            return !Proxies::of(env).includes(target);
        }
        // What a tool has by default is on the public web.
        if target.port != 443 || target.host == LOOPBACK {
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
        env.retain(|name, _| !name.starts_with("WS_") && !PASSING_VARIABLES.contains(&name.as_str()));
        let mut stamps: Vec<_> = tool_settings::read_all(&env).iter().map(|file| Stamp::at(&file.path)).collect();
        stamps.extend(path.iter().map(|folder| Stamp::at(folder)));
        let mut kept = self.kept.lock();
        if kept.len() >= MAX_KEPT {
            kept.clear();
        }
        let findings = kept.entry(Settings { env, stamps }).or_insert_with_key(|settings| {
            INQUIRIES.iter().flat_map(|inquiry| inquiry.start(&settings.env, path, empty, self.make_client)).collect()
        });
        findings.clone()
    }
}
