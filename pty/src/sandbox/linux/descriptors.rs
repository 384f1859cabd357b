//! A JSON line with open descriptors beside it, over a Unix socket.

use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use serde::Serialize;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::sandbox::Order;
use crate::wire;

const ROOM: usize = rustix::cmsg_space!(ScmRights(8));
const MAX_LINE_BYTES: usize = 16 << 10;

pub fn awaitable(descriptor: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: it owns the descriptor, which so stays open and the same for as long as it is registered.
    #[expect(unsafe_code)]
    Ok(unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }?)
}

/// The line is short and the socket empty, so this never has to wait.
pub fn send(socket: impl AsFd, message: &impl Serialize, descriptors: &[BorrowedFd]) -> io::Result<()> {
    let mut room = [MaybeUninit::uninit(); ROOM];
    let mut beside = SendAncillaryBuffer::new(&mut room);
    beside.push(SendAncillaryMessage::ScmRights(descriptors));
    sendmsg(socket, &[IoSlice::new(&wire::to_line(message)?)], &mut beside, SendFlags::NOSIGNAL)?;
    Ok(())
}

/// The line is empty once the other end has gone.
fn receive(socket: impl AsFd) -> io::Result<(Vec<u8>, Vec<OwnedFd>)> {
    let mut line = vec![0; MAX_LINE_BYTES];
    let mut room = [MaybeUninit::uninit(); ROOM];
    let mut beside = RecvAncillaryBuffer::new(&mut room);
    let length = recvmsg(socket, &mut [IoSliceMut::new(&mut line)], &mut beside, RecvFlags::CMSG_CLOEXEC)?.bytes;
    line.truncate(length);
    let mut descriptors = Vec::new();
    for message in beside.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            descriptors.extend(received);
        }
    }
    Ok((line, descriptors))
}

/// `None` once the other end has gone.
pub async fn receive_later(socket: &tokio::net::UnixStream) -> io::Result<Option<Vec<OwnedFd>>> {
    let (line, descriptors) = socket.async_io(Interest::READABLE, || receive(socket)).await?;
    Ok((!line.is_empty()).then_some(descriptors))
}

/// Gives the connection too, since a holder counts whoever stays connected as being in its sandbox.
pub fn ask_holder(socket: &Path, order: &Order) -> Result<(UnixStream, Vec<OwnedFd>)> {
    let mut stream = UnixStream::connect(socket)?;
    stream.write_all(&wire::to_line(order)?)?;
    let (line, descriptors) = loop {
        match receive(&stream) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            received => break received?,
        }
    };
    ensure!(!line.is_empty(), "the sandbox has ended");
    match serde_json::from_slice::<Option<String>>(&line)? {
        Some(failure) => bail!(failure),
        None => Ok((stream, descriptors)),
    }
}
