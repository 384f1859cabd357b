//! One running language server, and how it is asked for a text's errors.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::Revision;
use super::compare::{Diagnostic, errors_in, newcomers};
use super::connection::Connection;
use super::files::Stamps;
use super::languages::Choice;
use crate::files::blocking;
use crate::safety::piped::{Pipes, Process};

/// A server may publish a text's errors in several steps. They count as whole after this long without another.
const QUIET: Duration = Duration::from_millis(400);
/// These are the codes with which a server says that a request should be made again.
const TRY_AGAIN: [i64; 2] = [-32801, -32802];
const METHOD_NOT_FOUND: i64 = -32601;
const TYPESCRIPT_REQUEST: &str = "typescript.tsserverRequest";
/// After a missing header, clangd takes all that it would have declared for errors.
const MISSING_HEADER: &str = "pp_file_not_found";

/// How a server gives a text's errors.
#[derive(Clone, Copy, PartialEq)]
enum Delivery {
    Published,
    OnRequest,
    /// typescript-language-server publishes in steps with no sign of the last, and answers these requests exactly.
    ByTypescriptRequest,
}

pub struct Server {
    connection: Connection,
    choice: Choice,
    /// This is `None` until the server has been initialized.
    stamps: Option<Stamps>,
    delivery: Delivery,
    /// rust-analyzer answers before it has loaded the project, and says when it has.
    is_loading: bool,
    last_id: u64,
    /// Every text that is sent gets a higher version.
    version: u64,
    /// The open files, each with its version and what has been published for that.
    open: HashMap<PathBuf, (u64, Option<Value>)>,
}

fn uri(path: &Path) -> String {
    Url::from_file_path(path).map(String::from).unwrap_or_default()
}

impl Server {
    pub fn new(process: Process, pipes: Pipes, choice: Choice) -> Self {
        Self {
            connection: Connection::new(process, pipes),
            choice,
            stamps: None,
            delivery: Delivery::Published,
            is_loading: false,
            last_id: 0,
            version: 0,
            open: HashMap::new(),
        }
    }

    pub fn has_started(&self) -> bool {
        self.stamps.is_some()
    }

    /// After an error the server is of no further use. Nothing that it publishes after `deadline` is waited for.
    pub async fn new_errors(&mut self, revisions: &[Revision], deadline: Instant) -> Result<Vec<Diagnostic>> {
        self.catch_up().await?;
        let new_texts: Vec<_> = revisions.iter().map(|it| (&*it.path, &*it.after)).collect();
        let mut new = self.errors_of(&new_texts, deadline).await?;
        new.retain(|_, errors| !errors.is_empty() && errors.iter().all(|error| error.code != MISSING_HEADER));
        let mut old = HashMap::new();
        if revisions.iter().any(|it| it.before.is_some() && new.contains_key(&it.path)) {
            let old_texts: Vec<_> =
                revisions.iter().filter_map(|it| Some((&*it.path, it.before.as_deref()?))).collect();
            old = self.errors_of(&old_texts, deadline).await?;
        }
        // The server goes back to what is on the disk.
        for path in std::mem::take(&mut self.open).into_keys() {
            self.notify("textDocument/didClose", json!({"textDocument": {"uri": uri(&path)}})).await?;
        }
        let revisions = revisions.to_vec();
        blocking(move || {
            let mut errors = Vec::new();
            for Revision { path, before, after } in revisions {
                match (new.remove(&path), before, old.remove(&path)) {
                    (Some(new), None, _) => errors.extend(new),
                    (Some(new), Some(before), Some(old)) => errors.extend(newcomers(&before, &after, old, new)),
                    _ => {}
                }
            }
            Ok(errors)
        })
        .await
    }

