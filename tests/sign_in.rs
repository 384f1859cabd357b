//! "Continue with ChatGPT", against an issuer on loopback.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::rsa::{KeyPair, KeySize, PublicKeyComponents};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_SHA256};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;

use crate::harness::*;

type Fields = HashMap<String, String>;

pub fn fields(query: &str) -> Fields {
    form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

/// Each of its refresh tokens works once.
pub fn issuer(asked: Arc<Mutex<Fields>>) -> Site {
    let (key, issued) = (KeyPair::generate(KeySize::Rsa2048).unwrap(), Mutex::new(0));
    Site::new(move |visit| {
        let (asked, form, mut issued) = (asked.lock().unwrap(), fields(&visit.body), issued.lock().unwrap());
        if visit.path().ends_with("jwks.json") {
            let PublicKeyComponents::<Vec<u8>> { n, e } = key.public_key().into();
            let key = json!({"kty": "RSA", "kid": "k", "n": BASE64.encode(n), "e": BASE64.encode(e)});
            return ("200 OK".into(), json!({"keys": [key]}).to_string());
        }
        let is_good = match form.get("code_verifier") {
            Some(verifier) => BASE64.encode(digest(&SHA256, verifier.as_bytes())) == asked["code_challenge"],
            None => form["refresh_token"] == format!("dummy-refresh-token-{issued}"),
        };
        *issued += 1;
        let claims = json!({"iss": asked["issuer"], "aud": "own-id", "exp": 1u64 << 40, "nonce": asked["nonce"]});
        let signed =
            [json!({"alg": "RS256", "kid": "k"}), claims].map(|part| BASE64.encode(part.to_string())).join(".");
        let mut signature = vec![0; key.public_modulus_len()];
        key.sign(&RSA_PKCS1_SHA256, &aws_lc_rs::rand::SystemRandom::new(), signed.as_bytes(), &mut signature).unwrap();
        let tokens = json!({
            "access_token": format!("dummy-access-token-{issued}"),
            "refresh_token": format!("dummy-refresh-token-{issued}"),
            "id_token": format!("{signed}.{}", BASE64.encode(signature)),
            "scope": asked["scope"],
            "expires_in": 3600,
        });
        (if is_good && form["client_id"] == "own-id" { "200 OK" } else { "400 No" }.into(), tokens.to_string())
    })
}

pub fn come_back(redirect: &str, state: &str) -> String {
    let (address, path) = redirect.trim_start_matches("http://").split_once('/').unwrap();
    let (mut browser, mut page) = (std::net::TcpStream::connect(address).unwrap(), String::new());
    write!(browser, "GET /{path}?code=c&client_id=own-id&state={state} HTTP/1.1\r\n\r\n").unwrap();
    _ = browser.read_to_string(&mut page);
    page
}

#[test]
fn a_sign_in_is_checked_kept_private_and_renewed() {
    let asked = Arc::<Mutex<Fields>>::default();
    let (issuer, model) = (issuer(asked.clone()), Model::replying_on(Api::Responses, []));
    let mut world = World::new();
    world.configure(&format!(
        "[providers.chatgpt]\napi = 'responses'\nbase_url = '{}'\nissuer = '{}'",
        model.url, issuer.url
    ));
    world.install("browser", "#!/bin/sh\necho \"$1\" > page");
    world.set("BROWSER", "browser");
    let window = world.open(120, 30);
    for (forges_nonce, outcome) in [(true, "from another sign-in"), (false, "chatgpt/other")] {
        world.sh("rm -f page");
        window.enter("/provider").enter("chatgpt").sees("Sign in with your browser");
        let mut query = fields(world.await_file("page").trim().split_once('?').unwrap().1);
        assert_eq!(query.get("prompt").is_some_and(|prompt| prompt == "consent"), !forges_nonce);
        query.insert("issuer".into(), issuer.url.clone());
        query.extend(forges_nonce.then(|| ("nonce".into(), "another".into())));
        *asked.lock().unwrap() = query.clone();
        assert_has(come_back(&query["redirect_uri"], "a-stranger"), "Use the newest link");
        assert_eq!(come_back(&query["redirect_uri"], &query["state"]).contains("signed in"), !forges_nonce);
        window.sees(outcome);
    }
    window.enter("").sees("The model is chatgpt/m").enter("go").sees("Done.");
    assert_has(model.last().headers, "Bearer dummy-access-token-2");
    assert_eq!(
        (&model.last().body["store"], &model.last().body["tools"][0]["type"]),
        (&json!(false), &json!("namespace"))
    );
    assert_eq!(world.sh("ls -l $WS_HOME/chatgpt.json | cut -c1-10"), "-rw-------");

    let mut login: Value = serde_json::from_str(&world.read("../state/chatgpt.json")).unwrap();
    login[1]["expires_at"] = json!(0);
    world.write("../state/chatgpt.json", login.to_string());
    let runs = [0, 1, 2].map(|_| world.command(&["run", "go"]).spawn().unwrap());
    assert!(runs.into_iter().all(|run| run.wait_with_output().unwrap().status.success()));
    assert_has(model.last().headers, "Bearer dummy-access-token-3");
    assert_lacks(window.output(), "dummy-access");

    for (choice, client) in [("another account", "dynamic_agent_client"), ("chatgpt", "own-id")] {
        world.sh("rm -f page");
        window.enter("/provider").enter(choice).sees("Sign in with your browser");
        let mut query = fields(world.await_file("page").trim().split_once('?').unwrap().1);
        assert_eq!((query["client_id"].as_str(), query.get("prompt")), (client, None));
        query.insert("issuer".into(), issuer.url.clone());
        *asked.lock().unwrap() = query.clone();
        assert_has(come_back(&query["redirect_uri"], &query["state"]), "signed in");
        // The server writes the choice to the config, which this test is about to change too.
        window.sees("chatgpt/other").enter("").loses("chatgpt/other").sees("The model is chatgpt/m");
    }

    let other = Model::replying([vec![shell("true")]]);
    world.add_provider("other", &other);
    world.ws(&["run", "--name", "moved", "--model", "other/m", "go"]);
    world.ws(&["run", "--resume", "moved", "--model", "chatgpt/m", "more"]);
    assert_eq!(model.last().messages()[1]["namespace"], "ws");
    assert_has(model.last().headers, "Bearer dummy-access-token-5");
}
