//! Keeps the output of finished terminals within `keep_output_mib`. Nothing else is ever deleted unasked.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ws_log::TerminalId;
use ws_pty::shortage::on_thread;

use super::Terminals;
use crate::core::{Core, disk_use};
use crate::logged::Logged;

const SHORTEST_GAP: Duration = Duration::from_secs(1);
/// Measuring takes at most a hundredth of one core.
const REST_FACTOR: u32 = 100;

/// Deletes the oldest terminals' output that is over the limit, and gives the number of those terminals.
fn prune(core: &Core, needed: &BTreeSet<TerminalId>, first_unknown: TerminalId) -> usize {
    // A config with a mistake in it may have asked for more than the last good one.
    let Ok(config) = core.configs.without_mistakes(None) else { return 0 };
    let mut spare: Vec<_> = core.paths.terminals().filter(|id| *id < first_unknown && !needed.contains(id)).collect();
    spare.sort_by_key(|id| std::cmp::Reverse(*id));
    let limit = config.keep_output_mib.saturating_mul(1 << 20);
    let mut bytes = 0;
    let mut pruned = 0;
    for id in spare {
        let terminal = core.paths.terminal(id);
        if bytes <= limit {
            bytes += disk_use(terminal.folder());
        }
        // A terminal of an earlier store is unknown to this one, and may still run.
        if bytes > limit
            && !terminal.is_alive()
            && ws_sys::files::remove_tree(terminal.folder()).or_warn(format_args!("{id} was not pruned")).is_some()
        {
            pruned += 1;
        }
    }
    pruned
}

impl Terminals {
    pub(super) async fn keep_pruning(self: Arc<Self>) {
        loop {
            self.closed.notified().await;
            let began = Instant::now();
            let core = self.core.clone();
            let first_unknown = core.next_terminal_id();
            let Some(needed) = core.all_needed_terminals().await.or_warn("old terminals were not pruned") else {
                continue;
            };
            let pruning = on_thread(move || prune(&core, &needed, first_unknown));
            if let Some(count @ 1..) = pruning.await.or_warn("old terminals were not pruned") {
                tracing::info!("pruned the output of {count} old terminals");
            }
            tokio::time::sleep(SHORTEST_GAP.max(began.elapsed() * REST_FACTOR)).await;
        }
    }
}
