//! OpenCode's events about its sub-agents and questions as messages of ACP, and the answers to those as requests of its HTTP API.

use std::collections::{HashMap, HashSet};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use ws_log::event::Usage;

use super::{USAGE, questions};
use crate::outside::watch::{items, number, text};

/// A request to OpenCode's HTTP API.
#[derive(Debug, PartialEq)]
pub struct Post {
    pub path: String,
    pub body: Value,
}

#[derive(Default)]
pub struct Translation {
    sub_agents: HashMap<String, SubAgent>,
    /// The open requests for permission, by their ids, each with the query that names its folder.
    requests: HashMap<String, String>,
    questions: HashMap<String, OpenQuestions>,
}

struct OpenQuestions {
    /// The query that names their folder.
    query: String,
    count: usize,
}

#[derive(Default)]
struct SubAgent {
    parent: String,
    /// The query that names its folder.
    query: String,
    /// The parent's call that it works for.
    call: Value,
    /// The messages that its model wrote. The others gave it its task.
    replies: HashSet<String>,
    /// The parts and the replies that have been passed on whole. OpenCode may tell of one again.
    finished: HashSet<String>,
    /// How its latest work went wrong, if it did.
    error: Value,
}

fn kind_of(tool: &Value) -> &'static str {
    match tool.as_str().unwrap_or_default() {
        "bash" => "execute",
        "edit" | "write" | "apply_patch" => "edit",
        "read" => "read",
        "grep" | "glob" => "search",
        "webfetch" => "fetch",
        _ => "other",
    }
}

fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

fn update(session: &str, update: Value) -> Value {
    notification("session/update", json!({"sessionId": session, "update": update}))
}

fn tool_call(part: &Value) -> Value {
    let state = &part["state"];
    let input = &state["input"];
    let title = [&state["title"], &input["filePath"], &input["pattern"], &input["url"], &part["tool"]];
    let output = [&state["output"], &state["error"], &state["metadata"]["output"]].into_iter().find_map(Value::as_str);
    json!({
        "sessionUpdate": "tool_call",
        "toolCallId": part["callID"],
        "title": title.into_iter().filter_map(Value::as_str).find(|title| !title.is_empty()),
        "kind": kind_of(&part["tool"]),
        "status": match state["status"].as_str() {
            Some("running") => "in_progress",
            Some("completed") => "completed",
            Some("error") => "failed",
            _ => "pending",
        },
        "rawInput": input,
        "rawOutput": {"metadata": {"exit": state["metadata"]["exit"]}},
        "content": [{"type": "content", "content": {"type": "text", "text": output.unwrap_or_default()}}],
    })
}

