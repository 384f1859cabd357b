//! What the headers of a response tell of a ChatGPT plan's limits.

use reqwest::header::HeaderMap;
use ws_log::event::Millis;
use ws_log::quota::Quota;

use super::http::header;

/// A plan has a limit on a few hours and one on a week. Either may come in either place.
const PLACES: [&str; 2] = ["primary", "secondary"];

fn name_of(window_minutes: Option<u64>) -> String {
    match window_minutes {
        Some(10_080) => "Weekly limit".into(),
        Some(minutes @ 1440..) => format!("{}-day limit", minutes / 1440),
        Some(minutes @ 60..) => format!("{}-hour limit", minutes / 60),
        _ => "Limit".into(),
    }
}

pub fn in_headers(headers: &HeaderMap) -> Vec<Quota> {
    let mut quotas = Vec::new();
    for place in PLACES {
        let number = |name: &str| header(headers, &format!("x-codex-{place}-{name}"))?.trim().parse::<f64>().ok();
        let Some(used_percent) = number("used-percent") else { continue };
        quotas.push(Quota {
            name: name_of(number("window-minutes").map(|minutes| minutes as u64)),
            used_percent: Some(used_percent as u32),
            resets_at: number("reset-at").map(|seconds| (seconds * 1000.0) as Millis),
        });
    }
    quotas
}
