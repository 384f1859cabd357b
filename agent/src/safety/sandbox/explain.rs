//! Working out from a failed command's words whether the sandbox was in its way.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::network::{target_of, urls_in};
use super::{Access, Confinement, expand};
use crate::access::Grant;

const MAX_OBSTACLES: usize = 4;
/// How programs say that they could not write, and that they could not find or open. In lower case.
const NOT_WRITABLE: &[&str] =
    &["read-only file system", "erofs", "resource busy", "ebusy", "operation not permitted", "os error 30"];
const NOT_THERE: &[&str] = &[
    "no such file",
    "enoent",
    "not found",
    "not exist",
    "cannot find",
    "cannot open",
    "can't open",
    "could not open",
    "cannot connect",
    "could not connect",
    "permission denied",
    "does not appear to be",
];
/// A hidden folder looks missing also to a program that wants to write in it.
const CREATING: &[&str] =
    &["cannot create", "cannot touch", "could not create", "failed to create", "unable to create"];
const NOT_LOGGED_IN: &[&str] =
    &["401", "403", "unauthorized", "eneedauth", "authentication", "no token found", "user for "];
/// How programs say that they lack what one of the withheld variables leads to.
const NEEDS_CHANNEL: &[(&str, &str)] = &[
    ("your authentication agent", "SSH_AUTH_SOCK"),
    ("permission denied (publickey", "SSH_AUTH_SOCK"),
    ("docker daemon", "DOCKER_HOST"),
];

/// Something that was out of a command's reach.
#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    /// As in "read".
    pub action: &'static str,
    pub subject: String,
    /// A sentence, for the model and the person.
    pub why: String,
    pub grants: Vec<Grant>,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split(|it: char| it.is_whitespace() || "\"'`‘’“”<>()[]{},;=|&".contains(it));
    pieces
        .map(|word| word.trim_start_matches("unix://").trim_end_matches([':', '.', '?']))
        .filter(|word| !word.is_empty())
}

fn has_any(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}

impl Confinement {
    /// `variables` are the session's, before any was withheld.
    pub fn obstacles(&self, command: &str, output: &str, cwd: &Path, variables: &super::Env) -> Vec<Obstacle> {
        let home = self.env.get("HOME").map(Path::new);
        let locate = |word: &str| expand(&word.replacen("$HOME", "~", 1), home, cwd);
        let mut found = Vec::new();
        for line in output.lines() {
            let lower = line.to_lowercase();
            let is_write = has_any(&lower, NOT_WRITABLE) || has_any(&lower, CREATING) && has_any(&lower, NOT_THERE);
            if is_write || has_any(&lower, NOT_THERE) {
                // The first word is mostly the program's own name.
                let paths = words(line).skip(1).filter(|word| word.contains(['/', '.']) && !word.contains("://"));
                found.extend(paths.filter_map(|word| self.obstacle_at(&locate(word), is_write)));
            }
        }
        // Many programs do not say which file they missed.
        let named = words(command)
            .filter(|word| word.starts_with(['/', '~']) || word.starts_with("..") || word.starts_with("$HOME"));
        if found.is_empty() {
            found.extend(named.filter_map(|word| self.obstacle_at(&locate(word), false)));
        }
        found.extend(self.missing_variables(command, output, variables));
        found.extend(self.missing_logins(output));
        let mut distinct: Vec<Obstacle> = Vec::new();
        for obstacle in found {
            if distinct.len() < MAX_OBSTACLES && !distinct.contains(&obstacle) {
                distinct.push(obstacle);
            }
        }
        distinct
    }

