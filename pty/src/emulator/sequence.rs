//! Follows which kind of escape sequence the parser is in, since it does not say.

pub const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;
const CAN: u8 = 0x18;
const SUB: u8 = 0x1a;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sequence {
    #[default]
    Ground,
    Escape,
    Intermediate,
    Csi,
    /// An OSC string is being read, and has this length so far.
    Osc(usize),
    OtherString,
}

pub fn ends_osc(byte: u8) -> bool {
    matches!(byte, ESC | BEL | CAN | SUB)
}

impl Sequence {
    /// ESC starts afresh from every state, so only the bytes after the last one matter.
    pub fn after(self, bytes: &[u8]) -> Self {
        let mut state = self;
        let mut rest = bytes;
        if let Some(escape) = memchr::memrchr(ESC, bytes) {
            state = Self::Escape;
            rest = &bytes[escape + 1..];
        }
        for &byte in rest {
            if state == Self::Ground {
                break;
            }
            state = state.next(byte);
        }
        state
    }

    pub fn next(self, byte: u8) -> Self {
        match (self, byte) {
            (_, ESC) => Self::Escape,
            (_, CAN | SUB) | (Self::Osc(_), BEL) => Self::Ground,
            (Self::Osc(length), _) => Self::Osc(length + 1),
            (Self::Escape, b'[') => Self::Csi,
            (Self::Escape, b']') => Self::Osc(0),
            (Self::Escape, b'P' | b'X' | b'^' | b'_') => Self::OtherString,
            (Self::Escape, 0x20..=0x2f) => Self::Intermediate,
            (Self::Escape | Self::Intermediate, 0x30..=0x7e) | (Self::Csi, 0x40..=0x7e) => Self::Ground,
            (unchanged, _) => unchanged,
        }
    }
}
