//! A page's accessibility tree as indented text: a line for each thing that a person would see or use.

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde_json::Value;
use ws_log::clip;

use super::elements;

const MAX_TEXT_CHARS: usize = 2000;
const MAX_URL_CHARS: usize = 120;
const MAX_INDENT: usize = 16;
/// These only hold or style their children, unless they have a name or take the focus.
const WRAPPERS: &[&str] = &[
    "generic",
    "none",
    "paragraph",
    "strong",
    "emphasis",
    "code",
    "group",
    "rowgroup",
    "LabelText",
    "MenuListPopup",
    "LayoutTable",
    "LayoutTableRow",
    "LayoutTableCell",
];
const UNSHOWN: &[&str] = &["InlineTextBox", "LineBreak", "ListMarker"];
/// These get their name from the text in them, which then needs no line.
const NAMED_BY_CONTENT: &[&str] =
    &["button", "link", "heading", "cell", "gridcell", "columnheader", "rowheader", "option", "tab", "menuitem"];
/// These fields are typed into as a whole, and their parts are the browser's own.
const WHOLE_FIELDS: &[&str] = &["Date", "DateTime", "InputTime"];
const STATES: &[&str] = &["checked", "pressed", "selected", "expanded", "disabled", "required", "invalid", "focused"];

/// The browser's own number for a node, which it gives out again in another document.
pub type NodeId = u64;

/// The short names, such as `e5`, by which a model points at nodes. None is ever used for two.
#[derive(Default)]
pub struct References {
    last: u64,
    numbers: HashMap<NodeId, u64>,
}

/// The nodes of one document, as the browser lists them.
pub struct Frame {
    /// The `iframe` that shows it. The page itself has none.
    pub owner: Option<NodeId>,
    pub nodes: Value,
}

pub struct Line {
    pub depth: usize,
    pub node: Option<NodeId>,
    pub text: String,
}

pub struct Outline {
    pub title: String,
    pub lines: Vec<Line>,
}

impl References {
    pub fn forget(&mut self) {
        self.numbers.clear();
    }

    pub fn name(&mut self, node: NodeId) -> String {
        let number = self.numbers.entry(node).or_insert_with(|| {
            self.last += 1;
            self.last
        });
        format!("e{number}")
    }

    pub fn node(&self, name: &str) -> Result<NodeId> {
        let wanted = name.trim_matches(|it: char| !it.is_ascii_digit()).parse::<u64>().ok();
        let found = self.numbers.iter().find(|(_, number)| Some(**number) == wanted);
        Ok(*found.with_context(|| format!("the page has no {name}; read it again, and give a ref such as e5"))?.0)
    }
}

impl Line {
    pub fn shown(&self, references: &mut References) -> String {
        let name = self.node.map(|node| references.name(node) + " ").unwrap_or_default();
        format!("{}{name}{}", " ".repeat(self.depth.min(MAX_INDENT)), self.text)
    }
}

fn value_of<'a>(node: &'a Value, field: &str) -> &'a str {
    node[field]["value"].as_str().unwrap_or_default()
}

fn property<'a>(node: &'a Value, name: &str) -> &'a Value {
    elements(&node["properties"]).find(|it| it["name"] == name).map_or(&Value::Null, |it| &it["value"]["value"])
}

/// Quoted, so that a page's text cannot pass for a line of the outline.
fn quoted(text: &str) -> Value {
    clip(text.trim(), MAX_TEXT_CHARS).into()
}

/// Gives `None` for a node that gets no line. `said` is what the line above it has told already.
fn describe(node: &Value, said: &str) -> Option<String> {
    let role = value_of(node, "role");
    let name = value_of(node, "name").trim();
    if node["ignored"] == true || UNSHOWN.contains(&role) || role == "RootWebArea" {
        return None;
    }
    if role == "StaticText" {
        return if name.is_empty() || said.contains(name) { None } else { Some(quoted(name).to_string()) };
    }
    if WRAPPERS.contains(&role) && name.is_empty() && *property(node, "focusable") != true {
        return None;
    }
    let mut line = role.to_lowercase();
    if !name.is_empty() {
        line += &format!(" {}", quoted(name));
    }
    match &node["value"]["value"] {
        Value::String(text) if !text.is_empty() => line += &format!(" value={}", quoted(text)),
        Value::Number(number) => line += &format!(" value={number}"),
        _ => {}
    }
    for state in STATES {
        match property(node, state) {
            value if *value == true || *value == "true" => line += &format!(" {state}"),
            value if *value == "mixed" => line += &format!(" {state}=mixed"),
            value if *value == false && *state == "expanded" => line += " collapsed",
            _ => {}
        }
    }
    if let Some(url) = property(node, "url").as_str().filter(|_| role == "link") {
        line += &format!(" {}", clip(url, MAX_URL_CHARS));
    }
    Some(line)
}

