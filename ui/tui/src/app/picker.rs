//! A list of choices that typing narrows down.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::App;
use super::dialog::OnAnswer;
use super::editor::Editor;
use crate::fuzzy;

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
    InNote { score: i32 },
    InLabel { score: i32 },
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

fn rank(choice: &Choice, query: &str) -> Option<Rank> {
    if choice.label == query {
        return Some(Rank::WholeLabel);
    }
    // "split right" finds "split-right".
    match fuzzy::score(&query.replace(' ', ""), &choice.label) {
        Some(score) => Some(Rank::InLabel { score }),
        None => Some(Rank::InNote { score: fuzzy::score(query, &choice.note)? }),
    }
}

/// Choices that match equally well keep their order.
fn best_first(choices: &[Choice], query: &str) -> Vec<Choice> {
    let mut ranked: Vec<_> = choices.iter().filter_map(|choice| Some((rank(choice, query)?, choice))).collect();
    ranked.sort_by_key(|(rank, _)| Reverse(*rank));
    ranked.into_iter().map(|(_, choice)| choice.clone()).collect()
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
}
