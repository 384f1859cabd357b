//! Web Push, to a service on the loopback that checks each push's signature and reads it as a browser would.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};

use aws_lc_rs::{aead, agreement, hkdf, signature};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};

use super::client::{Response, Served};
use crate::harness::*;

const SECRET: [u8; 16] = *b"a browser secret";

struct Service {
    url: String,
    key: agreement::PrivateKey,
    /// The statuses of its next answers. After those it takes every push.
    statuses: Arc<Mutex<Vec<u16>>>,
    posts: Receiver<Response>,
}

struct Length(usize);

impl hkdf::KeyType for Length {
    fn len(&self) -> usize {
        self.0
    }
}

fn derive(salt: &[u8], secret: &[u8], info: &[&[u8]], length: usize) -> Vec<u8> {
    let mut derived = vec![0; length];
    let extracted = hkdf::Salt::new(hkdf::HKDF_SHA256, salt).extract(secret);
    extracted.expand(info, Length(length)).unwrap().fill(&mut derived).unwrap();
    derived
}

impl Service {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let statuses = Arc::<Mutex<Vec<u16>>>::default();
        let (sender, posts) = channel();
        let to_give = statuses.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mut reader = BufReader::new(&stream);
                let status = to_give.lock().unwrap().pop().unwrap_or(201);
                let mut post = Response { status, head: String::new(), body: Vec::new() };
                while reader.read_line(&mut post.head).unwrap() > 2 {}
                reader.take(post.header("content-length").parse().unwrap()).read_to_end(&mut post.body).unwrap();
                _ = write!(&stream, "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n");
                _ = sender.send(post);
            }
        });
        Self { url, key: agreement::PrivateKey::generate(&agreement::ECDH_P256).unwrap(), statuses, posts }
    }

    fn subscription(&self) -> Value {
        let public_key = BASE64.encode(self.key.compute_public_key().unwrap());
        json!({"endpoint": format!("{}/send/decoy-path", self.url), "p256dh": public_key, "auth": BASE64.encode(SECRET)})
    }

    /// Turns the page on with this service allowed, and subscribes a device. Also gives the server's key.
    fn subscribe<'a>(&self, world: &'a World) -> (Served<'a>, String) {
        let served = Served::start(world, &["--push-service", &self.url]);
        let token = served.token("read");
        served.call(&token, "push/subscribe", self.subscription());
        let key = served.call(&token, "push/get_key", json!({}))["key"].as_str().unwrap().into();
        (served, key)
    }

    /// Gives the next push, with its topic added.
    #[track_caller]
    fn next(&self, servers_key: &str) -> Value {
        let post = self.posts.recv_timeout(patience()).expect("no push came");
        assert_has(&post.head, "POST /send/decoy-path ");
        assert_eq!([post.header("content-encoding"), post.header("ttl")], ["aes128gcm", "86400"]);
        self.check_signature(post.header("authorization"), servers_key);
        let mut push = self.decrypt(&post.body);
        push["topic"] = post.header("topic").into();
        push
    }

    fn check_signature(&self, authorization: &str, servers_key: &str) {
        let token =
            authorization.strip_prefix("vapid t=").unwrap().strip_suffix(&format!(", k={servers_key}")).unwrap();
        let (signed, proof) = token.rsplit_once('.').unwrap();
        let key =
            signature::UnparsedPublicKey::new(&signature::ECDSA_P256_SHA256_FIXED, BASE64.decode(servers_key).unwrap());
        key.verify(signed.as_bytes(), &BASE64.decode(proof).unwrap()).unwrap();
        let claims: Value = serde_json::from_slice(&BASE64.decode(signed.split('.').nth(1).unwrap()).unwrap()).unwrap();
        assert_eq!(claims["aud"], self.url);
        assert_has(claims["sub"].as_str().unwrap(), "mailto:");
        assert!((1..=86_400).contains(&(claims["exp"].as_i64().unwrap() - ws_api::now() / 1000)));
    }

    fn decrypt(&self, body: &[u8]) -> Value {
        assert!(body.len() <= 4096);
        let salt = &body[..16];
        let (senders_key, record) = body[21..].split_at(body[20].into());
        let peer = agreement::UnparsedPublicKey::new(&agreement::ECDH_P256, senders_key);
        let shared = agreement::agree(&self.key, peer, (), |shared| Ok(shared.to_vec())).unwrap();
        let own_key = self.key.compute_public_key().unwrap();
        let material = derive(&SECRET, &shared, &[b"WebPush: info\0", own_key.as_ref(), senders_key], 32);
        let key = derive(salt, &material, &[b"Content-Encoding: aes128gcm\0"], 16);
        let nonce = derive(salt, &material, &[b"Content-Encoding: nonce\0"], 12);
        let key = aead::LessSafeKey::new(aead::UnboundKey::new(&aead::AES_128_GCM, &key).unwrap());
        let mut record = record.to_vec();
        let nonce = aead::Nonce::try_assume_unique_for_key(&nonce).unwrap();
        let text = key.open_in_place(nonce, aead::Aad::empty(), &mut record).unwrap();
        serde_json::from_slice(text.strip_suffix(&[2]).unwrap()).unwrap()
    }
}

