//! Keys, sign-ins, and what services have refused. Every secret in the sample was made up by a server of these tests.

use std::sync::{Arc, Mutex};

use aws_lc_rs::digest::{SHA256, digest};

use super::packing::*;
use crate::harness::*;
use crate::{mcp_sign_in, sign_in};

fn refusing_stream_options() -> Model {
    Model::new(Api::Chat, |request| match request.body.get("stream_options") {
        Some(_) => {
            let message = "Unrecognized request argument supplied: stream_options";
            vec![Step::Status(400, json!({"error": {"message": message}}))]
        }
        None => vec![say("Done.")],
    })
}

#[test]
#[ignore = "writes a sample into WS_SAMPLE"]
fn write_a_sample_of_keys() {
    let asked = Arc::default();
    let issuer = sign_in::issuer(Arc::<Mutex<_>>::clone(&asked));
    let chatgpt = Model::replying_on(Api::Responses, []);
    let keyed = refusing_stream_options();
    let world = World::new();
    let (url, issuer_url) = (&chatgpt.url, &issuer.url);
    world.configure(&format!("[providers.chatgpt]\napi = 'responses'\nbase_url = '{url}'\nissuer = '{issuer_url}'"));

    let mcp_url = mcp_sign_in::start_service(&world, "");
    world.write("../state/mcp.json", json!({"notes": {"url": mcp_url}}).to_string());
    assert_has(mcp_sign_in::browse(&world, &mcp_sign_in::begin_sign_in(&world)), "signed in");

    let mut caller = world.caller();
    caller.call("provider/add", json!({"name": "keyed", "api": "chat", "base_url": keyed.url, "key": "dummy-stored"}));
    world.ws(&["run", "--model", "keyed/m", "go"]);

    let link = caller.call("provider/begin_sign_in", json!({}));
    let mut query = sign_in::fields(link["url"].as_str().unwrap().split_once('?').unwrap().1);
    query.insert("issuer".into(), issuer.url.clone());
    *asked.lock().unwrap() = query.clone();
    std::thread::scope(|scope| {
        scope.spawn(|| sign_in::come_back(&query["redirect_uri"], &query["state"]));
        caller.call("provider/finish_sign_in", json!({}));
    });
    drop(caller);

    let addresses = [&keyed.url, &chatgpt.url, &issuer.url, mcp_url.trim_end_matches("/mcp")];
    let files = "config.toml mcp.json keys.json chatgpt.json mcp-logins.json quirks.json".replace(' ', " state/");
    pack(&world, "keys", &format!("state/{files}"), json!({"addresses": addresses}));
}

/// It renews any sign-in, and has nothing else.
fn token_service() -> Site {
    Site::new(|visit| match visit.path().ends_with("/token") {
        true => ("200 OK".into(), json!({"access_token": "dummy-renewed", "expires_in": 3600}).to_string()),
        false => ("404 Not Found".into(), String::new()),
    })
}

#[test]
fn the_sample_of_keys_still_signs_in() {
    let keyed = refusing_stream_options();
    let chatgpt = Model::replying_on(Api::Responses, []);
    let [issuer, mcp] = [token_service(), token_service()];
    let world = World::new();
    unpack(&world, "keys", &[&keyed.url, &chatgpt.url, &issuer.url, &mcp.url]);
    edit_json(&world, "../state/chatgpt.json", |login| login[1]["expires_at"] = 0.into());
    edit_json(&world, "../state/mcp-logins.json", |all| all[format!("{}/mcp", mcp.url)]["renew_at"] = 0.into());
    edit_json(&world, "../state/quirks.json", |all| {
        let mut quirks = all.as_object().unwrap().values().next().unwrap().clone();
        quirks[0]["at"] = ws_api::now().into();
        let hash = digest(&SHA256, keyed.url.as_bytes());
        let address: String = hash.as_ref()[..8].iter().map(|byte| format!("{byte:02x}")).collect();
        *all = json!({format!("keyed/m {address}"): quirks});
    });

    assert_eq!(world.ws(&["run", "--model", "keyed/m", "go"]), "Done.");
    assert_eq!(keyed.requests().len(), 1, "what the service refuses is known");
    assert_has(keyed.last().headers, "Bearer dummy-stored");

    assert_has(mcp.await_visit(0).body, "refresh_token=refresh-");
    assert_has(mcp.await_visit(1).head, "Bearer dummy-renewed");

    assert_eq!(world.ws(&["run", "--model", "chatgpt/m", "go"]), "Done.");
    let renewal = sign_in::fields(&issuer.await_visit(0).body);
    assert_eq!([&renewal["client_id"], &renewal["refresh_token"]], ["own-id", "dummy-refresh-token-1"]);
    assert_has(chatgpt.last().headers, "Bearer dummy-renewed");
}
