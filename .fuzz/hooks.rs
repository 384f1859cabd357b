//! A file of hooks, a zero byte, and what each of them prints.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let (file, output) = text.split_once('\0').unwrap_or((&text, ""));
    ws_agent::fuzz::hooks(file, output);
    // Most changes to an input break its file, and then its output would go unread.
    ws_agent::fuzz::hooks(r#"{"PreToolUse": [{"hooks": [{"command": "check"}]}]}"#, output);
});
