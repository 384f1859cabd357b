//! Lifting the mask from what an agent writes back to a file, so that the file keeps its real secrets.

use std::borrow::Cow;
use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::url_logins::{self, LOGIN_MARKER};
use super::{KEY_MARKER, MARKER_START, Mask};

/// For each marker, the secrets that it stood for in one file.
type Hidden<'a> = HashMap<&'a str, Vec<&'a str>>;

impl Mask {
    /// Turns each marker in `revised` into the secret that it stood for in `original`.
    pub fn restore(&self, original: &str, revised: String) -> Result<String> {
        let mut real_lines = HashMap::<String, Vec<&str>>::new();
        let mut hidden = Hidden::new();
        for line in original.lines() {
            let Cow::Owned(masked) = self.text(line) else { continue };
            real_lines.entry(masked).or_default().push(line);
            if let Some(finder) = &self.finder {
                for found in finder.find_iter(line) {
                    let secret = &self.secrets[found.pattern()];
                    hidden.entry(&secret.marker).or_default().push(&secret.text);
                }
            }
            for login in url_logins::logins_in(line) {
                hidden.entry(LOGIN_MARKER).or_default().push(login);
            }
        }
        if real_lines.is_empty() {
            return Ok(revised);
        }
        let mut restored = String::new();
        for whole_line in revised.split_inclusive('\n') {
            let line = whole_line.trim_end_matches(['\r', '\n']);
            let ending = &whole_line[line.len()..];
            // Lines that look the same under the mask come back in their order.
            if let Some(real) = real_lines.get_mut(line) {
                restored += if real.len() > 1 { real.remove(0) } else { real[0] };
            } else if original.lines().any(|known| known == line) {
                restored += line;
            } else {
                restored += &restore_changed_line(line, &hidden)?;
            }
            restored += ending;
        }
        Ok(restored)
    }
}

/// `object[key]` is code, while a masked key stands after a quote, a space or an equals sign.
fn is_only_code(marker: &str, line: &str) -> bool {
    let ends_a_name = |character: char| character.is_alphanumeric() || "_])".contains(character);
    marker == KEY_MARKER && line.match_indices(marker).all(|(at, _)| line[..at].ends_with(ends_a_name))
}

fn restore_changed_line(line: &str, hidden: &Hidden) -> Result<String> {
    let unclear = |marker: &str| {
        format!(
            "nothing was written: it is unclear which secret {marker} stands for in `{line}`. Leave that line as it is"
        )
    };
    let mut restored = line.to_owned();
    for (marker, secrets) in hidden {
        if line.contains(marker) && !is_only_code(marker, line) {
            ensure!(secrets.iter().all(|secret| *secret == secrets[0]), unclear(marker));
            restored = restored.replace(marker, secrets[0]);
        }
    }
    ensure!(!restored.contains(MARKER_START), unclear("the marker"));
    Ok(restored)
}
