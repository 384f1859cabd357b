//! The text of `mcp.json`, in the forms that MCP clients and plugins write it.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::OAuthSettings;

/// A server as it is written, with its variables still in it. Other clients add fields of their own.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WrittenServer {
    #[serde(rename = "type")]
    pub kind: String,
    pub command: Option<String>,
    pub args: Vec<Word>,
    pub env: BTreeMap<String, Word>,
    pub cwd: Option<String>,
    #[serde(alias = "httpUrl", alias = "serverUrl")]
    pub url: Option<String>,
    pub headers: BTreeMap<String, Word>,
    pub oauth: OAuthSettings,
    pub startup_timeout_sec: Option<f64>,
    #[serde(alias = "includeTools")]
    pub enabled_tools: Option<Vec<String>>,
    #[serde(alias = "excludeTools", alias = "disabledTools")]
    pub disabled_tools: Vec<String>,
}

/// People leave the quotes off a port or a flag.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Word {
    Text(String),
    Number(serde_json::Number),
    Flag(bool),
}

impl Word {
    pub fn into_text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Number(number) => number.to_string(),
            Self::Flag(flag) => flag.to_string(),
        }
    }
}

impl WrittenServer {
    pub fn parse(mut entry: Value) -> Result<Self> {
        let Some(fields) = entry.as_object_mut() else { bail!("it needs either a command or a url") };
        fields.retain(|_, value| !value.is_null());
        // The parser's own message could quote a key.
        serde_path_to_error::deserialize(entry)
            .map_err(|error| anyhow!("its {} has the wrong kind of value", error.path()))
    }
}

pub fn is_switched_off(entry: &Value) -> bool {
    entry["disabled"] == true || entry["enabled"] == false
}

/// A whole file. Its servers are under `mcpServers`, or at its top.
pub struct McpFile(Map<String, Value>);

impl McpFile {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        if text.trim().is_empty() {
            return Ok(Self(Map::new()));
        }
        let Value::Object(top) = serde_json::from_str(text)? else { bail!("it is not a JSON object") };
        let file = Self(top);
        if let Some(wrapper) = file.wrapper()
            && !file.0[&wrapper].is_object()
        {
            bail!("{wrapper} has to be an object, with each server under its name");
        }
        Ok(file)
    }

    fn wrapper(&self) -> Option<String> {
        let is_wrapper = |name: &str, value: &Value| {
            let is_a_server = value["command"].is_string() || value["url"].is_string();
            !is_a_server && matches!(&*name.to_lowercase().replace(['_', '-'], ""), "mcpservers" | "servers")
        };
        self.0.iter().find(|(name, value)| is_wrapper(name, value)).map(|(name, _)| name.clone())
    }

    /// Each server by its name, unread, so that a mistake in one costs only that one.
    pub fn into_entries(mut self) -> Map<String, Value> {
        if let Some(Value::Object(servers)) = self.wrapper().and_then(|wrapper| self.0.remove(&wrapper)) {
            return servers;
        }
        self.0.retain(|name, _| !name.starts_with('$'));
        self.0
    }

    /// The file's text with one more server, in the form that it has.
    pub fn text_with(mut self, name: &str, entry: Value) -> String {
        let wrapper = self.wrapper().or_else(|| self.0.is_empty().then(|| "mcpServers".into()));
        match wrapper {
            Some(wrapper) => self.0.entry(wrapper).or_insert(Value::Null)[name] = entry,
            None => drop(self.0.insert(name.into(), entry)),
        }
        format!("{:#}\n", Value::Object(self.0))
    }
}

/// Fills in `${NAME}`, `${env:NAME}` and `${NAME:-default}`, once.
pub fn filled(text: &str, variable: &dyn Fn(&str) -> Option<String>) -> Result<String> {
    let mut whole = String::new();
    let mut rest = text;
    while let Some((before, opened)) = rest.split_once("${")
        && let Some((inner, after)) = opened.split_once('}')
    {
        let (name, default) = match inner.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (inner, None),
        };
        let name = name.strip_prefix("env:").unwrap_or(name);
        whole += before;
        whole += &variable(name).or(default.map(Into::into)).ok_or_else(|| anyhow!("{name} is not set"))?;
        rest = after;
    }
    Ok(whole + rest)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn names(text: &str) -> Vec<String> {
        McpFile::parse(text).unwrap().into_entries().into_iter().map(|(name, _)| name).collect()
    }

    #[test]
    fn a_server_is_found_and_added_in_every_form_of_the_file() {
        let forms = [
            r#"{"mcpServers": {"one": {"command": "x"}}}"#,
            r#"{"MCP_Servers": {"one": {"command": "x"}}}"#,
            r#"{"inputs": [], "servers": {"one": {"url": "x"}}}"#,
            "\u{feff}{\"$schema\": \"x\",\r\n\"one\": {\"command\": \"x\"}}\r\n",
        ];
        for text in forms {
            assert_eq!(names(text), ["one"], "{text}");
            assert_eq!(names(&McpFile::parse(text).unwrap().text_with("two", json!({"url": "y"}))), ["one", "two"]);
        }
        assert_eq!(names(r#"{"servers": {"command": "x"}}"#), ["servers"]);
        assert_eq!(names(&McpFile::parse(" \n").unwrap().text_with("two", json!({"url": "y"}))), ["two"]);
    }

    #[test]
    fn a_mistake_is_named_without_its_value() {
        let error = WrittenServer::parse(json!({"command": "x", "args": "--key sk-123"})).err().unwrap();
        assert_eq!(error.to_string(), "its args has the wrong kind of value");
    }

    #[test]
    fn a_variables_value_is_never_filled_in_again() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["${", "}", "$", "A", ":-", "é", "${A}"];
        for _ in 0..500 {
            let value: String = (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let variable = |name: &str| (name == "A").then(|| value.clone());
            assert_eq!(filled("${A}|${env:A}|${B:-b}", &variable).unwrap(), format!("{value}|{value}|b"));
        }
    }
}
