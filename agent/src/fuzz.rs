//! Ways into this crate's private parsers, for the targets in `.fuzz/`.

use ws_log::event::Event;

use crate::library::Library;
use crate::provider::Api;
use crate::safety::policy::CommandLine;
use crate::tools::patch_format::{self, Operation};
use crate::workflow::{shell, template};

/// Decodes a stream that has one event on each line of `text`.
pub fn stream(api: Api, text: &str) {
    let mut decoder = crate::provider::decoder(api);
    if text.lines().all(|event| decoder.feed(event, &|_| {}).is_ok())
        && let Some(reply) = decoder.finish()
    {
        let stored = serde_json::to_string(&Event::Reply(reply)).expect("a reply can be written");
        // The store refuses what is too deep to read.
        assert_eq!(
            serde_json::from_str::<Event>(&stored).is_ok(),
            serde_json::from_str::<serde_json::Value>(&stored).is_ok()
        );
    }
}

pub fn patch(patch: &str, file: &str) {
    for part in patch_format::parse(patch).unwrap_or_default() {
        if let Operation::Update { hunks, .. } = part.operation
            && let Ok(revised) = patch_format::revise(file, &hunks)
        {
            assert!(revised.len() <= file.len() + 2 * patch.len());
        }
    }
}

pub fn imports(library: &Library) {
    assert!(library.instructions().text.len() < 1 << 20);
}

pub fn templates(text: &str, value: &str) {
    let mut uses = 0;
    let bare = template::fill(text, |_| {
        uses += 1;
        Ok(String::new())
    });
    if let (Ok(bare), Ok(filled)) = (bare, template::fill(text, |_| Ok(value.into()))) {
        assert_eq!(filled.len(), bare.len() + uses * value.len());
    }
    // Any answer will do from these. Only a panic or a hang is a finding.
    _ = shell::fill(text, |_| Ok(value.into()));
    _ = CommandLine::parse(text);
    _ = crate::workflow::parse("fuzz", text, &[]);
}
