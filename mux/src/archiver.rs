//! Takes sessions that are at rest out of memory, so that the server's size and its start do not grow with their number.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use ws_log::SessionId;

use crate::core::{CURRENT_SESSIONS, Core};
use crate::logged::Logged;
use crate::store::Archived;
use crate::subjects::Subjects;

const SWEEP_GAP: Duration = Duration::from_secs(1);
/// Other work gets its turn after this many.
const SESSIONS_PER_STEP: usize = 20;

pub async fn keep_archiving(subjects: Arc<Subjects>) {
    let mut changes = subjects.core.subscribe();
    loop {
        tokio::time::sleep(SWEEP_GAP).await;
        changes.mark_unchanged();
        subjects.core.find_used_ids_ahead().await;
        sweep(&subjects).await.or_warn("old sessions stay in memory");
        if subjects.core.unload_unused() == 0 && changes.changed().await.is_err() {
            return;
        }
    }
}

async fn sweep(subjects: &Subjects) -> Result<()> {
    let core = &subjects.core;
    let old: Vec<_> = core.current_summaries().into_iter().skip(CURRENT_SESSIONS).collect();
    for step in old.chunks(SESSIONS_PER_STEP) {
        // On a full disk the little room that is left is for removing things.
        if core.is_stopping() || core.is_disk_full() {
            break;
        }
        let busy = busy_sessions(subjects);
        let mut archived = Vec::new();
        for summary in step {
            // It may have been removed or taken up again while other work had its turn.
            let is_unchanged = core.is_loaded(summary.id) && core.summary(summary.id)? == *summary;
            if is_unchanged && !busy.contains(&summary.id) && is_at_rest(core, summary.id) {
                archived.push(describe(subjects, summary.id)?);
            }
        }
        if !archived.is_empty() {
            core.archive(&archived)?;
            tracing::debug!(count = archived.len(), "archived sessions");
        }
        tokio::task::yield_now().await;
    }
    Ok(())
}

/// The sessions for which a next server would have something to find again or to finish.
fn busy_sessions(subjects: &Subjects) -> BTreeSet<SessionId> {
    let mut busy = subjects.core.active_sessions();
    for agent in subjects.outside.linked_agents().into_iter().chain(subjects.checkouts.claimants()) {
        busy.extend(subjects.core.root_of(agent).ok());
    }
    busy
}

/// Whether nothing in its view can change but by a commit.
fn is_at_rest(core: &Core, session: SessionId) -> bool {
    !core.is_held(session)
        && core.session(session).is_ok_and(|session| session.store_error.is_none())
        && core.members(session).iter().all(|agent| core.wakeups(agent.id).is_empty())
}

fn describe(subjects: &Subjects, session: SessionId) -> Result<Archived> {
    Ok(Archived {
        summary: subjects.core.summary(session)?,
        needs: subjects.core.needs_of(session),
        view: subjects.views.session(session)?,
        tasks: subjects.queue.tasks_in(&[session])?,
        away: subjects.queue.away_in(&[session])?,
    })
}
