//! A door is a folder through which one agent's shims ask for terminals. They need not be able to write to it.
//!
//! A shim writes a random number to the `knock` FIFO, and the server makes two FIFOs named by it. The folder cannot
//! be listed, the knocks cannot be read and the names go at once, so no command can get at another's input.
//! This is the server's side, and `visit` is the shim's.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use ws_sys::pipes::{self, Reader};
use ws_sys::{doorbell, files};

use super::{Frames, Hello, Piece, Welcome, Wires, message};

pub(super) const KNOCK: &str = "knock";
/// How long either side waits for the other.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);

const LISTABLE_FOLDER: u32 = 0o700;
const UNLISTABLE_FOLDER: u32 = 0o300;
const READABLE_FIFO: u32 = 0o600;
const UNREADABLE_FIFO: u32 = 0o200;

/// The paths of one caller's FIFOs. Up is from the shim, and down is to it.
pub(super) struct Fifos {
    pub up: PathBuf,
    pub down: PathBuf,
}

impl Fifos {
    pub fn new(folder: &Path, number: u64) -> Self {
        Self { up: folder.join(format!("{number:016x}.up")), down: folder.join(format!("{number:016x}.down")) }
    }

    async fn hear(&self) -> io::Result<Caller> {
        let down = doorbell::open_to_hold(&self.down)?;
        pipes::make_named(&self.up)?;
        let mut up = Reader::open_named(&self.up)?;
        let mut frames = Frames::default();
        loop {
            if let Some(Piece::Message(hello)) = frames.next()? {
                return Ok(Caller { hello, up, down });
            }
            if up.read_buf(&mut frames.0).await? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
    }

    fn remove(&self) {
        for path in [&self.up, &self.down] {
            if let Err(error) = files::remove_if_present(path) {
                tracing::warn!(%error, "cannot remove a caller's FIFO");
            }
        }
    }
}

/// Whether a door's folder can be listed.
#[derive(Clone, Copy, PartialEq)]
pub enum Listing {
    /// This suits a door that carries no command's input, and gets in no backup's way.
    Allowed,
    Refused,
}

pub struct Door {
    folder: PathBuf,
    knocks: Reader,
}

/// A shim that waits for its [`Welcome`].
pub struct Caller {
    pub hello: Hello,
    up: Reader,
    down: File,
}

/// What is not there needs no mode.
fn set_mode_if_present(path: &Path, mode: u32) {
    if let Err(error) = files::set_mode(path, mode)
        && error.kind() != ErrorKind::NotFound
    {
        tracing::warn!(%error, path = %path.display(), "cannot change a door's mode");
    }
}

impl Door {
    pub fn open(folder: &Path, listing: Listing) -> io::Result<Self> {
        let knock = folder.join(KNOCK);
        // An earlier server has left it unreadable.
        set_mode_if_present(&knock, READABLE_FIFO);
        let knocks = Reader::new(doorbell::open_to_hold(&knock)?)?;
        files::set_mode(&knock, UNREADABLE_FIFO)?;
        files::set_mode(folder, if listing == Listing::Allowed { LISTABLE_FOLDER } else { UNLISTABLE_FOLDER })?;
        Ok(Self { folder: folder.into(), knocks })
    }

    /// The door's link to a `ws` that no upgrade takes away. It is what an agent is given to run.
    pub fn program(folder: &Path) -> PathBuf {
        folder.join("ws")
    }

    pub fn link_program(folder: &Path, program: &Path) -> io::Result<()> {
        let link = Self::program(folder);
        if link.read_link().is_ok_and(|target| target == program) {
            return Ok(());
        }
        files::remove_if_present(&link)?;
        files::symlink(program, link)
    }

    pub fn remove(folder: &Path) {
        set_mode_if_present(folder, LISTABLE_FOLDER);
        if let Err(error) = fs::remove_dir_all(folder)
            && error.kind() != ErrorKind::NotFound
        {
            tracing::warn!(%error, path = %folder.display(), "cannot remove a door");
        }
    }

    /// Waits for a knock, and gives the work of hearing who it is. Safe to cancel.
    pub async fn next(&mut self) -> io::Result<impl Future<Output = io::Result<Caller>> + use<>> {
        // Knocks are written whole, so after stray bytes the next one is read whole again.
        let mut number = [0; 8];
        let length = self.knocks.read(&mut number).await?;
        if length < number.len() {
            tracing::debug!(length, "a door got stray bytes");
        }
        let fifos = Fifos::new(&self.folder, u64::from_le_bytes(number));
        Ok(async move {
            let caller = tokio::time::timeout(PATIENCE, fifos.hear()).await;
            fifos.remove();
            caller?
        })
    }
}

/// A door with no server at it has nothing to hide, and its owner has to be able to copy or delete it.
impl Drop for Door {
    fn drop(&mut self) {
        set_mode_if_present(&self.folder, LISTABLE_FOLDER);
    }
}

impl Caller {
    /// Returns when the shim has gone without waiting for its answer.
    pub async fn gone(&mut self) {
        while self.up.read(&mut [0; 64]).await.is_ok_and(|length| length > 0) {}
    }

    pub fn answer(mut self, welcome: &Welcome) -> io::Result<Wires> {
        self.down.write_all(&message(welcome)?)?;
        Ok(Wires { up: self.up.into_file()?, down: self.down })
    }
}
