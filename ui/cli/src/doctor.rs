//! `ws doctor`: what this machine and this terminal lack, each with its fix.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::Result;
use ws_api::Env;
use ws_api::server::{CheckServer, Finding, Health};
use ws_client::config::ClientConfig;
use ws_client::{Origin, Paths};
use ws_tui::look::Look;
use ws_tui::outer;

use crate::rpc;
use crate::stdio::Format;

const CONFIG: &str = "config";

pub async fn run(paths: &Paths, format: Format) -> Result<ExitCode> {
    let env = Origin::here()?.env;
    let mut config = check_own_config(paths, &env);
    let mut from_server = Vec::new();
    for finding in check_server(paths).await {
        // Only the server knows all the settings. The config has one line, which is its first mistake.
        if finding.subject != CONFIG {
            from_server.push(finding);
        } else if config.is_fine() && !finding.is_fine() {
            config = finding;
        }
    }
    let is_server_down = from_server.first().is_some_and(|server| !server.is_fine());
    if is_server_down && config.is_fine() {
        config = Finding::note(CONFIG, "only the screen's settings were checked", "the server checks the rest");
    }
    let mut findings = vec![check_terminal(&env), config, check_git()];
    findings.extend(from_server);
    findings.extend(check_hosts(paths).await);
    format.print(&findings, || describe(&findings))?;
    let has_failed = findings.iter().any(|finding| finding.state == Health::Failed);
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn check_terminal(env: &Env) -> Finding {
    const SUBJECT: &str = "terminal";
    let variable = |name: &str| env.get(name).map(String::as_str).filter(|value| !value.is_empty());
    let is_terminal = std::io::stdout().is_terminal();
    let term = variable("TERM").unwrap_or("dumb");
    if is_terminal && term == "dumb" {
        return Finding::failed(SUBJECT, "TERM says that it cannot draw", "export TERM=xterm-256color");
    }
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable).unwrap_or("C");
    if !locale.to_lowercase().replace('-', "").contains("utf8") {
        let text = format!("the locale is {locale}, so programs in panes will not use UTF-8");
        return Finding::note(SUBJECT, &text, "export LANG=C.UTF-8");
    }
    if !is_terminal {
        return Finding::note(SUBJECT, "not checked", "run this where you would run ws");
    }
    let size = outer::size();
    if size.width < 80 || size.height < 24 {
        return Finding::note(SUBJECT, &format!("only {size}"), "make it 80x24 or more");
    }
    Finding::fine(SUBJECT, format!("{term}, {size}"))
}

/// Checks the settings, the keymap and the theme that the screen reads.
fn check_own_config(paths: &Paths, env: &Env) -> Finding {
    let file = paths.config_file();
    match Look::load(paths, env, None) {
        Err(error) => Finding::failed(CONFIG, &format!("{error:#}"), "mend that line; `ws config` lists the settings"),
        Ok(_) if file.exists() => Finding::fine(CONFIG, file.display().to_string()),
        Ok(_) => Finding::fine(CONFIG, format!("the defaults; there is no {}", file.display())),
    }
}

fn check_git() -> Finding {
    match which::which("git") {
        Ok(path) => Finding::fine("git", path.display().to_string()),
        Err(_) => Finding::note("git", "is not on the PATH, so worktrees and review cannot work", "install git"),
    }
}

/// The first finding is about the server itself.
async fn check_server(paths: &Paths) -> Vec<Finding> {
    let log = paths.log();
    let mut client = match rpc::connect(paths).await {
        Ok(client) => client,
        Err(error) => {
            let fix = format!("see {}, then run `ws server restart`", log.display());
            return vec![Finding::failed("server", &format!("{error:#}"), &fix)];
        }
    };
    let server = client.server();
    let text = format!("ws {}, pid {}; its log is {}", server.version, server.pid, log.display());
    let mut findings = vec![Finding::fine("server", text)];
    match client.list_all(CheckServer::default()).await {
        Ok(more) => findings.extend(more.items),
        Err(error) => {
            findings.push(Finding::failed("the rest", &format!("{error:#}"), "mend that, and run this again"))
        }
    }
    findings
}

async fn check_hosts(paths: &Paths) -> Vec<Finding> {
    // A config that cannot be read has a finding of its own.
    let Ok(config) = ClientConfig::load(paths) else { return Vec::new() };
    let mut findings = Vec::new();
    for host in config.hosts() {
        let name = host.name.clone();
        let connected = rpc::connect(&paths.on(Some(host))).await;
        let text = connected.map(|client| format!("connected, ws {}", client.server().version));
        findings.push(Finding::of(
            &name,
            text,
            &format!("once it connects, `ws --host {name} doctor` checks the rest"),
        ));
    }
    findings
}

fn describe(findings: &[Finding]) -> String {
    let width = findings.iter().map(|finding| finding.subject.chars().count()).max().unwrap_or(0);
    let mut lines = Vec::new();
    for Finding { subject, state, text, fix } in findings {
        let mark = match state {
            Health::Ok => '✓',
            Health::Note => '○',
            Health::Failed => '✗',
        };
        lines.push(format!("{mark} {subject:width$}  {text}"));
        if let Some(fix) = fix {
            lines.push(format!("  {:width$}  → {fix}", ""));
        }
    }
    lines.join("\n")
}
