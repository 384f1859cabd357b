//! What arrives on the server's and a keeper's sockets, and what a screen gets back.

#![no_main]

use ws_api::layout::Layouts;
use ws_api::terminal::ChangeLayout;
use ws_api::wire::{Request, ServerMessage};
use ws_mux::timing::Timing;
use ws_pty::protocol::Notice;
use ws_pty::screen::Screen;

const NOW: i64 = 1_800_000_000_000;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut layouts = Layouts::default();
    let mut screen = Screen::default();
    for line in bytes.split(|byte| *byte == b'\n') {
        _ = ServerMessage::parse(line);
        _ = serde_json::from_slice::<ws_pty::protocol::Request>(line);
        if let Ok(Notice::Frame(frame)) = serde_json::from_slice(line) {
            screen.apply(frame);
            ws_pty::packed::screen_text(&screen);
        }
        if let Ok(request) = Request::parse(line) {
            assert!(Request::parse(&serde_json::to_vec(&request).unwrap()).is_ok());
        }
        if let Ok(ChangeLayout { change, .. }) = serde_json::from_slice(line) {
            layouts.apply(change);
            serde_json::from_str::<Layouts>(&serde_json::to_string(&layouts).unwrap()).unwrap();
        }
        let text = String::from_utf8_lossy(line);
        for timing in [Timing::cron(&text, None, NOW), Timing::at(&text, None, NOW)].into_iter().flatten() {
            timing.preview(NOW);
        }
    }
});
