//! The typed client: each call's reply has the type that the table gives its method.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::value::RawValue;
use tokio::io::AsyncWriteExt;
use ws_api::server::Initialize;
use ws_api::table::Repeat;
use ws_api::wire::{Hello, Request, ServerMessage};
use ws_api::{Error, ErrorCode, Machine, Method, Notification, Page, Paged, Paging, Scope};
use ws_pty::wire;

use crate::connection::{Connection, Start};
use crate::{Origin, Paths, origin};

/// How long a command tries to get a dropped link back.
const LINK_PATIENCE: Duration = Duration::from_secs(120);
/// The id of the `initialize` that goes in front of a connection's first call.
const INITIALIZE_ID: u64 = 0;

#[derive(Debug, thiserror::Error)]
#[error("the connection to the server was lost")]
pub struct Disconnected;

/// The code of an error that came from the server.
pub fn error_code(error: &anyhow::Error) -> Option<ErrorCode> {
    Some(error.downcast_ref::<Error>()?.code)
}

/// Who is calling.
#[derive(Clone)]
pub struct Identity {
    /// The audit shows it after "from", as in "the command line".
    pub name: String,
    /// `None` keeps them all.
    pub scopes: Option<Vec<Scope>>,
}

impl From<&str> for Identity {
    fn from(name: &str) -> Self {
        Self { name: name.into(), scopes: None }
    }
}

impl Identity {
    /// On another machine it has the login there, so that our folder and our keys never leave this one.
    pub fn introduction(&self, connection: &Connection) -> Initialize {
        let (cwd, variables) = match connection.far_origin.clone() {
            Some(far) => (Some(far.cwd), far.env),
            // Many calls need no folder, and work from one that has been deleted.
            None => (origin::current_folder().ok(), origin::current_variables()),
        };
        Initialize {
            client: self.name.clone(),
            scopes: self.scopes.clone(),
            cwd,
            variables: Some(variables),
            ..Initialize::default()
        }
    }
}

#[derive(Debug)]
pub enum Incoming {
    /// Read the result with [`Machine::reading`], so that its ids are marked.
    Reply {
        id: u64,
        result: Result<Box<RawValue>, Error>,
    },
    Notification(Notification),
}

pub struct Client {
    /// Marks the ids that it reads.
    pub machine: Machine,
    /// It is `None` on a connection that somebody else has opened and initialized.
    identity: Option<Identity>,
    paths: Paths,
    connection: Connection,
    is_introduced: bool,
    last_id: u64,
    unread: VecDeque<Incoming>,
    /// The calls that have no reply yet. Over SSH each keeps its line, to be sent again if the link drops.
    unanswered: BTreeMap<u64, Option<Vec<u8>>>,
}

impl Client {
    /// Starts the server if none runs. It fails if that has another protocol.
    pub async fn connect(paths: &Paths, identity: impl Into<Identity>) -> Result<Self> {
        Self::over(Connection::open(paths).await?, paths, identity)
    }

    pub fn over(connection: Connection, paths: &Paths, identity: impl Into<Identity>) -> Result<Self> {
        connection.check_version(paths)?;
        Ok(Self { identity: Some(identity.into()), ..Self::over_initialized(connection, paths) })
    }

    /// It never reconnects, since a new connection would lack the limits that this one was given.
    pub fn over_initialized(connection: Connection, paths: &Paths) -> Self {
        Self {
            machine: Machine::default(),
            identity: None,
            paths: paths.clone(),
            connection,
            is_introduced: false,
            last_id: INITIALIZE_ID,
            unread: VecDeque::new(),
            unanswered: BTreeMap::new(),
        }
    }

    pub fn server(&self) -> &Hello {
        &self.connection.server
    }

    /// Over SSH, the folder and the environment of the login there.
    pub fn far_origin(&self) -> Option<&Origin> {
        self.connection.far_origin.as_ref()
    }

    /// Tries once after a lost connection, and gives false if the server was stopped on purpose.
    ///
    /// Every call still gets one reply. Subscriptions have to be made again.
    pub async fn reconnect(&mut self) -> Result<bool> {
        anyhow::ensure!(self.identity.is_some(), "the server has ended this connection");
        let Some(connection) = Connection::reach(&self.paths, Start::AfterGrace).await? else { return Ok(false) };
        connection.check_version(&self.paths)?;
        // Only the server that may have seen a call knows its idempotency key.
        let is_same_server = connection.server.pid == self.connection.server.pid;
        self.connection = connection;
        self.is_introduced = false;
        for (id, _) in self.unanswered.extract_if(.., |_, line| line.is_none() || !is_same_server) {
            let why = "the server went away before it answered; check whether that took effect";
            self.unread.push_back(Incoming::Reply { id, result: Err(Error::new(ErrorCode::Disconnected, why)) });
        }
        let again: Vec<u8> = self.unanswered.values().flatten().flatten().copied().collect();
        self.write(&again).await?;
        Ok(true)
    }

    /// Reconnects, and tries for as long as a dropped link may take to come back.
    pub async fn recover(&mut self) -> Result<()> {
        let began = Instant::now();
        loop {
            match self.reconnect().await {
                Ok(true) => return Ok(()),
                Ok(false) => anyhow::bail!("the server was stopped"),
                Err(error) if error.is::<Disconnected>() && began.elapsed() < LINK_PATIENCE => {}
                Err(error) if self.paths.remote.is_none() || began.elapsed() > LINK_PATIENCE => return Err(error),
                Err(_) => tokio::time::sleep(Duration::from_millis(200).max(began.elapsed() / 10)).await,
            }
        }
    }

    /// The id that the reply to the next call will carry.
    pub fn next_id(&self) -> u64 {
        self.last_id + 1
    }

