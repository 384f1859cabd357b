//! Commands that list and answer what agents ask of a person.

use anyhow::Result;
use clap::Args;
use ws_api::request::{AnswerRequest, ListRequests, RequestView, Verdict};
use ws_api::{EventId, Name};
use ws_client::Paths;

use crate::rpc;
use crate::stdio::{Format, print_if_any};

#[derive(Args)]
pub struct Approve {
    session: Name,
    request: Option<EventId>,
    /// Save a narrow rule, so that this project does not ask for it again
    #[arg(long)]
    always: bool,
    /// Save it for every project
    #[arg(long)]
    everywhere: bool,
}

impl Approve {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        let verdict = if self.everywhere {
            Verdict::Everywhere
        } else if self.always {
            Verdict::Always
        } else {
            Verdict::Approve
        };
        answer(paths, AnswerRequest { session: Some(self.session), request: self.request, verdict }).await
    }
}

#[derive(Args)]
pub struct Deny {
    session: Name,
    request: Option<EventId>,
}

impl Deny {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        answer(paths, AnswerRequest { session: Some(self.session), request: self.request, verdict: Verdict::Deny })
            .await
    }
}

async fn answer(paths: &Paths, answer: AnswerRequest) -> Result<()> {
    print_if_any(&rpc::call(paths, answer).await?.text)
}

pub async fn list(paths: &Paths, format: Format) -> Result<()> {
    let requests = rpc::list(paths, ListRequests::default()).await?;
    format.print(&requests, || {
        if requests.is_empty() {
            return "Nothing is waiting.".into();
        }
        let in_full: Vec<_> =
            requests.iter().map(|request| format!("{} {}", request.session, describe(request))).collect();
        in_full.join("\n\n")
    })
}

/// Nothing is cut short, since this is what gets approved.
pub fn describe(request: &RequestView) -> String {
    let mut lines = vec![format!("{}: {} {}:", request.id, request.agent, request.wish()), request.subject.clone()];
    for push in &request.pushes {
        lines.push(push.description.clone());
    }
    if let Some(diff) = &request.diff {
        lines.push(diff.hunks.trim_end().into());
    }
    for (index, choice) in request.choices.as_deref().unwrap_or_default().iter().enumerate() {
        lines.push(format!("{}. {choice}", index + 1));
    }
    lines.join("\n")
}
