//! The reply that is being streamed. Only its unfinished block is laid out again as more comes.

use std::rc::Rc;

use super::markdown::{self, Settled};
use super::{RenderContext, Row, items};

#[derive(Default)]
pub(super) struct Draft {
    thinking: String,
    text: String,
    rows: Rc<Vec<Row>>,
    /// Its rows count those of the thinking too.
    settled: Settled,
    is_laid_out: bool,
}

impl Draft {
    pub fn is_empty(&self) -> bool {
        self.thinking.is_empty() && self.text.is_empty()
    }

    pub fn append(&mut self, thinking: &str, text: &str) {
        if !thinking.is_empty() {
            self.forget_layout();
        }
        self.thinking += thinking;
        self.text += text;
        self.is_laid_out = false;
    }

    pub fn forget_layout(&mut self) {
        self.settled = Settled::default();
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
        let rows = Rc::make_mut(&mut self.rows);
        rows.truncate(self.settled.rows);
        if rows.is_empty() {
            // While the model still thinks, its latest line shows. Afterwards its first does.
            let mut lines = items::thinking_lines(&self.thinking);
            let gist = if self.text.is_empty() { lines.next_back() } else { lines.next() };
            rows.extend(items::thinking_rows(&self.thinking, gist, context));
        }
        let rendered = markdown::render(&self.text[self.settled.bytes..], context);
        if rendered.settled.bytes > 0 {
            self.settled.bytes += rendered.settled.bytes;
            self.settled.rows = rows.len() + rendered.settled.rows;
        }
        rows.extend(rendered.rows);
    }
}
