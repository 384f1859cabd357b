//! Without namespaces there is nothing to join. The holder is only a proxy, which is all that a command may connect to.

use std::cell::Cell;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use tokio::net::{TcpStream, UnixStream};

use super::holder::dial::Dialler;
use super::holder::{Server, proxy};
use super::{Entry, Member, Order, Spec};
use crate::protocol::Exit;

const LINUX_ONLY: &str = "only Linux has sandboxes that commands join";

pub struct Sandbox {
    proxy: Cell<Option<TcpListener>>,
}

impl Sandbox {
    pub fn make(_: &Spec, _: &Path) -> Result<Self> {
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

    pub(super) async fn admit(self: &Rc<Self>, _: Order, _: &UnixStream, _: &Rc<Server>) -> io::Result<()> {
        Err(io::Error::other(LINUX_ONLY))
    }

    pub fn guard(self: &Rc<Self>, _: &[super::Guarded]) -> Result<()> {
        bail!(LINUX_ONLY)
    }

    pub fn end(&self) {}
}

pub async fn relay(mut one: TcpStream, mut other: TcpStream) -> io::Result<()> {
    tokio::io::copy_bidirectional(&mut one, &mut other).await.map(drop)
}

pub enum Joined {}
pub enum Reaper {}

impl Joined {
    pub fn new(_: &Entry) -> Result<Self> {
        bail!(LINUX_ONLY)
    }

    pub fn open_pty(&self) -> io::Result<(File, File)> {
        match *self {}
    }

    pub fn prepare(self, _: &mut Command) -> io::Result<Reaper> {
        match self {}
    }
}

impl Reaper {
    pub fn is_done(&self) -> bool {
        match *self {}
    }

    pub fn exit(&mut self) -> Option<Exit> {
        match *self {}
    }
}

pub fn run_first_process() -> Result<()> {
    bail!(LINUX_ONLY)
}

pub fn run_joined(_: Vec<OsString>) -> Result<ExitCode> {
    bail!(LINUX_ONLY)
}

/// A second Seatbelt profile cannot be laid over the first.
pub fn set_apart(_: &mut Command, _: &'static str) {}
