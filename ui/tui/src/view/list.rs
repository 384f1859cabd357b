//! A list that scrolls to keep its selected row in view.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::widgets::{padded, put};
use crate::app::ClickTarget;
use crate::outer::Canvas;

#[derive(Default)]
pub struct Entry<'a> {
    pub line: Line<'a>,
    pub target: Option<ClickTarget>,
    pub is_selected: bool,
    /// It is worth keeping in view when nothing is selected.
    pub is_active: bool,
}

/// Shows the selected entries, or failing that the last active ones. It gives what can be clicked.
pub fn draw(canvas: &mut Canvas, area: Rect, entries: Vec<Entry>, selection: Style) -> Vec<(Rect, ClickTarget)> {
    let selected = entries.iter().rposition(|entry| entry.is_selected);
    let active = entries.iter().rposition(|entry| entry.is_active);
    let wanted = selected.or(active).unwrap_or(entries.len().saturating_sub(1));
    let first = first_shown(wanted, entries.len(), area.height.into());
    let mut targets = Vec::new();
    for (row, entry) in area.rows().zip(entries.into_iter().skip(first)) {
        if entry.is_selected {
            canvas.buffer.set_style(row, selection);
        }
        put(canvas, padded(row), entry.line);
        if let Some(target) = entry.target {
            targets.push((row, target));
        }
    }
    targets
}

/// The first of `count` rows to show, so that `wanted` and the one after it are among the `height` that are shown.
pub fn first_shown(wanted: usize, count: usize, height: usize) -> usize {
    (wanted + 2).saturating_sub(height).min(count.saturating_sub(height)).min(wanted)
}
