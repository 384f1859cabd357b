//! The socket on which a sandbox's look-ups are answered, from its [names](super::names).

use std::io;
use std::rc::Rc;

use tokio::net::UdpSocket;

use super::Sandbox;
use super::names::SECOND_OWN_ADDRESS;

pub async fn answer_queries(sandbox: Rc<Sandbox>, socket: UdpSocket) {
    let mut query = [0; 1500];
    loop {
        let (length, asker) = match socket.recv_from(&mut query).await {
            Ok(received) => received,
            Err(error) => {
                tracing::debug!(%error, "cannot receive a look-up");
                continue;
            }
        };
        // An asker that hears nothing asks again.
        if let Some(reply) = sandbox.names.answer(&query[..length])
            && let Err(error) = socket.send_to(&reply, asker).await
        {
            tracing::debug!(%error, "cannot answer a look-up");
        }
    }
}

/// With only 127.0.0.1, the C library takes IPv4 for unusable, and refuses many look-ups without asking.
pub fn add_second_address() -> io::Result<()> {
    ws_sys::linux_sandbox::network::add_loopback_address(SECOND_OWN_ADDRESS)
}
