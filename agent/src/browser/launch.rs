//! Starting a Chromium of our own, which sends nothing that its pages do not ask for.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead, FramedWrite};

use super::connection::{Connection, MAX_MESSAGE_BYTES};
use super::journal::{self, Dialogs, Journal};
use super::{Browser, BrowserSeat, Origin, text_at};
use crate::safety::Env;
use crate::safety::piped::{Pipes, Process, Program, last_words, read_tail};

const KNOWN_BROWSERS: &[&str] = &[
    "chromium",
    "google-chrome-stable",
    "google-chrome",
    "chromium-browser",
    "chrome-headless-shell",
    "microsoft-edge",
    "brave-browser",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
];
const HOW_TO_GET_ONE: &str = "The user can install one: `apt install chromium` on Debian, `dnf install chromium` on Fedora, \
    or Google Chrome on Ubuntu and macOS. `program` under [browser] in ws's config names any other";
/// The status with which the script says that it has found no browser.
const NOT_FOUND: u8 = 127;
const EXIT_PATIENCE: Duration = Duration::from_secs(2);

const OPTIONS: &[&str] = &[
    "--headless",
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--mute-audio",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--password-store=basic",
    "--use-mock-keychain",
    // No list of options stops all the background traffic of every version. So the browser gets a proxy that does not
    // exist, and only the context of the agent's tabs gets a way out.
    "--proxy-server=nowhere.invalid:1",
    "--host-resolver-rules=MAP nowhere.invalid ~NOTFOUND",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-component-extensions-with-background-pages",
    "--disable-extensions",
    "--disable-default-apps",
    "--disable-sync",
    "--disable-breakpad",
    "--disable-domain-reliability",
    "--disable-client-side-phishing-detection",
    "--disable-quic",
    "--no-pings",
    // The first of these would ask their makers about a page. Without the last two, frames are in their page's outline.
    "--disable-features=AutofillServerCommunication,OptimizationHints,Translate,MediaRouter,HttpsUpgrades,\
     BackForwardCache,IsolateOrigins,IsolateSandboxedIframes",
    "--disable-site-isolation-trials",
];

/// Whether Chromium puts its pages into a sandbox of its own, which not every system lets it make inside ours.
#[derive(Clone, Copy, PartialEq)]
pub enum ChromiumSandbox {
    On,
    Off,
}

/// Where a browser is looked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Installation {
    InConfinement,
    OnHost,
}

impl BrowserSeat {
    pub fn program(&self, cwd: &Path, place: Installation, sandbox: ChromiumSandbox) -> Result<Program> {
        ws_sys::System::require_unix("the browser tool")?;
        let mut argv = Vec::from([ws_sys::shell::POSIX_SHELL, "-c", include_str!("launch.sh"), "ws"].map(String::from));
        argv.extend(OPTIONS.iter().map(|option| option.to_string()));
        if sandbox == ChromiumSandbox::Off {
            argv.push("--no-sandbox".into());
        }
        let browsers = self.config.program.clone().unwrap_or_else(|| KNOWN_BROWSERS.join("\n"));
        let mut env = Env::from([("WS_BROWSERS".into(), browsers), ("WS_BROWSER_NAME".into(), self.name.clone())]);
        if place == Installation::OnHost {
            env.insert("PATH".into(), std::env::join_paths(&self.trusted_path)?.to_string_lossy().into());
            env.insert("WS_BROWSER_FOLDER".into(), self.temp.display().to_string());
        }
        Ok(Program { argv, cwd: cwd.into(), env, only_reads_project: true })
    }

    /// Takes over a program that [`Self::program`] has described.
    pub async fn launched(&self, mut process: Process, pipes: Pipes) -> Result<Browser> {
        let Pipes { stdin, stdout, stderr } = pipes;
        let complaints = tokio::spawn(read_tail(stderr));
        let codec = || AnyDelimiterCodec::new_with_max_length(vec![0], vec![0], MAX_MESSAGE_BYTES);
        let frames = FramedRead::new(stdout, codec()).take_while(|frame| std::future::ready(frame.is_ok()));
        let mut incoming = frames.map(|frame| Vec::from(frame.unwrap_or_default()));
        let proxy = String::from_utf8(incoming.next().await.unwrap_or_default())?;
        let exceptions = String::from_utf8(incoming.next().await.unwrap_or_default())?;
        let connection = Connection::new(incoming, FramedWrite::new(stdin, codec()), Journal::new(Dialogs::Accept));
        match connection.call(None, "Target.createBrowserContext", network_of_tabs(&proxy, &exceptions)).await {
            Ok(made) => {
                let context = text_at(&made, "browserContextId");
                let no_downloads = json!({"behavior": "deny", "browserContextId": context});
                connection.call(None, "Browser.setDownloadBehavior", no_downloads).await?;
                connection.call(None, "Fetch.enable", journal::gated_requests()).await?;
                Browser::with_new_tab(connection, Origin::Launched { _process: Box::new(process), context }).await
            }
            Err(error) if !connection.is_closed() => Err(error),
            Err(_) => {
                if let Ok(Ok(NOT_FOUND)) = tokio::time::timeout(EXIT_PATIENCE, process.wait()).await {
                    let name = self.config.program.as_deref().unwrap_or("Chromium or Chrome");
                    bail!(
                        "no browser is installed where this session's commands can see it: it needs {name}. {HOW_TO_GET_ONE}"
                    );
                }
                drop(process);
                let said =
                    tokio::time::timeout(EXIT_PATIENCE, complaints).await.context("the browser did not start")??;
                bail!("the browser did not start: {}", last_words(&said))
            }
        }
    }
}

/// Chromium takes no login in a proxy's address, and a domain's hosts only after a star.
fn network_of_tabs(proxy: &str, exceptions: &str) -> Value {
    let (scheme, rest) = proxy.split_once("://").unwrap_or(("http", proxy));
    let address = rest.rsplit('@').next().unwrap_or_default().trim_end_matches('/');
    if address.is_empty() {
        return json!({"proxyServer": "direct://"});
    }
    let mut direct = Vec::new();
    for entry in exceptions.split([',', ' ']).filter(|entry| !entry.is_empty()) {
        direct.extend([entry.to_owned(), format!("*.{}", entry.trim_start_matches(['*', '.']))]);
    }
    let scheme = scheme.replace("socks5h", "socks5");
    json!({"proxyServer": format!("{scheme}://{address}"), "proxyBypassList": direct.join(",")})
}
