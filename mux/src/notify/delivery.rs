//! Taking an alert to the screens, the desktop, and a person's command and webhook.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use ws_agent::provider::Proxies;
use ws_api::session::AlertRaised;
use ws_log::clip;
use ws_log::{SessionId, event};
use ws_sys::System;

use super::{Notifier, Reason};
use crate::logged::Logged;
use crate::sessions::name_of;
use ws_api::Env;
use ws_api::session::Alert;

const PATIENCE: Duration = Duration::from_secs(20);
const WEBHOOK_TRIES: u32 = 3;
const MAX_TEXT_CHARS: usize = 1000;

impl Notifier {
    /// A command or a webhook that fails becomes a notice in the session.
    pub(super) async fn deliver(&self, session: SessionId, reason: Reason) -> Result<()> {
        let alert = self.alert(session, reason).await?;
        // With no good config, the screens and the desktop still hear.
        let config = self.core.config(session).unwrap_or_default();
        let env = self.core.environments.for_person(session).unwrap_or_default();
        let on_screens = async {
            let wants_desktop = config.notify.desktop;
            let mut is_on_desktop = wants_desktop && is_at_desktop(&env);
            if is_on_desktop && !self.is_desktop_claimed() {
                is_on_desktop = show_on_desktop(&alert, &env).await.or_debug("not on the desktop").is_some();
            }
            let raised = AlertRaised { alert: alert.clone(), is_on_desktop, wants_desktop };
            self.for_screens.send(raised).or_debug("no screen is open");
        };
        let by_command = async {
            let Some(line) = &config.notify.command else { return Ok(()) };
            let json = ws_pty::wire::to_line(&alert)?;
            run(ws_sys::shell::command(line).into(), &env, &json).await.context("The notify command failed")
        };
        let by_webhook = async {
            let Some(url) = &config.notify.webhook else { return Ok(()) };
            self.post(url, &alert, &env).await.context("The notify webhook failed")
        };
        let ((), commanded, posted) = tokio::join!(on_screens, by_command, by_webhook);
        for result in [commanded, posted] {
            if let Err(error) = result {
                self.core.notice_once(session, format!("{error:#}"))?;
            }
        }
        Ok(())
    }

    async fn alert(&self, session: SessionId, reason: Reason) -> Result<Alert> {
        let mask = self.core.fresh_mask(session).await?;
        Ok(Alert {
            event: reason.kind,
            session,
            name: self.core.read(session, |ledger| mask.text(&ledger.name).into())?,
            agent: self.core.read(reason.agent, name_of)?,
            cwd: self.core.place(reason.agent)?.cwd,
            text: clip(&mask.text(&reason.words), MAX_TEXT_CHARS),
            at: event::now(),
        })
    }

    /// An error leaves the address out, since that is often the secret.
    async fn post(&self, url: &str, alert: &Alert, env: &Env) -> Result<()> {
        let client = self.http.get(url, Proxies::from_env(env)).ok().context("its address cannot be used")?;
        let mut tries = 0;
        loop {
            tries += 1;
            match client.post(url).timeout(PATIENCE).json(alert).send().await.and_then(|it| it.error_for_status()) {
                Ok(_) => return Ok(()),
                Err(error) if tries == WEBHOOK_TRIES => return Err(error.without_url().into()),
                Err(_) => tokio::time::sleep(Duration::from_millis(250 << tries)).await,
            }
        }
    }
}

/// `env` is that of the person's terminal, which over SSH has no display.
fn is_at_desktop(env: &Env) -> bool {
    System::is_macos() || ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| env.contains_key(*name))
}

async fn show_on_desktop(alert: &Alert, env: &Env) -> Result<()> {
    System::require_unix("a notification on the desktop")?;
    let mut command;
    if System::is_macos() {
        let script = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
        command = Command::new("osascript");
        command.args(["-e", script, "--", &alert.title(), &alert.text]);
    } else {
        // The body is markup, with backslash escapes.
        let body = alert.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\\', "\\\\");
        command = Command::new("notify-send");
        command.args(["--app-name=ws", "--", &alert.title(), &body]);
    }
    run(command, env, &[]).await
}

async fn run(mut command: Command, env: &Env, input: &[u8]) -> Result<()> {
    command.env_clear().envs(env).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.kill_on_drop(true).spawn()?;
    let running = async {
        if let Some(mut stdin) = child.stdin.take() {
            stdin.write_all(input).await.or_debug("the notify command does not read its input");
        }
        child.wait().await
    };
    let status = tokio::time::timeout(PATIENCE, running).await.ok().context("it did not end")??;
    ensure!(status.success(), "{status}");
    Ok(())
}
