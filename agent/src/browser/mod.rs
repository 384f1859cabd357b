//! A browser that an agent drives, through Chromium's DevTools protocol.
//!
//! Our own Chromium runs on pipes in the agent's confinement, so no port is open and it reaches what commands do. An
//! attached one is the person's, and nothing confines it.
//!
//! `launch` and `attach` make a `connection`, whose events go to the `journal`. `page` and `input` act, and `outline` reads.

mod attach;
mod connection;
mod input;
mod journal;
mod launch;
mod outline;
mod page;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use self::connection::Connection;
pub use self::input::Input;
pub use self::journal::Gate;
pub use self::launch::{ChromiumSandbox, Installation};
use crate::provider::{elements, text_at};
use crate::safety::piped::Process;
use crate::safety::slot::{Lease, Slot};

/// A call gets this answer, and has done nothing, while one page gives way to the next.
const BETWEEN_PAGES: &str = "Not attached to an active page";
const MAX_TRIES: u32 = 100;
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// The browser that agents use.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BrowserConfig {
    /// Chromium, or a browser built on it. Without it, the first that is installed.
    pub program: Option<String>,
    /// A browser ends after this long without a call.
    pub idle_seconds: NonZeroU32,
}

impl Default for BrowserConfig {
    fn default() -> Self {
        Self { program: None, idle_seconds: NonZeroU32::new(600).unwrap_or(NonZeroU32::MIN) }
    }
}

/// An agent's browser, whether or not one runs.
pub struct BrowserSeat {
    pub slot: Slot<Option<Browser>>,
    pub config: BrowserConfig,
    /// This tells its profile from those of other agents.
    pub name: String,
    /// A browser on the host is looked for only in these folders, which no agent can write to.
    pub trusted_path: Vec<PathBuf>,
    /// A browser on the host keeps its profile in here.
    pub temp: PathBuf,
}

impl BrowserSeat {
    pub async fn lease(&self) -> Lease<Option<Browser>> {
        self.slot.lease(Duration::from_secs(self.config.idle_seconds.get().into())).await
    }
}

pub struct Browser {
    connection: Arc<Connection>,
    origin: Origin,
    /// The tab that calls act on.
    tab: Tab,
}

enum Origin {
    Launched {
        _process: Box<Process>,
        /// Only the tabs of this context have a network.
        context: String,
    },
    Attached {
        address: String,
    },
}

#[derive(Clone, Default)]
struct Tab {
    /// This is the id of its main frame too.
    target: String,
    session: String,
}

impl Browser {
    async fn with_new_tab(connection: Connection, origin: Origin) -> Result<Self> {
        let mut browser = Self { connection: Arc::new(connection), origin, tab: Tab::default() };
        let mut wanted = json!({"url": "about:blank"});
        if let Origin::Launched { context, .. } = &browser.origin {
            wanted["browserContextId"] = context.as_str().into();
        }
        let made = browser.connection.call(None, "Target.createTarget", wanted).await?;
        browser.turn_to(text_at(&made, "targetId")).await?;
        Ok(browser)
    }

    /// The address of the person's browser, if this is that.
    pub fn attached_to(&self) -> Option<&str> {
        match &self.origin {
            Origin::Attached { address } => Some(address),
            Origin::Launched { .. } => None,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.connection.is_closed()
    }

    /// Sets which pages and files it may load from now on.
    pub fn set_gate(&self, gate: Gate) {
        self.connection.journal.lock().gate = Some(gate);
    }

    async fn call(&self, method: &str, parameters: Value) -> Result<Value> {
        let mut tries = 1;
        loop {
            match self.connection.call(Some(&self.tab.session), method, parameters.clone()).await {
                Err(error) if tries < MAX_TRIES && error.to_string().ends_with(BETWEEN_PAGES) => tries += 1,
                answered => return answered,
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    async fn turn_to(&mut self, target: String) -> Result<()> {
        let attaching = json!({"targetId": target, "flatten": true});
        let session = text_at(&self.connection.call(None, "Target.attachToTarget", attaching).await?, "sessionId");
        let last = std::mem::replace(&mut self.tab, Tab { target, session });
        self.connection.journal.lock().follow(self.tab.clone());
        if !last.session.is_empty() {
            self.connection.send(None, "Target.detachFromTarget", json!({"sessionId": last.session}));
        }
        for method in ["Page.enable", "Runtime.enable", "Log.enable", "Network.enable", "Inspector.enable"] {
            self.call(method, json!({})).await?;
        }
        self.call("Page.bringToFront", json!({})).await?;
        match self.origin {
            // The person's other tabs must not wait for us.
            Origin::Attached { .. } => self.call("Fetch.enable", journal::gated_requests()).await.map(drop),
            Origin::Launched { .. } => self.resize(1280, 800).await,
        }
    }

    async fn pages(&self) -> Result<Vec<Value>> {
        let targets = self.connection.call(None, "Target.getTargets", json!({})).await?;
        let mut pages: Vec<_> = elements(&targets["targetInfos"]).filter(|it| it["type"] == "page").cloned().collect();
        pages.sort_by_key(|page| text_at(page, "targetId"));
        Ok(pages)
    }

    /// Lists the tabs, each after its number.
    pub async fn tabs(&self) -> Result<String> {
        let mut lines = Vec::new();
        for (index, page) in self.pages().await?.iter().enumerate() {
            let mark = if page["targetId"] == *self.tab.target { " (current)" } else { "" };
            lines.push(format!("{}{mark} {} {}", index + 1, page["title"], ws_log::clip(&text_at(page, "url"), 300)));
        }
        Ok(lines.join("\n"))
    }

    pub async fn turn_to_tab(&mut self, number: usize) -> Result<()> {
        let pages = self.pages().await?;
        let page = pages.get(number.wrapping_sub(1)).with_context(|| format!("there is no tab {number}"))?;
        self.turn_to(text_at(page, "targetId")).await
    }

    /// Goes to the tab that the page has just opened, or to another if it has closed itself. Tells whether it moved.
    async fn follow_new_tab(&mut self, known: &[Value]) -> Result<bool> {
        let pages = self.pages().await?;
        let is_new = |page: &&Value| known.iter().all(|old| old["targetId"] != page["targetId"]);
        let mut next = pages.iter().filter(is_new).find(|page| page["openerId"] == *self.tab.target);
        if pages.iter().all(|page| page["targetId"] != *self.tab.target) {
            let closed = known.iter().find(|page| page["targetId"] == *self.tab.target);
            next = pages.iter().find(|page| closed.is_some_and(|closed| closed["openerId"] == page["targetId"]));
        }
        let Some(next) = next else { return Ok(false) };
        self.turn_to(text_at(next, "targetId")).await?;
        Ok(true)
    }
}
