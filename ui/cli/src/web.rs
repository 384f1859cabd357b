//! `ws web`.

use std::io::{IsTerminal, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{PathBuf, absolute};

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};
use serde_json::json;
use ws_api::Scope;
use ws_api::device::{
    CreateToken, DeviceId, DeviceView, ListDevices, PairDevice, RevokeDevice, TlsFiles, TurnOffWeb, TurnOnWeb,
};
use ws_client::Paths;
use ws_tui::text;

use crate::rpc;
use crate::stdio::{Format, print, print_json, table, warn};

/// A camera expects dark on light, whatever the terminal's own colours are.
const BLACK_ON_WHITE: &str = "\x1b[38;5;16;48;5;231m";
const USUAL_COLOURS: &str = "\x1b[0m";

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Web {
    #[command(subcommand)]
    command: Option<Command>,
    /// Listen on this address or port, and not where it did last or on 127.0.0.1:7727
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    listen: Option<SocketAddr>,
    /// The address at which browsers reach it, as through `tailscale serve`
    #[arg(long)]
    url: Option<String>,
    /// Serve TLS with this certificate and its chain, in PEM form
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// The certificate's private key
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// Also send pushes to this service, beside the browsers' own
    #[arg(long, value_name = "URL")]
    push_service: Vec<String>,
    /// What the browser may do, in the place of read, message, approve and shell
    #[arg(long, value_name = "SCOPES", value_delimiter = ',')]
    scope: Option<Vec<Scope>>,
    /// Give the browser every scope, with admin
    #[arg(long, conflicts_with = "scope")]
    admin: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Subcommand)]
enum Command {
    /// Print a new token for a program
    Token {
        /// What it may do: read, message, approve, shell, admin
        #[arg(long, value_name = "SCOPES", value_delimiter = ',', default_value = "read")]
        scope: Vec<Scope>,
        /// What the list of devices and the audit call it
        #[arg(long, default_value = "token")]
        name: String,
        #[command(flatten)]
        format: Format,
    },
    /// List the browsers, tokens and chats that are let in
    Devices(Format),
    /// Shut a device out, at once
    Revoke { id: DeviceId },
    /// Turn the page off; devices stay paired
    Off,
}

/// A port by itself is one of the loopback.
fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text);
    match port.parse() {
        Ok(port) => Ok(SocketAddr::new(Ipv4Addr::LOCALHOST.into(), port)),
        Err(_) => text.parse().map_err(|_| "expected a port, or an address such as 127.0.0.1:7727".into()),
    }
}

impl Web {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        match self.command {
            None => self.turn_on(paths).await,
            Some(Command::Token { scope, name, format }) => {
                let issued = rpc::call(paths, CreateToken { name, scopes: scope }).await?;
                if issued.url.is_none() {
                    warn("the page is off, so the token is of no use until `ws web` turns it on");
                }
                format.print(&issued, || issued.token.clone())
            }
            Some(Command::Devices(format)) => {
                let devices = rpc::list(paths, ListDevices::default()).await?;
                format.print(&devices, || {
                    if devices.is_empty() {
                        return "No device is let in. `ws web` pairs a browser.".into();
                    }
                    table(["ID", "NAME", "KIND", "SCOPES", "LAST SEEN", "PUSH"], devices.iter().map(row))
                })
            }
            Some(Command::Revoke { id }) => rpc::perform(paths, RevokeDevice { device: id }).await,
            Some(Command::Off) => rpc::perform(paths, TurnOffWeb {}).await,
        }
    }

    async fn turn_on(self, paths: &Paths) -> Result<()> {
        let mut tls = None;
        if let (Some(certificate), Some(key)) = (self.cert, self.key) {
            let are_absolute = certificate.is_absolute() && key.is_absolute();
            ensure!(paths.remote.is_none() || are_absolute, "on a host, --cert and --key need absolute paths");
            tls = Some(TlsFiles { certificate: absolute(certificate)?, key: absolute(key)? });
        }
        let mut client = rpc::connect(paths).await?;
        let wish = TurnOnWeb {
            listen: self.listen,
            url: self.url,
            tls,
            push_services: self.push_service,
            unless_public: false,
        };
        let web = client.call(wish).await?;
        let scopes = if self.admin { Some(Scope::ALL.into()) } else { self.scope };
        let pairing = client.call(PairDevice { scopes }).await?;
        if self.format.json {
            return print_json(&json!({
                "url": web.url,
                "listen": web.listen,
                "link": pairing.link,
                "code": pairing.code,
                "expires_at": pairing.expires_at,
            }));
        }
        print_qr_code(&pairing.link)?;
        print(&format!(
            "The page is on. Open this link within 10 minutes; it pairs one browser:\n\n  {}\n\n\
             Or go to {} and type the code {}.",
            pairing.link, web.url, pairing.code
        ))?;
        if web.url.starts_with("http:") {
            print("Only this machine reaches it. For a phone, see `tailscale serve` and `ws web --url`.")?;
        }
        Ok(())
    }
}

fn print_qr_code(link: &str) -> Result<()> {
    let code = QrCode::with_error_correction_level(link, EcLevel::L).ok().context("the link is too long")?;
    let picture = code.render::<Dense1x2>().build();
    let mut stdout = std::io::stdout();
    let (colours, reset) = if stdout.is_terminal() { (BLACK_ON_WHITE, USUAL_COLOURS) } else { ("", "") };
    for line in picture.lines() {
        writeln!(stdout, "{colours}{line}{reset}")?;
    }
    Ok(writeln!(stdout)?)
}

fn row(device: &DeviceView) -> [String; 6] {
    let scopes: Vec<_> = device.scopes.iter().map(Scope::to_string).collect();
    [
        device.id.to_string(),
        device.name.clone(),
        device.kind.to_string(),
        scopes.join(","),
        device.last_seen_at.map_or("never".into(), text::moment),
        if device.has_push { "yes" } else { "no" }.into(),
    ]
}
