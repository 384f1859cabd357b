//! Which operating system this program was built for, as a value.

use std::io;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Linux,
    MacOs,
    Windows,
}

impl System {
    #[cfg(target_os = "linux")]
    pub const CURRENT: Self = Self::Linux;
    #[cfg(target_os = "macos")]
    pub const CURRENT: Self = Self::MacOs;
    #[cfg(windows)]
    pub const CURRENT: Self = Self::Windows;

    pub const fn is_linux() -> bool {
        matches!(Self::CURRENT, Self::Linux)
    }

    pub const fn is_macos() -> bool {
        matches!(Self::CURRENT, Self::MacOs)
    }

    pub const fn is_windows() -> bool {
        matches!(Self::CURRENT, Self::Windows)
    }

    /// Fails on Windows, with words for a person. `feature` is the subject of their sentence.
    pub fn require_unix(feature: &str) -> io::Result<()> {
        if Self::is_windows() { Err(not_on_windows(feature)) } else { Ok(()) }
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Linux => "linux",
            Self::MacOs => "macos",
            Self::Windows => "windows",
        }
    }
}

pub(crate) fn not_on_windows(feature: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, format!("{feature} is not available on Windows; it is in WSL"))
}
