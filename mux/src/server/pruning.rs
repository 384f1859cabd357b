//! Keeps the output of finished terminals within `keep_output_mib`. Nothing else is ever deleted unasked.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ws_agent::TerminalId;

use super::state::State;
use super::{Server, log};
use crate::config::Config;
use crate::layout::Pane;
use crate::paths::Paths;

const SHORTEST_GAP: Duration = Duration::from_secs(1);
/// So that measuring takes at most a hundredth of one core.
const REST_FACTOR: u32 = 100;

pub fn disk_use(path: &Path) -> u64 {
    let Ok(own) = path.symlink_metadata() else { return 0 };
    let inner = own.is_dir().then(|| std::fs::read_dir(path).into_iter().flatten().flatten());
    own.blocks() * 512 + inner.into_iter().flatten().map(|entry| disk_use(&entry.path())).sum::<u64>()
}

impl State {
    /// Those that run, have a pane, or have output that an agent has yet to read.
    fn needed_terminals(&self) -> BTreeSet<TerminalId> {
        let mut needed = BTreeSet::new();
        for session in self.sessions.values() {
            let has_pane = |id: &&TerminalId| session.desk.layouts.index_of(Pane::Terminal(**id)).is_some();
            needed.extend(
                session.open_terminals().map(|row| row.id).chain(session.terminals.keys().filter(has_pane).copied()),
            );
        }
        for agent in self.agents.values() {
            let ledger = agent.ledger.borrow();
            needed
                .extend(ledger.terminals.keys().copied().chain(ledger.calls().iter().filter_map(|open| open.terminal)));
            needed.extend(ledger.turn.as_ref().and_then(|turn| turn.check));
        }
        needed
    }
}

/// Gives how many went.
fn prune(paths: &Paths, needed: &BTreeSet<TerminalId>, first_unknown: TerminalId) -> usize {
    // A config with a mistake in it may have asked for more than the default.
    let Ok(config) = Config::load(paths) else { return 0 };
    let mut spare: Vec<_> = paths.terminals().filter(|id| *id < first_unknown && !needed.contains(id)).collect();
    spare.sort_by_key(|id| std::cmp::Reverse(*id));
    let mut kept = 0;
    let past_the_limit = spare.iter().map(|id| paths.terminal(*id)).skip_while(|terminal| {
        kept += disk_use(terminal.folder());
        kept <= config.keep_output_mib.saturating_mul(1 << 20)
    });
    // A terminal of an earlier store is unknown to this one, and may still run.
    past_the_limit.filter(|terminal| !terminal.is_alive() && ws_pty::remove_tree(terminal.folder()).is_ok()).count()
}

pub(super) async fn run(server: Arc<Server>) {
    loop {
        server.pruning.notified().await;
        let (began, paths) = (Instant::now(), server.paths.clone());
        let (needed, first_unknown) = {
            let state = server.state.lock();
            (state.needed_terminals(), state.next_terminal_id())
        };
        if let Ok(count @ 1..) = ws_pty::shortage::on_thread(move || prune(&paths, &needed, first_unknown)).await {
            log::note(format_args!("pruned the output of {count} old terminals"));
        }
        tokio::time::sleep(SHORTEST_GAP.max(began.elapsed() * REST_FACTOR)).await;
    }
}
