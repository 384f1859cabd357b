//! Watching a terminal through its keeper. A screen does this itself, and a server does it for a client that cannot.

use tokio::sync::mpsc;
use ws_api::terminal::KeeperNews;
use ws_pty::protocol::{Notice, Request};
use ws_pty::{Link, Terminal};

pub const MAX_UNSENT_BATCHES: usize = 1024;

/// Ends when the sender of `requests` is dropped and everything queued has been written.
pub async fn watch<T>(
    terminal: Terminal,
    mut requests: mpsc::Receiver<Vec<Request>>,
    news: mpsc::Sender<T>,
    wrap: impl Fn(KeeperNews) -> T,
) {
    let link = terminal.connect().await;
    let was_running = link.is_some();
    if let Some(Link { mut notices, requests: mut keeper }) = link {
        let send = async {
            while let Some(batch) = requests.recv().await {
                // If the keeper has gone, its notices end too, and that is what the watcher is told.
                _ = keeper.send(&batch).await;
            }
        };
        let receive = async {
            while let Some(notice) = notices.next().await {
                let heard = match notice {
                    Notice::Frame(frame) => KeeperNews::Frame(frame),
                    Notice::Clipboard(text) => KeeperNews::Clipboard(text),
                    Notice::Foreground(names) => KeeperNews::Foreground(names),
                    Notice::Leave(side) => KeeperNews::Leave(side),
                    Notice::Status(_) | Notice::Snapshot(_) => continue,
                };
                // A screen that is closing takes no more news, but its last keys still have to arrive.
                _ = news.send(wrap(heard)).await;
            }
        };
        tokio::select! {
            biased;
            () = send => return,
            () = receive => {}
        }
    }
    let closed = KeeperNews::Closed { last: Box::new(terminal.saved()), was_running };
    _ = news.send(wrap(closed)).await;
}
