//! A tmux config, from its text to what each command asks for.

#![no_main]
#![allow(dead_code)]

#[path = "../ui/tui/src/tmux/call.rs"]
mod call;
#[path = "../ui/tui/src/tmux/counterparts.rs"]
mod counterparts;
#[path = "../ui/tui/src/tmux/key_names.rs"]
mod key_names;
#[path = "../ui/tui/src/tmux/syntax.rs"]
mod syntax;
#[path = "../ui/tui/src/tmux/wishes.rs"]
mod wishes;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    for command in syntax::parse(&text, &mut syntax::Variables::new()) {
        assert!((1..=text.lines().count()).contains(&command.line));
        if let Ok(wish) = wishes::Wish::of(&command)
            && let Some((_, key)) = wish.bound_key()
        {
            assert_eq!(key_names::spelled(&key).parse(), Ok(key));
        }
    }
});
