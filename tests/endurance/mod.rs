//! Twenty agents at work, with merges and rollbacks beside them, while faults strike at random. `WS_FAULTS` and `WS_SEED`
//! set how many, and which.

mod repositories;

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use rustix::process::Signal;

use self::repositories::Repository;
use crate::harness::*;

/// Then an agent moves to a new session, so that requests stay small.
const MESSAGES_A_SESSION: usize = 12;

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |value| value.parse().unwrap())
}

/// The pause between two faults is about one step of each, so fewer agents get through more faults in an hour.
fn agents() -> usize {
    setting("WS_AGENTS", 20) as usize
}

/// Namespaces give the campaign a small disk to fill, and a process table that is all its own.
#[test]
#[cfg_attr(target_os = "macos", ignore = "it runs in namespaces, on a tmpfs")]
fn nothing_is_lost_or_repeated_through_faults() {
    let folder = tempfile::tempdir().unwrap();
    let mut inner = std::process::Command::new("unshare");
    inner.args([
        "--map-root-user",
        "--mount",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
        "sh",
        "-c",
        "\"$@\"; exit",
        "sh",
    ]);
    inner.arg(std::env::current_exe().unwrap()).args(["--ignored", "--exact", "--nocapture", "endurance::campaign"]);
    let output = inner.env("WS_TEST_FOLDER", folder.path()).env("WS_IN_NAMESPACES", "1").output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    println!("{said}");
    assert!(output.status.success() && said.contains("1 passed"));
}

#[derive(Default)]
struct Record {
    is_over: AtomicBool,
    /// Goes up whenever a driver has tried something, whatever came of it.
    ticks: AtomicUsize,
    streams_to_cut: AtomicUsize,
    acknowledged: Mutex<Vec<(String, String)>>,
    /// For each request that the model took, its first message and whether it was answered in full.
    requests: Mutex<Vec<(String, bool)>>,
}

impl Record {
    fn let_pass(&self, ticks: usize) {
        let wanted = self.ticks.load(SeqCst) + ticks;
        until("the drivers to get on", || self.ticks.load(SeqCst) >= wanted || self.is_over.load(SeqCst));
    }
}

fn model(record: Arc<Record>) -> Model {
    Model::new(Api::Chat, move |request| {
        let is_cut = record.streams_to_cut.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1)).is_ok();
        let text = request.text();
        let first =
            text[text.find("job-").unwrap()..].split(|it: char| !it.is_alphanumeric() && it != '-').next().unwrap();
        record.requests.lock().unwrap().push((first.into(), !is_cut));
        let last =
            request.items().into_iter().rfind(|item| !matches!(item, Item::User(text) if !text.contains("job-")));
        match last {
            _ if is_cut => vec![say("Half a"), Step::Cut],
            Some(Item::User(_)) => {
                vec![shell(&format!("echo {} >> cache/ran; seq 300; sleep 0.0{}", request.number, request.number % 10))]
            }
            _ => vec![say("Done.")],
        }
    })
}

fn drive(world: &World, record: &Record, agent: usize) {
    let attempt = |arguments: &[&str]| {
        let output = world.command(arguments).output().unwrap();
        record.ticks.fetch_add(1, SeqCst);
        (output.status.code(), String::from_utf8(output.stdout).unwrap().trim().to_owned())
    };
    let (mut session, mut sent) = (None, 0);
    while !record.is_over.load(SeqCst) {
        let Some(id) = session.clone() else {
            let (code, id) = attempt(&["new", "--env", if agent.is_multiple_of(4) { "sandbox" } else { "host" }]);
            session = (code == Some(0)).then_some(id);
            continue;
        };
        // Now and then a message goes into a turn that is running.
        if sent % 5 == 4 || attempt(&["wait", &id, "--timeout", "0.5"]).0 == Some(0) {
            sent += 1;
            let text = format!("job-{agent}-{sent}");
            if attempt(&["send", &id, &text]).0 == Some(0) {
                record.acknowledged.lock().unwrap().push((id, text));
            }
            session.take_if(|_| sent % MESSAGES_A_SESSION == 0);
        }
    }
}

fn strike(world: &World, record: &Record, random: &mut fastrand::Rng, windows: &mut [Window]) -> &'static str {
    let fault =
        *random.choice(&["server", "keeper", "keeper", "client", "stream", "stall", "disk", "restart"]).unwrap();
    let choice = random.usize(..);
    match fault {
        "server" | "keeper" => {
            let all = eventually(fault, || {
                Some(world.processes(fault)).filter(|all| !all.is_empty()).ok_or_else(String::new)
            });
            signal(all[choice % all.len()].0, Signal::KILL);
        }
        "client" | "stall" => {
            let at = choice % windows.len();
            let old = std::mem::replace(&mut windows[at], world.window(&["attach"], 120, 40));
            signal(old.pid(), Signal::KILL);
            if fault == "stall" {
                record.let_pass(agents());
                signal(windows[at].pid(), Signal::STOP);
            }
        }
        "stream" => _ = record.streams_to_cut.fetch_add(1, SeqCst),
        "restart" => _ = world.command(&["server", "restart"]).output(),
        _ => {
            let (path, block) = (world.state.join("ballast"), vec![0; 1 << 20]);
            let mut ballast = std::fs::File::create(&path).unwrap();
            while ballast.write_all(&block).is_ok() {}
            record.let_pass(agents());
            std::fs::remove_file(path).unwrap();
        }
    }
    record.let_pass(random.usize(1..agents()));
    fault
}