    fn obstacle_at(&self, path: &Path, is_write: bool) -> Option<Obstacle> {
        let real = crate::place::resolve(Path::new("/"), path).ok()?;
        if self.is_ours(&real) && self.access(&real) == Access::Hidden
            || ["/proc", "/dev", "/sys"].iter().any(|it| real.starts_with(it))
        {
            return None;
        }
        let obstacle = |action, path: &Path, why: &str, grant: fn(PathBuf) -> Grant| {
            let subject = path.display().to_string();
            let is_too_wide = super::home_folder(&self.env).is_some_and(|home| home.starts_with(path));
            let grants = if is_too_wide { Vec::new() } else { vec![grant(path.into())] };
            Obstacle { action, why: format!("{subject} {why}"), subject, grants }
        };
        let is_socket = real.metadata().is_ok_and(|found| found.file_type().is_socket());
        if is_socket && self.access(&real) != Access::Write && !self.open_sockets.contains(&real) {
            return Some(obstacle("use the socket", &real, "is a socket outside the sandbox", Grant::Readable));
        }
        if is_write && self.is_guarded(&real) && real.exists() {
            let why = "makes other programs run things, so only the user can let it be changed; a file tool asks them";
            return Some(obstacle("write", &real, why, Grant::Writable));
        }
        if is_write && self.access(&real) != Access::Write && !self.layers.keys().any(|layer| real.starts_with(layer)) {
            // For something new, the highest folder that would have to be made.
            let top = real.ancestors().take_while(|it| !it.exists()).last().unwrap_or(&real);
            let wanted =
                if top.exists() || top != real { top } else { top.parent().filter(|it| it.exists()).unwrap_or(top) };
            let is_read_only_project =
                self.project.as_ref().is_some_and(|it| real.starts_with(it) && self.access(it) == Access::Read);
            return (!is_read_only_project)
                .then(|| obstacle("write", wanted, "is read-only in the sandbox", Grant::Writable));
        }
        let is_hidden = self.is_out_of_sight(&real)
            && real.exists()
            && !(self.access(&real) > Access::Hidden && self.on_host(&real).exists());
        is_hidden.then(|| obstacle("read", &real, "exists, but the sandbox hides it", Grant::Readable))
    }

    fn missing_variables(&self, command: &str, output: &str, variables: &super::Env) -> Vec<Obstacle> {
        let lower = output.to_lowercase();
        let is_named = |name: &str| {
            [command, output]
                .iter()
                .any(|text| text.split(|it: char| !it.is_alphanumeric() && it != '_').any(|word| word == name))
                || NEEDS_CHANNEL.iter().any(|(sign, channel)| *channel == name && lower.contains(sign))
        };
        let obstacle = |name: &String| {
            let socket = variables
                .get(name)
                .and_then(|value| Path::new(value.trim_start_matches("unix://")).canonicalize().ok());
            let socket = socket.filter(|path| path.metadata().is_ok_and(|found| found.file_type().is_socket()));
            Obstacle {
                action: "be given the variable",
                subject: socket
                    .iter()
                    .fold(name.clone(), |name, socket| format!("{name}, with the socket {}", socket.display())),
                why: format!("{name} is set, but the sandbox withholds it"),
                grants: [Grant::Variable(name.clone())].into_iter().chain(socket.map(Grant::Readable)).collect(),
            }
        };
        self.withheld.iter().filter(|name| is_named(name)).map(obstacle).collect()
    }

    fn missing_logins(&self, output: &str) -> Vec<Obstacle> {
        if !has_any(&output.to_lowercase(), NOT_LOGGED_IN) {
            return Vec::new();
        }
        let hosts: Vec<_> =
            urls_in(output).filter_map(|url| Some(url::Url::parse(url).ok()?.host_str()?.to_owned())).collect();
        let is_meant = |path: &Path, text: &str| {
            let tool = ["cargo", "poetry", "npm", "pip"].into_iter().find(|tool| path.to_string_lossy().contains(tool));
            hosts.iter().any(|host| text.contains(host))
                || urls_in(text).filter_map(target_of).any(|it| output.contains(&it.host))
                || tool.is_some_and(|tool| output.contains(tool))
        };
        let obstacle = |(path, text): &(PathBuf, String)| {
            let variables = self.withheld.iter().filter(|name| text.contains(*name)).cloned().map(Grant::Variable);
            Obstacle {
                action: "use your registry's login in",
                subject: path.display().to_string(),
                why: format!("the sandbox leaves the logins out of {}", path.display()),
                grants: [Grant::Readable(path.clone())].into_iter().chain(variables).collect(),
            }
        };
        let mut found: Vec<_> =
            self.withheld_logins.iter().filter(|(path, text)| is_meant(path, text)).map(obstacle).collect();
        for name in self
            .withheld
            .iter()
            .filter(|name| self.env.get(*name).is_some_and(|url| hosts.iter().any(|it| url.contains(it))))
        {
            let why = format!("the sandbox leaves the login out of {name}");
            found.push(Obstacle {
                action: "use your registry's login in",
                subject: name.clone(),
                why,
                grants: vec![Grant::Variable(name.clone())],
            });
        }
        found
    }
}
