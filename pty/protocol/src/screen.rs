//! What a terminal shows at one moment, and the difference between two such moments.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub cols: u16,
    pub rows: u16,
}

impl Size {
    /// The emulator cannot work below this.
    const MIN: Self = Self { cols: 2, rows: 1 };
    /// Two grids of this size take 24 MB.
    const MAX: Self = Self { cols: 1000, rows: 500 };

    pub fn clamped(self) -> Self {
        Self {
            cols: self.cols.clamp(Self::MIN.cols, Self::MAX.cols),
            rows: self.rows.clamp(Self::MIN.rows, Self::MAX.rows),
        }
    }
}

impl Default for Size {
    fn default() -> Self {
        Self { cols: 120, rows: 40 }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}x{}", self.cols, self.rows)
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some((cols, rows)) = text.split_once(['x', 'X'])
            && let Ok(cols) = cols.parse()
            && let Ok(rows) = rows.parse()
        {
            let size = Self { cols, rows };
            if size == size.clamped() {
                return Ok(size);
            }
        }
        Err(format!("expected COLSxROWS, from {} to {}", Self::MIN, Self::MAX))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    /// The row as packed text.
    pub text: String,
    /// The line goes on in the next row.
    pub wrapped: bool,
    /// A prompt starts in this row.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_prompt: bool,
}

/// In history, this stands before a row in which a prompt starts.
pub const PROMPT_MARK: &str = "\x1b]133;A\x1b\\";

impl Row {
    /// The row as history holds it, in parts.
    pub fn packed(&self) -> [&str; 3] {
        [if self.is_prompt { PROMPT_MARK } else { "" }, &self.text, if self.wrapped { "" } else { "\n" }]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub row: u16,
    pub col: u16,
    pub visible: bool,
    /// The shape is numbered as in DECSCUSR, where 0 is the person's own default.
    pub shape: u8,
}

/// Which mouse events a program asked for. Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Serialize, Deserialize)]
pub enum MouseMode {
    #[default]
    Off,
    Clicks,
    Drags,
    Motion,
}

/// Everything on a screen but its rows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub size: Size,
    pub cursor: Cursor,
    /// A full-screen program is showing.
    pub alternate: bool,
    pub mouse: MouseMode,
    /// The program has not asked for bracketed paste, so it cannot tell a paste from typing.
    pub pastes_as_keys: bool,
    pub title: String,
    /// How often the bell has rung.
    pub bells: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Screen {
    pub header: Header,
    pub rows: Vec<Row>,
}

/// What changed since the last screen that a viewer got.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Frame {
    pub header: Header,
    /// Each row that changed has its index, counted from the top.
    pub rows: Vec<(u16, Row)>,
}

impl Screen {
    /// `None` when nothing changed.
    pub fn changes_since(&self, earlier: &Screen) -> Option<Frame> {
        let mut rows = Vec::new();
        for (index, row) in self.rows.iter().enumerate() {
            if earlier.rows.get(index) != Some(row) {
                rows.push((index as u16, row.clone()));
            }
        }
        if rows.is_empty() && self.header == earlier.header {
            return None;
        }
        Some(Frame { header: self.header.clone(), rows })
    }

    pub fn apply(&mut self, frame: Frame) {
        self.rows.resize_with(frame.header.size.rows.into(), Row::default);
        self.header = frame.header;
        for (index, row) in frame.rows {
            if let Some(slot) = self.rows.get_mut(usize::from(index)) {
                *slot = row;
            }
        }
    }

    /// How many rows hold text or lie at or above the cursor.
    pub fn used_rows(&self) -> usize {
        let written = self.rows.iter().rposition(|row| !row.text.is_empty()).map_or(0, |last| last + 1);
        written.max(usize::from(self.header.cursor.row) + 1).min(self.rows.len())
    }

    /// The first `rows` rows as history would hold them.
    pub fn packed(&self, rows: usize) -> String {
        self.rows.iter().take(rows).flat_map(Row::packed).collect()
    }
}
