//! An agent's Markdown, in the few styles that the service has. HTML stays text, and a link shows where it leads.

use pulldown_cmark::{CowStr, Event, Options, Parser, Tag, TagEnd};

use super::text::{RichText, Style};

/// About eight messages. The rest of a longer reply is left to ws.
const MAX_BYTES: usize = 30_000;
const MAX_INDENT: usize = 6;

/// An element that has begun.
struct Open<'a> {
    start_units: usize,
    start_bytes: usize,
    style: Option<Style>,
    address: Option<CowStr<'a>>,
}

#[derive(Default)]
struct Renderer<'a> {
    output: RichText,
    open: Vec<Open<'a>>,
    /// For each list that is open, the next item's number if it has numbers.
    lists: Vec<Option<u64>>,
    /// A bullet has been written, and nothing after it.
    is_after_bullet: bool,
}

pub fn render(markdown: &str) -> RichText {
    let shown = &markdown[..markdown.floor_char_boundary(MAX_BYTES)];
    let mut renderer = Renderer::default();
    for event in Parser::new_ext(shown, Options::ENABLE_STRIKETHROUGH) {
        renderer.take(event);
    }
    let mut output = renderer.output;
    if output.text.trim().is_empty() {
        output = RichText::plain(shown);
    }
    if shown.len() < markdown.len() {
        output.push_styled(Style::Italic, "\n\nThe rest is too long for this chat. Read it in ws.");
    }
    output
}

impl<'a> Renderer<'a> {
    fn take(&mut self, event: Event<'a>) {
        let was_after_bullet = std::mem::take(&mut self.is_after_bullet);
        match event {
            Event::Start(tag) => self.begin(tag, was_after_bullet),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.output.push(&text),
            Event::Code(code) => self.output.push_styled(Style::Code, &code),
            Event::SoftBreak | Event::HardBreak => self.output.push("\n"),
            Event::Rule => {
                self.end_with("\n\n");
                self.output.push("⸻");
            }
            _ => {}
        }
    }

    fn end_with(&mut self, line_feeds: &str) {
        while !self.output.text.is_empty() && !self.output.text.ends_with(line_feeds) {
            self.output.push("\n");
        }
    }

    fn begin(&mut self, tag: Tag<'a>, is_after_bullet: bool) {
        let is_inline =
            matches!(tag, Tag::Emphasis | Tag::Strong | Tag::Strikethrough | Tag::Link { .. } | Tag::Image { .. });
        if !is_inline && !is_after_bullet {
            self.end_with(if self.lists.is_empty() { "\n\n" } else { "\n" });
        }
        let style = match tag {
            Tag::Heading { .. } | Tag::Strong => Some(Style::Bold),
            Tag::Emphasis => Some(Style::Italic),
            Tag::Strikethrough => Some(Style::Strikethrough),
            Tag::CodeBlock(_) => Some(Style::Pre),
            // The service has no quote within a quote.
            Tag::BlockQuote(_) if self.open.iter().rev().all(|open| open.style != Some(Style::Blockquote)) => {
                Some(Style::Blockquote)
            }
            _ => None,
        };
        let mut address = None;
        match tag {
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => address = Some(dest_url),
            Tag::List(first) => self.lists.push(first),
            Tag::Item => self.write_bullet(),
            _ => {}
        }
        self.open.push(Open { start_units: self.output.units(), start_bytes: self.output.text.len(), style, address });
    }

    fn write_bullet(&mut self) {
        self.output.push(&"  ".repeat(self.lists.len().saturating_sub(1).min(MAX_INDENT)));
        match self.lists.last_mut() {
            Some(Some(number)) => {
                self.output.push(&format!("{number}. "));
                *number += 1;
            }
            _ => self.output.push("• "),
        }
        self.is_after_bullet = true;
    }

    fn end(&mut self, tag: TagEnd) {
        if matches!(tag, TagEnd::List(_)) {
            self.lists.pop();
        }
        let Some(open) = self.open.pop() else { return };
        if let Some(style) = open.style {
            self.output.style_from(open.start_units, style);
        }
        if let Some(address) = open.address.filter(|address| **address != self.output.text[open.start_bytes..]) {
            self.output.push(&format!(" ({address})"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_becomes_styles_and_html_stays_text() {
        let text =
            render("# 😀 Done\n\nSee [this](http://a.example) <b>and</b> `x`.\n\n1. *one*\n   - two\n\n```sh\nls\n```");
        assert_eq!(text.text, "😀 Done\n\nSee this (http://a.example) <b>and</b> x.\n\n1. one\n  • two\n\nls\n");
        let styles = [(Style::Bold, "😀 Done"), (Style::Code, "x"), (Style::Italic, "one"), (Style::Pre, "ls\n")];
        assert_eq!(text.styled_words(), styles.map(|(style, words)| (style, words.to_owned())));
    }

    #[test]
    fn any_reply_gives_a_message_whose_styles_lie_within_it() {
        let pieces =
            ["*", "**", "`", "```", "\n", "\n\n", "> ", "- ", "1. ", "[", "](u)", "😀", "a", "# ", "~~", "<i>", "---"];
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let markdown: String = (0..random.usize(1..40)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let parts = render(&markdown).split();
            assert_eq!(parts.is_empty(), markdown.trim().is_empty(), "{markdown:?}");
            assert!(parts.iter().flat_map(RichText::styled_words).all(|(_, words)| !words.is_empty()), "{markdown:?}");
        }
    }
}