fn check_session(world: &World, record: &Record, session: &Value) {
    let id = session["id"].as_str().unwrap();
    let events = world.events(id);
    let of_type = |kind: &'static str| events.iter().filter(move |event| event["type"] == kind);
    let prompts: Vec<_> = of_type("prompt").map(|event| event["text"].as_str().unwrap()).collect();
    assert_eq!(prompts.iter().collect::<BTreeSet<_>>().len(), prompts.len(), "{id} got a message twice");
    for (_, text) in record.acknowledged.lock().unwrap().iter().filter(|(session, _)| session == id) {
        assert!(prompts.contains(&text.as_str()), "{id} lost {text}");
    }
    let bounds: Vec<_> = events
        .iter()
        .filter_map(|event| event["type"].as_str()?.strip_prefix("turn_"))
        .filter(|it| *it != "resumed")
        .collect();
    assert_eq!(bounds, ["started", "ended"].repeat(bounds.len() / 2), "the turns of {id}");

    let (agent, requests) = (&session["agents"][0], record.requests.lock().unwrap());
    let own: Vec<_> = requests.iter().filter(|(task, _)| Some(&task.as_str()) == prompts.first()).collect();
    let (counted, unknown) = (of_type("reply").count(), agent["cut_requests"].as_u64().unwrap() as usize);
    let tokens =
        ["input_tokens", "cached_tokens", "output_tokens"].map(|name| agent[name].as_u64().unwrap_or(0) as usize);
    assert_eq!(tokens, [100, 40, 20].map(|each| each * counted), "the counts of {id}");
    assert!(
        counted <= own.iter().filter(|(_, is_whole)| *is_whole).count(),
        "{id} counted a reply that was never sent"
    );
    assert!(
        counted == own.len() || unknown > 0,
        "{id} made {} requests, counted {counted}, and marked none",
        own.len()
    );
}

#[test]
#[ignore = "the test above runs it"]
fn campaign() {
    assert!(std::env::var_os("WS_IN_NAMESPACES").is_some(), "run nothing_is_lost_or_repeated_through_faults");
    let (faults, seed, record) = (setting("WS_FAULTS", 30), setting("WS_SEED", 1), Arc::<Record>::default());
    let (model, world) = (model(record.clone()), World::with(&Model::obeying()));
    world.sh("mount -t tmpfs -o size=300m,mode=700 tmpfs ../state");
    world.configure("model = 'mock/m'\npermissions = 'accept-all'\nkeep_output_mib = 20\nidle_exit_seconds = 600");
    world.add_provider("mock", &model);
    world.add_provider("running", &Model::running());
    world.sh("git config --global user.name t; git config --global user.email t@example.com");
    // Otherwise each snapshot would have a copy of the list of commands.
    world.write("cache/CACHEDIR.TAG", "");
    let merged = Repository::new(&world, &record, "merged");
    let rolled_back = Repository::new(&world, &record, "rolled-back");
    let roll_back = rolled_back.prepare_rollbacks();
    let descriptors = || std::fs::read_dir(format!("/proc/{}/fd", world.server_pid())).unwrap().count();
    world.ws(&["run", "job-first"]);
    let at_first = descriptors();

    let (mut random, mut struck) = (fastrand::Rng::with_seed(seed), std::collections::BTreeMap::new());
    std::thread::scope(|scope| {
        struct Ending<'a>(&'a Record);
        impl Drop for Ending<'_> {
            fn drop(&mut self) {
                self.0.is_over.store(true, SeqCst);
            }
        }
        let (world, record, _ending) = (&world, &*record, Ending(&record));
        (0..agents()).for_each(|agent| _ = scope.spawn(move || drive(world, record, agent)));
        scope.spawn(|| merged.merge_worktrees("first"));
        scope.spawn(|| merged.merge_worktrees("second"));
        scope.spawn(roll_back);
        let mut windows: Vec<_> = (0..3).map(|_| world.window(&["attach"], 120, 40)).collect();
        (0..faults).for_each(|_| *struck.entry(strike(world, record, &mut random, &mut windows)).or_insert(0) += 1);
    });

    let sessions = eventually("all work to end", || {
        let mut all = world.list(&["ls"]);
        let is_busy =
            |it: &Value| it["state"] == "working" || it["state"] == "waiting" || it["agents"][0]["state"] == "working";
        all.iter().position(is_busy).map(|at| all.swap_remove(at)).map_or(Ok(all), |busy| Err(format!("{busy:#}")))
    });
    for session in &sessions {
        if session["cwd"] == json!(world.project) {
            check_session(&world, &record, session);
        } else {
            merged.remove(session["id"].as_str().unwrap());
        }
    }
    merged.check_that_nothing_is_left(struck.get("disk").copied().unwrap_or(0));
    rolled_back.check_that_nothing_is_left(0);
    assert_eq!(world.sh("cd ../state; find worktrees git-jobs -mindepth 1"), "");
    let ran = world.read("cache/ran");
    assert_eq!(ran.lines().collect::<BTreeSet<_>>().len(), ran.lines().count(), "a command ran twice");
    eventually("descriptors to close", || {
        Some(descriptors()).filter(|count| *count > at_first).map_or(Ok(()), |it| Err(format!("{it}, from {at_first}")))
    });
    world.ws(&["server", "stop"]);
    eventually("every process to end", || {
        let left =
            world.sh("ps -eo stat=,pid=,args= | grep -v -e '^Z' -e ' ps -eo' -e endurance::campaign -e grep || true");
        if left.is_empty() { Ok(()) } else { Err(left) }
    });
    let (messages, commands) = (record.acknowledged.lock().unwrap().len(), ran.lines().count());
    println!(
        "seed {seed}: {struck:?}; {messages} messages, {commands} commands, {} requests, {:?} merges, {:?} rollbacks",
        record.requests.lock().unwrap().len(),
        merged.rounds,
        rolled_back.rounds
    );
    assert!(messages >= agents() && commands >= agents());
}
