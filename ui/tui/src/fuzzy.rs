//! Fuzzy matching, for pickers: a text matches if it has the query's characters in their order, in any letter case.
//!
//! A picker has at most some thousand short lines. The crates that are kept up add vector code for millions, and are
//! large for it.

/// What a matched character adds to the score, by where it is.
const AT_TEXT_START: i32 = 10;
const AT_WORD_START: i32 = 8;
const AFTER_PREVIOUS_MATCH: i32 = 8;
/// What skipping characters between two matched ones costs.
const FIRST_SKIPPED: i32 = 3;
const EACH_FURTHER_SKIPPED: i32 = 1;

fn folded(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

fn place_bonus(text: &[char], at: usize) -> i32 {
    if at == 0 {
        return AT_TEXT_START;
    }
    let previous = text[at - 1];
    let starts_word = !previous.is_alphanumeric() || (previous.is_lowercase() && text[at].is_uppercase());
    if starts_word { AT_WORD_START } else { 0 }
}

/// Gives the score of the best way to find the query in the text, or `None` where there is no way. Higher is better.
pub fn score(query: &str, text: &str) -> Option<i32> {
    let text: Vec<char> = text.chars().collect();
    let mut query = query.chars().map(folded);
    let Some(first) = query.next() else { return Some(0) };
    // For each place in the text, this is the best score of the query so far with its last character there.
    let mut scores: Vec<Option<i32>> =
        (0..text.len()).map(|at| (folded(text[at]) == first).then(|| place_bonus(&text, at))).collect();
    for wanted in query {
        if scores.iter().all(Option::is_none) {
            return None;
        }
        scores = with_next_character(&scores, &text, wanted);
    }
    scores.into_iter().flatten().max()
}

fn with_next_character(so_far: &[Option<i32>], text: &[char], wanted: char) -> Vec<Option<i32>> {
    let mut scores = vec![None; text.len()];
    // This is the best score of coming to `at` past at least one skipped character.
    let mut after_gap: Option<i32> = None;
    for at in 1..text.len() {
        let previous = so_far[at - 1];
        if folded(text[at]) == wanted {
            let adjacent = previous.map(|score| score + AFTER_PREVIOUS_MATCH);
            scores[at] = adjacent.max(after_gap).map(|score| score + place_bonus(text, at));
        }
        let longer_gap = after_gap.map(|score| score - EACH_FURTHER_SKIPPED);
        let new_gap = previous.map(|score| score - FIRST_SKIPPED);
        after_gap = longer_gap.max(new_gap);
    }
    scores
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn starts_of_words_and_runs_of_letters_count_for_more() {
        assert!(score("sr", "split-right") > score("sr", "search"));
        assert!(score("mod", "model") > score("mod", "next-mode"));
        assert!(score("mod", "next-mode") > score("mod", "remove-dir"));
    }

    /// Tries every way to place the query's characters after the one at `previous`.
    fn by_brute_force(query: &[char], text: &[char], previous: Option<usize>) -> Option<i32> {
        let Some((wanted, rest)) = query.split_first() else { return Some(0) };
        let mut best = None;
        for at in previous.map_or(0, |previous| previous + 1)..text.len() {
            if folded(text[at]) != folded(*wanted) {
                continue;
            }
            let step = match previous.map(|previous| (at - previous - 1) as i32) {
                None => 0,
                Some(0) => AFTER_PREVIOUS_MATCH,
                Some(skipped) => -FIRST_SKIPPED - (skipped - 1) * EACH_FURTHER_SKIPPED,
            };
            best = best.max(by_brute_force(rest, text, Some(at)).map(|rest| step + place_bonus(text, at) + rest));
        }
        best
    }

    #[test]
    fn the_score_is_that_of_the_best_of_all_ways_to_match() {
        let letters = ['a', 'b', 'B', '-', 'é', 'É', '漢'];
        let mut rng = fastrand::Rng::with_seed(3);
        let mut word = |longest: usize| -> Vec<char> {
            (0..rng.usize(..=longest)).map(|_| letters[rng.usize(..letters.len())]).collect()
        };
        for _ in 0..3000 {
            let query = word(4);
            let text = word(14);
            let scored = score(&String::from_iter(&query), &String::from_iter(&text));
            assert_eq!(scored, by_brute_force(&query, &text, None), "{query:?} in {text:?}");
        }
    }
}
