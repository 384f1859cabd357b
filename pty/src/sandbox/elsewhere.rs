//! Without namespaces there is nothing to join. The holder is only a proxy, which is all that a command may connect to.

use std::cell::Cell;
use std::ffi::OsString;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use ws_sys::children::Ending;
use ws_sys::pty::Pty;
use ws_sys::sockets::WriteHalf;

use super::holder::dial::Dialler;
use super::holder::{Server, proxy};
use super::{Entry, Guarded, Member, Order, Spec};

const LINUX_ONLY: &str = "only Linux has sandboxes that commands join";

pub struct Sandbox {
    proxy: Cell<Option<TcpListener>>,
}

impl Sandbox {
    pub fn make(_spec: &Spec, _socket: &Path) -> Result<Self> {
        Ok(Self { proxy: Cell::new(Some(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?)) })
    }

    pub(super) fn open(self: &Rc<Self>, server: &Rc<Server>) -> Result<()> {
        let listener = self.proxy.take().context("it is open already")?;
        let port = listener.local_addr()?.port();
        server.status.send_modify(|status| status.mechanisms.proxy_port = Some(port));
        listener.set_nonblocking(true)?;
        let server = server.clone();
        let dialler = move || Dialler::new(server.clone(), Member::default());
        tokio::task::spawn_local(proxy::listen(tokio::net::TcpListener::from_std(listener)?, dialler));
        Ok(())
    }

    pub(super) async fn admit(self: &Rc<Self>, _: Order, _: &WriteHalf, _: &Rc<Server>) -> io::Result<()> {
        Err(io::Error::other(LINUX_ONLY))
    }

    pub fn guard(self: &Rc<Self>, _files: &[Guarded]) -> Result<()> {
        bail!(LINUX_ONLY)
    }

    pub fn end(&self) -> io::Result<()> {
        Ok(())
    }
}

pub enum Joined {}
pub enum Reaper {}

pub fn join(_entry: &Entry) -> Result<Joined> {
    bail!(LINUX_ONLY)
}

impl Joined {
    pub fn open_pty(&self) -> io::Result<Pty> {
        match *self {}
    }

    pub fn prepare(self, _command: &mut Command) -> io::Result<Reaper> {
        match self {}
    }
}

impl Reaper {
    pub fn is_done(&self) -> bool {
        match *self {}
    }

    pub fn ending(&mut self) -> Option<Ending> {
        match *self {}
    }
}

/// No port is published here.
pub fn keep_unpublished(_port: u16) -> Option<()> {
    None
}

pub fn run_first_process() -> Result<()> {
    bail!(LINUX_ONLY)
}

pub fn run_joined(_arguments: Vec<OsString>) -> Result<ExitCode> {
    bail!(LINUX_ONLY)
}
