use std::fs;
use std::io::Write;

use tempfile::TempDir;
use tracing::{debug, info, info_span, warn};

use super::*;

fn new_log() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("server.log");
    open(&log).unwrap();
    (folder, log)
}

fn log_as(process_name: &str, log: &Path, level: Level, work: impl FnOnce()) {
    tracing::subscriber::with_default(Logger::new(log, process_name, level), work);
}

fn messages(log: &Path) -> Vec<String> {
    fs::read_to_string(log).unwrap().lines().map(|line| Head::parse(line).unwrap().1.to_owned()).collect()
}

#[test]
fn a_line_has_its_spans_and_fields_and_no_control_character() {
    let (_folder, log) = new_log();
    log_as("server", &log, Level::WARN, || {
        let _request = info_span!("request", id = 7).entered();
        let turn = info_span!("turn").entered();
        warn!(count = 2, "one\ntwo\x1b[2J");
        drop(turn);
        warn!("after");
    });
    assert_eq!(messages(&log), [r"request{id=7}: turn: one\ntwo\u{1b}[2J count=2", "request{id=7}: after"]);
}

#[test]
fn libraries_and_lower_levels_are_left_out() {
    let (_folder, log) = new_log();
    log_as("server", &log, parse_level("Info").unwrap(), || {
        let _theirs = info_span!(target: "hyper::client", "request", key = "secret").entered();
        warn!(target: "rmcp::service", "secret");
        debug!("detail");
        info!("ours");
    });
    assert_eq!(messages(&log), ["ours"]);
}

#[test]
fn rotation_keeps_every_line_and_the_standard_error() {
    const WRITERS: usize = 3;
    const LINES: usize = 500;
    let (_folder, log) = new_log();
    let mut stderr = open(&log).unwrap();
    let padding = "x".repeat(1000);
    std::thread::scope(|scope| {
        for _ in 0..WRITERS {
            scope.spawn(|| {
                log_as("keeper", &log, Level::INFO, || {
                    for _ in 0..LINES {
                        info!("{padding}");
                    }
                });
            });
        }
    });
    assert_eq!(messages(&rotated(&log)).len() + messages(&log).len(), WRITERS * LINES);
    for file in [&log, &rotated(&log)] {
        assert!(ws_sys::files::is_private(&file.metadata().unwrap()));
    }
    assert!(log.metadata().unwrap().len() < file::MAX_BYTES);

    writeln!(stderr, "ws: the store is newer").unwrap();
    log_as("keeper", &log, Level::INFO, || warn!("later"));
    assert_eq!(last_message(&log, &["server"]).unwrap(), "ws: the store is newer");
}

#[test]
fn a_line_puts_nothing_back_into_an_emptied_folder_and_is_counted_as_lost() {
    let (_folder, log) = new_log();
    log_as("server", &log, Level::INFO, || {
        fs::remove_file(&log).unwrap();
        info!("lost");
        assert!(!log.exists());
        open(&log).unwrap();
        info!("kept");
    });
    assert_eq!(messages(&log), ["the log lost lines count=1", "kept"]);
}
