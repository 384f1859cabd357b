//! Starting at login, through an entry in the XDG autostart folder.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use gtk::glib::{KeyFile, KeyFileFlags};

use super::APP_ID;

const GROUP: &str = "Desktop Entry";

pub struct StartAtLogin {
    entry: PathBuf,
    /// It is found at the start, since an upgrade leaves the running program with no path.
    program: PathBuf,
}

impl StartAtLogin {
    pub fn new() -> Result<Self> {
        let folder = dirs::config_dir().context("cannot find the home folder; set HOME")?;
        let program = std::env::current_exe().context("cannot find this program's own file")?;
        Ok(Self { entry: folder.join(format!("autostart/{APP_ID}.desktop")), program })
    }

    /// A desktop's own settings turn an entry off by marking it.
    pub fn is_on(&self) -> bool {
        let entry = KeyFile::new();
        entry.load_from_file(&self.entry, KeyFileFlags::NONE).is_ok()
            && !entry.boolean(GROUP, "Hidden").unwrap_or(false)
            && entry.boolean(GROUP, "X-GNOME-Autostart-enabled").unwrap_or(true)
    }

    pub fn set(&self, is_on: bool) -> Result<()> {
        if !is_on {
            return fs::remove_file(&self.entry).with_context(|| format!("cannot remove {}", self.entry.display()));
        }
        let program = self.program.to_str().context("this program's path is not UTF-8")?;
        let mut command = format!("{} {}", quote(program), crate::IN_TRAY);
        if let Some(home) = crate::ws_home() {
            let home = home.to_str().context("WS_HOME is not UTF-8")?;
            command = format!("env {} {command}", quote(&format!("WS_HOME={home}")));
        }
        let entry = KeyFile::new();
        // With `TryExec`, the entry does nothing once the app has been removed.
        let fields =
            [("Type", "Application"), ("Name", "ws"), ("Icon", APP_ID), ("TryExec", program), ("Exec", &command)];
        for (key, value) in fields {
            entry.set_string(GROUP, key, value);
        }
        let write = || -> Result<()> {
            fs::create_dir_all(self.entry.parent().context("it has no folder")?)?;
            Ok(entry.save_to_file(&self.entry)?)
        };
        write().with_context(|| format!("cannot write {}", self.entry.display()))
    }
}

/// One argument of `Exec`.
fn quote(argument: &str) -> String {
    let mut quoted = String::from('"');
    for character in argument.chars() {
        match character {
            '"' | '`' | '$' | '\\' => quoted.push('\\'),
            '%' => quoted.push('%'),
            _ => {}
        }
        quoted.push(character);
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_stays_one_word_and_has_no_field_codes() {
        assert_eq!(quote(r#"/my apps/$x`y`"z"\100%u"#), r#""/my apps/\$x\`y\`\"z\"\\100%%u""#);
    }
}
