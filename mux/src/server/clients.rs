//! The clients on the server's socket, each of which has a task of its own.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::FutureExt;
use ws_pty::shortage::has_spare_descriptors;
use ws_sys::sockets::Stream;

use crate::rpc::Service;
use crate::rpc::connection::{self, Room};

/// With fewer descriptors free than this, a new client may only list and end things, and may not stay.
const SPARE_DESCRIPTORS: u64 = 8;

pub struct Clients {
    service: Arc<Service>,
    count: AtomicUsize,
}

impl Clients {
    pub fn new(service: Arc<Service>) -> Arc<Self> {
        Arc::new(Self { service, count: AtomicUsize::new(0) })
    }

    pub fn has_any(&self) -> bool {
        self.count.load(Ordering::Relaxed) > 0
    }

    pub fn serve(self: &Arc<Self>, stream: Stream) {
        self.count.fetch_add(1, Ordering::Relaxed);
        let room = if has_spare_descriptors(SPARE_DESCRIPTORS) { Room::Enough } else { Room::Short };
        let clients = self.clone();
        tokio::spawn(async move {
            let (reader, writer) = stream.into_split();
            let serving = connection::serve(clients.service.clone(), reader, writer, room);
            // A panic has logged itself, and an error could quote what the client sent.
            if let Ok(Err(_)) = AssertUnwindSafe(serving).catch_unwind().await {
                tracing::debug!("a connection ended with an error");
            }
            clients.count.fetch_sub(1, Ordering::Relaxed);
            clients.service.subjects.core.notify();
        });
    }
}
