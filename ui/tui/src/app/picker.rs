//! A list of choices that typing narrows down.

use std::cmp::Reverse;
use std::collections::HashSet;

use frizbee::{CaseMatching, Config, Matcher};

use super::App;
use super::dialog::OnAnswer;
use super::editor::Editor;

#[derive(Clone)]
pub struct Choice {
    /// What the picker answers with. No two of its choices have the same.
    pub value: String,
    pub label: String,
    pub note: String,
    /// A few cells at the right edge, such as a key or an age.
    pub aside: String,
}

impl Choice {
    pub fn new(value: impl Into<String>, note: impl Into<String>) -> Self {
        let value = value.into();
        Self { label: value.clone(), value, note: note.into(), aside: String::new() }
    }

    pub fn with_aside(self, aside: impl Into<String>) -> Self {
        Self { aside: aside.into(), ..self }
    }
}

/// How well a choice matches. Later variants are better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    InNote { score: u16 },
    InLabel { score: u16 },
    WholeLabel,
}

pub struct Picker {
    pub title: String,
    pub query: Editor,
    choices: Vec<Choice>,
    /// The choices that match, the best first.
    pub matches: Vec<Choice>,
    /// An index into `matches`.
    pub selected: usize,
    /// This shows a choice before it is taken. Cancelling reloads the look.
    pub preview: Option<fn(&mut App, &str)>,
    /// With no match, the query itself is the answer.
    pub takes_any: bool,
    pub(super) then: OnAnswer,
}

/// The query's characters have to be in the text in their order, in any letter case.
fn fuzzy_matches(query: &str, texts: &[&str]) -> Vec<frizbee::Match> {
    let config = Config { max_typos: Some(0), casing: CaseMatching::Ignore, ..Config::default() };
    Matcher::new(query, &config).match_list(texts)
}

/// Choices that match equally well keep their order.
fn best_first(choices: &[Choice], query: &str) -> Vec<Choice> {
    if query.is_empty() {
        return choices.to_vec();
    }
    let mut ranks = vec![None; choices.len()];
    let notes: Vec<&str> = choices.iter().map(|choice| &*choice.note).collect();
    for found in fuzzy_matches(query, &notes) {
        ranks[found.index as usize] = Some(Rank::InNote { score: found.score });
    }
    // "split right" finds "split-right".
    let labels: Vec<&str> = choices.iter().map(|choice| &*choice.label).collect();
    for found in fuzzy_matches(&query.replace(' ', ""), &labels) {
        let index = found.index as usize;
        ranks[index] =
            Some(if labels[index] == query { Rank::WholeLabel } else { Rank::InLabel { score: found.score } });
    }
    let mut matching: Vec<usize> = (0..choices.len()).filter(|index| ranks[*index].is_some()).collect();
    matching.sort_by_key(|index| Reverse(ranks[*index]));
    matching.into_iter().map(|index| choices[index].clone()).collect()
}

impl Picker {
    /// The choice whose value is `current` starts out selected.
    pub fn new(
        title: &str,
        choices: Vec<Choice>,
        current: &str,
        then: impl FnOnce(&mut App, String) + 'static,
    ) -> Self {
        Self {
            title: title.into(),
            query: Editor::default(),
            selected: choices.iter().position(|choice| choice.value == current).unwrap_or(0),
            matches: choices.clone(),
            choices,
            preview: None,
            takes_any: false,
            then: Box::new(then),
        }
    }

    pub(super) fn filter(&mut self) {
        self.matches = best_first(&self.choices, self.query.text().trim());
        self.selected = 0;
    }

    /// Adds the choices that it does not have yet. The selection stays on its choice, so that Enter takes what was seen.
    pub fn add(&mut self, mut more: Vec<Choice>) {
        let known: HashSet<&str> = self.choices.iter().map(|choice| &*choice.value).collect();
        more.retain(|choice| !known.contains(&*choice.value));
        self.choices.append(&mut more);
        let selected = self.selected_value();
        self.filter();
        self.selected = self.matches.iter().position(|choice| Some(&choice.value) == selected.as_ref()).unwrap_or(0);
    }

    pub(super) fn step(&mut self, step: isize) {
        self.selected = self.selected.saturating_add_signed(step).min(self.matches.len().saturating_sub(1));
    }

    pub(super) fn selected_value(&self) -> Option<String> {
        self.matches.get(self.selected).map(|choice| choice.value.clone())
    }

    pub(super) fn answer(&self) -> Option<String> {
        let typed = self.query.text().trim();
        self.selected_value().or_else(|| (self.takes_any && !typed.is_empty()).then(|| typed.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(choices: &[Choice], query: &str) -> Vec<String> {
        best_first(choices, query).into_iter().map(|choice| choice.label).collect()
    }

    #[test]
    fn a_whole_label_comes_first_and_a_note_last() {
        let choices = [("theme", "a new mode"), ("next-mode", ""), ("model", ""), ("mode", ""), ("zoom", "")];
        let choices = choices.map(|(label, note)| Choice::new(label, note));
        assert_eq!(labels(&choices, "mode"), ["mode", "model", "next-mode", "theme"]);
        assert_eq!(labels(&choices, "Next M"), ["next-mode"]);
    }

    #[test]
    fn a_label_matches_exactly_when_it_has_the_querys_letters_in_order() {
        let letters = ['a', 'b', 'B', '-', '/', 'é', '漢', '!', '^', '$'];
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut word = |lengths: std::ops::Range<usize>| -> String {
                (0..rng.usize(lengths)).map(|_| letters[rng.usize(..letters.len())]).collect()
            };
            let query = word(1..if seed % 50 == 0 { 5000 } else { 5 });
            let label = word(0..if seed % 20 == 0 { 3000 } else { 30 });
            let lower = label.to_lowercase();
            let mut rest = lower.chars();
            let has_letters = query.to_lowercase().chars().all(|wanted| rest.any(|letter| letter == wanted));
            let matches = !labels(&[Choice::new(&label, "")], &query).is_empty();
            assert_eq!(matches, has_letters, "seed {seed}: {query:?} in {label:?}");
        }
    }
}
