//! The frames on a relay's FIFOs. Each is its kind in one byte, its length in four, and then raw bytes or a JSON message.

use std::io::{self, Read};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::wire;

/// With its header, this much is written whole or not at all on every system.
pub const ATOMIC_BYTES: usize = 500;
const MAX_FRAME_BYTES: usize = 1 << 20;
const HEADER_BYTES: usize = 5;
const BYTES: u8 = 0;
const MESSAGE: u8 = 1;

#[derive(Debug, PartialEq)]
pub enum Piece<T> {
    Bytes(Vec<u8>),
    Message(T),
}

fn frame(kind: u8, payload: &[u8]) -> Vec<u8> {
    [&[kind][..], &(payload.len() as u32).to_le_bytes(), payload].concat()
}

pub fn bytes(payload: &[u8]) -> Vec<u8> {
    frame(BYTES, payload)
}

pub fn message(message: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok(frame(MESSAGE, &serde_json::to_vec(message)?))
}

/// Takes frames out of a stream. It skips those that it does not understand.
#[derive(Default)]
pub struct Frames(pub(super) Vec<u8>);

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
                _ => wire::parse(payload).map(Piece::Message),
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
    use crate::relay::Order;

    #[test]
    fn frames_survive_any_cut_and_unknown_messages_are_skipped() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut stream = Vec::new();
            let mut sent = Vec::new();
            for _ in 0..20 {
                let payload: Vec<u8> = (0..random.usize(..300)).map(|_| random.u8(..)).collect();
                stream.extend(bytes(&payload));
                stream.extend(message(&"from a newer ws").unwrap());
                stream.extend(message(&Order::Kill).unwrap());
                sent.extend([Piece::Bytes(payload), Piece::Message(Order::Kill)]);
            }
            let mut frames = Frames::default();
            let mut received = Vec::new();
            for mut part in stream.chunks(random.usize(1..400)) {
                frames.fill(&mut part).unwrap();
                while let Some(piece) = frames.next::<Order>().unwrap() {
                    received.push(piece);
                }
            }
            assert_eq!(received, sent, "seed {seed}");
        }
    }

    #[test]
    fn an_absurd_length_is_refused_before_its_bytes_come() {
        assert!(Frames(vec![BYTES, 0, 0, 0, 0x7f]).next::<Order>().is_err());
    }
}
