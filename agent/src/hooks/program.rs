//! Running a hook or a shell line to its end, within limits on time and output.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;
use tracing::debug;

use crate::safety::piped::{Pipes, Process};

/// A hook may give back all of a call's input, with a whole file in it.
const MAX_OUTPUT_BYTES: u64 = 4 << 20;
/// What a program left running may hold its pipes open.
const LAST_OUTPUT: Duration = Duration::from_millis(500);

pub struct Ended {
    pub code: u8,
    pub stdout: String,
    pub stderr: String,
}

/// What is past the limit is read and dropped, so that the program is not held up.
async fn collect(mut pipe: impl AsyncRead + Unpin, bytes: &mut Vec<u8>) -> std::io::Result<u64> {
    (&mut pipe).take(MAX_OUTPUT_BYTES).read_to_end(bytes).await?;
    tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await
}

pub async fn run_to_end((mut process, pipes): (Process, Pipes), input: String, limit: Duration) -> Result<Ended> {
    let Pipes { mut stdin, stdout, stderr } = pipes;
    let mut out = Vec::new();
    let mut errors = Vec::new();
    let code = {
        let feeding = async move { stdin.write_all(input.as_bytes()).await };
        let talking = async {
            // Many hooks never read their input.
            let (_fed, read_out, read_errors) =
                tokio::join!(feeding, collect(stdout, &mut out), collect(stderr, &mut errors));
            if let Err(error) = read_out.and(read_errors) {
                debug!(%error, "some of a hook's output is lost");
            }
        };
        let mut talking = std::pin::pin!(talking);
        let waiting = async {
            tokio::select! {
                () = &mut talking => process.wait().await,
                code = process.wait() => {
                    drop(process);
                    if timeout(LAST_OUTPUT, talking).await.is_err() {
                        debug!("a hook has left its pipes open");
                    }
                    code
                }
            }
        };
        timeout(limit, waiting).await.ok().with_context(|| format!("it did not end in {} s", limit.as_secs_f64()))??
    };
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    Ok(Ended { code, stdout: text(&out), stderr: text(&errors) })
}
