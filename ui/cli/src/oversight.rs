//! Commands for keeping watch on agents: requests, trust, review, the audit and usage.

use std::collections::BTreeMap;
use std::io::{IsTerminal, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;
use ws_agent::library::Library;
use ws_mux::config::Untrusted;
use ws_mux::paths::Paths;
use ws_mux::protocol::{Changes, Decision, Name, Origin, Request};
use ws_mux::view::{AuditEntry, SessionView, UsageRow};

use super::{Format, call, print, table, warn};
use ws_tui::text;

#[derive(Args)]
pub struct Review {
    session: Name,
    /// Commit the changes
    #[arg(long, value_name = "MESSAGE", group = "decision")]
    commit: Option<String>,
    /// Commit them, and merge the session's branch into the branch that it began from
    #[arg(long, group = "decision")]
    merge: bool,
    /// Discard them; the bin keeps a copy
    #[arg(long, group = "decision")]
    discard: bool,
    /// Take all that is uncommitted in the checkout, whoever changed it
    #[arg(long)]
    all: bool,
    /// Discard even what does not fit in the bin
    #[arg(long, requires = "discard")]
    force: bool,
}

impl Review {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        let Self { session, commit, merge, discard, all, force } = self;
        let decision = match commit {
            Some(message) => Decision::Commit(message),
            None if merge => Decision::Merge,
            None if discard => Decision::Discard { force, preview: false },
            None => {
                let Changes { diff, notes, .. } = call(paths, Request::Changes { session, all }).await?;
                for note in notes {
                    warn(&note);
                }
                return diff.strip_suffix('\n').map_or(Ok(()), print);
            }
        };
        print(&call::<String>(paths, Request::Decide { session, decision, all }).await?)
    }
}

pub fn library(paths: &Paths, origin: &Origin) -> Result<Library> {
    Ok(paths.library(ws_agent::place::find(&origin.cwd, origin.env.get("HOME").map(Path::new))?, &origin.env))
}

/// Where a session is about to start, having said what it will ignore there.
pub fn origin(paths: &Paths) -> Result<Origin> {
    let origin = Origin::here()?;
    if paths.remote.is_none()
        && let Some(untrusted) = Untrusted::of(library(paths, &origin)?)
    {
        warn(&format!("{} is not trusted, and is ignored; `ws trust` shows it", untrusted.names()));
    }
    Ok(origin)
}

pub fn trust(paths: &Paths, is_agreed: bool) -> Result<()> {
    let Some(untrusted) = Untrusted::for_every_agent(library(paths, &Origin::here()?)?) else {
        return print("There is nothing here that is not trusted.");
    };
    print(&text::harmless(&untrusted.text()))?;
    if !is_agreed {
        ensure!(std::io::stdin().is_terminal(), "nothing was trusted; a script has to pass --yes");
        write!(std::io::stdout(), "Trust these files? [y/N] ").and_then(|()| std::io::stdout().flush())?;
        let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing was trusted");
    }
    untrusted.trust()
}

pub(super) async fn requests(paths: &Paths, format: Format) -> Result<()> {
    let sessions: Vec<SessionView> = call(paths, Request::Sessions).await?;
    let mut queue: Vec<_> =
        sessions.iter().flat_map(|session| session.requests.iter().map(|request| (session.id, request))).collect();
    queue.sort_by_key(|(_, request)| request.id);
    let mut objects = json!(queue.iter().map(|(_, request)| request).collect::<Vec<_>>());
    queue.iter().enumerate().for_each(|(index, (session, _))| objects[index]["session"] = json!(session));
    let in_full = queue.iter().map(|(session, request)| format!("{session} {}", super::sessions::describe(request)));
    format.print(&objects, || {
        Some(in_full.collect::<Vec<_>>().join("\n\n"))
            .filter(|text| !text.is_empty())
            .unwrap_or("Nothing is waiting.".into())
    })
}

pub(super) async fn audit(paths: &Paths, session: Option<Name>, format: Format) -> Result<()> {
    let entries: Vec<AuditEntry> = call(paths, Request::Audit { session }).await?;
    let line = |it: &AuditEntry| {
        let (subject, why) = (
            it.subject.replace('\n', " ⏎ "),
            if it.why.is_empty() { String::new() } else { format!("  [{}]", it.why) },
        );
        format!("{}  {:<4} {:<10} {:<8} {subject}{why}", text::moment(it.at), it.session, it.who, it.kind)
    };
    format.print(&entries, || entries.iter().map(line).collect::<Vec<_>>().join("\n"))
}

pub(super) async fn usage(paths: &Paths, format: Format) -> Result<()> {
    let rows: Vec<UsageRow> = call(paths, Request::Usage).await?;
    let totals = |heading, key: fn(&UsageRow) -> String| {
        let mut groups: BTreeMap<_, Vec<&UsageRow>> = BTreeMap::new();
        rows.iter().for_each(|row| groups.entry((key(row).len(), key(row))).or_default().push(row));
        let line = |((_, name), rows): (_, Vec<&UsageRow>)| {
            let tokens = |count: fn(&UsageRow) -> Option<i64>| {
                text::tokens(rows.iter().map(|row| u64::try_from(count(row)?).ok()).sum::<Option<u64>>())
            };
            [
                name,
                tokens(|row| row.input_tokens),
                tokens(|row| row.output_tokens),
                text::dollars(rows.iter().map(|row| row.cost_usd).sum()),
            ]
        };
        table([heading, "IN", "OUT", "COST"], groups.into_iter().map(line))
    };
    format.print(&rows, || {
        [totals("DAY", |row| row.day.clone()), totals("SESSION", |row| row.session.to_string())].join("\n\n")
    })
}