    /// Sends a call without waiting. Its reply comes from [`Self::next`], with the id that this gives.
    pub async fn start<M: Method>(&mut self, params: &M) -> Result<u64> {
        self.start_request(Request::new(params)?).await
    }

    /// The same, for a caller that queues calls of many methods.
    pub async fn start_request(&mut self, mut request: Request) -> Result<u64> {
        self.last_id += 1;
        request.id = Some(self.last_id.into());
        let may_be_sent_again = self.connection.ssh.is_some();
        if may_be_sent_again && ws_api::table::find(&request.method)?.repeat == Repeat::Unsafe {
            request.idempotency_key = Some(format!("{:032x}", fastrand::u128(..)));
        }
        let line = wire::to_line(&request)?;
        self.unanswered.insert(self.last_id, may_be_sent_again.then(|| line.clone()));
        self.write(&line).await?;
        Ok(self.last_id)
    }

    /// Sends a call that gets no reply, and is never sent again. It is for keys, which must not arrive late.
    pub async fn notify(&mut self, request: &Request) -> Result<()> {
        self.write(&wire::to_line(request)?).await
    }

    async fn write(&mut self, lines: &[u8]) -> Result<()> {
        let mut bytes = Vec::new();
        if !std::mem::replace(&mut self.is_introduced, true)
            && let Some(identity) = &self.identity
        {
            let mut introduction = Request::new(&identity.introduction(&self.connection))?;
            introduction.id = Some(INITIALIZE_ID.into());
            bytes = wire::to_line(&introduction)?;
        }
        bytes.extend_from_slice(lines);
        let mut writing = std::pin::pin!(self.connection.writer.write_all(&bytes));
        // The server does not read while it writes, so a long request has to keep listening.
        loop {
            tokio::select! {
                biased;
                written = &mut writing => return Ok(written.map_err(|_| Disconnected)?),
                line = self.connection.lines.next() => {
                    self.unread.extend(understand(line, self.machine, &mut self.unanswered)?);
                }
            }
        }
    }

    /// Waits for the reply. What comes meanwhile is kept for [`Self::next`]. A refusal is a [`ws_api::Error`].
    pub async fn call<M: Method>(&mut self, params: M) -> Result<M::Reply> {
        let own_id = self.next_id();
        let started = self.start(&params).await;
        self.await_reply::<M>(own_id, started.map(drop)).await
    }

    /// Waits for the reply to a call that [`Self::start`] sent, so that several calls can share one round trip.
    pub async fn finish<M: Method>(&mut self, id: u64) -> Result<M::Reply> {
        self.await_reply::<M>(id, Ok(())).await
    }

    async fn await_reply<M: Method>(&mut self, own_id: u64, sent: Result<()>) -> Result<M::Reply> {
        let mut others = VecDeque::new();
        let mut heard = sent.map(|()| None);
        let result = loop {
            match heard {
                Ok(Some(Incoming::Reply { id, result })) if id == own_id => break result.map_err(anyhow::Error::from),
                Ok(other) => others.extend(other),
                Err(error) if error.is::<Disconnected>() && self.paths.remote.is_some() && !is_read::<M>() => {
                    self.recover().await.context("the link dropped; check whether that took effect")?;
                }
                Err(error) => break Err(error),
            }
            heard = self.next().await.map(Some);
        };
        others.append(&mut self.unread);
        self.unread = others;
        let json = result?;
        self.machine.reading(|| serde_json::from_str(json.get())).context("cannot understand the server")
    }

    /// For a call that waits, such as `turn/wait`: asks again after each restart of the server or drop of the link.
    pub async fn call_until_answered<M: Method>(&mut self, params: M) -> Result<M::Reply> {
        const { assert!(matches!(M::INFO.repeat, Repeat::Safe)) };
        loop {
            match self.call(params.clone()).await {
                Err(error) if error.is::<Disconnected>() => self.recover().await?,
                answered => return answered,
            }
        }
    }

    /// Gives every page of a list as one.
    pub async fn list_all<M: Paged>(&mut self, mut params: M) -> Result<Page<M::Item>> {
        params.paging().limit.get_or_insert(Paging::MAX_LIMIT);
        let mut all = self.call(params.clone()).await?;
        while let Some(next) = all.next.take() {
            params.paging().after = Some(next);
            let page = self.call(params.clone()).await?;
            all.items.extend(page.items);
            all.next = page.next;
        }
        Ok(all)
    }

    /// Gives the next reply or notification. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Incoming> {
        loop {
            if let Some(incoming) = self.unread.pop_front() {
                return Ok(incoming);
            }
            let line = self.connection.lines.next().await;
            self.unread.extend(understand(line, self.machine, &mut self.unanswered)?);
        }
    }
}

/// Such a call may belong with a subscription, so its caller has to hear that the link dropped.
fn is_read<M: Method>() -> bool {
    M::INFO.scope == Some(Scope::Read)
}

/// Gives `None` for what is of no use to the caller.
fn understand(
    line: Option<Vec<u8>>,
    machine: Machine,
    unanswered: &mut BTreeMap<u64, Option<Vec<u8>>>,
) -> Result<Option<Incoming>> {
    let line = line.ok_or(Disconnected)?;
    let response = match machine.reading(|| ServerMessage::parse(&line)).context("cannot understand the server")? {
        None => return Ok(None),
        Some(ServerMessage::Notification(notification)) => return Ok(Some(Incoming::Notification(notification))),
        Some(ServerMessage::Response(response)) => response,
    };
    match response.id.as_u64() {
        Some(INITIALIZE_ID) | None => Ok(response.result.map(|_| None)?),
        Some(id) => {
            unanswered.remove(&id);
            Ok(Some(Incoming::Reply { id, result: response.result }))
        }
    }
}
