//! Using a page as a person would, with the mouse and the keyboard.

use std::time::Instant;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use ws_log::clip;

use super::{Browser, elements, journal};

/// Each named key with its code on Windows, which is what pages get as `keyCode`.
const KEYS: &[(&str, u32)] = &[
    ("Backspace", 8),
    ("Tab", 9),
    ("Enter", 13),
    ("Escape", 27),
    ("Space", 32),
    ("PageUp", 33),
    ("PageDown", 34),
    ("End", 35),
    ("Home", 36),
    ("ArrowLeft", 37),
    ("ArrowUp", 38),
    ("ArrowRight", 39),
    ("ArrowDown", 40),
    ("Delete", 46),
];
const SHIFT: u8 = 8;

/// What a person does to a page. Each `&str` but a text or a key is a reference of the outline.
pub enum Input<'a> {
    Click(&'a str),
    Hover(&'a str),
    Scroll(&'a str),
    Type { into: &'a str, text: &'a str },
    Press { on: Option<&'a str>, key: &'a str },
}

/// The parameters of the event for a key such as `Enter` or `Control+a` going down.
fn key_down(combination: &str) -> Result<Value> {
    let mut modifiers = 0;
    let mut name = combination;
    while let Some((modifier, rest)) = name.split_once('+').filter(|(_, rest)| !rest.is_empty()) {
        modifiers |= match modifier.to_lowercase().as_str() {
            "alt" => 1,
            "control" | "ctrl" => 2,
            "meta" | "cmd" => 4,
            "shift" => SHIFT,
            _ => bail!("{modifier} is not Control, Shift, Alt or Meta"),
        };
        name = rest;
    }
    let is_meant =
        |key: &str| key.eq_ignore_ascii_case(name) || key.trim_start_matches("Arrow").eq_ignore_ascii_case(name);
    let mut event = match (KEYS.iter().find(|(key, _)| is_meant(key)), name.parse::<char>()) {
        (Some(("Enter", code)), _) => {
            json!({"key": "Enter", "code": "Enter", "windowsVirtualKeyCode": code, "text": "\r"})
        }
        (Some(("Space", code)), _) => json!({"key": " ", "code": "Space", "windowsVirtualKeyCode": code, "text": " "}),
        (Some((key, code)), _) => json!({"key": key, "code": key, "windowsVirtualKeyCode": code}),
        (None, Ok(letter)) if letter.is_ascii_alphanumeric() => {
            let capital = letter.to_ascii_uppercase();
            let code = format!("{}{capital}", if letter.is_ascii_digit() { "Digit" } else { "Key" });
            json!({"key": name, "code": code, "windowsVirtualKeyCode": u32::from(capital), "text": name})
        }
        (None, Ok(_)) => json!({"key": name, "text": name}),
        (None, Err(_)) => {
            let names: Vec<_> = KEYS.iter().map(|(key, _)| *key).collect();
            bail!("there is no key called {name:?}; give one character, or {}", names.join(", "))
        }
    };
    if modifiers & !SHIFT != 0 {
        event["text"] = "".into();
    }
    event["modifiers"] = modifiers.into();
    event["type"] = "keyDown".into();
    Ok(event)
}

impl Browser {
    /// Returns once the page has come to rest, in the tab that the input has led to.
    pub async fn act(&mut self, input: Input<'_>) -> Result<()> {
        let tabs = self.pages().await?;
        let started = Instant::now();
        let sent = self.send_input(input).await;
        if sent.is_ok() {
            self.settle(started).await;
        }
        // A click that closes its own tab can fail for that very reason.
        if !self.follow_new_tab(&tabs).await? {
            return sent;
        }
        self.connection.journal.lock().tell("This is another tab.".into());
        self.settle(Instant::now()).await;
        Ok(())
    }

    async fn send_input(&self, input: Input<'_>) -> Result<()> {
        match input {
            Input::Click(target) => {
                if self.prepare(target, "click", "").await? {
                    let mut event = self.move_mouse_to(target).await?;
                    event["button"] = "left".into();
                    event["clickCount"] = 1.into();
                    for kind in ["mousePressed", "mouseReleased"] {
                        event["type"] = kind.into();
                        self.call("Input.dispatchMouseEvent", event.clone()).await?;
                    }
                }
            }
            Input::Hover(target) => {
                self.prepare(target, "hover", "").await?;
                self.move_mouse_to(target).await?;
            }
            Input::Scroll(target) => {
                self.prepare(target, "scroll", "").await?;
            }
            Input::Type { into, text } => {
                let typed = text.strip_suffix('\n').unwrap_or(text);
                if self.prepare(into, "type", typed).await? {
                    if typed.is_empty() {
                        self.press("Delete").await?;
                    } else {
                        self.call("Input.insertText", json!({"text": typed})).await?;
                    }
                    if text.ends_with('\n') {
                        self.press("Enter").await?;
                    }
                }
            }
            Input::Press { on, key } => {
                if let Some(target) = on {
                    self.prepare(target, "press", "").await?;
                }
                self.press(key).await?;
            }
        }
        Ok(())
    }

    fn node(&self, reference: &str) -> Result<Value> {
        Ok(json!({"backendNodeId": self.connection.journal.lock().references.node(reference)?}))
    }

    /// Returns false if that was all there is to do, as for a choice in a list.
    async fn prepare(&self, reference: &str, action: &str, text: &str) -> Result<bool> {
        let resolved = self.call("DOM.resolveNode", self.node(reference)?).await;
        let resolved = resolved.with_context(|| format!("{reference} is no longer on the page; read that again"))?;
        let parameters = json!({
            "objectId": resolved["object"]["objectId"],
            "functionDeclaration": include_str!("element.js"),
            "arguments": [{"value": action}, {"value": text}],
        });
        let called = self.call("Runtime.callFunctionOn", parameters).await?;
        if let Some(details) = called.get("exceptionDetails") {
            bail!("cannot {action} {reference}: {}", clip(&journal::shown(&details["exception"]), 2000));
        }
        Ok(called["result"]["value"] == "ready")
    }

    /// Gives the event, which has the place in it.
    async fn move_mouse_to(&self, reference: &str) -> Result<Value> {
        let found = self.call("DOM.getContentQuads", self.node(reference)?).await?;
        let corners = |quad: &Value| serde_json::from_value::<[f64; 8]>(quad.clone()).ok();
        let has_area = |[left, top, _, _, right, bottom, ..]: &[f64; 8]| left != right && top != bottom;
        let quad = elements(&found["quads"]).filter_map(corners).find(has_area);
        let [left, top, _, _, right, bottom, ..] = quad.with_context(|| format!("{reference} cannot be seen"))?;
        let event = json!({"type": "mouseMoved", "x": left.midpoint(right), "y": top.midpoint(bottom)});
        self.call("Input.dispatchMouseEvent", event.clone()).await?;
        Ok(event)
    }

    async fn press(&self, key: &str) -> Result<()> {
        let mut event = key_down(key)?;
        self.call("Input.dispatchKeyEvent", event.clone()).await?;
        event["type"] = "keyUp".into();
        self.call("Input.dispatchKeyEvent", event).await.map(drop)
    }
}
