//! A repository as people have them, and a model that does what it is told in it.

use std::process::Child;

use rustix::process::Signal;

use super::{Api, Item, Model, World, call, is_alive, say, shell, signal, until};

const FIRST_COMMIT: &str = "printf 'one\\ntwo\\n' > a; printf '.env\\n*.db\\nout\\ntarget\\n' > .gitignore
    git add .; git commit -qm first";

impl Model {
    /// Runs each message as a command, or as a call if it is `TOOL {arguments}`, and answers with the result.
    pub fn running() -> Self {
        Self::new(Api::Chat, |request| {
            let said = request.latest();
            let message = said.rsplit("</note>").next().unwrap().split("<file ").next().unwrap().trim();
            let is_only_a_note = |item: &Item| matches!(item, Item::User(text) if text.ends_with("</note>"));
            match (request.items().into_iter().rfind(|item| !is_only_a_note(item)), message.split_once(" {\"")) {
                (Some(Item::Result(_, output)), _) => vec![say(output)],
                (_, Some((tool, rest))) => vec![call(tool, serde_json::from_str(&format!("{{\"{rest}")).unwrap())],
                _ => vec![shell(message)],
            }
        })
    }
}

impl World {
    /// With one commit, a model that is [`Model::running`], and the sandbox as its only guard.
    pub fn repository() -> (Model, Self) {
        let model = Model::running();
        let world = Self::with(&model);
        world.init_git();
        world.sh(FIRST_COMMIT);
        (model, world)
    }

    pub fn add_hook(&self, name: &str, script: &str) {
        self.write(format!(".git/hooks/{name}"), format!("#!/bin/sh\n{script}\n"));
        self.sh(&format!("chmod +x .git/hooks/{name}"));
    }

    /// As `vendor/lib`, with one file, `lib.c`.
    pub fn add_submodule(&self) {
        self.sh("git init -qb main ../lib; (cd ../lib; echo code > lib.c; git add .; git commit -qm lib)
            git -c protocol.file.allow=always submodule add -q $PWD/../lib vendor/lib; git commit -qm submodule");
    }

    /// Runs a script as a person would in a session's folder.
    #[track_caller]
    pub fn sh_in(&self, session: &str, script: &str) -> String {
        self.sh(&format!("cd '{}'; {script}", self.folder_of(session).display()))
    }

    pub fn spawn(&self, arguments: &[&str]) -> Child {
        self.command(arguments).spawn().unwrap()
    }

    /// Each file in the bin by its name, with its text, the latest first.
    pub fn binned(&self) -> Vec<(String, String)> {
        let read = |item: &super::Value| {
            let copy = self.root.join("from-bin");
            self.ws(&["bin", "restore", item["id"].as_str().unwrap(), "--to", copy.to_str().unwrap()]);
            let text = String::from_utf8_lossy(&std::fs::read(&copy).unwrap_or_default()).into_owned();
            std::fs::remove_file(copy).unwrap();
            (item["path"].as_str().unwrap().rsplit('/').next().unwrap().into(), text)
        };
        self.list(&["bin", "ls"]).iter().map(read).collect()
    }

    /// Kills all of this world's processes at one moment, as a power cut would.
    pub fn reboot(&self) {
        let ours: Vec<_> = self.processes("").into_iter().map(|(pid, _)| pid).collect();
        for kind in [Signal::STOP, Signal::KILL] {
            ours.iter().for_each(|pid| signal(*pid, kind));
        }
        until("every process to die", || !ours.iter().any(|pid| is_alive(*pid)));
    }
}
