//! The reply that is being streamed. Only its end is laid out again as more comes.

use std::rc::Rc;

use super::streaming::{Position, StreamedMarkdown};
use super::{RenderContext, Row, items, paragraph};

#[derive(Default)]
pub(super) struct Draft {
    thinking: String,
    text: String,
    rows: Rc<Vec<Row>>,
    /// The start of the last line of the thinking, when all of it is shown.
    last_thought: Position,
    /// There is none until the rows of the thinking are up to date.
    markdown: Option<StreamedMarkdown>,
    is_laid_out: bool,
}

impl Draft {
    pub fn is_empty(&self) -> bool {
        self.thinking.is_empty() && self.text.is_empty()
    }

    pub fn append(&mut self, thinking: &str, text: &str) {
        if !thinking.is_empty() {
            self.markdown = None;
        }
        self.thinking += thinking;
        self.text += text;
        self.is_laid_out = false;
    }

    pub fn forget_layout(&mut self) {
        self.last_thought = Position::default();
        self.markdown = None;
        self.is_laid_out = false;
    }

    pub fn rows(&mut self, context: &RenderContext) -> Rc<Vec<Row>> {
        if !self.is_laid_out {
            self.lay_out(context);
            self.is_laid_out = true;
        }
        self.rows.clone()
    }

    fn lay_out(&mut self, context: &RenderContext) {
        if self.markdown.is_none() {
            self.lay_out_thinking(context);
        }
        if !self.text.is_empty() {
            let rows = Rc::make_mut(&mut self.rows);
            self.markdown.get_or_insert_with(|| StreamedMarkdown::after(rows.len())).lay_out(&self.text, rows, context);
        }
    }

    fn lay_out_thinking(&mut self, context: &RenderContext) {
        let rows = Rc::make_mut(&mut self.rows);
        rows.truncate(self.last_thought.rows);
        let thinking = self.thinking.trim();
        if rows.is_empty() {
            // While the model still thinks, its latest line shows. Afterwards its first does.
            let mut lines = items::thinking_lines(thinking);
            let gist = if self.text.is_empty() { lines.next_back() } else { lines.next() };
            rows.extend(items::thinking_rows(thinking, gist, context));
        } else {
            rows.extend(later_thoughts(&thinking[self.last_thought.bytes..], context));
        }
        if context.is_detailed
            && let Some((before, last)) = thinking.rsplit_once('\n')
        {
            let rows = rows.len() - later_thoughts(last, context).len();
            self.last_thought = Position { bytes: before.len() + 1, rows };
        }
    }
}

/// Lines of thinking after the first, which stand under its text.
fn later_thoughts(lines: &str, context: &RenderContext) -> Vec<Row> {
    paragraph(lines, context.theme.muted.italic(), "    ".into(), context.width)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transcript::rows::with_plain_context;

    #[test]
    fn thinking_that_is_shown_whole_streams_to_the_same_rows() {
        let thinking = "\n first thought of many \r\n\n  second one, which is longer\nthird\n\n";
        with_plain_context(16, |context| {
            let context = &RenderContext { is_detailed: true, ..*context };
            let mut draft = Draft::default();
            for character in thinking.chars() {
                draft.append(&character.to_string(), "");
                draft.rows(context);
            }
            assert_eq!(*draft.rows(context), items::thinking_rows(thinking, Some(""), context));
        });
    }
}