fn asking_world(model: &Model) -> World {
    let world = World::asking(model);
    world.configure("permissions = 'manual'");
    world
}

fn withdrawal_of(push: &Value) -> Value {
    json!({"tag": push["tag"], "withdrawn": true, "topic": push["topic"]})
}

#[test]
fn a_request_is_pushed_once_masked_and_despite_the_focus_and_is_withdrawn_once_answered() {
    let model = Model::replying([vec![shell(&format!("touch decoy-0123456789 #{}", "\u{1}é".repeat(3000)))]]);
    let mut world = asking_world(&model);
    world.set("DEPLOY_TOKEN", "decoy-0123456789");
    let service = Service::new();
    let (_served, key) = service.subscribe(&world);
    let mut desk = world.caller();
    desk.call("session/create", json!({"name": "deploy"}));
    desk.call("session/focus", json!({"session": "s1"}));
    desk.call("message/send", json!({"session": "s1", "text": "go"}));

    let push = service.next(&key);
    assert_eq!(
        [&push["title"], &push["session"], &push["host"]],
        [&json!("deploy needs you"), &json!("s1"), &Value::Null]
    );
    assert_has(push["body"].to_string(), "touch [secret:DEPLOY_TOKEN]");
    world.ws(&["server", "restart"]);
    world.ws(&["deny", "s1"]);
    assert_eq!(service.next(&key), withdrawal_of(&push));
    assert_lacks(world.read("../state/server.log"), "decoy");
}

#[test]
fn a_command_that_waits_for_a_person_is_pushed() {
    let (_model, world) = World::repository();
    let service = Service::new();
    let (_served, key) = service.subscribe(&world);
    world.ws(&["new", "printf 'Go on? '; read answer"]);
    let push = service.next(&key);
    assert_has(push["body"].to_string(), "t1 is waiting for input");
    world.ws(&["term", "send", "t1", "yes", "--enter"]);
    assert_eq!(service.next(&key), withdrawal_of(&push));
}

#[test]
fn a_busy_service_is_tried_again_and_a_dead_subscription_is_forgotten() {
    let model = Model::running();
    let world = asking_world(&model);
    let service = Service::new();
    *service.statuses.lock().unwrap() = vec![410, 503];
    let (_served, key) = service.subscribe(&world);
    let has_push = || world.list(&["web", "devices"])[0]["has_push"] == true;
    assert!(has_push());
    world.ws(&["new", "touch a"]);
    assert_eq!(service.next(&key), service.next(&key));
    until("the subscription to be forgotten", || !has_push());
}

#[test]
fn a_device_cannot_have_the_server_post_to_a_service_that_nobody_allowed() {
    let world = World::new();
    let [allowed, private] = [Service::new(), Service::new()];
    let served = Served::start(&world, &[]);
    let token = served.token("read");
    assert_eq!(served.outcome(&token, "push/subscribe", allowed.subscription()), "invalid_params");
    world.ws(&["web", "--push-service", &allowed.url]);
    assert_eq!(served.outcome(&token, "push/subscribe", private.subscription()), "invalid_params");
    let mut off_the_curve = allowed.subscription();
    off_the_curve["p256dh"] = BASE64.encode([4; 65]).into();
    assert_eq!(served.outcome(&token, "push/subscribe", off_the_curve), "invalid_params");
    assert_eq!(world.caller().outcome("push/subscribe", allowed.subscription()), "invalid_params");

    served.call(&token, "push/subscribe", allowed.subscription());
    served.call(&token, "push/unsubscribe", json!({}));
    assert_eq!(world.list(&["web", "devices"])[0]["has_push"], false);
}

#[test]
fn a_request_on_a_host_is_pushed_too() {
    let model = Model::running();
    let mut near = World::new();
    let far = Far::new(&mut near, asking_world(&model));
    far.world.ws(&["new", "touch far"]);
    let service = Service::new();
    let (_served, key) = service.subscribe(&near);
    let push = service.next(&key);
    assert_eq!([&push["host"], &push["session"]], ["box", "s1"]);
    far.cut();
    far.world.ws(&["approve", "s1"]);
    far.mend();
    assert_eq!(service.next(&key), withdrawal_of(&push));
}
