//! Exchanging a one-time code for a device's token. Codes live only in memory, so a restart ends them.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use axum::Json;
use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::http::StatusCode;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use ws_api::device::{DeviceId, DeviceKind};
use ws_api::{Millis, Scope, now};

use super::listener::STRANGERS_PATIENCE;
use super::routes::{Refusal, Site};
use crate::gateways::code;

const LIFETIME: Millis = 10 * 60_000;
const MAX_OPEN_CODES: usize = 16;
/// The limit is for all callers together, since behind a proxy they have one address.
const MAX_MISSES: usize = 10;
const MISS_MEMORY: Millis = 60_000;
const MAX_BODY_BYTES: usize = 4096;

#[derive(Default)]
pub struct Codes(Mutex<OpenCodes>);

#[derive(Default)]
struct OpenCodes {
    open: VecDeque<OpenCode>,
    /// When each of the latest wrong codes came.
    misses: Vec<Millis>,
}

struct OpenCode {
    digest: String,
    scopes: Vec<Scope>,
    /// The device that asked for it.
    by: Option<DeviceId>,
    expires_at: Millis,
}

#[derive(Debug, PartialEq)]
enum Miss {
    Wrong,
    TooMany,
}

impl Codes {
    /// Gives a code, and when it runs out.
    pub fn issue(&self, scopes: Vec<Scope>, by: Option<DeviceId>, now: Millis) -> Result<(String, Millis)> {
        let code = code::generate()?;
        let expires_at = now + LIFETIME;
        let mut codes = self.0.lock();
        if codes.open.len() == MAX_OPEN_CODES {
            codes.open.pop_front();
        }
        codes.open.push_back(OpenCode { digest: code::digest(&code), scopes, by, expires_at });
        // A person who has mistyped need not wait after asking for a new one.
        codes.misses.clear();
        Ok((code, expires_at))
    }

    pub fn forget_all(&self) {
        self.0.lock().open.clear();
    }

    pub fn forget_those_of(&self, device: DeviceId) {
        self.0.lock().open.retain(|open| open.by != Some(device));
    }

    /// Past the limit even the right code is refused, or the limit would stop no guessing.
    fn redeem(&self, typed: &str, now: Millis) -> Result<Vec<Scope>, Miss> {
        let mut codes = self.0.lock();
        codes.misses.retain(|at| (now - at).abs() < MISS_MEMORY);
        codes.open.retain(|open| now < open.expires_at);
        if codes.misses.len() >= MAX_MISSES {
            return Err(Miss::TooMany);
        }
        let digest = code::digest(typed);
        let position = codes.open.iter().position(|open| open.digest == digest);
        if let Some(found) = position.and_then(|position| codes.open.remove(position)) {
            return Ok(found.scopes);
        }
        codes.misses.push(now);
        Err(Miss::Wrong)
    }
}

#[derive(Deserialize)]
struct PairingRequest {
    code: String,
    #[serde(default)]
    name: Option<String>,
}

pub async fn pair(State(site): State<Arc<Site>>, body: Body) -> Result<Json<Value>, Refusal> {
    let Ok(Ok(body)) = tokio::time::timeout(STRANGERS_PATIENCE, to_bytes(body, MAX_BODY_BYTES)).await else {
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "a pairing request has at most 4 KiB, sent at once"));
    };
    let Ok(PairingRequest { code, name }) = serde_json::from_slice(&body) else {
        return Err(Refusal::new(StatusCode::BAD_REQUEST, "the body has to be JSON, with a code and a name"));
    };
    let scopes = site.web.codes.redeem(&code, now()).map_err(|miss| match miss {
        Miss::Wrong => {
            Refusal::new(StatusCode::UNAUTHORIZED, "that code is wrong, used or too old; `ws web` gives a new one")
        }
        Miss::TooMany => Refusal::new(StatusCode::TOO_MANY_REQUESTS, "too many codes were wrong; wait a minute"),
    })?;
    let (device, token) = site.web.gate.devices.add(&name.unwrap_or_default(), DeviceKind::Browser, &scopes)?;
    tracing::info!("{} was paired", device.id);
    Ok(Json(json!({"token": token, "device": device.view(Some(device.id))})))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_runs_out_and_a_run_of_guesses_holds_pairing_up_for_a_minute() {
        let codes = Codes::default();
        let (old, expires_at) = codes.issue(vec![Scope::Read], None, 0).unwrap();
        assert_eq!(codes.redeem(&old, expires_at), Err(Miss::Wrong));

        let (code, _) = codes.issue(vec![Scope::Read], None, 0).unwrap();
        for _ in 0..MAX_MISSES {
            assert_eq!(codes.redeem("guess", 1), Err(Miss::Wrong));
        }
        assert_eq!(codes.redeem(&code, MISS_MEMORY), Err(Miss::TooMany));
        assert_eq!(codes.redeem(&code, MISS_MEMORY + 1), Ok(vec![Scope::Read]));
    }
}
