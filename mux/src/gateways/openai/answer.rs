//! Joining an agent's drafts and replies into one text that only grows, since a stream can take nothing back.

use ws_api::transcript::Draft;

#[derive(Default)]
pub struct Answer {
    text: String,
    /// Where in `text` the reply that is being streamed begins.
    reply_start: usize,
    draft: String,
}

/// What `wanted` adds to `shown`, or `None` where they differ. A stored reply is trimmed, so white space does not count.
fn addition<'a>(shown: &str, wanted: &'a str) -> Option<&'a str> {
    if let Some(rest) = wanted.strip_prefix(shown) {
        return Some(rest);
    }
    let mut rest = wanted;
    for character in shown.chars().filter(|character| !character.is_whitespace()) {
        rest = rest.trim_start();
        if rest.is_empty() {
            break;
        }
        rest = rest.strip_prefix(character)?;
    }
    Some(rest)
}

impl Answer {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn add_draft(&mut self, draft: &Draft) {
        let mut text = if draft.is_fresh { String::new() } else { std::mem::take(&mut self.draft) };
        text += &draft.text;
        self.show(&text);
        self.draft = text;
    }

    pub fn add_reply(&mut self, text: &str) {
        self.show(text);
        self.reply_start = self.text.len();
        self.draft.clear();
    }

    /// A reply that starts over in other words, as after a cut stream, becomes a paragraph of its own.
    fn show(&mut self, reply: &str) {
        let reply = reply.trim();
        let shown = &self.text[self.reply_start..];
        match addition(shown, reply) {
            Some("") => {}
            Some(rest) if !shown.is_empty() => self.text += rest,
            _ => {
                if !self.text.is_empty() {
                    self.text += "\n\n";
                }
                self.reply_start = self.text.len();
                self.text += reply;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draft(is_fresh: bool, text: &str) -> Draft {
        Draft { session: Default::default(), is_fresh, thinking: String::new(), text: text.into() }
    }

    #[test]
    fn a_reply_that_starts_over_is_repeated_only_if_its_words_change() {
        let mut answer = Answer::default();
        answer.add_draft(&draft(true, "It is a"));
        answer.add_draft(&draft(true, "It "));
        answer.add_draft(&draft(false, "is a parser"));
        assert_eq!(answer.text(), "It is a parser");
        answer.add_draft(&draft(true, "A lexer"));
        answer.add_reply("A lexer.");
        assert_eq!(answer.text(), "It is a parser\n\nA lexer.");
    }

    #[test]
    fn however_replies_are_streamed_the_text_is_that_of_the_replies() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut answer = Answer::default();
            let mut replies = Vec::new();
            for _ in 0..random.usize(1..4) {
                let mut pieces = Vec::from_iter((0..8).map(|_| ["a", "é ", "\n", " ", "😀"][random.usize(..5)]));
                pieces.insert(random.usize(..8), "word");
                for _attempt in 0..random.usize(..3) {
                    answer.add_draft(&draft(true, ""));
                    for piece in &pieces[..random.usize(..=pieces.len())] {
                        answer.add_draft(&draft(false, piece));
                    }
                }
                replies.push(pieces.concat().trim().to_owned());
                answer.add_reply(pieces.concat().trim());
            }
            assert_eq!(answer.text(), replies.join("\n\n"), "seed {seed}");
        }
    }
}
