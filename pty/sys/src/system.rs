//! Which operating system this program was built for, as a value.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Linux,
    MacOs,
}

impl System {
    #[cfg(target_os = "linux")]
    pub const CURRENT: Self = Self::Linux;
    #[cfg(target_os = "macos")]
    pub const CURRENT: Self = Self::MacOs;

    pub const fn is_linux() -> bool {
        matches!(Self::CURRENT, Self::Linux)
    }

    pub const fn is_macos() -> bool {
        matches!(Self::CURRENT, Self::MacOs)
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Linux => "linux",
            Self::MacOs => "macos",
        }
    }
}
