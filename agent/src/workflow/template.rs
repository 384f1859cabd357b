//! `{{trigger.payload.KEY}}` and `{{steps.ID.output}}`. A text is split once, so no value is ever read as a template.

use anyhow::{Result, bail};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reference<'a> {
    Input(&'a str),
    Output(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    Value(Reference<'a>),
}

pub fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|character| character.is_alphanumeric() || "-_".contains(character))
}

/// Braces around anything but a dotted name are text, as in code that a prompt quotes.
pub fn split(mut rest: &str) -> Result<Vec<Piece<'_>>> {
    let mut pieces = Vec::new();
    while let Some(end) = rest.find("}}") {
        let (head, tail) = rest.split_at(end + 2);
        rest = tail;
        if let Some(before) = head.strip_suffix("{{'{{'}}") {
            pieces.extend([before, "{{"].map(Piece::Text));
            continue;
        }
        let inner = head[..end].rsplit_once("{{").filter(|(_, inner)| inner.trim().split('.').all(is_name));
        let Some((before, inner)) = inner else {
            pieces.push(Piece::Text(head));
            continue;
        };
        let is = |word: &str, wanted| word.eq_ignore_ascii_case(wanted);
        let reference = match inner.trim().split('.').collect::<Vec<_>>()[..] {
            [trigger, payload, key] if is(trigger, "trigger") && is(payload, "payload") => Reference::Input(key),
            [steps, id, output] if is(steps, "steps") && is(output, "output") => Reference::Output(id),
            _ => bail!("{{{{{inner}}}}} is not {{{{trigger.payload.KEY}}}} or {{{{steps.ID.output}}}}"),
        };
        pieces.extend([Piece::Text(before), Piece::Value(reference)]);
    }
    pieces.push(Piece::Text(rest));
    Ok(pieces)
}

/// Puts what `value` gives in the place of each reference.
pub fn fill(text: &str, mut value: impl FnMut(Reference) -> Result<String>) -> Result<String> {
    let piece = |piece| match piece {
        Piece::Text(text) => Ok(String::from(text)),
        Piece::Value(reference) => value(reference),
    };
    split(text)?.into_iter().map(piece).collect()
}

/// Gives each string in a JSON value to `fill`.
pub fn fill_json(value: &Value, fill: &mut dyn FnMut(&str) -> Result<String>) -> Result<Value> {
    Ok(match value {
        Value::String(text) => fill(text)?.into(),
        Value::Array(items) => items.iter().map(|item| fill_json(item, fill)).collect::<Result<_>>()?,
        Value::Object(map) => map.iter().map(|(key, item)| Ok((key, fill_json(item, fill)?))).collect::<Result<_>>()?,
        other => other.clone(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_inserted_once_and_other_braces_stay() {
        let filled = fill("{{ steps.a.output }} {{a: 1}} {{{trigger.payload.x}}} {{'{{'}}name}}", |_| {
            Ok("{{steps.a.output}}".into())
        });
        assert_eq!(filled.unwrap(), "{{steps.a.output}} {{a: 1}} {{{steps.a.output}}} {{name}}");
        assert!(split("{{steps.a.result}}").unwrap_err().to_string().starts_with("{{steps.a.result}} is not"));
    }

    #[test]
    fn no_text_is_lost() {
        let mut rng = fastrand::Rng::with_seed(7);
        let parts = ["{", "}", "{{", "}}", " ", "é", ":", "{{steps.a.output}}"];
        for _ in 0..5000 {
            let text: String = (0..rng.usize(..9)).map(|_| parts[rng.usize(..parts.len())]).collect();
            assert!(
                fill(&text, |_| Ok("{{steps.a.output}}".into())).ok().is_none_or(|filled| filled == text),
                "{text}"
            );
        }
    }
}
