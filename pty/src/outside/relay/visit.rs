//! The shim's side of a door: knocking, and waiting for the server's answer.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use ws_sys::events::{self, Awaited, Handle, Interest};
use ws_sys::{doorbell, pipes};

use super::door::{Fifos, KNOCK, PATIENCE};
use super::{Frames, Hello, Piece, Welcome, message};

/// The shim's ends of its FIFOs. Writing up blocks, and reading down does not.
pub struct Visit {
    pub up: File,
    pub down: File,
    pub frames: Frames,
}

/// Fails at once where no server listens.
pub fn knock(folder: &Path, hello: &Hello) -> io::Result<(Visit, Welcome)> {
    let knock = folder.join(KNOCK);
    let number = RandomState::new().hash_one(std::process::id());
    pipes::open_to_write(&knock)?.write_all(&number.to_le_bytes())?;

    let fifos = Fifos::new(folder, number);
    let mut up = open_once_made(&fifos.up)?;
    let mut down = pipes::open_both_ways(&fifos.down)?;
    pipes::make_blocking(&up)?;
    up.write_all(&message(hello)?)?;

    let mut frames = Frames::default();
    loop {
        if let Some(Piece::Message(welcome)) = frames.next()? {
            return Ok((Visit { up, down, frames }, welcome));
        }
        // The answer may be a person's, and take any time. Only the server's end tells that none will come.
        let awaited = [Awaited::Ready(Handle::of(&down), Interest::Read), Awaited::ReaderGone(Handle::of(&up))];
        let [_has_answer, is_closed] = events::wait_for_any(awaited, Some(PATIENCE))?;
        let has_gone = is_closed || !doorbell::is_held(&knock);
        match frames.fill(&mut down) {
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock && !has_gone => {}
            Err(error) => return Err(error),
        }
    }
}

/// Waits until the server has made the FIFO and reads from it.
fn open_once_made(path: &Path) -> io::Result<File> {
    const SHORTEST_PAUSE: Duration = Duration::from_micros(100);
    let started = Instant::now();
    loop {
        match pipes::open_to_write(path) {
            Ok(fifo) => return Ok(fifo),
            Err(error) if started.elapsed() > PATIENCE || error.kind() == ErrorKind::PermissionDenied => {
                return Err(error);
            }
            Err(_) => std::thread::sleep(SHORTEST_PAUSE.max(started.elapsed() / 10)),
        }
    }
}

/// Gives the server's answer to a wish.
pub fn ask(folder: &Path, wish: serde_json::Value) -> anyhow::Result<String> {
    let hello = Hello { command: String::new(), call: None, has_terminal: false, wish: Some(wish) };
    let (_visit, welcome) = knock(folder, &hello).context("cannot reach ws")?;
    match welcome {
        Welcome::Granted(words) => Ok(words),
        Welcome::Refuse(why) => bail!(why),
        Welcome::Run { .. } => bail!("ws did not understand"),
    }
}