    /// Starts the server, or tells it what has changed on the disk.
    async fn catch_up(&mut self) -> Result<()> {
        let root = self.choice.root.clone();
        let now = blocking(move || Ok(Stamps::of(&root))).await?;
        if let Some(earlier) = &self.stamps {
            ensure!(now.has_set_up_of(earlier), "the project's dependencies have changed");
            let event = |(path, change): (PathBuf, _)| json!({"uri": uri(&path), "type": change as u8});
            let changes: Vec<_> = now.changes_since(earlier).into_iter().map(event).collect();
            while let Some(message) = self.connection.next_if_there() {
                self.take(message).await?;
            }
            self.notify("workspace/didChangeWatchedFiles", json!({"changes": changes})).await?;
        } else {
            self.initialize().await?;
        }
        self.stamps = Some(now);
        Ok(())
    }

    async fn initialize(&mut self) -> Result<()> {
        let root = uri(&self.choice.root);
        let parameters = json!({
            "processId": null,
            "clientInfo": {"name": "ws"},
            "rootUri": root,
            "workspaceFolders": [{"uri": root, "name": "project"}],
            "capabilities": {
                "textDocument": {"publishDiagnostics": {"versionSupport": true}, "diagnostic": {"dynamicRegistration": true}},
                "workspace": {"configuration": true, "didChangeWatchedFiles": {"dynamicRegistration": true}},
                "experimental": {"serverStatusNotification": true},
            },
            "initializationOptions": {"disableAutomaticTypingAcquisition": true, "checkOnSave": false},
        });
        let server = self.request("initialize", parameters).await?.context("the language server did not start")?;
        let commands = server["capabilities"]["executeCommandProvider"]["commands"].as_array();
        if server["capabilities"]["diagnosticProvider"].is_object() {
            self.delivery = Delivery::OnRequest;
        } else if commands.is_some_and(|commands| commands.contains(&TYPESCRIPT_REQUEST.into())) {
            self.delivery = Delivery::ByTypescriptRequest;
        }
        self.is_loading = server["serverInfo"]["name"] == "rust-analyzer";
        self.notify("initialized", json!({})).await?;
        while self.is_loading {
            let message = self.connection.next().await?;
            self.take(message).await?;
        }
        Ok(())
    }

    /// A file whose errors are not known in time is left out.
    async fn errors_of(
        &mut self,
        texts: &[(&Path, &str)],
        deadline: Instant,
    ) -> Result<HashMap<PathBuf, Vec<Diagnostic>>> {
        for (path, text) in texts {
            self.show(path, text.trim_start_matches('\u{feff}')).await?;
        }
        self.await_publications(deadline).await?;
        let mut errors = HashMap::new();
        for (path, _) in texts {
            let list = match self.delivery {
                Delivery::Published => self.open.get(*path).and_then(|(_, published)| published.clone()),
                Delivery::OnRequest => {
                    let document = json!({"textDocument": {"uri": uri(path)}});
                    self.request("textDocument/diagnostic", document).await?.map(|mut report| report["items"].take())
                }
                Delivery::ByTypescriptRequest => self.ask_typescript(path).await?,
            };
            errors.extend(list.filter(Value::is_array).map(|list| (path.to_path_buf(), errors_in(path, &list))));
        }
        Ok(errors)
    }

    async fn show(&mut self, path: &Path, text: &str) -> Result<()> {
        self.version += 1;
        let mut document = json!({"uri": uri(path), "version": self.version});
        if self.open.insert(path.into(), (self.version, None)).is_some() {
            let change = json!({"textDocument": document, "contentChanges": [{"text": text}]});
            return self.notify("textDocument/didChange", change).await;
        }
        document["languageId"] = self.choice.language_of(path).into();
        document["text"] = text.into();
        self.notify("textDocument/didOpen", json!({"textDocument": document})).await
    }

    /// A server can turn to giving errors on request meanwhile, which ends the wait too.
    async fn await_publications(&mut self, deadline: Instant) -> Result<()> {
        while self.delivery == Delivery::Published {
            let is_whole = self.open.values().all(|(_, published)| published.is_some());
            let end = if is_whole { Instant::now() + QUIET } else { deadline };
            match timeout_at(end, self.connection.next()).await {
                Ok(message) => self.take(message?).await?,
                Err(_) => break,
            }
        }
        Ok(())
    }

