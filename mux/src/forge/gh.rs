//! Calling GitHub through the person's `gh`, which has their login. It never runs in a checkout, so it runs no git there.

use std::process::{Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use ws_agent::safety::Env;

const PATIENCE: Duration = Duration::from_secs(60);
const ALLOW_ESCAPES: &str = "--allow-escape-sequences";
/// `gh` exits with this when it has no login.
const NOT_LOGGED_IN: i32 = 4;

#[derive(Clone)]
pub struct Gh {
    program: String,
    env: Env,
    host: String,
}

impl Gh {
    /// Gives `None` without a `gh`, and for a host that is not known to be GitHub. `env` has to have a trusted `PATH`.
    pub async fn find(env: Env, host: &str) -> Option<Self> {
        let program = which::which_in("gh", env.get("PATH"), "/").ok()?.display().to_string();
        let is_named = host == "github.com" || env.get("GH_HOST").is_some_and(|named| named == host);
        let gh = Self { program, env, host: host.into() };
        if is_named {
            return Some(gh);
        }
        // With these, `gh` would have a token for any host, and send it there.
        let mut asking = gh.clone();
        asking.env.retain(|name, _| !name.ends_with("_TOKEN"));
        let has_login = asking.run(&["auth", "token", "--hostname", host], "").await.ok()?.status.success();
        has_login.then_some(gh)
    }

    async fn run(&self, arguments: &[&str], input: &str) -> Result<Output> {
        let mut command = Command::new(&self.program);
        command.args(arguments).current_dir("/").env_clear().envs(&self.env).kill_on_drop(true);
        command.envs([("GH_PROMPT_DISABLED", "1"), ("GH_NO_UPDATE_NOTIFIER", "1"), ("NO_COLOR", "1")]);
        command.env_remove("GH_FORCE_TTY").env_remove("CLICOLOR_FORCE").env_remove("GH_DEBUG");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut stdin = child.stdin.take().context("gh takes no input")?;
        // If it ends without reading, its own words say why.
        let writing = async move { stdin.write_all(input.as_bytes()).await.is_ok() };
        let running = async { tokio::join!(child.wait_with_output(), writing).0 };
        Ok(tokio::time::timeout(PATIENCE, running).await.ok().context("GitHub did not answer in a minute")??)
    }

    async fn api(&self, arguments: &[&str], input: &str) -> Result<String> {
        let output = self.run(&[&["api", "--hostname", &self.host], arguments].concat(), input).await?;
        let said = String::from_utf8_lossy(&output.stderr);
        if output.status.code() == Some(NOT_LOGGED_IN) || said.contains("HTTP 401") {
            bail!("gh is not logged in to {}; run `gh auth login`", self.host);
        }
        if !output.status.success() {
            match said.trim().strip_prefix("gh: ") {
                Some(refusal) => bail!("GitHub says: {refusal}"),
                None => bail!("gh cannot reach {}: {}", self.host, said.trim()),
            }
        }
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }

    pub async fn graphql(&self, query: &str, variables: Value) -> Result<Value> {
        let request = json!({"query": query, "variables": variables}).to_string();
        let mut reply: Value = serde_json::from_str(&self.api(&["graphql", "--input", "-"], &request).await?)?;
        Ok(reply["data"].take())
    }

    /// `path` is one of the REST API.
    pub async fn get(&self, path: &str) -> Result<String> {
        match self.api(&[path], "").await {
            // A newer `gh` prints a log in colour only with this, which an older one does not know.
            Err(error) if error.to_string().contains(ALLOW_ESCAPES) => self.api(&[path, ALLOW_ESCAPES], "").await,
            result => result,
        }
    }
}
