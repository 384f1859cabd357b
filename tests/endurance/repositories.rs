//! The campaign's work on repositories: worktrees that are merged and removed, and changes that are rolled back.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::Record;
use crate::harness::*;

const MODEL: [&str; 2] = ["--model", "running/m"];
const FIRST_COMMIT: &str = "git init -qb main; echo one > a; mkdir d; echo two > d/b; echo .env > .gitignore
    git add .; git commit -qm first; echo mine >> a; echo KEY=real > .env";
const FILES: &str = "find . -name .git -prune -o -type f -exec cksum {} + | sort";

pub struct Repository<'a> {
    world: &'a World,
    record: &'a Record,
    folder: PathBuf,
    pub rounds: AtomicUsize,
}

impl<'a> Repository<'a> {
    pub fn new(world: &'a World, record: &'a Record, name: &str) -> Self {
        let folder = world.root.join(name);
        std::fs::create_dir(&folder).unwrap();
        let repository = Self { world, record, folder, rounds: AtomicUsize::new(0) };
        repository.sh(FIRST_COMMIT);
        repository
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        self.world.sh(&format!("cd {}; {script}", self.folder.display()))
    }

    /// What `ws` printed, or its complaint.
    fn attempt(&self, arguments: &[&str]) -> Result<String, String> {
        let output = self.world.command(arguments).current_dir(&self.folder).output().unwrap();
        match output.status.success() {
            true => Ok(String::from_utf8(output.stdout).unwrap().trim().into()),
            false => Err(String::from_utf8(output.stderr).unwrap()),
        }
    }

    /// Any one try may be struck, so only failing after the last fault counts.
    #[track_caller]
    fn insist<T>(&self, what: &str, mut attempt: impl FnMut() -> Result<T, String>) -> T {
        while !self.record.is_over.load(SeqCst) {
            match attempt() {
                Ok(value) => return value,
                Err(_) => self.record.let_pass(1),
            }
        }
        eventually(what, attempt)
    }

    fn new_session(&self, options: &[&str]) -> String {
        self.insist("a session", || self.attempt(&[&["new"], &MODEL[..], options].concat()))
    }

    /// A try whose answer was lost may have done it.
    pub fn remove(&self, session: &str) {
        self.insist("a removal", || match self.attempt(&["rm", session]) {
            Err(complaint) if complaint.contains("no session") => Ok(()),
            // On a full disk git cannot run, so the worktree is kept. Any other reason is a fault.
            removed => removed.map(|kept| assert!(kept.is_empty() || kept.contains("could not look at it"), "{kept}")),
        });
    }

    /// Each round makes a worktree, has the agent write `file` there, merges and removes it.
    pub fn merge_worktrees(&self, file: &str) {
        while !self.record.is_over.load(SeqCst) {
            let session = self.new_session(&["--worktree"]);
            let text = format!("from-{session}");
            let command = format!("echo {text} > {file}; cat {file}");
            self.insist("the agent's work", || {
                let answer = self.attempt(&["run", "--resume", &session, &command])?;
                if answer == format!("{text}\n[exit 0]") { Ok(()) } else { Err(answer) }
            });
            self.insist("a merge", || self.attempt(&["review", &session, "--merge"]));
            assert_eq!(self.sh(&format!("git show main:{file}; cat {file}")), format!("{text}\n{text}"));
            self.remove(&session);
            self.rounds.fetch_add(1, SeqCst);
        }
    }

    /// Call this before the faults begin. Gives the work of the rounds, which each go back to the files of now.
    pub fn prepare_rollbacks(&self) -> impl FnOnce() + Send {
        let files = self.sh(FILES);
        let owner = self.new_session(&[]);
        let said = self.attempt(&["send", &owner, "/snapshot"]).unwrap();
        let rollback = format!("{} all force", said.split('`').nth(1).unwrap());
        move || {
            while !self.record.is_over.load(SeqCst) {
                let worker = self.new_session(&[]);
                let harm = format!("echo {worker} | tee a .env new; rm -r d");
                _ = self.attempt(&["run", "--resume", &worker, &harm]);
                _ = self.attempt(&["send", &worker, "/rollback keep"]);
                self.remove(&worker);
                self.insist("a rollback", || {
                    let said = self.attempt(&["send", &owner, &rollback])?;
                    // With the disk full, it may have to leave files, and then it says so.
                    if said.contains("Not captured") || said.contains("Could not") { Err(said) } else { Ok(()) }
                });
                assert_eq!(self.sh(FILES), files, "after {worker}");
                _ = self.attempt(&["bin", "rm", "--all"]);
                self.rounds.fetch_add(1, SeqCst);
            }
        }
    }

    /// Once its sessions are gone, only the person's own work shows.
    pub fn check_that_nothing_is_left(&self, full_disks: usize) {
        let kept = self.sh("git worktree list --porcelain | sed -n 's/^worktree //p' | tail -n +2");
        assert!(kept.lines().count() <= full_disks, "{kept}");
        for worktree in kept.lines() {
            self.sh(&format!("branch=$(git -C {worktree} branch --show-current); git worktree remove {worktree}; git branch -d $branch"));
        }
        let state = "git status --short; git branch --format '%(refname)'; git worktree list | tail -n +2
            find . -name '*.lock' -o -name '.ws-*'; git fsck --no-dangling 2>&1; cat a .env";
        assert_eq!(self.sh(state), " M a\nrefs/heads/main\none\nmine\nKEY=real");
        assert!(self.rounds.load(SeqCst) > 0);
    }
}
