//! A call as Claude Code would have made it, since that is what hooks are written for.
//!
//! The view goes by what a call would do. So a hook on `Bash` also sees what is typed into a shell, and one on `Edit` sees
//! each file of a patch.

use std::path::Path;

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};
use ws_log::event::{Call, CallStatus, Diff, ToolResult};

use crate::safety::policy::Need;

/// Each field of Claude Code's tools that can be rewritten, with the names that our tools and their variants have for it.
const FIELDS: &[(&str, &[&str])] = &[
    ("command", &["command", "cmd", "text", "chars"]),
    ("content", &["content"]),
    ("file_path", &["path", "file_path"]),
    ("glob", &["glob"]),
    ("limit", &["limit"]),
    ("new_string", &["new", "new_string"]),
    ("offset", &["offset", "start_line"]),
    ("old_string", &["old", "old_string"]),
    ("path", &["path"]),
    ("pattern", &["pattern"]),
    ("prompt", &["task"]),
    ("replace_all", &["replace_all"]),
    ("skill", &["name"]),
    ("subagent_type", &["name"]),
    ("url", &["url"]),
];
/// These are only for people to read, or are not ours to set.
const IGNORED_FIELDS: &[&str] = &["description", "run_in_background", "timeout"];

pub struct CallView {
    /// The tool's name, and then the others that a matcher may have for it.
    pub names: Vec<String>,
    pub input: Value,
    /// Whether the input is the call's own arguments under other names, so that a change to it can be carried back.
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Renamed,
    Unchanged,
    Derived,
}

/// Takes those of Claude Code's `fields` that the call has.
fn renamed(arguments: &Value, fields: &[&str]) -> Value {
    let mut input = Map::new();
    for (field, ours) in FIELDS.iter().filter(|(field, _)| fields.contains(field)) {
        if let Some(value) = ours.iter().find_map(|name| arguments.get(name)) {
            input.insert(field.to_string(), value.clone());
        }
    }
    input.into()
}

/// The lines that a diff takes out, or puts in.
fn lines_marked(diff: &Diff, mark: char) -> String {
    diff.hunks.lines().filter_map(|line| line.strip_prefix(mark)).collect::<Vec<_>>().join("\n")
}

impl CallView {
    fn new(names: &[&str], input: Value, form: Form) -> Self {
        Self { names: names.iter().map(ToString::to_string).collect(), input, form }
    }

    /// A call that changes several files has a view for each.
    pub(crate) fn all_of(call: &Call, need: &Need) -> Vec<Self> {
        let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or(json!({}));
        if let Need::Write(changes) = need {
            return changes.iter().map(|(path, diff)| Self::of_change(call, &arguments, path, diff)).collect();
        }
        let take = |fields| renamed(&arguments, fields);
        let with = |mut input: Value, field: &str, path: &Path| {
            input[field] = json!(path);
            input
        };
        vec![match (need, call.name.as_str()) {
            (Need::Fetch(url), "browser") => Self::new(&["WebFetch", "browser"], json!({"url": url}), Form::Renamed),
            (Need::Run { .. } | Need::RunOutside { .. }, "browser") => {
                Self::new(&["browser"], arguments.clone(), Form::Unchanged)
            }
            _ if let Some(line) = need.command_line() => Self::new(&["Bash"], json!({"command": line}), Form::Renamed),
            (Need::UseServer { server, tool, arguments, .. }, _) => {
                let input = serde_json::from_str(arguments).unwrap_or_default();
                Self::new(&[&format!("mcp__{server}__{tool}")], input, Form::Unchanged)
            }
            (Need::Read(path), "search") if arguments["pattern"].as_str().is_none_or(str::is_empty) => {
                let pattern = arguments["glob"].as_str().unwrap_or("**");
                Self::new(&["Glob"], json!({"pattern": pattern, "path": path}), Form::Derived)
            }
            (Need::Read(path), "search") => {
                Self::new(&["Grep"], with(take(&["pattern", "glob"]), "path", path), Form::Renamed)
            }
            (Need::Read(path), _) => {
                Self::new(&["Read"], with(take(&["offset", "limit"]), "file_path", path), Form::Renamed)
            }
            (Need::Fetch(url), _) => Self::new(&["WebFetch"], json!({"url": url}), Form::Renamed),
            (_, "agent") => Self::new(&["Agent", "Task"], take(&["prompt", "subagent_type"]), Form::Renamed),
            (_, "skill") => Self::new(&["Skill"], take(&["skill"]), Form::Renamed),
            (_, "ask") => Self::new(&["AskUserQuestion"], json!({"questions": [arguments]}), Form::Derived),
            (_, "plan" | "update_plan") => {
                let steps = arguments["steps"].as_array().or(arguments["plan"].as_array()).into_iter().flatten();
                let todos: Vec<_> = steps.map(|it| json!({"content": it["step"], "status": it["status"]})).collect();
                Self::new(&["TodoWrite"], json!({"todos": todos}), Form::Derived)
            }
            (_, name) => Self::new(&[name], arguments.clone(), Form::Unchanged),
        }]
    }

