//! Typing a session's messages into an agent's own interface, only while the keys would reach its empty input box.

use std::time::Duration;

use tokio::sync::watch;
use ws_agent::outside::Recipe;
use ws_agent::outside::input_box::{self, InputBox};
use ws_api::terminal::SeatMessage;
use ws_log::EventId;
use ws_log::outside::State;
use ws_pty::Terminal;
use ws_pty::input::{Input, KeyCode};
use ws_pty::protocol::{Actor, Request};
use ws_pty::screen::Screen;

use super::link::SeatLink;
use super::outbox::Outbox;
use crate::logged::Logged;

/// An agent takes an Enter that comes sooner for part of the paste.
const ENTER_GAP: Duration = Duration::from_millis(400);
const ENTER_PATIENCE: Duration = Duration::from_secs(3);
const ENTER_TRIES: u32 = 4;
/// How often to look while a message is held. Nothing tells when a process comes to the foreground.
const LOOK_GAP: Duration = Duration::from_millis(100);
/// The box has to be empty this long, since an agent draws it before it listens and between two dialogs.
const STILL_LOOKS: u32 = 5;
/// How many looks a paste has to show in the box, not counting those at a dialog.
const PASTE_LOOKS: u32 = 100;
/// A message that is held may be taken back, so it is fetched again after this many looks.
const HELD_LOOKS: u32 = 10;

pub struct Typist<'a> {
    pub link: &'a SeatLink,
    pub terminal: &'a Terminal,
    pub recipe: &'static Recipe,
    pub screen: watch::Receiver<Screen>,
    pub outbox: &'a Outbox,
}

impl Typist<'_> {
    pub async fn run(self) {
        let mut last_typed = EventId::default();
        while let Some(seen) = self.link.next_message(last_typed).await {
            if !self.stays_empty().await {
                continue;
            }
            let fetching = tokio::time::timeout(LOOK_GAP * HELD_LOOKS, self.link.next_message(last_typed));
            if let Ok(Some(message)) = fetching.await
                && message.id == seen.id
                && self.input_box() == InputBox::Empty
            {
                last_typed = message.id;
                self.type_in(message).await;
            }
        }
    }

    fn input_box(&self) -> InputBox {
        let screen = self.screen.borrow();
        // Without bracketed paste, each line of a message would be entered by itself.
        let has_keyboard = ws_sys::console::is_in_foreground() && !screen.header.pastes_as_keys;
        if has_keyboard && self.outbox.state() != State::NeedsPerson {
            (self.recipe.input_box)(&screen)
        } else {
            InputBox::Absent
        }
    }

    async fn stays_empty(&self) -> bool {
        let mut empty_looks = 0;
        for _ in 0..HELD_LOOKS {
            empty_looks = if self.input_box() == InputBox::Empty { empty_looks + 1 } else { 0 };
            if empty_looks == STILL_LOOKS {
                return true;
            }
            tokio::time::sleep(LOOK_GAP).await;
        }
        false
    }

    /// Enter is pressed only once the text is seen in the box, so it can never answer a dialog.
    async fn type_in(&self, message: SeatMessage) {
        let pasted = input_box::as_pasted(&message.text);
        self.press(Input::Paste(pasted.clone())).await;
        tokio::time::sleep(ENTER_GAP).await;
        let mut looks = 0;
        while self.input_box() != InputBox::Filled {
            if self.outbox.state() != State::NeedsPerson {
                looks += 1;
            }
            if looks > PASTE_LOOKS {
                return self.outbox.add_lost(&message);
            }
            tokio::time::sleep(LOOK_GAP).await;
        }
        self.outbox.add_typed(message, &pasted);
        self.press_enter().await;
    }

    /// A busy agent can read the Enter together with the paste, and take it for a part of that.
    async fn press_enter(&self) {
        let mut screen = self.screen.clone();
        for _ in 0..ENTER_TRIES {
            if self.input_box() != InputBox::Filled {
                return;
            }
            self.press(Input::Key(KeyCode::Enter.into())).await;
            let emptied = screen.wait_for(|screen| (self.recipe.input_box)(screen) != InputBox::Filled);
            if tokio::time::timeout(ENTER_PATIENCE, emptied).await.is_ok() {
                return;
            }
        }
    }

    async fn press(&self, input: Input) {
        self.terminal.send(Request::Input(input, Actor::Person)).await.or_debug("the keeper has gone");
    }
}
