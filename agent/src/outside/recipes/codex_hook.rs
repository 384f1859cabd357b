//! Codex's `PreToolUse` hook, which holds each command to `ws`'s rules.
//!
//! The shim cannot do that alone: a model may name another shell, such as `sh`, which reads no start-up file.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::outside::shim;
use crate::outside::watch::text;
use crate::safety::Env;

/// The first argument that makes `ws` this hook.
pub const ARGUMENT: &str = "__codex-hook";
/// Its adapter takes settings from this variable, as JSON.
pub(super) const SETTINGS: &str = "CODEX_CONFIG";

/// Codex's name for the first hook that is given on its command line.
const KEY: &str = "/<session-flags>/config.toml:pre_tool_use:0:0";
/// A person may be asked meanwhile.
const PATIENCE_SECONDS: u32 = 7 * 24 * 60 * 60;
/// With this status, Codex gives the model what the hook printed in the place of a result.
const BLOCKED: u8 = 2;

/// What the hook asks at its door. The answer is empty, or says why the command may not run.
#[derive(Serialize, Deserialize)]
pub struct PlannedCommand {
    pub command: String,
    pub call: Option<String>,
}

fn handler() -> Value {
    json!({"async": false, "command": shim::hook_command(ARGUMENT), "timeout": PATIENCE_SECONDS, "type": "command"})
}

/// Codex runs a hook only if its settings have this hash of it. So this hook is trusted, and no other is.
fn trusted_hash() -> String {
    let with_sorted_keys = json!({"event_name": "pre_tool_use", "hooks": [handler()], "matcher": "Bash"});
    format!("sha256:{}", crate::sha256(with_sorted_keys.to_string().as_bytes()))
}

/// Gives the person's own [`SETTINGS`] with the hook in them, unless those have hooks already.
pub(super) fn settings(env: &Env) -> String {
    let own = env.get(SETTINGS).and_then(|json| serde_json::from_str::<Value>(json).ok());
    let mut settings = own.filter(Value::is_object).unwrap_or(json!({}));
    if settings.get("hooks").is_none() {
        let hooks = json!([{"matcher": "Bash", "hooks": [handler()]}]);
        settings["hooks"] = json!({"PreToolUse": hooks, "state": {KEY: {"trusted_hash": trusted_hash()}}});
    }
    settings.to_string()
}

/// The same for its own interface, which takes TOML.
pub(super) fn arguments() -> Vec<String> {
    let handler = format!("{{type='command',command='{}',timeout={PATIENCE_SECONDS}}}", shim::hook_command(ARGUMENT));
    let hooks = format!("hooks.PreToolUse=[{{matcher='Bash',hooks=[{handler}]}}]");
    let trust = format!("hooks.state={{'{KEY}'={{trusted_hash='{}'}}}}", trusted_hash());
    vec!["-c".into(), hooks, "-c".into(), trust]
}

pub fn run() -> Result<ExitCode> {
    let input: Value = serde_json::from_reader(std::io::stdin().lock())?;
    let door = PathBuf::from(std::env::var_os(shim::DOOR).context("this mode is for ws's own use")?);
    let command = text(&input["tool_input"]["command"]);
    let wish = json!({"run": PlannedCommand { command, call: input["tool_use_id"].as_str().map(String::from) }});
    let refusal = match shim::with_patience(|| ws_pty::relay::ask(&door, wish.clone())) {
        Ok(refusal) => refusal.unwrap_or_default(),
        Err(error) => format!("{error:#}"),
    };
    if refusal.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    eprintln!("{refusal}");
    Ok(BLOCKED.into())
}
