//! Paths as bytes, which is how git prints them and how they are stored: UTF-8.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Component, Path, PathBuf, Prefix};

pub use crate::types::Canonical;

pub const NULL_DEVICE: &str = "NUL";
/// In any folder, and with any extension, these name a device.
const DEVICES: &[&str] = &["aux", "con", "conin$", "conout$", "nul", "prn"];
const NUMBERED_DEVICES: &[&str] = &["com", "lpt"];

pub fn as_bytes(path: &(impl AsRef<OsStr> + ?Sized)) -> &[u8] {
    path.as_ref().as_encoded_bytes()
}

/// Bytes that are not UTF-8 give a name that no file can have.
pub fn from_bytes(bytes: &[u8]) -> &OsStr {
    str::from_utf8(bytes).unwrap_or("?").as_ref()
}

pub fn into_vec(path: impl Into<OsString>) -> Vec<u8> {
    path.into().into_encoded_bytes()
}

pub fn from_vec(bytes: Vec<u8>) -> OsString {
    from_bytes(&bytes).into()
}

pub fn with_slashes(path: impl Into<OsString>) -> OsString {
    path.into().into_string().map_or_else(|unpaired| unpaired, |text| text.replace('\\', "/").into())
}

/// It is without `.exe` too.
pub fn program_name(program: &str) -> &str {
    let name = program.rsplit(['/', '\\']).next().unwrap_or(program);
    name.rsplit_once('.').filter(|(_, extension)| extension.eq_ignore_ascii_case("exe")).map_or(name, |(stem, _)| stem)
}

/// Windows drops dots and spaces from the end of a name, and reads `:` as the start of a stream. Either would get past a
/// rule about a name. And merely looking at a path on another machine sends it the person's credentials.
pub fn ensure_literal(path: &Path, cwd: &Path) -> io::Result<()> {
    for part in path.components() {
        let why = match part {
            Component::Prefix(prefix) if matches!(prefix.kind(), Prefix::Disk(_)) && path.has_root() => continue,
            Component::Prefix(_) if cwd.components().next() == Some(part) => continue,
            Component::Prefix(_) => "it is not on a drive of this machine; give a path such as C:\\folder\\file",
            Component::Normal(name) if is_special(&name.to_string_lossy()) => {
                "Windows reserves names that have a colon, end in a dot or a space, or are a device's"
            }
            _ => continue,
        };
        return Err(io::Error::other(why));
    }
    Ok(())
}

fn is_special(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end().to_lowercase();
    let is_numbered = stem.strip_suffix(char::is_numeric).is_some_and(|start| NUMBERED_DEVICES.contains(&start));
    name.contains(':') || name.ends_with(['.', ' ']) || DEVICES.contains(&stem.as_str()) || is_numbered
}

impl Canonical for Path {
    fn canonical(&self) -> io::Result<PathBuf> {
        let real = dunce::canonicalize(self)?;
        // That leaves a share, as a network drive leads to, in the form that other programs refuse.
        let on_share = real.to_str().and_then(|text| text.strip_prefix(r"\\?\UNC\")).map(|rest| format!(r"\\{rest}"));
        Ok(on_share.map_or(real, PathBuf::from))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_windows_would_read_as_another_is_refused() {
        let is_literal = |path: &str| ensure_literal(path.as_ref(), r"\\files\team\shop".as_ref()).is_ok();
        for path in [r"C:\a\..\b.txt", "src/main.rs", r"\\files\team\other", "console.log", "com10", "./.git"] {
            assert!(is_literal(path), "{path}");
        }
        for path in
            [r".git.\config", "AGENTS.md ", ".envrc::$DATA", "Nul.txt", "COM1", r"\\far\c\x", r"\\.\pipe\x", "C:x"]
        {
            assert!(!is_literal(path), "{path}");
        }
    }
}
