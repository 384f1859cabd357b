//! The holder as an HTTP proxy: for a person who has one of their own, and where connections cannot be seen as they are made.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use ws_sys::sockets::relay;

use super::dial::{Dialler, read_head};
use super::proxy_request::parse;
use super::spawn_connection;
use crate::resident;
use crate::sandbox::Answer;

async fn refuse(mut client: TcpStream, status: &str, why: &str) -> io::Result<()> {
    let reply = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{why}\n", why.len() + 1);
    client.write_all(reply.as_bytes()).await
}

pub async fn listen(listener: TcpListener, dialler: impl Fn() -> Dialler) {
    loop {
        match listener.accept().await {
            Ok((client, _)) => spawn_connection(serve(client, dialler())),
            Err(error) => resident::pause_after_failed_accept(error).await,
        }
    }
}

pub async fn serve(mut client: TcpStream, dialler: Dialler) -> io::Result<()> {
    let Some(request) = parse(&read_head(&mut client).await?) else {
        return refuse(client, "400 Bad Request", "ws's sandbox did not understand the request").await;
    };
    let answer = dialler.ask(&request.target).await;
    let dialled = match (&answer, &request.path) {
        (Answer::No | Answer::ServeAsProxy, _) => {
            let why = format!("{} is out of reach of ws's sandbox", request.target);
            return refuse(client, "403 Forbidden", &why).await;
        }
        (Answer::Via(upstream), Some(_)) => upstream.connect().await,
        _ => dialler.dial(&request.target, &answer).await,
    };
    let mut far = match dialled {
        Ok(far) => far,
        Err(error) => return refuse(client, "502 Bad Gateway", &format!("{}: {error}", request.target)).await,
    };
    match (answer, &request.path) {
        (_, None) => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?,
        // The person's proxy would take whatever came next for a request of its own, so nothing past the body may.
        (Answer::Via(upstream), Some(path)) => {
            let Some(length) = request.body_bytes else {
                return refuse(client, "411 Length Required", "ws's sandbox passes no chunks to a proxy").await;
            };
            far.write_all(&request.head(&request.whole_address(path), &upstream.login_line())).await?;
            tokio::io::copy(&mut (&mut client).take(length), &mut far).await?;
            tokio::io::copy(&mut far, &mut client).await?;
            return Ok(());
        }
        (_, Some(path)) => far.write_all(&request.head(path, "")).await?,
    }
    relay(client, far).await
}
