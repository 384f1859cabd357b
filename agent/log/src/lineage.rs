//! Which of a session's events make up its conversation, once it has been rewound or summarised.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::EventId;
use crate::event::{Event, Record};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    pub rewinds: Vec<Rewind>,
    compactions: Vec<EventId>,
}

/// The event `id` left the tip `from`, and went on from the earlier event `to`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rewind {
    pub id: EventId,
    pub to: EventId,
    pub from: EventId,
}

impl Lineage {
    pub fn apply(&mut self, record: &Record) {
        match record.event {
            Event::Rewound { to, from } => self.rewinds.push(Rewind { id: record.id, to, from }),
            Event::Compacted { .. } => self.compactions.push(record.id),
            _ => {}
        }
    }

    /// The ancestors of the session's head, as runs of ids, oldest first.
    pub fn path(&self) -> Vec<RangeInclusive<EventId>> {
        let mut runs = Vec::new();
        let mut end = EventId(i64::MAX);
        for rewind in self.rewinds.iter().rev() {
            if rewind.id <= end {
                runs.push(rewind.id..=end);
                end = rewind.to;
            }
        }
        runs.push(EventId(0)..=end);
        runs.reverse();
        runs
    }

    /// Whether an event is part of the conversation as it now stands.
    pub fn has(&self, id: EventId) -> bool {
        self.path().iter().any(|run| run.contains(&id))
    }

    /// The last event that a summary stands for. The model needs nothing up to there.
    pub fn summarised(&self) -> EventId {
        match self.compactions.iter().rfind(|id| self.has(**id)) {
            Some(compaction) => EventId(compaction.0 - 1),
            None => EventId(0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_is_the_chain_of_parents() {
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut lineage = Lineage::default();
            let mut parents = vec![0];
            for id in 1..40 {
                let parent = if rng.u8(..5) == 0 { rng.i64(0..id) } else { id - 1 };
                parents.push(parent);
                if parent != id - 1 {
                    lineage.rewinds.push(Rewind { id: EventId(id), to: EventId(parent), from: EventId(id - 1) });
                }
            }
            let mut chain = vec![39];
            while let Some(&id @ 1..) = chain.last() {
                chain.push(parents[id as usize]);
            }
            assert_eq!((0..40).rev().filter(|id| lineage.has(EventId(*id))).collect::<Vec<_>>(), chain, "seed {seed}");
        }
    }
}