    /// Gives TypeScript's diagnostics in the protocol's form.
    async fn ask_typescript(&mut self, path: &Path) -> Result<Option<Value>> {
        let mut list = Vec::new();
        for kind in ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"] {
            let command = json!({"command": TYPESCRIPT_REQUEST, "arguments": [kind, {"file": uri(path)}]});
            let reply = self.request("workspace/executeCommand", command).await?.unwrap_or_default();
            let Some(found) = reply["body"].as_array() else { return Ok(None) };
            for error in found.iter().filter(|it| it["category"] == "error") {
                let line = error["start"]["line"].as_u64().unwrap_or(1).saturating_sub(1);
                list.push(json!({"range": {"start": {"line": line}}, "code": error["code"], "message": error["text"]}));
            }
        }
        Ok(Some(list.into()))
    }

    async fn notify(&mut self, method: &str, parameters: Value) -> Result<()> {
        self.connection.send(json!({"method": method, "params": parameters})).await
    }

    /// Gives `None` if the server answers with an error.
    async fn request(&mut self, method: &str, parameters: Value) -> Result<Option<Value>> {
        for _ in 0..20 {
            self.last_id += 1;
            self.connection.send(json!({"id": self.last_id, "method": method, "params": parameters})).await?;
            let mut reply = loop {
                let message = self.connection.next().await?;
                if message["id"] == self.last_id && message.get("method").is_none() {
                    break message;
                }
                self.take(message).await?;
            };
            match reply["error"]["code"].as_i64() {
                None => return Ok(Some(reply["result"].take())),
                Some(code) if TRY_AGAIN.contains(&code) => tokio::time::sleep(QUIET / 4).await,
                Some(_) => return Ok(None),
            }
        }
        bail!("the language server keeps putting a request off")
    }

    /// Takes in a message that is no reply, and answers it if it is a request.
    async fn take(&mut self, mut message: Value) -> Result<()> {
        let Some(method) = message["method"].as_str().map(String::from) else { return Ok(()) };
        let mut parameters = message["params"].take();
        let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let mut answer = json!({"result": null});
        match method.as_str() {
            "textDocument/publishDiagnostics" => {
                let path = parameters["uri"].as_str().and_then(|uri| Url::parse(uri).ok()?.to_file_path().ok());
                if let Some((version, published)) = path.and_then(|path| self.open.get_mut(&path))
                    && parameters["version"].as_u64().is_none_or(|published_for| published_for == *version)
                {
                    *published = Some(parameters["diagnostics"].take());
                }
            }
            "experimental/serverStatus" => self.is_loading = parameters["quiescent"] != true,
            "client/registerCapability" => {
                if items(&parameters["registrations"]).iter().any(|it| it["method"] == "textDocument/diagnostic") {
                    self.delivery = Delivery::OnRequest;
                }
            }
            "workspace/configuration" => {
                answer["result"] = items(&parameters["items"]).iter().map(|it| self.settings(&it["section"])).collect();
            }
            "client/unregisterCapability" | "window/workDoneProgress/create" | "workspace/diagnostic/refresh" => {}
            _ => answer = json!({"error": {"code": METHOD_NOT_FOUND, "message": "ws only reads diagnostics"}}),
        }
        let Some(id) = message.get_mut("id") else { return Ok(()) };
        answer["id"] = id.take();
        self.connection.send(answer).await
    }

    fn settings(&self, section: &Value) -> Value {
        match (section.as_str(), self.choice.python()) {
            (Some("python"), Some(python)) => json!({"pythonPath": python}),
            (Some("rust-analyzer"), _) => json!({"checkOnSave": false}),
            _ => json!({}),
        }
    }
}
