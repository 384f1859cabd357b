//! Reading what an agent tells of its subscription's limits.

use serde_json::Value;
use ws_log::event::Millis;
use ws_log::quota::Quota;

use crate::outside::watch::{items, text};

pub const STATUS: &str = "quota/status";
pub const STATUS_UPDATE: &str = "quota/status_update";

/// Reads a time in the form of RFC 3339.
fn time_of(value: &Value) -> Option<Millis> {
    Some(value.as_str()?.parse::<jiff::Timestamp>().ok()?.as_millisecond())
}

/// Limits come in pools. Those of a later pool, such as one model's, are named after it, since their own names repeat.
pub fn read(status: &Value) -> Vec<Quota> {
    let mut quotas = Vec::new();
    for (place, pool) in items(&status["pools"]).iter().enumerate() {
        for meter in items(&pool["meters"]) {
            let name = text(if place == 0 { &meter["label"] } else { &pool["label"] });
            let mut used_percent = meter["usedPercent"].as_f64().map(|percent| percent as u32);
            if meter["status"] == "exceeded" {
                used_percent = Some(100);
            }
            quotas.push(Quota { name, used_percent, resets_at: time_of(&meter["resetsAt"]) });
        }
    }
    quotas
}
