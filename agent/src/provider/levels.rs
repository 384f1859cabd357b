//! Choosing the level of reasoning that is nearest to what a person asked for, among those that a model takes.

use ws_log::model::{ModelFacts, Quirk};
use ws_log::settings::Effort;

/// Every API's levels are among these, which go from the least to the most.
pub const ALL: &[&str] = &["none", "minimal", "low", "medium", "high", "xhigh", "max"];

fn rank(level: &str) -> usize {
    ALL.iter().position(|known| *known == level).unwrap_or_default()
}

/// `offered` are the levels of the API, in order. `None` leaves the choice to the model.
pub fn nearest(wanted: Effort, offered: &[&'static str], facts: &ModelFacts) -> Option<&'static str> {
    if wanted == Effort::Auto || facts.has(&Quirk::NoLevels) {
        return None;
    }
    let is_taken = |level: &&str| {
        let is_listed = facts.levels.as_ref().is_none_or(|levels| levels.iter().any(|listed| listed == level));
        is_listed && !facts.has(&Quirk::RefusesLevel(level.to_string()))
    };
    let mut taken = offered.iter().copied().filter(is_taken);
    if wanted == Effort::Off {
        return taken.next();
    }
    // A lower level comes first, since it costs no more than was asked for. It still has to reason.
    let (lower, higher): (Vec<_>, Vec<_>) =
        taken.filter(|level| rank(level) >= rank("low")).partition(|level| rank(level) <= rank(&wanted.to_string()));
    lower.last().or(higher.first()).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_level_gives_way_to_the_next_below_and_else_above() {
        let quirks = ["none", "low", "xhigh"].map(|level| Quirk::RefusesLevel(level.into())).into();
        let facts = ModelFacts { quirks, ..ModelFacts::default() };
        let chosen: Vec<_> = Effort::ALL.iter().map(|effort| nearest(*effort, ALL, &facts).unwrap_or("auto")).collect();
        assert_eq!(chosen, ["auto", "minimal", "medium", "medium", "high", "high", "max"]);
    }
}
