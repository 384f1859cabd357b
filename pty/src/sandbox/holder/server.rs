//! The holder's side of its talk with the server: its status, its open questions, and the server's orders.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use tokio::io::AsyncWriteExt;
use tokio::sync::{Notify, oneshot, watch};
use ws_sys::sockets::{ReadHalf, WriteHalf};

use crate::logging;
use crate::sandbox::system::Sandbox;
use crate::sandbox::{Answer, Order, Question, Status};
use crate::wire::{self, Lines};

#[derive(Default)]
pub struct Server {
    pub status: watch::Sender<Status>,
    waiting: RefCell<HashMap<u64, oneshot::Sender<Answer>>>,
    last_question: Cell<u64>,
    /// Each connection from a server holds a clone, which is how they are counted.
    servers: Rc<()>,
    /// Each command's connection holds a clone.
    pub(super) members: Rc<()>,
    /// This is notified when the holder's time of being idle starts anew.
    pub(super) activity: Notify,
    pub(super) told_to_quit: Notify,
}

/// Takes a question back when nobody waits for its answer any more.
struct OpenQuestion<'a> {
    server: &'a Server,
    number: u64,
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        self.server.waiting.borrow_mut().remove(&self.number);
        self.server.status.send_modify(|status| status.questions.retain(|(number, _)| *number != self.number));
    }
}

impl Server {
    /// Waits for as long as it takes, also for a server to come back.
    pub async fn ask(&self, question: Question) -> Answer {
        let number = self.last_question.get() + 1;
        self.last_question.set(number);
        let (sender, answer) = oneshot::channel();
        self.waiting.borrow_mut().insert(number, sender);
        self.status.send_modify(|status| status.questions.push((number, question)));
        let _open = OpenQuestion { server: self, number };
        answer.await.unwrap_or(Answer::No)
    }

    pub fn has_members(&self) -> bool {
        Rc::strong_count(&self.members) > 1
    }

    pub(super) fn is_connected(&self) -> bool {
        Rc::strong_count(&self.servers) > 1
    }

    /// Sends the status whenever it changes, and carries out orders, until this server has gone.
    pub(super) async fn follow(&self, mut orders: Lines<ReadHalf>, mut writer: WriteHalf, sandbox: &Rc<Sandbox>) {
        let _present = self.servers.clone();
        self.activity.notify_one();
        let mut status = self.status.subscribe();
        status.mark_changed();
        loop {
            tokio::select! {
                _ = status.changed() => {
                    let line = wire::to_line(&*status.borrow_and_update());
                    match line {
                        Ok(line) if writer.write_all(&line).await.is_err() => return,
                        Ok(_) => {}
                        Err(error) => tracing::warn!(%error, "cannot encode the status"),
                    }
                }
                line = orders.next() => match line {
                    Some(line) => self.obey(wire::parse(&line), sandbox),
                    None => return,
                },
            }
        }
    }

    fn obey(&self, order: Option<Order>, sandbox: &Rc<Sandbox>) {
        match order {
            Some(Order::Answer(number, answer)) => {
                let asker = self.waiting.borrow_mut().remove(&number);
                let is_delivered = asker.is_some_and(|asker| asker.send(answer).is_ok());
                if !is_delivered {
                    tracing::debug!(number, "nobody waits for an answer any more");
                }
            }
            Some(Order::Guard(files)) => {
                // The next command tries again, and does not start if that fails too.
                if let Err(error) = sandbox.guard(&files) {
                    tracing::warn!(error = %logging::system_error(&error), "cannot protect the guarded files");
                }
            }
            Some(Order::Quit) => self.told_to_quit.notify_one(),
            Some(Order::Stay | Order::Follow | Order::Join { .. } | Order::Share) | None => self.activity.notify_one(),
        }
    }
}