fn permission_request(asked: &Value) -> Value {
    let patterns: Vec<_> = items(&asked["patterns"]).iter().map(text).collect();
    let mut call = json!({
        "toolCallId": asked["tool"].get("callID").unwrap_or(&asked["id"]),
        "kind": kind_of(&asked["permission"]),
        "title": patterns.join("\n"),
    });
    if asked["metadata"].as_object().is_some_and(|details| !details.is_empty()) {
        call["rawInput"] = asked["metadata"].clone();
    }
    let options = json!([
        {"optionId": "once", "name": "Allow once", "kind": "allow_once"},
        {"optionId": "always", "name": "Always allow", "kind": "allow_always"},
        {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
    ]);
    let params = json!({"sessionId": asked["sessionID"], "toolCall": call, "options": options});
    json!({"jsonrpc": "2.0", "id": asked["id"], "method": "session/request_permission", "params": params})
}

fn usage_of(tokens: &Value) -> Usage {
    let cached = number(&tokens["cache"]["read"]);
    let cache_written = number(&tokens["cache"]["write"]);
    let input = number(&tokens["input"]).saturating_add(cached).saturating_add(cache_written);
    Usage {
        input,
        cached,
        cache_written,
        output: number(&tokens["output"]).saturating_add(number(&tokens["reasoning"])),
    }
}

impl Translation {
    /// Gives `None` for a message of `ws`'s that OpenCode itself is to get.
    pub fn post_for(&mut self, message: &Value) -> Option<Post> {
        if message["method"] == "session/cancel" {
            let id = message["params"]["sessionId"].as_str()?;
            return Some(Post {
                path: format!("session/{id}/abort?{}", self.sub_agents.get(id)?.query),
                body: json!({}),
            });
        }
        let id = message["id"].as_str().filter(|_| message["method"].is_null())?;
        if let Some(OpenQuestions { query, count }) = self.questions.remove(id) {
            let verb = if message["result"]["action"] == "accept" { "reply" } else { "reject" };
            let answers = questions::answers(&message["result"]["content"], count);
            return Some(Post { path: format!("question/{id}/{verb}?{query}"), body: json!({"answers": answers}) });
        }
        let query = self.requests.remove(id)?;
        let reply = message["result"]["outcome"]["optionId"].as_str().unwrap_or("reject");
        Some(Post { path: format!("permission/{id}/reply?{query}"), body: json!({"reply": reply}) })
    }

    pub fn messages_for(&mut self, event: &Value) -> Vec<Value> {
        let kind = event["payload"]["type"].as_str().unwrap_or_default();
        let about = &event["payload"]["properties"];
        let query = format!("directory={}", utf8_percent_encode(&text(&event["directory"]), NON_ALPHANUMERIC));
        let mut messages = Vec::new();
        match kind {
            // A sub-agent of an earlier process is not created again when it gets more work.
            "session.created" | "session.updated" => messages.extend(self.announce(&about["info"], &query)),
            "message.part.updated" => self.note_task(&about["part"]),
            "question.asked" => {
                let open = OpenQuestions { query: query.clone(), count: items(&about["questions"]).len() };
                self.questions.insert(text(&about["id"]), open);
                messages.push(questions::request(about));
            }
            _ => {}
        }
        let ids = [&about["sessionID"], &about["part"]["sessionID"], &about["info"]["sessionID"]];
        let id = ids.into_iter().find_map(Value::as_str).unwrap_or_default();
        let Some(sub_agent) = self.sub_agents.get_mut(id) else { return messages };
        match kind {
            "session.status" => messages.push(sub_agent.state_update(id, &about["status"])),
            "session.error" => sub_agent.error = about["error"].clone(),
            "message.updated" => messages.extend(sub_agent.take_message(id, &about["info"])),
            "message.part.updated" => messages.extend(sub_agent.take_part(id, &about["part"])),
            "permission.asked" => {
                self.requests.insert(text(&about["id"]), query);
                messages.push(permission_request(about));
            }
            // One answer can settle other requests too.
            "permission.replied" if self.requests.contains_key(&text(&about["requestID"])) => {
                messages.push(notification("$/cancel_request", json!({"requestId": about["requestID"]})));
            }
            _ => {}
        }
        messages
    }

    fn announce(&mut self, session: &Value, query: &str) -> Option<Value> {
        let parent = session["parentID"].as_str()?;
        let id = session["id"].as_str().filter(|id| !self.sub_agents.contains_key(*id))?;
        self.sub_agents
            .insert(id.into(), SubAgent { parent: parent.into(), query: query.into(), ..SubAgent::default() });
        // The title ends with the kind of agent, as in "Find the routes (@explore subagent)".
        let title = text(&session["title"]);
        let title = title.rsplit_once(" (@").map_or(&*title, |(task, _)| task);
        Some(update(parent, json!({"sessionUpdate": "subagent_update", "sessionId": id, "title": title})))
    }

    fn note_task(&mut self, part: &Value) {
        if part["tool"] == "task"
            && let Some(sub_agent) = self.sub_agents.get_mut(&text(&part["state"]["metadata"]["sessionId"]))
        {
            sub_agent.call = part["callID"].clone();
        }
    }
}

impl SubAgent {
    fn state_update(&mut self, id: &str, status: &Value) -> Value {
        let state = if status["type"] == "idle" {
            let error = self.error.take();
            match error["name"].as_str() {
                None => json!({"state": "idle"}),
                Some("MessageAbortedError") => json!({"state": "idle", "stopReason": "cancelled"}),
                Some(_) => json!({"state": "idle", "stopReason": "error", "error": error["data"]}),
            }
        } else {
            json!({"state": "running"})
        };
        let meta = json!({"toolCallId": self.call});
        update(
            &self.parent,
            json!({"sessionUpdate": "subagent_update", "sessionId": id, "state": state, "_meta": meta}),
        )
    }

    fn take_message(&mut self, id: &str, message: &Value) -> Option<Value> {
        if message["role"] != "assistant" {
            return None;
        }
        let reply = text(&message["id"]);
        self.replies.insert(reply.clone());
        if message["time"]["completed"].is_null() || !self.finished.insert(reply.clone()) {
            return None;
        }
        Some(notification(USAGE, json!({"sessionId": id, "reply": reply, "usage": usage_of(&message["tokens"])})))
    }

    fn take_part(&mut self, id: &str, part: &Value) -> Option<Value> {
        let is_reply = self.replies.contains(&text(&part["messageID"]));
        let content = json!({"type": "text", "text": part["text"]});
        let has_ended = !part["time"]["end"].is_null() || !part["state"]["time"]["end"].is_null() || !is_reply;
        let news = match part["type"].as_str()? {
            _ if self.finished.contains(&text(&part["id"])) => return None,
            "tool" => tool_call(part),
            "text" if !is_reply => {
                json!({"sessionUpdate": "session_message", "recipientSessionId": id, "content": [content]})
            }
            "text" if has_ended => json!({"sessionUpdate": "agent_message_chunk", "content": content}),
            "reasoning" if has_ended => json!({"sessionUpdate": "agent_thought_chunk", "content": content}),
            _ => return None,
        };
        if has_ended {
            self.finished.insert(text(&part["id"]));
        }
        Some(update(id, news))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(kind: &str, properties: Value) -> Value {
        json!({"directory": "/a b", "payload": {"type": kind, "properties": properties}})
    }

    #[test]
    fn only_a_sub_agents_request_is_passed_on_and_anything_but_a_choice_rejects_it() {
        let mut translation = Translation::default();
        let asked = |session: &str| event("permission.asked", json!({"id": "p1", "sessionID": session}));
        translation.messages_for(&event("session.created", json!({"info": {"id": "main"}})));
        translation.messages_for(&event("session.created", json!({"info": {"id": "child", "parentID": "main"}})));
        assert!(translation.messages_for(&asked("main")).is_empty());
        assert_eq!(translation.post_for(&json!({"id": "p1", "result": {}})), None);

        for (outcome, reply) in [(json!({"optionId": "once"}), "once"), (json!({"outcome": "cancelled"}), "reject")] {
            assert_eq!(translation.messages_for(&asked("child"))[0]["method"], "session/request_permission");
            let post = translation.post_for(&json!({"id": "p1", "result": {"outcome": outcome}}));
            let path = "permission/p1/reply?directory=%2Fa%20b".into();
            assert_eq!(post, Some(Post { path, body: json!({"reply": reply}) }));
        }
        let cancel = |session: &str| json!({"method": "session/cancel", "params": {"sessionId": session}});
        assert_eq!(translation.post_for(&cancel("main")), None);
        assert!(translation.post_for(&cancel("child")).unwrap().path.starts_with("session/child/abort"));
    }
}
