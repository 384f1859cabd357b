//! The life of an agent's process: starting it or finding it again, having a person sign in, and what a failure leaves.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tracing::warn;
use ws_log::event::Event;
use ws_log::ledger::Ledger;

use super::Driver;
use crate::Progress;
use crate::outside::acp::channel::{Channel, stderr_tail};
use crate::outside::acp::handshake::NotSignedIn;
use crate::outside::acp::{AcpHost, handshake};
use crate::outside::{self, Choice};

const STORE_RETRY: Duration = Duration::from_secs(1);

/// Starts the agent or finds it again, and serves it until its process is gone.
pub async fn drive(host: Arc<dyn AcpHost>) {
    loop {
        let mut channel = None;
        let Err(error) = converse(&host, &mut channel).await else {
            host.pipes().quit().await;
            return;
        };
        // When it is the store that fails, the agent is left running and its lines are heard again.
        if let Err(error) = host.record_heard(Vec::new(), host.heard()) {
            warn!(%error, "an outside agent's events cannot be stored");
            tokio::time::sleep(STORE_RETRY).await;
            continue;
        }
        let mut failure = format!("{error:#}");
        if let Some(line) = channel.as_ref().and_then(|channel| channel.last_junk.as_ref()) {
            failure += &format!("\nIt printed: {line}");
        }
        // This drops the connection to the keeper, before that is asked to quit.
        let ending = channel.map(|channel| channel.ending).unwrap_or_default();
        let ending_at_quit = host.pipes().quit().await;
        failure += &stderr_tail(&ending.unwrap_or(ending_at_quit));
        let command = host.ledger().borrow().outside.sign_in_command.clone();
        match command.filter(|_| error.is::<NotSignedIn>()) {
            Some(command) => {
                let needed = outside::Event::SignInNeeded { command, failure };
                store(&*host, || vec![Event::Outside(needed.clone())]).await;
            }
            None => return store(&*host, || giving_up(&*host, &failure)).await,
        }
    }
}

async fn store(host: &dyn AcpHost, events: impl Fn() -> Vec<Event>) {
    while let Err(error) = host.record_heard(events(), host.heard()) {
        warn!(%error, "an outside agent's failure cannot be stored");
        tokio::time::sleep(STORE_RETRY).await;
    }
}

/// Leaves the agent with nothing to do, so that a failure is not tried again unasked.
fn giving_up(host: &dyn AcpHost, failure: &str) -> Vec<Event> {
    let own = host.ledger().borrow().outside.clone();
    let mut events = vec![Event::Outside(outside::Event::GaveUp)];
    // A choice may be what ended the agent. One that it never got holds for its next start.
    if let Some(Choice { id: last_choice, .. }) = own.choices.last()
        && own.is_connected
    {
        events.push(Event::Outside(outside::Event::Offered { offer: own.offer.clone(), settled: Some(*last_choice) }));
    }
    if own.handed.is_some() {
        events.push(Event::Outside(outside::Event::Returned { stop: None, failure: Some(failure.into()) }));
    }
    // No turn is waiting that would show the failure.
    if own.handed.is_none_or(|handed| handed.is_cancelled) {
        events.push(Event::Notice { text: failure.into() });
    }
    events
}

async fn converse(host: &Arc<dyn AcpHost>, channel: &mut Option<Channel>) -> Result<()> {
    let profile = host.profile()?;
    let pipes = host.pipes();
    let own = host.ledger().borrow().outside.clone();
    let is_running = own.is_connected && pipes.is_alive();
    if !is_running {
        pipes.quit().await;
        if own.handed.is_some_and(|handed| handed.is_delivered) {
            host.record(Event::Outside(outside::Event::CutOff))?;
            bail!("{} is gone, as after a reboot, and what it did last is unknown", profile.name);
        }
        if let Some(sign_in) = own.sign_in
            && !has_signed_in(&**host).await?
        {
            bail!(sign_in.failure);
        }
        host.record(Event::Outside(outside::Event::Launched))?;
        host.show(Progress::Delayed(format!("starting {}", profile.name)));
        host.launch().await?;
    }
    let link = pipes.connect().await.with_context(|| format!("{} could not be started", profile.name))?;
    let channel = channel.insert(Channel::new(link, &profile.name));
    if !is_running {
        handshake::connect(&**host, channel, &profile).await?;
    }
    host.show(Progress::Started);
    let mut driver = Driver::new(host.clone(), profile, channel)?;
    let ended = driver.run().await;
    if driver.channel.ending.is_some() {
        driver.store_drafts()?;
    }
    ended
}

/// The wait ends early if the turn is interrupted, or if nobody is there to ask.
async fn has_signed_in(host: &dyn AcpHost) -> Result<bool> {
    let is_pointless = |ledger: &Ledger| {
        ledger.outside.handed.as_ref().is_some_and(|handed| handed.is_cancelled)
            || ledger.turn.as_ref().is_some_and(|turn| turn.unattended)
    };
    let mut ledger = host.ledger();
    tokio::select! {
        biased;
        _ = async { ledger.wait_for(is_pointless).await.is_ok() } => Ok(false),
        signed_in = host.sign_in() => signed_in,
    }
}
