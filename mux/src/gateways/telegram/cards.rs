//! A request as one message with buttons. What that message cannot show whole, it offers no way to approve.

use ws_api::request::{RequestView, Verdict};
use ws_log::clip;

use super::buttons::{Action, Button};
use super::text::{RichText, Style};

/// Further choices are answered in words.
const MAX_CHOICE_BUTTONS: usize = 20;
const EXCERPT_CHARS: usize = 600;
/// No message holds this many bytes, so a longer request is not laid out at all.
const HOPELESS_BYTES: usize = 32 << 10;

pub struct Card {
    pub text: RichText,
    pub buttons: Vec<Button>,
}

/// Spells out the characters that the service would drop, or that would hide or reorder the text.
fn visible(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        let is_unseen = matches!(character,
            '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}'
            | '\u{30a}' | '\u{333}' | '\u{33f}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}');
        if is_unseen || (character.is_control() && !matches!(character, '\n' | '\t')) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

fn heading(request: &RequestView) -> String {
    let asker =
        if request.agent == request.session { "The agent".into() } else { format!("Sub-agent {}", request.agent) };
    format!("{asker} {}\n", visible(&request.wish()))
}

fn whole_text(request: &RequestView) -> RichText {
    let mut text = RichText::styled(Style::Bold, &heading(request));
    match request.choices {
        Some(_) => text.push(&visible(&request.subject)),
        None => text.push_styled(Style::Pre, &visible(&request.subject)),
    }
    if let Some(diff) = &request.diff {
        text.push(&format!("\n{}\n", visible(&diff.path)));
        text.push_styled(Style::Pre, &visible(&diff.hunks));
    }
    let mut rest = String::new();
    for push in request.pushes.iter().filter(|push| !request.subject.contains(&push.description)) {
        rest += &format!("\n{}", push.description);
    }
    if let Some(choices) = &request.choices {
        rest.push('\n');
        for (place, choice) in choices.iter().enumerate() {
            rest += &format!("\n{}. {choice}", place + 1);
            if let Some(note) = request.choice_notes.get(place).filter(|note| !note.is_empty()) {
                rest += &format!(": {note}");
            }
        }
        if request.is_multiple_choice {
            rest += "\nFor several, write their numbers with commas between.";
        } else if !request.is_plan {
            rest += "\nYour next message here is the answer.";
        }
    } else if let Some(rule) = &request.rule {
        rest += &format!("\nAlways allows: {rule}");
    }
    text.push(&visible(&rest));
    text
}

impl Card {
    pub fn of(request: &RequestView) -> Self {
        let verdict = |label, verdict| Button::new(label, Action::Answer(request.id, verdict));
        let is_question = request.choices.is_some() && !request.is_plan;
        let refusal = verdict(if is_question { "Skip" } else { "Deny" }, Verdict::Deny);
        let bytes = request.subject.len() + request.diff.as_ref().map_or(0, |diff| diff.hunks.len());
        let whole = (bytes < HOPELESS_BYTES).then(|| whole_text(request)).filter(RichText::fits_one_message);
        let Some(text) = whole else { return Self { text: excerpt(request), buttons: vec![refusal] } };

        let mut buttons = Vec::new();
        if let Some(choices) = &request.choices {
            for (place, choice) in choices.iter().enumerate().take(MAX_CHOICE_BUTTONS) {
                buttons.push(Button::new(
                    &format!("{}. {}", place + 1, visible(choice)),
                    Action::Choose(request.id, place),
                ));
            }
        } else {
            buttons.push(verdict("Approve", Verdict::Approve));
            buttons.extend(request.rule.as_ref().map(|_| verdict("Always", Verdict::Always)));
        }
        buttons.push(refusal);
        Self { text, buttons }
    }
}

fn excerpt(request: &RequestView) -> RichText {
    let mut text = RichText::styled(Style::Bold, &clip(&heading(request), 200));
    text.push_styled(Style::Pre, &clip(&visible(&clip(&request.subject, EXCERPT_CHARS)), EXCERPT_CHARS));
    let verb = if request.choices.is_some() && !request.is_plan { "answer" } else { "approve" };
    text.push(&format!("\nThis is too long to show whole here. To {verb} it, read it in ws: {}", request.id));
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use ws_api::Diff;

    use super::*;

    fn request(subject: &str) -> RequestView {
        let fields = json!({
            "id": "e9", "session": "s1", "agent": "s1", "asked_at": 0, "action": "run a command", "subject": subject,
            "pushes": [],
        });
        serde_json::from_value(fields).unwrap()
    }

    fn can_only_be_denied(request: &RequestView) -> bool {
        let card = Card::of(request);
        assert!(card.text.fits_one_message());
        card.buttons.iter().all(|button| button.action == Action::Answer(request.id, Verdict::Deny))
    }

    #[test]
    fn whatever_part_makes_a_request_too_long_it_cannot_be_approved() {
        let long = "😀".repeat(2100);
        let diff = Diff { hunks: long.clone(), ..Diff::default() };
        let too_long = [
            request(&long),
            request(&"\u{202e}".repeat(1000)),
            RequestView { diff: Some(diff), ..request("a") },
            RequestView { rule: Some(long.clone()), ..request("a") },
            RequestView { action: long.clone(), ..request("a") },
            RequestView { is_plan: true, choices: Some(vec!["Go on".into()]), ..request(&long) },
        ];
        assert!(too_long.iter().all(can_only_be_denied));
        assert!(!can_only_be_denied(&request(&"x".repeat(3500))));
    }

    #[test]
    fn nothing_in_a_command_is_hidden() {
        let card = Card::of(&request("ls\r\u{202e}rm\x1b[2K <b>"));
        assert!(card.text.text.contains(r"ls\r\u{202e}rm\u{1b}[2K <b>"), "{}", card.text.text);
    }
}
