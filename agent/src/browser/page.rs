//! Going to a page, waiting for it, and reading it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use url::Url;
use ws_log::clip;

use super::outline::{self, Frame, Outline};
use super::{Browser, elements, journal, text_at};
use crate::files::blocking;
use crate::files::image::{self, Image};

/// A page is at rest once it has been quiet for this long.
const QUIET: Duration = Duration::from_millis(250);
const REQUEST_PATIENCE: Duration = Duration::from_secs(3);
const LOAD_PATIENCE: Duration = Duration::from_secs(15);
const GLANCE: Duration = Duration::from_millis(25);
const MAX_FRAMES: usize = 20;
const MAX_SCREENSHOT_HEIGHT: f64 = 4000.0;

/// The lines from the end of `entries` that fit into `limit` bytes.
fn latest(entries: &[String], limit: usize) -> String {
    let mut bytes = 0;
    let fits = |entry: &&String| {
        bytes += entry.len() + 1;
        bytes <= limit
    };
    let left_out = entries.len() - entries.iter().rev().take_while(fits).count();
    match left_out {
        _ if entries.is_empty() => "[There is nothing.]".into(),
        0 => entries.join("\n"),
        _ => format!("[{left_out} earlier ones are left out.]\n{}", entries[left_out..].join("\n")),
    }
}

impl Browser {
    pub async fn open(&self, url: &Url) -> Result<()> {
        self.connection.journal.lock().start_over();
        let started = Instant::now();
        let navigation = self.call("Page.navigate", json!({"url": url.as_str()})).await?;
        self.settle(started).await;
        match navigation["errorText"].as_str() {
            // The server's status is in the list of requests, and the browser shows a page of its own.
            None | Some("" | "net::ERR_HTTP_RESPONSE_CODE_FAILURE") => Ok(()),
            Some(_) if navigation["isDownload"] == true => bail!("{url} is a download, not a page"),
            Some(why) => bail!("cannot open {url}: {why}"),
        }
    }

    pub async fn go_back(&self) -> Result<()> {
        let history = self.call("Page.getNavigationHistory", json!({})).await?;
        let earlier = history["currentIndex"].as_u64().and_then(|index| index.checked_sub(1));
        let entry = &history["entries"][earlier.context("there is no page before this one")? as usize];
        let started = Instant::now();
        self.call("Page.navigateToHistoryEntry", json!({"entryId": entry["id"]})).await?;
        self.settle(started).await;
        Ok(())
    }

    /// Waits, though not for ever, for the loading and the requests that began at `since` or later.
    pub(super) async fn settle(&self, since: Instant) {
        let waiting = Instant::now();
        while !self.has_ended() {
            tokio::time::sleep(GLANCE).await;
            let mut journal = self.connection.journal.lock();
            if journal.is_at_rest(since, QUIET) {
                return;
            }
            if waiting.elapsed() > if journal.is_loading { LOAD_PATIENCE } else { REQUEST_PATIENCE } {
                return journal.tell("The page is still loading something.".into());
            }
        }
    }

    pub async fn wait_for_text(&self, text: &str) -> Result<()> {
        let started = Instant::now();
        let script = format!("document.body?.innerText.includes({})", Value::from(text));
        // The script fails while one page gives way to the next.
        while !self.evaluate(&script).await.is_ok_and(|found| found == "true") {
            if started.elapsed() > LOAD_PATIENCE || self.has_ended() {
                bail!("the page has not shown {text:?} after {} seconds", started.elapsed().as_secs());
            }
            tokio::time::sleep(4 * GLANCE).await;
        }
        Ok(())
    }

    pub async fn evaluate(&self, script: &str) -> Result<String> {
        let parameters = json!({"expression": script, "awaitPromise": true, "replMode": true, "generatePreview": true});
        let evaluated = self.call("Runtime.evaluate", parameters).await?;
        if let Some(details) = evaluated.get("exceptionDetails") {
            bail!("{}", clip(&journal::thrown(details), 2000));
        }
        let mut result = evaluated["result"].clone();
        if result["type"] == "object" && result["objectId"].is_string() && result["subtype"] != "node" {
            let copying = json!({"objectId": result["objectId"], "functionDeclaration": "function () { return this }",
                "returnByValue": true, "awaitPromise": true});
            // What has no JSON is shown as a console would.
            if let Ok(mut copied) = self.call("Runtime.callFunctionOn", copying).await {
                if let Some(details) = copied.get("exceptionDetails") {
                    bail!("{}", clip(&journal::thrown(details), 2000));
                }
                result = copied["result"].take();
            }
        }
        Ok(if result["subtype"] == "node" { text_at(&result, "description") } else { journal::shown(&result) })
    }

