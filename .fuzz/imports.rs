//! Three instruction files that may import each other, with a zero byte between them.

#![no_main]

use ws_mux::paths::Paths;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in ["AGENTS.md", "a.md", "b.md"].iter().zip(bytes.splitn(3, |byte| *byte == 0)) {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let paths = Paths::new(folder.path().join("ws"), folder.path().join("ws"));
    ws_agent::fuzz::imports(
        &paths.library(ws_agent::files::paths::find_place(folder.path(), None).unwrap(), &Default::default()),
    );
});
