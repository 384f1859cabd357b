//! How a command that is somebody else's child reaches a keeper: frames on a pair of FIFOs.
//!
//! FIFOs, because an agent's sandbox may refuse every socket and still lets these through. An upgrade can put a
//! newer shim before an older server, so these messages only grow.

mod door;
mod feed;

use std::io::{self, Read};
use std::os::fd::{OwnedFd, RawFd};

use rustix::event::PollFlags;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::door::{Caller, Door, ask};
pub(crate) use self::door::{Visit, knock};
pub use self::feed::Feed;
use crate::protocol::{Exit, Survivor, Touches, Waiting};
use crate::screen::Size;

pub(crate) const DOWN_DESCRIPTOR: RawFd = 3;
/// With its header, this much is written whole or not at all on every system.
pub(crate) const ATOMIC_BYTES: usize = 500;
/// What to poll a pipe's writing end for, to hear only that its reader has gone. macOS registers nothing for no event.
pub(crate) const CLOSING: PollFlags = if cfg!(target_os = "macos") { PollFlags::IN } else { PollFlags::empty() };
const MAX_FRAME_BYTES: usize = 1 << 20;
const HEADER_BYTES: usize = 5;
const BYTES: u8 = 0;
const MESSAGE: u8 = 1;

/// The keeper's ends.
pub struct Wires {
    pub(crate) up: OwnedFd,
    pub(crate) down: OwnedFd,
}

/// The first frame up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    /// As the model wrote it.
    pub command: String,
    /// The agent's id for the tool call, where it says.
    pub call: Option<String>,
    /// Set when the caller has no command, and only wants this answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wish: Option<serde_json::Value>,
}

/// The first frame down.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Welcome {
    /// Without `takes_input`, nobody is there to type, and a read gets the end of file.
    Run {
        takes_input: bool,
    },
    Refuse(String),
    Granted(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Report {
    pub waiting: Option<Waiting>,
    pub exit: Option<Exit>,
    pub survivors: Vec<Survivor>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Order {
    Resize(Size),
    Interrupt,
    Terminate,
    Kill,
    Touched(Touches),
}

#[derive(Debug, PartialEq)]
pub(crate) enum Piece<T> {
    Bytes(Vec<u8>),
    Message(T),
}

fn frame(kind: u8, payload: &[u8]) -> Vec<u8> {
    [&[kind][..], &(payload.len() as u32).to_le_bytes(), payload].concat()
}

pub(crate) fn bytes(payload: &[u8]) -> Vec<u8> {
    frame(BYTES, payload)
}

pub(crate) fn message(message: &impl Serialize) -> Vec<u8> {
    frame(MESSAGE, &serde_json::to_vec(message).unwrap_or_default())
}

/// Takes frames out of a stream. It skips those that it does not understand.
#[derive(Default)]
pub(crate) struct Frames(Vec<u8>);

impl Frames {
    pub fn fill(&mut self, source: &mut impl Read) -> io::Result<usize> {
        let mut buffer = [0; 16 << 10];
        let length = source.read(&mut buffer)?;
        self.0.extend(&buffer[..length]);
        Ok(length)
    }

    pub fn next<T: DeserializeOwned>(&mut self) -> io::Result<Option<Piece<T>>> {
        while let Some([kind, length @ ..]) = self.0.first_chunk::<HEADER_BYTES>().copied() {
            let end = HEADER_BYTES + u32::from_le_bytes(length) as usize;
            if end > MAX_FRAME_BYTES {
                return Err(io::ErrorKind::InvalidData.into());
            }
            let Some(payload) = self.0.get(HEADER_BYTES..end) else { break };
            let piece = match kind {
                BYTES => Some(Piece::Bytes(payload.into())),
                _ => serde_json::from_slice(payload).ok().map(Piece::Message),
            };
            self.0.drain(..end);
            if piece.is_some() {
                return Ok(piece);
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_survive_any_cut_and_unknown_messages_are_skipped() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut stream, mut sent) = (Vec::new(), Vec::new());
            for _ in 0..20 {
                let payload: Vec<u8> = (0..random.usize(..300)).map(|_| random.u8(..)).collect();
                stream.extend([bytes(&payload), message(&"from a newer ws"), message(&Order::Kill)].concat());
                sent.extend([Piece::Bytes(payload), Piece::Message(Order::Kill)]);
            }
            let (mut frames, mut received) = (Frames::default(), Vec::new());
            for mut part in stream.chunks(random.usize(1..400)) {
                frames.fill(&mut part).unwrap();
                received.extend(std::iter::from_fn(|| frames.next::<Order>().unwrap()));
            }
            assert_eq!(received, sent, "seed {seed}");
        }
    }

    #[test]
    fn an_absurd_length_is_refused_before_its_bytes_come() {
        assert!(Frames(vec![BYTES, 0, 0, 0, 0x7f]).next::<Order>().is_err());
    }
}
