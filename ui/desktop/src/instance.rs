//! Keeping to one app. The first holds a lock, and a later one asks it to show its window.
//!
//! The asking is a datagram on the loopback, which every system has, with or without a session bus. It has to carry a word
//! from the app's private folder, so that no other user can raise the window.

use std::fs::{self, File, TryLockError};
use std::net::{Ipv4Addr, UdpSocket};
use std::path::Path;
use std::time::Duration;
use std::{iter, thread};

use anyhow::{Context, Result, bail};

use crate::event::{Event, Events};

const LOCK: &str = "lock";
/// A port and a word. It is apart from the lock, since Windows lets nobody read a locked file.
const DOORBELL: &str = "doorbell";
const WORD_BYTES: usize = 16;
const TRIES: u32 = 50;
const PATIENCE: Duration = Duration::from_millis(200);

pub struct Instance {
    lock: File,
    socket: UdpSocket,
    word: String,
}

fn loopback_socket() -> Result<UdpSocket> {
    UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot use the loopback")
}

impl Instance {
    /// Gives `None` if the app runs already.
    pub fn claim(folder: &Path) -> Result<Option<Self>> {
        let unusable = || format!("cannot use {}", folder.display());
        let lock = File::create(folder.join(LOCK)).with_context(unusable)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error).with_context(unusable),
        }
        let socket = loopback_socket()?;
        let word: String = iter::repeat_with(fastrand::alphanumeric).take(WORD_BYTES).collect();
        fs::write(folder.join(DOORBELL), format!("{} {word}", socket.local_addr()?.port())).with_context(unusable)?;
        Ok(Some(Self { lock, socket, word }))
    }

    /// Holds the lock and answers later starts, for as long as the app runs.
    pub fn listen(self, events: Events) {
        let Self { lock, socket, word } = self;
        thread::spawn(move || {
            let _lock = lock;
            let mut heard = [0; WORD_BYTES];
            loop {
                if let Ok((length, caller)) = socket.recv_from(&mut heard)
                    && heard[..length] == *word.as_bytes()
                {
                    events.send(Event::Open(None));
                    // A caller that hears nothing asks again.
                    _ = socket.send_to(&heard, caller);
                }
            }
        });
    }
}

/// Has the app that is running show its window.
pub fn call_first(folder: &Path) -> Result<()> {
    for _ in 0..TRIES {
        // The first may have only just started, and not have written the file yet.
        if ring(folder).is_ok() {
            return Ok(());
        }
        thread::sleep(PATIENCE);
    }
    bail!("it is running already, and does not answer")
}

fn ring(folder: &Path) -> Result<()> {
    let doorbell = fs::read_to_string(folder.join(DOORBELL))?;
    let (port, word) = doorbell.split_once(' ').context("the file is not whole")?;
    let socket = loopback_socket()?;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.connect((Ipv4Addr::LOCALHOST, port.parse()?))?;
    socket.send(word.as_bytes())?;
    socket.recv(&mut [0; WORD_BYTES])?;
    Ok(())
}
