use super::{Api, Value};

#[derive(Clone, Debug)]
pub struct Request {
    /// How many came before it.
    pub number: usize,
    pub api: Api,
    pub headers: String,
    pub body: Value,
}

/// A piece of a conversation, whatever its wire format.
#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    User(String),
    Assistant,
    Call(Value),
    Result(Value, String),
}

fn words(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => blocks.iter().filter_map(|block| block["text"].as_str()).collect(),
        other => other["output"].as_str().or(other["error"].as_str()).unwrap_or_default().into(),
    }
}

fn items_of(message: &Value) -> Vec<Item> {
    let content = message.get("content").unwrap_or(&message["parts"]);
    let role = message["role"].as_str().unwrap_or_default();
    let block = |block: &Value| match (block["type"].as_str(), block.get("functionCall"), block.get("functionResponse"))
    {
        (Some("tool_use"), ..) => Some(Item::Call(block["id"].clone())),
        (Some("tool_result"), ..) => Some(Item::Result(block["tool_use_id"].clone(), words(&block["content"]))),
        (_, Some(call), _) => Some(Item::Call(call["name"].clone())),
        (.., Some(result)) => Some(Item::Result(result["name"].clone(), words(&result["response"]))),
        _ => block["text"].as_str().filter(|_| role == "user").map(|text| Item::User(text.into())),
    };
    let own = match (role, message["type"].as_str()) {
        (_, Some("function_call" | "custom_tool_call")) => {
            return vec![Item::Assistant, Item::Call(message["call_id"].clone())];
        }
        (_, Some("function_call_output" | "custom_tool_call_output")) => {
            Some(Item::Result(message["call_id"].clone(), words(&message["output"])))
        }
        ("tool", _) => Some(Item::Result(message["tool_call_id"].clone(), words(content))),
        ("assistant" | "model", _) => Some(Item::Assistant),
        ("user", _) => content.as_str().map(|text| Item::User(text.into())),
        _ => None,
    };
    let calls = message["tool_calls"].as_array().into_iter().flatten().map(|call| Item::Call(call["id"].clone()));
    own.into_iter().chain(calls).chain(content.as_array().into_iter().flatten().filter_map(block)).collect()
}

impl Request {
    pub fn messages(&self) -> &[Value] {
        ["messages", "input", "contents"].iter().find_map(|name| self.body[name].as_array()).unwrap()
    }

    pub fn items(&self) -> Vec<Item> {
        self.messages().iter().flat_map(items_of).collect()
    }

    /// The first thing that the user said.
    pub fn task(&self) -> &str {
        let first = self.messages().iter().find(|message| message["role"] == "user").unwrap();
        let content = first.get("content").unwrap_or(&first["parts"]);
        content.as_str().or(content[0]["text"].as_str()).unwrap()
    }

    /// The last thing that the user or ws said.
    pub fn latest(&self) -> String {
        let mut said =
            self.items().into_iter().filter_map(|item| if let Item::User(text) = item { Some(text) } else { None });
        said.next_back().unwrap_or_default()
    }

    pub fn replies(&self) -> usize {
        let mut items = self.items();
        items.retain(|item| !matches!(item, Item::Call(_)));
        items.dedup();
        items.iter().filter(|item| **item == Item::Assistant).count()
    }

    pub fn results(&self) -> Vec<String> {
        self.items()
            .into_iter()
            .filter_map(|item| if let Item::Result(_, text) = item { Some(text) } else { None })
            .collect()
    }

    pub fn tools(&self) -> Vec<String> {
        fn names(tool: &Value) -> Vec<String> {
            match ["functionDeclarations", "tools"].iter().find_map(|name| tool[name].as_array()) {
                Some(inner) => inner.iter().flat_map(names).collect(),
                None => tool.get("function").unwrap_or(tool)["name"].as_str().map(Into::into).into_iter().collect(),
            }
        }
        names(&self.body)
    }

    /// The path and the query.
    pub fn target(&self) -> &str {
        self.headers.split(' ').nth(1).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub fn text(&self) -> String {
        self.body.to_string()
    }

    /// The real APIs refuse a conversation in which calls and results do not pair up.
    pub(super) fn is_paired(&self) -> bool {
        let items = self.items();
        let calls = items.iter().filter_map(|item| if let Item::Call(id) = item { Some(id) } else { None });
        calls.eq(items.iter().filter_map(|item| if let Item::Result(id, _) = item { Some(id) } else { None }))
    }
}
