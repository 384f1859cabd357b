//! `ws doctor`: what this machine and this terminal lack, each with its fix.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use ws_mux::client::Client;
use ws_mux::config::Config;
use ws_mux::paths::Paths;
use ws_mux::protocol::{Env, Origin, Request};
use ws_mux::remote::Host;
use ws_mux::view::{Finding, Health};

use super::Format;
use ws_tui::look::Look;
use ws_tui::outer;

fn terminal(env: &Env) -> Finding {
    let variable = |name: &str| env.get(name).map(String::as_str).filter(|value| !value.is_empty());
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable).unwrap_or("C");
    let (size, is_terminal) = (outer::size(), std::io::stdout().is_terminal());
    match variable("TERM") {
        None | Some("dumb") if is_terminal => {
            Finding::of("terminal", Err(anyhow!("TERM says that it cannot draw")), "export TERM=xterm-256color")
        }
        _ if !locale.to_lowercase().replace('-', "").contains("utf8") => Finding::note(
            "terminal",
            &format!("the locale is {locale}, so programs in panes will not use UTF-8"),
            "export LANG=C.UTF-8",
        ),
        _ if !is_terminal => Finding::note("terminal", "not checked", "run this where you would run ws"),
        _ if size.width < 80 || size.height < 24 => {
            Finding::note("terminal", &format!("only {size}"), "make it 80x24 or more")
        }
        term => Finding::fine("terminal", format!("{}, {size}", term.unwrap_or_default())),
    }
}

async fn connect(paths: &Paths) -> Result<Client> {
    let client = Client::connect(paths).await?;
    client.check_version().map(|()| client)
}

pub(super) async fn run(paths: &Paths, format: Format) -> Result<ExitCode> {
    let (origin, file) = (Origin::here()?, paths.config_file());
    let named = if file.exists() {
        file.display().to_string()
    } else {
        format!("the defaults; there is no {}", file.display())
    };
    let look = Look::load(paths, &origin.env, None).map(|_| named);
    let mut findings =
        vec![terminal(&origin.env), Finding::of("config", look, "mend that line; `ws config` lists the settings")];
    findings.push(match which::which("git") {
        Ok(path) => Finding::fine("git", path.display().to_string()),
        Err(_) => Finding::note("git", "is not on the PATH, so worktrees and review cannot work", "install git"),
    });
    let fix = format!("see {}, then run `ws server restart`", paths.log().display());
    match connect(paths).await {
        Err(error) => findings.push(Finding::of("server", Err(error), &fix)),
        Ok(mut client) => {
            let words = format!(
                "ws {}, pid {}; its log is {}",
                client.server.version,
                client.server.pid,
                paths.log().display()
            );
            findings.push(Finding::fine("server", words));
            match client.call::<Vec<Finding>>(Request::Examine(origin)).await {
                Ok(more) => findings.extend(more),
                Err(error) => findings.push(Finding::of("the rest", Err(error), "mend that, and run this again")),
            }
        }
    }
    for host in Config::named_hosts(paths).unwrap_or_default() {
        let (name, link) = (host.name.clone(), connect(&paths.on(Some(host))).await);
        let fix = format!("once it connects, `ws --host {name} doctor` checks the rest");
        findings.push(Finding::of(&name, link.map(|client| format!("connected, ws {}", client.server.version)), &fix));
    }
    let width = findings.iter().map(|finding| finding.subject.chars().count()).max().unwrap_or(0);
    let lines = |Finding { subject, state, text, fix }: &Finding| {
        let fix = fix.as_ref().map(|fix| format!("\n  {:width$}  → {fix}", "")).unwrap_or_default();
        format!("{} {subject:width$}  {text}{fix}", ["✓", "○", "✗"][*state as usize])
    };
    format.print(&findings, || findings.iter().map(lines).collect::<Vec<_>>().join("\n"))?;
    Ok(ExitCode::from(u8::from(findings.iter().any(|finding| finding.state == Health::Failed))))
}
