//! A person and two agents change the same files in a seeded order, among rollbacks, discards, merges, removals and
//! crashes. `WS_SEEDS` sets how many orders are tried.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::harness::*;

const STEPS: usize = 60;
const FILES: &[&str] = &["a", "b", "deep/c", ".env", "out/result"];
const PERSON: &str = "person";

#[derive(Clone)]
struct Session {
    id: String,
    folder: PathBuf,
    is_in_worktree: bool,
}

struct Story<'a> {
    world: &'a World,
    random: fastrand::Rng,
    sessions: [Option<Session>; 2],
    /// Each text that was ever written, with who wrote it. No two writes have the same.
    authors: BTreeMap<String, String>,
    /// Those that their own author replaced, and so may be gone.
    given_up: BTreeSet<String>,
    /// Each session with a text that one of its commands brought into the shared checkout.
    put_back: BTreeSet<(String, String)>,
    told: Vec<String>,
}

impl Story<'_> {
    fn attempt(&mut self, arguments: &[&str]) {
        let output = self.world.command(arguments).output().unwrap();
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        self.told.push(format!("ws {arguments:?}: {}", said.trim()));
        assert_lacks(said, "ws hit a bug");
    }

    /// A new text for a file, or `None` to delete it.
    fn next_text(&mut self, author: &str, file: &Path) -> Option<String> {
        let old = self.world.read(file);
        if self.authors.get(&old).is_some_and(|known| known == author) {
            self.given_up.insert(old);
        }
        let text = (self.random.u8(..6) > 0).then(|| format!("text-{}-by-{author}\n", self.authors.len()));
        self.authors.extend(text.clone().map(|text| (text, author.to_owned())));
        self.told.push(format!("{author} puts {text:?} in {}", file.display()));
        text
    }

    fn person_writes(&mut self) {
        let session = self.sessions[self.random.usize(..2)].as_ref().filter(|_| self.random.bool());
        let file = session.map_or(&self.world.project, |it| &it.folder).join(self.random.choice(FILES).unwrap());
        match self.next_text(PERSON, &file) {
            Some(text) => self.world.write(file, text),
            None => drop(std::fs::remove_file(file)),
        }
    }

    fn session(&mut self, slot: usize) -> Session {
        if self.sessions[slot].is_none() {
            let is_in_worktree = self.random.bool();
            let id = self.world.ws(if is_in_worktree { &["new", "--worktree"] } else { &["new"] });
            self.sessions[slot] = Some(Session { folder: self.world.folder_of(&id), id, is_in_worktree });
        }
        self.sessions[slot].clone().unwrap()
    }

    fn agent_writes(&mut self, session: &Session, crashes: bool) {
        let name = *self.random.choice(FILES).unwrap();
        let mut command = match self.next_text(&session.id, &session.folder.join(name)) {
            Some(text) => format!("mkdir -p $(dirname {name}); echo {} > {name}", text.trim()),
            None => format!("rm -f {name}"),
        };
        if self.random.u8(..4) == 0 {
            command += &format!("; git add {name} && git commit -qm agent {name}");
        }
        self.attempt(&["send", &session.id, &command]);
        if crashes {
            self.world.crash_server();
        }
        self.world.wait(&session.id);
        // A crash between noting a command and starting it loses the command, and then nobody wrote this.
        let written = self.world.read(session.folder.join(name));
        self.authors.retain(|text, _| !command.contains(&format!("echo {} ", text.trim())) || *text == written);
    }

    /// The shared checkout's files that someone other than `session` wrote last. What it put back is its own change.
    fn others_files(&self, session: &Session) -> Vec<(PathBuf, String)> {
        let files = FILES.iter().map(|name| (self.world.project.join(name), self.world.read(name)));
        let files = files.filter(|(_, text)| !self.put_back.contains(&(session.id.clone(), text.clone())));
        files.filter(|(_, text)| self.authors.get(text).is_some_and(|author| *author != session.id)).collect()
    }

    /// Runs a command of `session`, and perhaps kills the server while it does.
    fn decide(&mut self, session: &Session, arguments: &[&str], crashes: bool) {
        let before: Vec<_> = FILES.iter().map(|name| self.world.read(name)).collect();
        if crashes {
            self.attempt_with_crash(session, arguments)
        } else {
            self.attempt(arguments)
        }
        let brought = FILES.iter().map(|name| self.world.read(name)).filter(|text| !before.contains(text));
        self.put_back.extend(brought.map(|text| (session.id.clone(), text)));
    }

    fn attempt_with_crash(&mut self, session: &Session, arguments: &[&str]) {
        self.told.push(format!("ws {arguments:?}, with a crash"));
        let client = self.world.spawn(arguments);
        // Asking is a fair way to let a varying part of the work pass.
        (0..self.random.usize(..6)).for_each(|_| _ = self.world.server_pid());
        self.world.crash_server();
        client.wait_with_output().unwrap();
        let has_none =
            |folder: &str| self.world.sh(&format!("find ../state -path '{folder}' 2>/dev/null || true")).is_empty();
        until("the next server to finish", || {
            _ = self.world.command(&["wait", &session.id]).output();
            has_none("*/git-jobs/*") && has_none("*/unfinished/*")
        });
    }

    fn step(&mut self) {
        let slot = self.random.usize(..2);
        let session = self.session(slot);
        let crashes = self.random.u8(..4) == 0;
        let id = session.id.as_str();
        match self.random.u8(..20) {
            0..5 => self.person_writes(),
            5..12 => self.agent_writes(&session, crashes),
            12 => drop(self.world.sh("git add -A; git commit -qm person || true")),
            13 => self.decide(&session, &["send", id, "/rollback all"], crashes),
            choice @ 14..17 => {
                let others = self.others_files(&session);
                let undo = [["send", id, "/rollback"], ["send", id, "/rollback keep"], ["review", id, "--discard"]];
                self.decide(&session, &undo[usize::from(choice - 14)], crashes);
                for (file, text) in others {
                    assert_eq!(
                        self.world.read(&file),
                        text,
                        "{id} undid someone else's work:\n{}",
                        self.told.join("\n")
                    );
                }
            }
            17 | 18 if session.is_in_worktree => self.decide(&session, &["review", id, "--merge"], crashes),
            17 | 18 => self.decide(&session, &["review", id, "--commit", "review"], crashes),
            _ => self.remove(slot, &session, crashes),
        }
    }

    fn remove(&mut self, slot: usize, session: &Session, crashes: bool) {
        self.decide(session, &["rm", &session.id], crashes);
        until("the session to go", || {
            _ = self.world.command(&["rm", &session.id]).output();
            self.world.list(&["ls"]).iter().all(|other| other["id"] != *session.id)
        });
        self.sessions[slot] = None;
        // With no session left to watch, the files are simply the person's.
        for text in FILES.iter().map(|name| self.world.read(name)) {
            self.authors
                .entry(text)
                .and_modify(|author| *author = if *author == session.id { PERSON.into() } else { author.clone() });
        }
    }

    fn check_that_nothing_is_lost(&self, seed: u64) {
        let found = self.world.sh(
            "git rev-list --objects --all --reflog --indexed-objects | cut -c1-40 | git cat-file --batch | grep -a '^text-' || true
             find . ../state/worktrees ../state/changes/*/copies ../state/bin -name .git -prune -o -type f -exec grep -ah '^text-' {} + 2>/dev/null || true",
        );
        let found: BTreeSet<_> = found.lines().map(|line| format!("{line}\n")).collect();
        let lost: Vec<_> =
            self.authors.keys().filter(|text| !found.contains(*text) && !self.given_up.contains(*text)).collect();
        assert!(lost.is_empty(), "seed {seed} lost {lost:?}:\n{}", self.told.join("\n"));
    }
}

#[test]
fn whatever_anyone_wrote_is_in_the_tree_git_a_snapshot_or_the_bin() {
    for seed in 0..std::env::var("WS_SEEDS").map_or(3, |count| count.parse().unwrap()) {
        let (_model, world) = World::repository();
        let mut story = Story {
            world: &world,
            random: fastrand::Rng::with_seed(seed),
            sessions: [None, None],
            authors: BTreeMap::new(),
            given_up: BTreeSet::new(),
            put_back: BTreeSet::new(),
            told: Vec::new(),
        };
        for _ in 0..STEPS {
            story.step();
            story.check_that_nothing_is_lost(seed);
        }
        for slot in 0..2 {
            let session = story.session(slot);
            story.remove(slot, &session, false);
        }
        story.check_that_nothing_is_lost(seed);
        assert_eq!(
            world.sh("git fsck --no-dangling 2>&1; find .git -name '*.lock' ! -name 'ws-diff-*'; ls ../state/changes"),
            "",
            "seed {seed}"
        );
        assert!(story.authors.len() > STEPS / 4);
    }
}
