//! Random conversations through servers that keep the services' rules, with images, summaries, new tools, rewinds, restarts
//! and changes of provider. `WS_SEEDS` says how many.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use fastrand::Rng;

use super::rules::{Server, Service};
use super::{either_id_or_url, offer_tools, png};
use crate::harness::*;

const TURNS: usize = 24;
const LEVELS: [&str; 7] = ["auto", "off", "low", "medium", "high", "xhigh", "max"];
/// What `ws` cannot know before a service has told it. It has to keep every other rule unprompted.
const LEARNT: [&str; 6] =
    ["effort level", "summaries", "Unsupported value", "Thinking level", "Invalid schema", "image_url"];

/// The replies that are left of the present turn, the last first.
type Plan = Arc<Mutex<Vec<Vec<Step>>>>;

fn random_reply(rng: &mut Rng) -> Vec<Step> {
    match rng.u8(..10) {
        0 => return Vec::new(),
        1 => {
            return vec![Step::Status(
                400,
                json!({"error": {"code": "context_length_exceeded", "message": "too long"}}),
            )];
        }
        _ => {}
    }
    let mut steps = if rng.bool() { vec![say("Looking.")] } else { Vec::new() };
    for _ in 0..rng.usize(1..4) {
        let path = rng.choice(["small.png", "tall.png", "notes.txt", "missing.txt"]).unwrap();
        steps.push(call("read", json!({"path": path, "offset": rng.usize(1..1000)})));
    }
    steps
}

fn converse(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let plan = Plan::default();
    let servers = Service::ALL.map(|service| {
        let plan = plan.clone();
        Server::new(service, move |request| {
            if request.latest().contains("Summarise the conversation") {
                return vec![say("The gist.")];
            }
            plan.lock().unwrap().pop().unwrap_or_else(|| vec![say("Done.")])
        })
    });
    let world = World::new();
    world.configure("permissions = 'accept-all'\nenvironment = 'host'\nmodel = 'anthropic/m'");
    for server in &servers {
        world.add_provider(&server.service.name(), &server.model);
    }
    world.write("small.png", png(4, 4, 1));
    world.write("tall.png", png(1, 9000, 2));
    world.write("notes.txt", "a line\n".repeat(1000));
    world.ws(&["run", "begin"]);

    let mut server = &servers[0];
    for turn in 0..TURNS {
        match rng.u8(..12) {
            0 => {
                world.ws(&["send", "s1", "/compact"]);
                assert_eq!(world.wait("s1"), "idle", "seed {seed}");
            }
            1 | 2 => {
                offer_tools(&world, &format!("s{turn}"), &[json!({"type": "object"}), either_id_or_url()]);
                world.ws(&["send", "s1", "/reload-mcp"]);
            }
            3 => _ = world.ws(&["server", "restart"]),
            _ => {}
        }
        if rng.bool() {
            server = &servers[rng.usize(..servers.len())];
        }
        // A summary leaves nothing that an overflow could shorten, so a turn begins with a call.
        let mut replies: Vec<_> = (0..rng.usize(..2)).map(|_| random_reply(&mut rng)).collect();
        replies.push(vec![call("read", json!({"path": "notes.txt", "limit": turn + 1}))]);
        *plan.lock().unwrap() = replies;
        let message = format!("turn {turn} {}", rng.choice(["", "", "with small.png", "with tall.png"]).unwrap());
        let model = format!("{}/m", server.service.name());
        let level = rng.choice(LEVELS).unwrap();
        let run = world
            .command(&["run", "--resume", "s1", "--model", &model, "--reasoning", level, &message])
            .output()
            .unwrap();
        assert_eq!(String::from_utf8_lossy(&run.stdout).trim(), "Done.", "seed {seed}, turn {turn}, {model}: {run:?}");
        assert_has(server.model.last().text(), &format!("turn {turn} "));
    }
    for server in &servers {
        let mut told = HashSet::new();
        for words in server.refusals() {
            assert!(LEARNT.iter().any(|kind| words.contains(kind)), "seed {seed}: {:?} said {words}", server.service);
            assert!(told.insert(words.clone()), "seed {seed}: {:?} had to say twice: {words}", server.service);
        }
    }
}

#[test]
fn no_conversation_breaks_a_services_rules() {
    for seed in 0..std::env::var("WS_SEEDS").map_or(3, |seeds| seeds.parse().unwrap()) {
        converse(seed);
    }
}
