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
        let (mut runs, mut end) = (Vec::new(), EventId(i64::MAX));
        for rewind in self.rewinds.iter().rev() {
            if rewind.id <= end {
                runs.push(rewind.id..=std::mem::replace(&mut end, rewind.to));
            }
        }
        runs.push(EventId(0)..=end);
        runs.reverse();
        runs
    }

    pub fn has(&self, id: EventId) -> bool {
        self.path().iter().any(|run| run.contains(&id))
    }

    /// The model needs nothing up to here.
    pub fn summarised(&self) -> EventId {
        self.compactions.iter().rfind(|id| self.has(**id)).map_or(EventId(0), |id| EventId(id.0 - 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_is_the_chain_of_parents() {
        for seed in 0..300 {
            let (mut rng, mut lineage, mut parents) = (fastrand::Rng::with_seed(seed), Lineage::default(), vec![0]);
            for id in 1..40 {
                parents.push(if rng.u8(..5) == 0 { rng.i64(0..id) } else { id - 1 });
                let (to, from) = (EventId(parents[id as usize]), EventId(id - 1));
                lineage.rewinds.extend((to != from).then_some(Rewind { id: EventId(id), to, from }));
            }
            let chain: Vec<_> =
                std::iter::successors(Some(39), |id| (*id > 0).then(|| parents[*id as usize])).collect();
            assert_eq!((0..40).rev().filter(|id| lineage.has(EventId(*id))).collect::<Vec<_>>(), chain, "seed {seed}");
        }
    }
}
