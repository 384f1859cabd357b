//! A folder through which one agent's shims ask for terminals. They need not be able to write to it.
//!
//! A shim writes a random number to the `knock` FIFO, and the server makes two FIFOs named by it. The folder cannot
//! be listed, the knocks cannot be read and the names go at once, so no command can get at another's input.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags, chmod, fcntl_setfl};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use super::{Frames, Hello, Piece, Welcome, Wires, message};
use crate::doorbell;

const KNOCK: &str = "knock";
/// How long either side waits for the other.
const PATIENCE: Duration = Duration::from_secs(5);

fn fifos(folder: &Path, number: u64) -> [PathBuf; 2] {
    ["up", "down"].map(|way| folder.join(format!("{number:016x}.{way}")))
}

pub struct Door {
    folder: PathBuf,
    knocks: pipe::Receiver,
}

/// A shim that waits for its [`Welcome`].
pub struct Caller {
    pub hello: Hello,
    up: pipe::Receiver,
    down: File,
}

impl Door {
    /// One that carries no command's input can stay `is_listable`, and so gets in no backup's way.
    pub fn open(folder: &Path, is_listable: bool) -> io::Result<Self> {
        let knock = folder.join(KNOCK);
        _ = chmod(&knock, Mode::RUSR | Mode::WUSR);
        let knocks = pipe::Receiver::from_file(doorbell::hold(&knock)?)?;
        chmod(&knock, Mode::WUSR)?;
        chmod(folder, if is_listable { Mode::RWXU } else { Mode::WUSR | Mode::XUSR })?;
        Ok(Self { folder: folder.into(), knocks })
    }

    pub fn remove(folder: &Path) {
        _ = chmod(folder, Mode::RWXU);
        _ = fs::remove_dir_all(folder);
    }

    /// Waits for a knock, and gives the hearing of it. Safe to cancel.
    pub async fn next(&mut self) -> io::Result<impl Future<Output = io::Result<Caller>> + use<>> {
        // Knocks are written whole, so after stray bytes the next one is read whole again.
        let mut number = [0; 8];
        _ = self.knocks.read(&mut number).await?;
        let paths = fifos(&self.folder, u64::from_le_bytes(number));
        Ok(async move {
            let caller = tokio::time::timeout(PATIENCE, hear(&paths)).await;
            paths.iter().for_each(|path| _ = fs::remove_file(path));
            caller?
        })
    }
}

async fn hear([up, down]: &[PathBuf; 2]) -> io::Result<Caller> {
    let down = doorbell::hold(down)?;
    doorbell::make_fifo(up)?;
    let (mut up, mut frames) = (pipe::OpenOptions::new().open_receiver(up)?, Frames::default());
    loop {
        if let Some(Piece::Message(hello)) = frames.next()? {
            return Ok(Caller { hello, up, down });
        }
        if up.read_buf(&mut frames.0).await? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
    }
}

/// With no server at it, it has nothing to hide, and its owner has to be able to copy or delete it.
impl Drop for Door {
    fn drop(&mut self) {
        _ = chmod(&self.folder, Mode::RWXU);
    }
}

impl Caller {
    /// Returns when the shim has gone without waiting for its answer.
    pub async fn gone(&mut self) {
        while self.up.read(&mut [0; 64]).await.is_ok_and(|length| length > 0) {}
    }

    pub fn answer(mut self, welcome: &Welcome) -> io::Result<Wires> {
        self.down.write_all(&message(welcome))?;
        Ok(Wires { up: self.up.into_nonblocking_fd()?, down: self.down.into() })
    }
}

/// The shim's ends. Writing up blocks, and reading down does not.
pub(crate) struct Visit {
    pub up: File,
    pub down: File,
    pub frames: Frames,
}

/// Fails at once where no server listens.
pub(crate) fn knock(folder: &Path, hello: &Hello) -> io::Result<(Visit, Welcome)> {
    let open = |path: &Path, reads| File::options().read(reads).write(true).custom_flags(libc::O_NONBLOCK).open(path);
    let (number, started) = (RandomState::new().hash_one(std::process::id()), Instant::now());
    let mut door = open(&folder.join(KNOCK), false)?;
    door.write_all(&number.to_le_bytes())?;
    let [up, down] = fifos(folder, number);
    let mut up = loop {
        match open(&up, false) {
            Ok(up) => break up,
            Err(error) if started.elapsed() > PATIENCE || error.kind() == ErrorKind::PermissionDenied => {
                return Err(error);
            }
            Err(_) => std::thread::sleep(Duration::from_micros(100).max(started.elapsed() / 10)),
        }
    };
    let (mut down, mut frames) = (open(&down, true)?, Frames::default());
    fcntl_setfl(&up, OFlags::empty())?;
    up.write_all(&message(hello))?;
    loop {
        if let Some(Piece::Message(welcome)) = frames.next()? {
            return Ok((Visit { up, down, frames }, welcome));
        }
        // The answer may be a person's, and take any time. Only the server's end tells that none will come.
        let mut ends = [PollFd::new(&down, PollFlags::IN), PollFd::new(&up, super::CLOSING)];
        poll(&mut ends, Timespec::try_from(PATIENCE).ok().as_ref())?;
        let has_gone = !ends[1].revents().is_empty() || !doorbell::is_held(&folder.join(KNOCK));
        match frames.fill(&mut down) {
            Err(error) if error.kind() == ErrorKind::WouldBlock && !has_gone => {}
            filled => drop(filled?),
        }
    }
}

/// Gives the server's answer to a wish.
pub fn ask(folder: &Path, wish: serde_json::Value) -> anyhow::Result<String> {
    let hello = Hello { command: String::new(), call: None, wish: Some(wish) };
    match anyhow::Context::context(knock(folder, &hello), "cannot reach ws")?.1 {
        Welcome::Granted(words) => Ok(words),
        Welcome::Refuse(why) => anyhow::bail!(why),
        Welcome::Run { .. } => anyhow::bail!("ws did not understand"),
    }
}
