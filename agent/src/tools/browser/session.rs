//! The life of an agent's browser around a call: starting it, bounding the wait, and ending one that hangs.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::time::timeout;
use ws_log::event::{CallStatus, ToolResult};

use super::{Action, BrowserCall, HELP, permission};
use crate::browser::{Browser, BrowserSeat, ChromiumSandbox, Installation};
use crate::host::Host;
use crate::safety::policy::Policy;

const PATIENCE: Duration = Duration::from_secs(45);

/// Gives `None` if `work` takes too long. Its time starts again once a person has answered what held it up.
async fn patiently<T>(host: &dyn Host, work: impl Future<Output = T>) -> Option<T> {
    let mut ledger = host.ledger();
    let giving_up = async {
        while let Ok(true) =
            timeout(PATIENCE, async { ledger.wait_for(|it| it.access.is_blocked()).await.is_ok() }).await
        {
            if ledger.wait_for(|it| !it.access.is_blocked()).await.is_err() {
                break;
            }
        }
    };
    tokio::select! {
        done = work => Some(done),
        () = giving_up => None,
    }
}

async fn launch(host: &dyn Host, policy: &Policy, seat: &BrowserSeat) -> Result<Browser> {
    let installation = if policy.confinement.is_some() { Installation::InConfinement } else { Installation::OnHost };
    let start = async |sandbox| {
        let program = seat.program(&policy.place.cwd, installation, sandbox)?;
        let (process, pipes) = host.start_program(program, Some(policy)).await?;
        seat.launched(process, pipes).await
    };
    match start(ChromiumSandbox::On).await {
        // Ours still holds it then.
        Err(_) if installation == Installation::InConfinement => start(ChromiumSandbox::Off).await,
        started => started,
    }
}

impl BrowserCall {
    /// Call this only once the policy has allowed it.
    pub async fn carry_out(&self, host: &dyn Host) -> Result<ToolResult> {
        if self.action == Action::Help {
            return Ok(ToolResult::new(CallStatus::Done, HELP.trim_end()));
        }
        let policy = Arc::new(host.policy().await?);
        let seat = host.browser(&policy)?;
        let mut running = seat.lease().await;
        if self.action == Action::Close {
            *running = None;
            return Ok(ToolResult::new(CallStatus::Done, "Closed."));
        }
        let Some(outcome) = patiently(host, self.in_browser(host, &policy, &seat, &mut running)).await else {
            *running = None;
            bail!("the page has not answered for {} seconds, so the browser was closed", PATIENCE.as_secs());
        };
        let mut result =
            outcome.unwrap_or_else(|error| ToolResult::new(CallStatus::Failed, format!("Error: {error:#}")));
        let mut notes = running.as_ref().map(Browser::take_notes).unwrap_or_default();
        notes.extend(host.take_refusals());
        for note in notes {
            result.output += &format!("\n[{note}]");
        }
        Ok(result)
    }

    async fn in_browser(
        &self,
        host: &dyn Host,
        policy: &Arc<Policy>,
        seat: &BrowserSeat,
        running: &mut Option<Browser>,
    ) -> Result<ToolResult> {
        let is_attached = running.as_ref().is_some_and(|browser| browser.attached_to().is_some());
        if self.action == Action::Attach {
            let address = self.debugging_address()?;
            *running = Some(Browser::attach(&address).await.with_context(|| format!("cannot attach to {address}"))?);
        } else {
            let is_as_judged = is_attached == self.is_judged_as_attached.load(Ordering::Relaxed);
            ensure!(is_as_judged, "the browser has changed since this call was allowed; try again");
            if running.take_if(|browser| browser.has_ended()).is_some() && is_attached {
                bail!("the user's browser has gone; attach again, or open the page in your own");
            }
        }
        if running.is_none() && self.action == Action::Open {
            *running = Some(launch(host, policy, seat).await?);
        }
        let browser = running.as_mut().context("no page is open; use the action open")?;
        let opened = if self.action == Action::Open { Some(self.page_url(policy)?) } else { None };
        browser.set_gate(permission::gate(policy.clone(), opened, browser.attached_to().is_some()));
        self.perform(browser, policy).await
    }
}
