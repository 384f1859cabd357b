//! How busy the machine is at this instant.

use std::sync::LazyLock;

/// Whether every process that can run has a processor, with at least two in all. Only Linux tells.
pub fn has_spare_processor() -> bool {
    static PROCESSORS: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    if *PROCESSORS < 2 || !cfg!(target_os = "linux") {
        return false;
    }
    let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    runnable_processes(&load).is_some_and(|count| count <= *PROCESSORS)
}

fn runnable_processes(loadavg: &str) -> Option<usize> {
    let (runnable, _all) = loadavg.split(' ').nth(3)?.split_once('/')?;
    runnable.parse().ok()
}

#[test]
fn the_count_is_the_fourth_field_before_its_slash() {
    assert_eq!(runnable_processes("0.20 1.18 0.12 3/80 11206\n"), Some(3));
    assert_eq!(runnable_processes(""), None);
}
