//! Turning what an agent's tools take and give into text for a person: without JSON, fences, or tags meant for a model.

use serde_json::Value;

/// These enclose what a person should read.
const WRAPPING_TAGS: &[&str] =
    &["tool_use_error", "error", "content", "entries", "task", "task_result", "untrusted_context", "persisted-output"];
/// These enclose what is only for the model, or what the call's title says already.
const HIDDEN_TAGS: &[&str] = &["system-reminder", "path", "type", "usage", "bash_metadata", "shell_metadata"];

/// The result of any tool but the shell.
pub fn result(text: &str) -> String {
    // What is in a fence is a file's own text, whatever it looks like, unless it is an error.
    if let Some(inner) = without_fence(text)
        && !inner.starts_with("<tool_use_error>")
        && !text.trim_start().starts_with("```json")
    {
        return inner.into();
    }
    let text = without_tags(without_fence(text).unwrap_or(text));
    match serde_json::from_str(&text) {
        Ok(value @ (Value::Object(_) | Value::Array(_))) => fields(&value),
        _ => text,
    }
}

/// A command's output, which stays as the command wrote it.
pub fn command_output(text: &str) -> String {
    let text = without_fence(text).unwrap_or(text);
    let error = text.strip_prefix("<tool_use_error>").and_then(|rest| rest.strip_suffix("</tool_use_error>"));
    error.unwrap_or(text).into()
}

/// A message that an agent replays, without the notes that `ws` put before it for the model.
pub fn prompt(text: &str) -> &str {
    let after_notes = text.strip_prefix("<note>\n").and_then(|rest| rest.split_once("\n</note>\n\n"));
    after_notes.map_or(text, |(_, message)| message)
}

/// A call's `rawOutput`, for an agent that sends no other account of it.
pub fn raw_output(output: &Value) -> String {
    // An MCP server's result is a list of blocks.
    for blocks in [output, &output["content"], &output["result"]["content"]] {
        let texts: Vec<_> =
            blocks.as_array().into_iter().flatten().filter_map(|block| block["text"].as_str()).collect();
        if !texts.is_empty() {
            return texts.join("\n");
        }
    }
    let text =
        [output, &output["output"], &output["error"], &output["error"]["message"]].into_iter().find_map(Value::as_str);
    text.unwrap_or_default().into()
}

/// Writes out all of a value, with a line for each field.
pub fn fields(value: &Value) -> String {
    let mut lines = Vec::new();
    match value {
        Value::String(text) => return text.clone(),
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                lines.push(format!("- {}", fields(item).replace('\n', "\n  ")));
            }
        }
        Value::Object(entries) if !entries.is_empty() => {
            for (name, entry) in entries {
                let text = fields(entry);
                let is_nested = entry.as_object().is_some_and(|it| !it.is_empty()) || entry.get(0).is_some();
                if is_nested || text.contains('\n') {
                    lines.push(format!("{name}:\n  {}", text.replace('\n', "\n  ")));
                } else {
                    lines.push(format!("{name}: {text}"));
                }
            }
        }
        Value::Array(_) | Value::Object(_) | Value::Null => return "none".into(),
        Value::Bool(_) | Value::Number(_) => return value.to_string(),
    }
    lines.join("\n")
}

/// Gives what is inside, if all of the text is one fenced block.
fn without_fence(text: &str) -> Option<&str> {
    let (first_line, rest) = text.trim().split_once('\n')?;
    let fence = &first_line[..first_line.len() - first_line.trim_start_matches('`').len()];
    let inner = rest.strip_suffix(fence)?;
    let is_one_block = fence.len() >= 3 && !inner.lines().any(|line| line.starts_with(fence));
    if is_one_block { Some(inner.strip_suffix('\n').unwrap_or(inner)) } else { None }
}

/// An element with which a text begins.
struct Element<'a> {
    name: &'a str,
    inner: &'a str,
    /// The text that follows the element.
    rest: &'a str,
}

fn leading_element(text: &str) -> Option<Element<'_>> {
    let (tag, after_tag) = text.trim_start().strip_prefix('<')?.split_once('>')?;
    let name = tag.split(' ').next()?;
    let closing = format!("</{name}>");
    // A file's own text may hold the closing tag of what wraps it.
    let (inner, rest) = if WRAPPING_TAGS.contains(&name) {
        after_tag.rsplit_once(&closing)?
    } else if HIDDEN_TAGS.contains(&name) {
        after_tag.split_once(&closing)?
    } else {
        return None;
    };
    Some(Element { name, inner, rest })
}

/// Only tags around the text go. Those within it may be part of what was read.
fn without_tags(mut text: &str) -> String {
    let mut parts = Vec::new();
    while let Some(Element { name, inner, rest }) = leading_element(text) {
        if name == "task" {
            parts.push(leading_element(inner).map_or(inner, |result| result.inner));
        } else if WRAPPING_TAGS.contains(&name) {
            parts.push(inner);
        }
        text = rest;
    }
    while let Some(start) = text.trim_end().strip_suffix("</system-reminder>")
        && let Some((before, _)) = start.rsplit_once("<system-reminder>")
    {
        text = before;
    }
    parts.push(text);
    let parts: Vec<_> = parts.iter().map(|part| part.trim_matches('\n')).filter(|part| !part.is_empty()).collect();
    parts.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_agents_wrapping_goes_and_what_it_wraps_stays() {
        for (given, wanted) in [
            ("```\n<tool_use_error>No such file</tool_use_error>\n```", "No such file"),
            ("````\n1\t```\n2\t<path>a</path>\n````", "1\t```\n2\t<path>a</path>"),
            ("<path>/a</path>\n<type>file</type>\n<content>\n1: <b></content>\n</content>", "1: <b></content>"),
            ("<task id=\"s\" state=\"completed\">\n<task_result>\nfound\n</task_result>\n</task>", "found"),
            ("done\n\n<system-reminder>\nbe good\n</system-reminder>\n", "done"),
            (r#"{"id": 4, "tags": ["a", "b"], "by": {"name": "x"}}"#, "id: 4\ntags:\n  - a\n  - b\nby:\n  name: x"),
            ("```a\nx\n```\nand\n```\ny\n```", "```a\nx\n```\nand\n```\ny\n```"),
            ("<b>bold</b>", "<b>bold</b>"),
        ] {
            assert_eq!(result(given), wanted);
        }
        assert_eq!(command_output("```console\n{\"a\": 1}\n```"), "{\"a\": 1}");
    }

    #[test]
    fn no_mixture_of_wrappings_loses_a_word_outside_a_hidden_tag() {
        let pieces = ["```", "\n", "<content>", "</content>", "<error>", "</error>", "<", ">", "é", " ", "word"];
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let middle: String = (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let text = format!("{}\n{middle}", pieces[random.usize(..pieces.len() - 1)]);
            assert_eq!(result(&text).matches("word").count(), text.matches("word").count(), "seed {seed}");
        }
    }
}
