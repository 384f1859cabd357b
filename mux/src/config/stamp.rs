//! Telling whether files have changed without reading them.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ws_sys::files::{self, FileId};

/// The clock that stamps files moves in steps of up to this, so a second write within one step leaves the same stamp.
const CLOCK_STEP: Duration = Duration::from_millis(20);
/// The same, on a file system that keeps only whole seconds.
const COARSE_CLOCK_STEP: Duration = Duration::from_secs(2);

#[derive(PartialEq)]
pub(super) struct Stamp {
    pub id: FileId,
    bytes: u64,
    pub changed_at: Duration,
}

/// What some files looked like at one moment. Take it before reading them.
#[derive(Default)]
pub struct Stamps {
    /// A file that is missing has `None`.
    files: Vec<Option<Stamp>>,
    /// No file was so new that it could change again unseen.
    is_settled: bool,
}

/// The time, as a stamp has it.
pub(super) fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        let time = files::changed_at(&metadata);
        let changed_at = Duration::new(time.seconds.max(0) as u64, time.nanoseconds as u32);
        Some(Self { id: FileId::of(&metadata), bytes: metadata.len(), changed_at })
    }

    fn is_settled(&self, now: Duration) -> bool {
        let step = if self.changed_at.subsec_nanos() == 0 { COARSE_CLOCK_STEP } else { CLOCK_STEP };
        now.abs_diff(self.changed_at) > step
    }
}

impl Stamps {
    pub fn of(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let now = now();
        let files: Vec<_> = paths.into_iter().map(|path| Stamp::of(path.as_ref())).collect();
        let is_settled = files.iter().flatten().all(|stamp| stamp.is_settled(now));
        Self { files, is_settled }
    }

    /// Whether what was read after these stamps were taken is still what the files hold.
    pub fn still_hold(&self, now: &Self) -> bool {
        self.is_settled && self.files == now.files
    }
}