    fn of_change(call: &Call, arguments: &Value, path: &Path, diff: &Diff) -> Self {
        let from_diff = || json!({"old_string": lines_marked(diff, '-'), "new_string": lines_marked(diff, '+')});
        let mut view = match call.name.as_str() {
            "write" | "write_file" => Self::new(&["Write"], renamed(arguments, &["content"]), Form::Renamed),
            "edit" | "replace" if arguments["edits"].as_array().is_none_or(Vec::is_empty) => {
                Self::new(&["Edit"], renamed(arguments, &["old_string", "new_string", "replace_all"]), Form::Renamed)
            }
            // Every hook on edits knows `Edit`, and only some know `MultiEdit`.
            "edit" | "replace" => Self::new(&["Edit", "MultiEdit"], from_diff(), Form::Derived),
            _ if diff.hunks.starts_with("@@ -0,0 ") => {
                Self::new(&["Write", "apply_patch"], json!({"content": lines_marked(diff, '+')}), Form::Derived)
            }
            _ => Self::new(&["Edit", "apply_patch"], from_diff(), Form::Derived),
        };
        view.input["file_path"] = json!(path);
        view
    }

    /// Gives the call with a hook's input, or `None` if that changes nothing. It fails where the change cannot be made,
    /// since running the call as it was could be just what the hook is there to prevent.
    pub fn rewrite(&self, call: &Call, wanted: &Value) -> Result<Option<Call>> {
        let mut changes: Vec<_> = wanted.as_object().into_iter().flatten().collect();
        changes.retain(|(field, value)| self.input[field] != **value && !IGNORED_FIELDS.contains(&field.as_str()));
        if self.form == Form::Unchanged && *wanted != self.input {
            return Ok(Some(Call { arguments: wanted.to_string(), ..crate::mcp::real_call(call.clone()) }));
        }
        if changes.is_empty() {
            return Ok(None);
        }
        let mut arguments: Map<String, Value> = serde_json::from_str(&call.arguments)?;
        for (field, value) in changes {
            let known = FIELDS.iter().find(|(name, _)| name == field).filter(|_| self.form == Form::Renamed);
            let Some((_, ours)) = known else { bail!("a hook changed its {field}, which ws cannot do for this call") };
            let name = ours.iter().find(|name| arguments.contains_key(**name)).unwrap_or(&ours[0]);
            arguments.insert(name.to_string(), value.clone());
        }
        Ok(Some(Call { arguments: Value::Object(arguments).to_string(), ..call.clone() }))
    }

    /// What came of the call, with the fields that hooks look for.
    pub fn response(&self, result: &ToolResult) -> Value {
        let mut response = json!({"success": result.ending == CallStatus::Done, "output": result.output});
        if self.names[0] == "Bash" {
            response["stdout"] = result.output.as_str().into();
            response["stderr"] = "".into();
            response["interrupted"] = (result.ending == CallStatus::Interrupted).into();
        } else if let Some(path) = self.input.get("file_path") {
            response["filePath"] = path.clone();
        }
        response
    }
}
