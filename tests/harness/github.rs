//! A remote on GitHub for the real `gh`, with no network. `github.py` says how it behaves.

use std::path::PathBuf;
use std::process::{Child, Stdio};

use super::{PYTHON, Value, World, until};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/harness/github.py");
const SCHEMA: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/target/github/node_modules/@octokit/graphql-schema/schema.graphql");

pub struct GitHub {
    server: Child,
    folder: PathBuf,
}

impl GitHub {
    /// Makes it the `origin` of the world's repository, and pushes `main`.
    pub fn new(world: &mut World) -> Self {
        let folder = world.root.join("github");
        let path = folder.display();
        world.sh(&format!(
            "git init -qb main --bare {path}/app.git; git remote add origin git@github.com:me/app.git
             git config --global url.{path}/app.git.insteadOf git@github.com:me/app.git; git push -q origin main"
        ));
        world.write("../home/.config/gh/config.yml", format!("version: '1'\nhttp_unix_socket: {path}/socket\n"));
        world.set("GH_TOKEN", "dummy-token");
        let server =
            world.program(PYTHON, &[SCRIPT, &path.to_string(), SCHEMA]).stderr(Stdio::inherit()).spawn().unwrap();
        until("GitHub to listen", || folder.join("socket").exists());
        Self { server, folder }
    }

    pub fn pulls(&self) -> Value {
        serde_json::from_str(&std::fs::read_to_string(self.folder.join("pulls.json")).unwrap_or("[]".into())).unwrap()
    }

    pub fn change(&self, change: impl FnOnce(&mut Value)) {
        let mut pulls = self.pulls();
        change(&mut pulls);
        std::fs::write(self.folder.join("changed"), pulls.to_string()).unwrap();
        std::fs::rename(self.folder.join("changed"), self.folder.join("pulls.json")).unwrap();
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}
