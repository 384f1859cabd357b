//! Lines of what a keeper and a screen are sent, of changes of layout, and of the times of schedules.

#![no_main]

use std::collections::HashSet;

use ws_api::layout::{Layouts, Pane};
use ws_api::terminal::ChangeLayout;
use ws_api::wire::ServerMessage;
use ws_mux::timing::Timing;
use ws_pty::protocol::Notice;
use ws_pty::screen::Screen;

const NOW: i64 = 1_800_000_000_000;

fn check_layouts(layouts: &Layouts) {
    let panes: Vec<_> = layouts.all().iter().flat_map(|layout| layout.root.panes()).collect();
    assert!(panes.contains(&Pane::Chat));
    assert_eq!(panes.iter().collect::<HashSet<_>>().len(), panes.len(), "a pane is there twice");
    assert_eq!(serde_json::from_str::<Layouts>(&serde_json::to_string(layouts).unwrap()).unwrap(), *layouts);
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut layouts = Layouts::default();
    let mut screen = Screen::default();
    for line in bytes.split(|byte| *byte == b'\n') {
        _ = ServerMessage::parse(line);
        _ = serde_json::from_slice::<ws_pty::protocol::Request>(line);
        if let Ok(Notice::Frame(frame)) = serde_json::from_slice(line) {
            screen.apply(frame);
            assert!(!ws_pty::packed::screen_text(&screen).contains('\x1b'));
        }
        if let Ok(ChangeLayout { change, .. }) = serde_json::from_slice(line) {
            layouts.apply(change);
            check_layouts(&layouts);
        }
        let text = String::from_utf8_lossy(line);
        for timing in [Timing::cron(&text, None, NOW), Timing::at(&text, None, NOW)].into_iter().flatten() {
            timing.preview(NOW);
        }
    }
});