/// A node that is still to be looked at.
struct Pending<'a> {
    frame: usize,
    node: &'a Value,
    depth: usize,
    said: &'a str,
    /// The paragraph whose running text it is part of.
    paragraph: Option<NodeId>,
}

/// `frames` starts with the page itself. A page can nest deeper than the stack could, so this does not recurse.
pub fn of(frames: &[Frame]) -> Outline {
    let by_id = |frame: &'_ Frame| -> HashMap<String, usize> {
        elements(&frame.nodes).enumerate().filter_map(|(at, it)| Some((it["nodeId"].as_str()?.into(), at))).collect()
    };
    let mut unvisited: Vec<_> = frames.iter().map(by_id).collect();
    let root_of = |frame: usize, depth| {
        Some(Pending { frame, node: frames.get(frame)?.nodes.get(0)?, depth, said: "", paragraph: None })
    };
    let mut pending = Vec::from_iter(root_of(0, 0));
    let title = pending.first().map_or("", |root| value_of(root.node, "name")).into();
    let mut lines = Vec::new();
    // The paragraph of the last line, if that is running text, with the text so far.
    let mut sentence: Option<(NodeId, String)> = None;
    while let Some(Pending { frame, node, mut depth, mut said, mut paragraph }) = pending.pop() {
        let id = node["backendDOMNodeId"].as_u64();
        let role = value_of(node, "role");
        let name = value_of(node, "name");
        if role == "StaticText"
            && let Some((earlier, text)) = &mut sentence
            && paragraph == Some(*earlier)
            && text.len() + name.len() <= MAX_TEXT_CHARS
            && let Some(Line { text: shown, .. }) = lines.last_mut()
        {
            text.push_str(name);
            *shown = quoted(text).to_string();
            continue;
        }
        if let Some(text) = describe(node, said) {
            lines.push(Line { depth, node: id, text });
            sentence = paragraph.take().filter(|_| role == "StaticText").map(|paragraph| (paragraph, name.into()));
            depth += 1;
            said = if NAMED_BY_CONTENT.contains(&role) { name } else { "" };
        }
        match role {
            "paragraph" => paragraph = id,
            // The browser keeps such a node inside a paragraph mostly because it can be clicked.
            "generic" if node["ignored"] != true => paragraph = None,
            "LineBreak" => sentence = None,
            _ => {}
        }
        // A field's value is on its line.
        if *property(node, "editable") == "plaintext" || role == "StaticText" || WHOLE_FIELDS.contains(&role) {
            continue;
        }
        if let Some(inner) = frames.iter().position(|inner| id.is_some() && inner.owner == id) {
            pending.extend(root_of(inner, depth).filter(|_| inner > frame));
        }
        for child in node["childIds"].as_array().into_iter().flatten().rev() {
            if let Some(at) = child.as_str().and_then(|child| unvisited[frame].remove(child)) {
                pending.push(Pending { frame, node: &frames[frame].nodes[at], depth, said, paragraph });
            }
        }
    }
    Outline { title, lines }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_graph_of_nodes_ends_and_gives_each_at_most_one_line_of_its_own() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let node = |id: usize| {
                let children: Vec<_> = (0..random.usize(..4)).map(|_| random.usize(1..25).to_string()).collect();
                let role = ["button", "generic", "StaticText", "link"][random.usize(..4)];
                json!({"nodeId": id.to_string(), "backendDOMNodeId": id, "childIds": children,
                    "role": {"value": role}, "name": {"value": format!("{id}\ne1 button")}})
            };
            let lines = of(&[Frame { owner: None, nodes: (0..20).map(node).collect() }]).lines;
            let nodes: std::collections::BTreeSet<_> = lines.iter().map(|line| line.node).collect();
            assert_eq!(nodes.len(), lines.len(), "seed {seed}");
            assert!(lines.iter().all(|line| !line.text.contains('\n')), "seed {seed}");
        }
    }

    #[test]
    fn a_reference_lasts_as_long_as_its_document_and_is_never_used_again() {
        let mut references = References::default();
        assert_eq!([7, 9, 7].map(|node| references.name(node)), ["e1", "e2", "e1"]);
        assert_eq!(references.node("[e2]").unwrap(), 9);
        references.forget();
        assert_eq!(references.name(9), "e3");
        assert!(references.node("e2").is_err());
    }
}
