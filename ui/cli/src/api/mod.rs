//! `ws api`: the server's API on standard input and output, a JSON-RPC message to a line.

mod calls;
mod input;

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use tokio::io::{AsyncWriteExt, Stdout};
use ws_api::Scope;
use ws_client::connection::{Connection, Start};
use ws_client::{Identity, Paths};

use self::calls::Calls;
use self::input::Input;
use crate::stdio::print;

/// A caller may write this far ahead of what it has read. After that its input waits.
const MAX_WAITING_BYTES: usize = 64 << 20;
/// With this much unprinted, the server is not read. It then keeps a slow caller's place at no cost.
const MAX_UNPRINTED_BYTES: usize = 64 << 10;
/// A caller whose input waits, and who reads nothing for this long, is taken to be stuck in a write.
const STALL_PATIENCE: Duration = Duration::from_secs(30);
const READER_CHECK_GAP: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Api {
    /// Keep only these scopes: read, message, approve, shell, admin
    #[arg(long, value_name = "SCOPES", value_delimiter = ',')]
    scope: Option<Vec<Scope>>,
    /// Come back after a lost connection: leave time for a restart, and fail after `ws server stop`
    #[arg(long)]
    reconnect: bool,
    /// Print the API's OpenRPC document
    #[arg(long, conflicts_with = "scope")]
    schema: bool,
}

impl Api {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        if self.schema {
            return print(&serde_json::to_string_pretty(&ws_api::schema::document())?);
        }
        let start = if self.reconnect { Start::AfterGrace } else { Start::Now };
        let connection = Connection::reach(paths, start).await?.context("the server has been stopped")?;
        connection.check_version(paths)?;
        let identity = Identity { name: "ws api".into(), scopes: self.scope };
        let calls = Calls::new(&identity.introduction(&connection))?;
        relay(connection, calls).await
    }
}

/// Moves bytes in all four directions at once, so that none of them waits for another.
///
/// The server's input stays open to the end, since it drops a connection whose input has closed.
async fn relay(mut server: Connection, mut calls: Calls) -> Result<()> {
    let mut input = Input::new(tokio::io::stdin(), ws_pty::wire::MAX_LINE_BYTES);
    let mut stdout = tokio::io::stdout();
    let mut is_flushed = true;
    loop {
        let has_output = !calls.unprinted.is_empty() || !is_flushed;
        if calls.is_over() && !has_output {
            break;
        }
        let has_room = calls.unsent.len() + calls.unprinted.len() < MAX_WAITING_BYTES;
        let wants_replies = !calls.is_over() && calls.unprinted.len() < MAX_UNPRINTED_BYTES;
        tokio::select! {
            line = input.next(), if has_room && !calls.has_input_ended() => {
                match line.context("cannot read standard input")? {
                    Some(line) => calls.take_from_caller(line)?,
                    None => calls.end_input()?,
                }
            }
            sent = server.writer.write(calls.unsent.as_slices().0), if !calls.unsent.is_empty() => match sent {
                Ok(count) => drop(calls.unsent.drain(..count)),
                // The server has gone. Its last replies can still be read, and then its end is noticed.
                Err(_) => calls.unsent.clear(),
            },
            line = server.lines.next(), if wants_replies => match line {
                Some(line) => calls.take_from_server(&line)?,
                None => calls.lose_server()?,
            },
            printed = print_or_flush(&mut stdout, &calls.unprinted), if has_output => {
                let count = printed?;
                calls.unprinted.drain(..count);
                is_flushed = count == 0;
            }
            () = tokio::time::sleep(READER_CHECK_GAP), if calls.has_input_ended() => {
                // A caller that has died would otherwise leave this process waiting for as long as its turn lasts.
                if ws_sys::stdio::has_output_lost_its_reader()? {
                    return Ok(());
                }
            }
            () = tokio::time::sleep(STALL_PATIENCE), if !has_room && has_output => {
                bail!("{} MiB of calls and replies wait, and nothing reads the output", MAX_WAITING_BYTES >> 20);
            }
        }
    }
    ensure!(!calls.has_lost_server(), "the server went away; run `ws api` again, and subscribe from your cursors");
    Ok(())
}

/// Prints some of the bytes and counts them. With none left, it waits until the earlier ones are out.
async fn print_or_flush(stdout: &mut Stdout, bytes: &VecDeque<u8>) -> io::Result<usize> {
    if bytes.is_empty() {
        stdout.flush().await?;
        return Ok(0);
    }
    stdout.write(bytes.as_slices().0).await
}
