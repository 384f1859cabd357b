//! Has the system start the server at login or boot, so that schedules survive a reboot.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::print;

/// These say where things are, or what time it is. Each schedule has its own environment.
const PASSED: &[&str] = &["WS_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR"];
const IS_MACOS: bool = cfg!(target_os = "macos");

/// The file, and for systemd the link that enables it.
fn files() -> Result<Vec<PathBuf>> {
    let home = std::env::home_dir().context("cannot find the home folder")?;
    if IS_MACOS {
        return Ok(vec![home.join("Library/LaunchAgents/ws.server.plist")]);
    }
    let config = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let units = config.unwrap_or(home.join(".config")).join("systemd/user");
    Ok(vec![units.join("ws.service"), units.join("default.target.wants/ws.service")])
}

/// The command returns once a server runs. That server and its keepers are left alone when the unit stops.
fn unit(program: &str, variables: &[(&str, String)]) -> String {
    let quoted = |text: &str| {
        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%").replace('\n', "\\n"))
    };
    let environment: String =
        variables.iter().map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}")))).collect();
    format!(
        "[Unit]\nDescription=ws: schedules and queued work\n\n\
         [Service]\nType=oneshot\nRemainAfterExit=yes\nKillMode=process\n{environment}ExecStart={} server restart\n\n\
         [Install]\nWantedBy=default.target\n",
        quoted(program)
    )
}

fn launch_agent(program: &str, variables: &[(&str, String)]) -> String {
    let string = |text: &str| {
        format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
    };
    let environment: String =
        variables.iter().map(|(name, value)| format!("<key>{name}</key>{}", string(value))).collect();
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0"><dict>
<key>Label</key><string>ws.server</string>
<key>ProgramArguments</key><array>{}</array>
<key>EnvironmentVariables</key><dict>{environment}</dict>
<key>RunAtLoad</key><true/>
<key>AbandonProcessGroup</key><true/>
</dict></plist>
"#,
        [program, "server", "restart"].map(string).concat()
    )
}

pub fn install() -> Result<()> {
    let value = |name: &str| {
        let value = std::env::var(name).ok().filter(|value| !value.is_empty())?;
        if name == "TZ" { Some(value) } else { Some(std::path::absolute(value).ok()?.display().to_string()) }
    };
    let variables: Vec<_> = PASSED.iter().filter_map(|name| Some((*name, value(name)?))).collect();
    let (files, program) = (files()?, ws_pty::installed_executable()?.display().to_string());
    files.iter().filter_map(|file| file.parent()).try_for_each(fs::create_dir_all)?;
    fs::write(&files[0], if IS_MACOS { launch_agent } else { unit }(&program, &variables))?;
    for link in files[1..].iter().filter(|link| !link.is_symlink()) {
        std::os::unix::fs::symlink(&files[0], link)?;
    }
    let advice =
        if IS_MACOS { "" } else { " For it to start at boot and outlast your logout, run `loginctl enable-linger`." };
    print(&format!("Wrote {}. The server now starts when you log in.{advice}", files[0].display()))
}

pub fn uninstall() -> Result<()> {
    files()?.iter().filter(|file| file.symlink_metadata().is_ok()).try_for_each(fs::remove_file)?;
    print("The server no longer starts when you log in. One that runs now goes on.")
}
