//! What arrives on the server's and a keeper's sockets, and what a screen gets back.

#![no_main]

use ws_mux::layout::Layouts;
use ws_mux::protocol::{Envelope, Message, Request};
use ws_pty::protocol::Notice;
use ws_pty::screen::Screen;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut layouts, mut screen) = (Layouts::default(), Screen::default());
    for line in bytes.split(|byte| *byte == b'\n') {
        _ = serde_json::from_slice::<Message>(line);
        _ = serde_json::from_slice::<ws_pty::protocol::Request>(line);
        if let Ok(Notice::Frame(frame)) = serde_json::from_slice(line) {
            screen.apply(frame);
            ws_pty::packed::screen_text(&screen);
        }
        let Ok(Envelope { request, .. }) = serde_json::from_slice::<Envelope<Request>>(line) else { continue };
        let written = serde_json::to_string(&request).unwrap();
        serde_json::from_str::<Request>(&written).unwrap();
        match request {
            Request::Arrange { change, .. } => {
                layouts.apply(change);
                serde_json::from_str::<Layouts>(&serde_json::to_string(&layouts).unwrap()).unwrap();
            }
            Request::Schedule { timing, .. } => _ = timing.preview(1_800_000_000_000),
            _ => {}
        }
    }
});
