//! HTTP clients, which go through a session's proxies and trust its certificate authorities.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use reqwest::{Certificate, Client, NoProxy, Proxy, Url};

use crate::safety::locate::readable_entries;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const PROXY_SCHEMES: &[&str] = &["http", "https", "socks4", "socks4a", "socks5", "socks5h"];
const MAX_BUNDLE_BYTES: u64 = 16 << 20;
const MAIN_AUTHORITY_VARIABLE: &str = "SSL_CERT_FILE";
/// Companies set whichever of these their other tools read.
const AUTHORITY_VARIABLES: &[&str] = &[
    MAIN_AUTHORITY_VARIABLE,
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "AWS_CA_BUNDLE",
    "CODEX_CA_CERTIFICATE",
];

/// The proxies and certificate authorities of a session's environment; the server's own are never used.
#[derive(Clone, Default)]
pub struct Proxies {
    http: Option<String>,
    https: Option<String>,
    except: String,
    authorities: Vec<Authorities>,
}

/// A PEM file, or a folder of them.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Authorities {
    variable: &'static str,
    path: PathBuf,
}

impl Proxies {
    /// Whether [`Self::from_env`] may read this variable.
    pub fn reads(name: &str) -> bool {
        name == "PWD" || name.to_uppercase().ends_with("_PROXY") || AUTHORITY_VARIABLES.contains(&name)
    }

    pub fn from_env(env: &BTreeMap<String, String>) -> Self {
        let exactly = |name: &str| env.get(name).map(|value| value.trim()).filter(|value| !value.is_empty());
        let get = |name: &str| exactly(name).or(exactly(&name.to_uppercase()));
        let exceptions = get("no_proxy").unwrap_or_default().replace(' ', ",").replace("*.", ".");
        let is_off = exceptions.split(',').any(|exception| exception == "*");
        let proxy = |name: &str| get(name).or(get("all_proxy")).filter(|_| !is_off).map(String::from);
        let mut authorities = Vec::new();
        for variable in AUTHORITY_VARIABLES {
            for path in exactly(variable).into_iter().flat_map(std::env::split_paths) {
                authorities.push(Authorities { variable, path: Path::new(exactly("PWD").unwrap_or("/")).join(path) });
            }
        }
        Self {
            http: proxy("http_proxy"),
            https: proxy("https_proxy"),
            except: format!("localhost,127.0.0.0/8,::1,{exceptions}"),
            authorities,
        }
    }
}

impl Authorities {
    fn read(&self) -> Result<Vec<Certificate>> {
        if !self.path.is_dir() {
            return certificates_in(&self.path);
        }
        // Such a folder has other files too.
        let files = readable_entries(&self.path);
        Ok(files.iter().filter_map(|file| certificates_in(&file.path()).ok()).flatten().collect())
    }
}

fn certificates_in(path: &Path) -> Result<Vec<Certificate>> {
    let metadata = path.metadata()?;
    ensure!(metadata.is_file() && metadata.len() <= MAX_BUNDLE_BYTES, "it is not a file of at most 16 MiB");
    let bytes = std::fs::read(path)?;
    let certificates = Certificate::from_pem_bundle(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))?;
    ensure!(!certificates.is_empty(), "it has no certificate in PEM form");
    Ok(certificates)
}

/// Clients are shared, so that connections are reused and certificates are read once.
#[derive(Default)]
pub struct Clients(Mutex<HashMap<ClientKey, Client>>);

#[derive(PartialEq, Eq, Hash)]
struct ClientKey {
    proxy: Option<String>,
    except: String,
    uses_tls: bool,
    authorities: Vec<Authorities>,
    /// When each of the authorities' files was written, so that a mended one is read again.
    written_at: Vec<Option<SystemTime>>,
}

impl Clients {
    pub fn get(&self, base_url: &str, proxies: Proxies) -> Result<Client> {
        let url = Url::parse(base_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let is_https = url.with_context(|| format!("{base_url:?} is not an http or https URL"))?.scheme() == "https";
        let proxy = if is_https { proxies.https } else { proxies.http };
        let uses_tls = is_https || proxy.as_ref().is_some_and(|proxy| proxy.starts_with("https:"));
        let authorities = if uses_tls { proxies.authorities } else { Vec::new() };
        let written_at = authorities.iter().map(|it| it.path.metadata().ok()?.modified().ok()).collect();
        let key = ClientKey { proxy, except: proxies.except, uses_tls, authorities, written_at };
        if let Some(client) = self.0.lock().get(&key) {
            return Ok(client.clone());
        }
        let client = build(&key)?;
        self.0.lock().insert(key, client.clone());
        Ok(client)
    }
}

fn build(key: &ClientKey) -> Result<Client> {
    // A redirect could carry the key to another host.
    let mut builder = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    builder = builder.connect_timeout(CONNECT_TIMEOUT).user_agent(concat!("ws/", env!("CARGO_PKG_VERSION")));
    if let Some(proxy) = &key.proxy {
        builder = builder.proxy(parse_proxy(proxy)?.no_proxy(NoProxy::from_string(&key.except)));
    }
    if !key.uses_tls {
        builder = builder.tls_certs_only([]);
    }
    for authorities in &key.authorities {
        let Authorities { variable, path } = authorities;
        match authorities.read() {
            Ok(certificates) => builder = builder.tls_certs_merge(certificates),
            Err(error) if *variable == MAIN_AUTHORITY_VARIABLE => {
                return Err(error.context(format!("cannot use {}, which {variable} names", path.display())));
            }
            // The variable is another tool's, and may be long out of date.
            Err(error) => tracing::warn!(variable, %error, "certificate authorities cannot be read"),
        }
    }
    builder.build().context("cannot set up HTTP")
}

/// The error leaves the address out, since that may have a password in it.
fn parse_proxy(text: &str) -> Result<Proxy> {
    let (scheme, address) = text.split_once("://").unwrap_or(("http", text));
    // GNOME's settings export this scheme.
    let scheme = if scheme == "socks" { "socks5h".into() } else { scheme.to_lowercase() };
    ensure!(PROXY_SCHEMES.contains(&scheme.as_str()), "the proxy in the environment is neither HTTP nor SOCKS");
    Proxy::all(format!("{scheme}://{address}")).ok().context("the proxy in the environment is not a URL")
}
