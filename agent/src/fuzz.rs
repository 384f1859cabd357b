//! Ways into this crate's private parsers, for the targets in `.fuzz/`.

use ws_log::event::Event;

use crate::hooks::outcome::Outcome;
use crate::hooks::program::Ended;
use crate::library::hook_files::{HookFile, has_hooks};
use crate::library::{Hook, HookEvent, Library};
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

/// Reads a file of hooks, and has each of its hooks print `output`.
pub fn hooks(text: &str, output: &str) {
    let Ok(file) = HookFile::parse("fuzz", text) else { return };
    assert!(file.hooks.is_empty() || has_hooks(text), "hooks would run from a file that needs no trust");
    for hook in &file.hooks {
        assert!(!hook.command.trim().is_empty() && !hook.timeout.is_zero());
        assert!(hook.matches(&[]), "an event with no subject reaches every hook");
        hook.matches(&[output]);
        hook_output(hook, output.trim());
    }
}

fn hook_output(hook: &Hook, output: &str) {
    let after = |code: u8, text: &str| {
        let mut outcome = Outcome::default();
        outcome.add(hook, Ok(Some(Ended { code, stdout: text.into(), stderr: text.into() })));
        outcome
    };
    let tightens =
        |outcome: &Outcome| [outcome.refusal().is_some(), outcome.question.is_some(), outcome.halt.is_some()];

    assert!(after(2, output).refusal().is_some_and(|reason| !reason.is_empty()));

    let failed = after(1, output);
    assert!(failed.failures.len() == 1 && failed.rewritten.is_none() && failed.context.is_empty());
    let would_never_stop = matches!(hook.event, HookEvent::Stop | HookEvent::SubagentStop);
    assert_eq!(failed.refusal().is_some(), hook.fails_closed && !would_never_stop);

    let done = after(0, output);
    assert!(done.rewritten.as_ref().is_none_or(serde_json::Value::is_object));
    assert!(done.context.iter().chain(&done.messages).all(|text| text.chars().count() <= 10_001));
    if done.failures.is_empty() && tightens(&done).contains(&true) {
        assert_eq!(
            tightens(&after(0, &format!("\u{feff}{output}"))),
            tightens(&done),
            "a byte order mark hid a refusal"
        );
        let cut = &output[..output.floor_char_boundary(output.len() - 1)];
        assert!(!after(0, cut).failures.is_empty(), "a refusal that was cut short passed unnoticed");
    }
}
