//! `ws audit` and `ws usage`: what was done, and what it cost.

use std::collections::BTreeMap;
use std::fmt::Display;

use anyhow::Result;
use clap::Args;
use ws_api::Name;
use ws_api::report::{AuditEntry, ListAudit, ListUsage, UsageRow};
use ws_client::Paths;
use ws_tui::text;

use crate::rpc;
use crate::stdio::{Format, table};

#[derive(Args)]
pub struct Audit {
    #[arg(long)]
    session: Option<Name>,
    #[command(flatten)]
    format: Format,
}

impl Audit {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        let entries = rpc::list(paths, ListAudit { session: self.session, ..ListAudit::default() }).await?;
        self.format.print(&entries, || entries.iter().map(audit_line).collect::<Vec<_>>().join("\n"))
    }
}

fn audit_line(entry: &AuditEntry) -> String {
    let moment = text::moment(entry.at);
    let subject = entry.subject.replace('\n', " ⏎ ");
    let mut line = format!("{moment}  {:<4} {:<10} {:<8} {subject}", entry.session, entry.who, entry.kind);
    if !entry.why.is_empty() {
        line += &format!("  [{}]", entry.why);
    }
    line
}

pub async fn usage(paths: &Paths, format: Format) -> Result<()> {
    let rows = rpc::list(paths, ListUsage::default()).await?;
    format.print(&rows, || {
        let by_day = totals("DAY", &rows, |row| row.day.clone());
        let by_session = totals("SESSION", &rows, |row| row.session);
        format!("{by_day}\n\n{by_session}")
    })
}

/// A table with a line for each key. A total is unknown if any of its parts is.
fn totals<K: Ord + Display>(heading: &str, rows: &[UsageRow], key_of: fn(&UsageRow) -> K) -> String {
    let mut groups: BTreeMap<K, Vec<&UsageRow>> = BTreeMap::new();
    for row in rows {
        groups.entry(key_of(row)).or_default().push(row);
    }
    let unsigned = |count: Option<i64>| u64::try_from(count?).ok();
    let mut lines = Vec::new();
    for (key, group) in groups {
        lines.push([
            key.to_string(),
            text::tokens(group.iter().map(|row| unsigned(row.input_tokens)).sum()),
            text::tokens(group.iter().map(|row| unsigned(row.output_tokens)).sum()),
            text::dollars(group.iter().map(|row| row.cost_usd).sum()),
        ]);
    }
    table([heading, "IN", "OUT", "COST"], lines)
}
