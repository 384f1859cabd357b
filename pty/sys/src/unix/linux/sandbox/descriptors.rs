//! A short line with open files beside it, over a local socket.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use tokio::io::Interest;

use crate::sockets::WriteHalf;

const ROOM: usize = rustix::cmsg_space!(ScmRights(8));
const MAX_LINE_BYTES: usize = 16 << 10;

pub struct Message {
    pub line: Vec<u8>,
    pub files: Vec<File>,
}

/// The line is short and the socket empty, so this never has to wait.
fn send_on(socket: impl AsFd, line: &[u8], files: &[&File]) -> io::Result<()> {
    let descriptors: Vec<_> = files.iter().map(|file| file.as_fd()).collect();
    let mut room = [MaybeUninit::uninit(); ROOM];
    let mut beside = SendAncillaryBuffer::new(&mut room);
    beside.push(SendAncillaryMessage::ScmRights(&descriptors));
    sendmsg(socket, &[IoSlice::new(line)], &mut beside, SendFlags::NOSIGNAL)?;
    Ok(())
}

fn receive_on(socket: impl AsFd) -> io::Result<Option<Message>> {
    let mut line = vec![0; MAX_LINE_BYTES];
    let mut room = [MaybeUninit::uninit(); ROOM];
    let mut beside = RecvAncillaryBuffer::new(&mut room);
    let length = recvmsg(socket, &mut [IoSliceMut::new(&mut line)], &mut beside, RecvFlags::CMSG_CLOEXEC)?.bytes;
    if length == 0 {
        return Ok(None);
    }
    line.truncate(length);
    let mut files = Vec::new();
    for message in beside.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            files.extend(received.map(File::from));
        }
    }
    Ok(Some(Message { line, files }))
}

pub fn send(connection: &WriteHalf, line: &[u8], files: &[&File]) -> io::Result<()> {
    send_on(connection.socket(), line, files)
}

/// `None` once the other end has gone. Nothing else may read from the connection meanwhile.
pub async fn receive(connection: &WriteHalf) -> io::Result<Option<Message>> {
    let socket = connection.socket();
    socket.async_io(Interest::READABLE, || receive_on(socket)).await
}

/// A connection for a process that has no async runtime. Its calls block.
pub struct Connection(UnixStream);

impl Connection {
    pub fn open(socket: &Path) -> io::Result<Self> {
        Ok(Self(UnixStream::connect(socket)?))
    }

    /// Sends a line of any length, and waits for the reply. `None` when the other end has gone without one.
    pub fn ask(&mut self, line: &[u8]) -> io::Result<Option<Message>> {
        self.0.write_all(line)?;
        loop {
            match receive_on(&self.0) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                received => return received,
            }
        }
    }

    pub(super) fn send(&self, line: &[u8], files: &[&File]) -> io::Result<()> {
        send_on(&self.0, line, files)
    }

    pub(super) fn try_clone(&self) -> io::Result<Self> {
        Ok(Self(self.0.try_clone()?))
    }
}
