//! Reading the store on another thread, through a connection of its own, so that a long query holds up nobody.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};

use super::{BUSY_PATIENCE, Store};

#[derive(Clone)]
pub struct Reader(Arc<Shared>);

struct Shared {
    path: PathBuf,
    build: String,
    /// One connection is kept between reads. Reads that overlap open more.
    idle: Mutex<Option<Store>>,
}

impl Reader {
    pub(super) fn new(path: PathBuf, build: String) -> Self {
        Self(Arc::new(Shared { path, build, idle: Mutex::default() }))
    }

    /// `work` sees all that was committed before this call. It cannot write.
    pub async fn read<T: Send + 'static>(&self, work: impl FnOnce(&Store) -> Result<T> + Send + 'static) -> Result<T> {
        let reader = self.clone();
        ws_pty::shortage::on_thread(move || {
            let idle = reader.0.idle.lock().take();
            let store = match idle {
                Some(store) => store,
                None => reader.open()?,
            };
            let result = work(&store);
            *reader.0.idle.lock() = Some(store);
            result
        })
        .await?
    }

    fn open(&self) -> Result<Store> {
        let db = Connection::open_with_flags(&self.0.path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        db.busy_timeout(BUSY_PATIENCE)?;
        db.execute_batch("PRAGMA cache_size = -256")?;
        Ok(Store { db, build: self.0.build.clone(), reader: None })
    }

    /// SQLite removes its `-wal` file only when the last connection that closes can write.
    pub(super) fn close(&self) {
        self.0.idle.lock().take();
    }
}
