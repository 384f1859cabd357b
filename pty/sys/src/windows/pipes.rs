//! The pipes that a process makes for its child.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::windows::io::OwnedHandle;
use std::path::Path;
use std::sync::Arc;

use super::events::{Handle, Source};
use super::flow::{Inflow, Outflow};
use super::lacking::no_shim;
pub use super::lacking::{
    change_mode as make_blocking, make_named, open_fifo as open_both_ways, open_fifo as open_to_write,
};
use super::wakeup::Wakeup;
use crate::forward::{forward_read, forward_write};

pub fn pair() -> io::Result<(File, File)> {
    let (reader, writer) = io::pipe()?;
    Ok((OwnedHandle::from(reader).into(), OwnedHandle::from(writer).into()))
}

/// It can only be read. Only a shim would read what is written.
#[derive(Default)]
pub struct Polled {
    inflow: Option<Inflow>,
    wakeup: Arc<Wakeup>,
}

impl Polled {
    pub(super) fn reading(end: File) -> io::Result<Self> {
        let wakeup = Arc::<Wakeup>::default();
        Ok(Self { inflow: Some(Inflow::new(end, wakeup.clone())?), wakeup })
    }
}

impl Source for Polled {
    fn handle(&self) -> Handle<'_> {
        Handle::woken_by(&self.wakeup)
    }
}

impl Read for Polled {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inflow.as_mut().map_or(Ok(0), |inflow| inflow.read(buffer))
    }
}

impl Write for Polled {
    fn write(&mut self, _bytes: &[u8]) -> io::Result<usize> {
        Err(ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A child's pipes are opened for overlapped I/O, which a `File` cannot wait for. So they keep their own types.
pub struct Reader(Inflow);

impl Reader {
    pub fn new(end: impl Read + Send + 'static) -> io::Result<Self> {
        Ok(Self(Inflow::new(end, Arc::default())?))
    }

    pub fn open_named(_path: &Path) -> io::Result<Self> {
        no_shim()
    }

    pub fn into_file(self) -> io::Result<File> {
        no_shim()
    }
}

pub struct Writer(Outflow);

impl Writer {
    pub fn new(end: impl Write + Send + 'static) -> io::Result<Self> {
        Ok(Self(Outflow::new(end, Arc::default())?))
    }
}

forward_read!(Reader);
forward_write!(Writer);
