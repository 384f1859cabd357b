//! Has the system start the server at login or boot, so that schedules survive a reboot.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ws_sys::{System, files, processes};

use crate::stdio::print;

/// These say where things are, so the service gets them as absolute paths. Each schedule has its own environment.
const PATH_VARIABLES: &[&str] = &["WS_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR"];
const ZONE_VARIABLE: &str = "TZ";

type Variables = BTreeMap<&'static str, String>;

/// How this system's service manager is told of the server.
struct Service {
    file: PathBuf,
    /// systemd starts a unit only if it has this link.
    enabling_link: Option<PathBuf>,
    contents: fn(program: &str, &Variables) -> String,
    advice: &'static str,
}

impl Service {
    fn of_this_system() -> Result<Self> {
        System::require_unix("starting the server at login")?;
        let home = std::env::home_dir().context("cannot find the home folder")?;
        if System::is_macos() {
            let file = home.join("Library/LaunchAgents/ws.server.plist");
            return Ok(Self { file, enabling_link: None, contents: launch_agent, advice: "" });
        }
        let config = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let units = config.unwrap_or(home.join(".config")).join("systemd/user");
        Ok(Self {
            file: units.join("ws.service"),
            enabling_link: Some(units.join("default.target.wants/ws.service")),
            contents: systemd_unit,
            advice: " For it to start at boot and outlast your logout, run `loginctl enable-linger`.",
        })
    }
}

/// The command returns once a server runs. That server and its keepers are left alone when the unit stops.
fn systemd_unit(program: &str, variables: &Variables) -> String {
    let quoted = |text: &str| {
        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%").replace('\n', "\\n"))
    };
    let mut environment = String::new();
    for (name, value) in variables {
        environment += &format!("Environment={}\n", quoted(&format!("{name}={value}")));
    }
    format!(
        "[Unit]\nDescription=ws: schedules and queued work\n\n\
         [Service]\nType=oneshot\nRemainAfterExit=yes\nKillMode=process\n{environment}ExecStart={} server restart\n\n\
         [Install]\nWantedBy=default.target\n",
        quoted(program)
    )
}

fn launch_agent(program: &str, variables: &Variables) -> String {
    let string = |text: &str| {
        format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
    };
    let arguments = [program, "server", "restart"].map(string).concat();
    let mut environment = String::new();
    for (name, value) in variables {
        environment += &format!("<key>{name}</key>{}", string(value));
    }
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0"><dict>
<key>Label</key><string>ws.server</string>
<key>ProgramArguments</key><array>{arguments}</array>
<key>EnvironmentVariables</key><dict>{environment}</dict>
<key>RunAtLoad</key><true/>
<key>AbandonProcessGroup</key><true/>
</dict></plist>
"#
    )
}

fn passed_variables() -> Result<Variables> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let mut variables = Variables::new();
    for name in PATH_VARIABLES {
        if let Some(path) = variable(name) {
            variables.insert(name, std::path::absolute(path)?.display().to_string());
        }
    }
    if let Some(zone) = variable(ZONE_VARIABLE) {
        variables.insert(ZONE_VARIABLE, zone);
    }
    Ok(variables)
}

fn make_parent(path: &Path) -> Result<()> {
    let Some(parent) = path.parent() else { return Ok(()) };
    fs::create_dir_all(parent).with_context(|| format!("cannot make {}", parent.display()))
}

pub fn install() -> Result<()> {
    let service = Service::of_this_system()?;
    let program = processes::installed_executable()?.display().to_string();
    make_parent(&service.file)?;
    fs::write(&service.file, (service.contents)(&program, &passed_variables()?))?;
    if let Some(link) = &service.enabling_link
        && !link.is_symlink()
    {
        make_parent(link)?;
        files::symlink(&service.file, link)?;
    }
    print(&format!("Wrote {}. The server now starts when you log in.{}", service.file.display(), service.advice))
}

pub fn uninstall() -> Result<()> {
    let service = Service::of_this_system()?;
    files::remove_if_present(&service.file)?;
    if let Some(link) = &service.enabling_link {
        files::remove_if_present(link)?;
    }
    print("The server no longer starts when you log in. One that runs now goes on.")
}