    async fn inner_frame(&self, id: &Value) -> Result<Frame> {
        let owner = self.call("DOM.getFrameOwner", json!({"frameId": id})).await?["backendNodeId"].as_u64();
        let nodes = self.call("Accessibility.getFullAXTree", json!({"frameId": id})).await?["nodes"].take();
        Ok(Frame { owner, nodes })
    }

    /// The page's title, address and outline in about `limit` bytes: from the line `from` on, and only lines with `word`.
    pub async fn read(&self, from: Option<&str>, word: Option<&str>, limit: usize) -> Result<String> {
        let tree = self.call("Page.getFrameTree", json!({})).await?;
        let nodes = self.call("Accessibility.getFullAXTree", json!({})).await?["nodes"].take();
        let mut frames = vec![Frame { owner: None, nodes }];
        let mut unread: Vec<_> = elements(&tree["frameTree"]["childFrames"]).collect();
        while let Some(inner) = unread.pop().filter(|_| frames.len() < MAX_FRAMES) {
            unread.extend(elements(&inner["childFrames"]));
            // A frame can go at any moment, and then it has only its line in the page.
            frames.extend(self.inner_frame(&inner["frame"]["id"]).await.ok());
        }
        let word = word.map(str::to_lowercase);
        let Outline { title, lines } = blocking(move || {
            let mut outline = outline::of(&frames);
            outline.lines.retain(|line| word.as_ref().is_none_or(|word| line.text.to_lowercase().contains(word)));
            Ok(outline)
        })
        .await?;

        let page = &tree["frameTree"]["frame"];
        let url = clip(&(text_at(page, "url") + &text_at(page, "urlFragment")), 300);
        let mut text = format!("Page {} at {url}", Value::from(clip(&title, 200)));
        let references = &mut self.connection.journal.lock().references;
        let first = from.map(|name| references.node(name)).transpose()?;
        let mut rest = lines.iter().skip_while(|line| first.is_some() && line.node != first).peekable();
        if rest.peek().is_none() {
            text += "\n[There is nothing.]";
        }
        for line in rest {
            if let Some(node) = line.node.filter(|_| text.len() > limit) {
                text += &format!("\n[The page goes on: read with ref {}.]", references.name(node));
                break;
            }
            text += &format!("\n{}", line.shown(references));
        }
        Ok(text)
    }

    pub fn console(&self, limit: usize) -> String {
        latest(&self.connection.journal.lock().console(), limit)
    }

    pub fn requests(&self, limit: usize) -> String {
        latest(&self.connection.journal.lock().requests(), limit)
    }

    /// What has happened that the model did not ask about, a sentence each.
    pub fn take_notes(&self) -> Vec<String> {
        self.connection.journal.lock().take_notes()
    }

    pub async fn resize(&self, width: u16, height: u16) -> Result<()> {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics).await.map(drop)
    }

    pub async fn screenshot(&self) -> Result<Image> {
        self.capture(json!({"format": "png"})).await
    }

    pub async fn screenshot_of_whole_page(&self) -> Result<Image> {
        let size = self.call("Page.getLayoutMetrics", json!({})).await?["cssContentSize"].take();
        let side = |name: &str| size[name].as_f64().unwrap_or(1.0).clamp(1.0, MAX_SCREENSHOT_HEIGHT);
        if size["height"].as_f64().is_some_and(|height| height > MAX_SCREENSHOT_HEIGHT) {
            self.connection.journal.lock().tell(format!("The page goes on below {MAX_SCREENSHOT_HEIGHT} pixels."));
        }
        let area = json!({"x": 0, "y": 0, "width": side("width"), "height": side("height"), "scale": 1});
        self.capture(json!({"format": "jpeg", "quality": 80, "clip": area, "captureBeyondViewport": true})).await
    }

    async fn capture(&self, parameters: Value) -> Result<Image> {
        let captured = self.call("Page.captureScreenshot", parameters).await?;
        let decoding = move || image::from_bytes(&BASE64_STANDARD.decode(text_at(&captured, "data"))?);
        blocking(decoding).await?.context("the browser gave no picture")
    }
}
