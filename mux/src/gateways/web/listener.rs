//! Taking connections, with TLS where there is a certificate. Their number is limited, and so is the time that one may
//! take to say what it wants.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use ws_agent::library::read;
use ws_api::device::TlsFiles;

use super::settings::Settings;
use crate::logged::Logged;

const MAX_CONNECTIONS: usize = 256;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// How long somebody who has shown no token may take over each step.
pub const STRANGERS_PATIENCE: Duration = Duration::from_secs(10);
/// After a connection could not be accepted, most likely for lack of descriptors.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

pub struct Listener {
    socket: TcpListener,
    tls: Mutex<Option<TlsAcceptor>>,
}

/// A connection counts towards the limit while this is held, which a WebSocket does after the request that began it.
#[derive(Clone)]
pub struct Place {
    _permit: Arc<OwnedSemaphorePermit>,
}

fn read_pem(path: &std::path::Path) -> Result<String> {
    read(path)?.with_context(|| format!("there is no file {}", path.display()))
}

fn tls_acceptor(files: &TlsFiles) -> Result<TlsAcceptor> {
    let pem = read_pem(&files.certificate)?;
    let chain = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>().unwrap_or_default();
    ensure!(!chain.is_empty(), "{} has no certificate in PEM form", files.certificate.display());
    let key = PrivateKeyDer::from_pem_slice(read_pem(&files.key)?.as_bytes()).ok();
    let key =
        key.with_context(|| format!("{} has no private key in PEM form, without a password", files.key.display()))?;
    let builder =
        ServerConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions()?;
    let config = builder.with_no_client_auth().with_single_cert(chain, key);
    let config = config.with_context(|| format!("{} is not the key of that certificate", files.key.display()))?;
    Ok(Arc::new(config).into())
}

impl Listener {
    pub fn open(settings: &Settings) -> Result<Arc<Self>> {
        let tls = Mutex::new(settings.tls.as_ref().map(tls_acceptor).transpose()?);
        let bind = || {
            let socket = std::net::TcpListener::bind(settings.listen)?;
            socket.set_nonblocking(true)?;
            TcpListener::from_std(socket)
        };
        Ok(Arc::new(Self { socket: bind().with_context(|| format!("cannot listen on {}", settings.listen))?, tls }))
    }

    /// Reads the certificate again, for the connections to come.
    pub fn renew(&self, settings: &Settings) -> Result<()> {
        *self.tls.lock() = settings.tls.as_ref().map(tls_acceptor).transpose()?;
        Ok(())
    }

    pub fn address(&self) -> Result<SocketAddr> {
        Ok(self.socket.local_addr()?)
    }

    /// It never returns. Dropping it closes its connections.
    pub async fn serve(&self, router: Router) {
        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        let mut connections = JoinSet::new();
        loop {
            let Some((stream, _)) = self.socket.accept().await.or_debug("cannot accept a browser") else {
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            };
            while connections.try_join_next().is_some() {}
            if let Some(permit) = places.clone().try_acquire_owned().or_debug("a connection is one too many") {
                let router = router.clone().layer(Extension(Place { _permit: Arc::new(permit) }));
                connections.spawn(serve_connection(stream, self.tls.lock().clone(), router));
            }
        }
    }
}

async fn serve_connection(stream: TcpStream, tls: Option<TlsAcceptor>, router: Router) {
    // A key's echo is a few bytes, which would otherwise wait for company.
    stream.set_nodelay(true).or_debug("a connection stays slow");
    let Some(tls) = tls else { return serve_http(stream, router).await };
    if let Ok(shaken) = tokio::time::timeout(STRANGERS_PATIENCE, tls.accept(stream)).await
        && let Some(stream) = shaken.or_debug("a TLS handshake failed")
    {
        serve_http(stream, router).await;
    }
}

async fn serve_http(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, router: Router) {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(STRANGERS_PATIENCE).max_buf_size(MAX_HEAD_BYTES);
    let serving = builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    serving.with_upgrades().await.or_debug("an HTTP connection ended");
}
