//! Working out from a failed command's words whether the sandbox was in its way.

use std::path::{Path, PathBuf};

use ws_sys::paths::Canonical;

use super::{Access, Confinement, WithheldLogins, is_socket};
use crate::safety::Env;
use crate::safety::locate::{expand, home_folder};
use crate::safety::network::{target_of, urls_in};
use ws_log::access::Grant;

const MAX_OBSTACLES: usize = 4;
/// How programs say that they could not write. These texts, and those below, are in lower case.
const NOT_WRITABLE: &[&str] =
    &["read-only file system", "erofs", "resource busy", "ebusy", "operation not permitted", "os error 30"];
/// How programs say that they could not find or open something.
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
const NEEDS_CHANNEL: &[MissingChannel] = &[
    MissingChannel { message: "your authentication agent", variable: "SSH_AUTH_SOCK" },
    MissingChannel { message: "permission denied (publickey", variable: "SSH_AUTH_SOCK" },
    MissingChannel { message: "docker daemon", variable: "DOCKER_HOST" },
];
const USE_LOGIN: &str = "use your registry's login in";

/// How a program says that it lacks what one of the withheld variables leads to.
struct MissingChannel {
    message: &'static str,
    variable: &'static str,
}

/// What a command tried to do with a path.
#[derive(Clone, Copy, PartialEq)]
enum Attempt {
    Read,
    Write,
}

/// Something that was out of a command's reach.
#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    /// What the command wanted to do, such as "read".
    pub action: &'static str,
    pub subject: String,
    /// The model and the person both read this sentence.
    pub why: String,
    pub grants: Vec<Grant>,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split(|character: char| character.is_whitespace() || "\"'`‘’“”<>()[]{},;=|&".contains(character));
    pieces
        .map(|word| word.trim_start_matches("unix://").trim_end_matches([':', '.', '?']))
        .filter(|word| !word.is_empty())
}

fn has_any(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}

/// Tells whether a line of output is about a path that could not be used, and for what.
fn failed_attempt(line: &str) -> Option<Attempt> {
    let line = line.to_lowercase();
    let is_missing = has_any(&line, NOT_THERE);
    if has_any(&line, NOT_WRITABLE) || (is_missing && has_any(&line, CREATING)) {
        Some(Attempt::Write)
    } else if is_missing {
        Some(Attempt::Read)
    } else {
        None
    }
}

/// Chooses what to make writable so that `path` can be written.
fn path_to_grant(path: &Path) -> &Path {
    let Some(highest_missing) = path.ancestors().take_while(|folder| !folder.exists()).last() else { return path };
    // One new file in a folder that exists needs that folder.
    if highest_missing == path { path.parent().unwrap_or(path) } else { highest_missing }
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|character: char| !character.is_alphanumeric() && character != '_').any(|found| found == word)
}

/// A variable that leads to a socket is of no use without that socket.
fn variable_obstacle(name: &str, variables: &Env) -> Obstacle {
    let mut subject = name.to_owned();
    let mut grants = vec![Grant::Variable(name.into())];
    if let Some(value) = variables.get(name)
        && let Ok(path) = Path::new(value.trim_start_matches("unix://")).canonical()
        && is_socket(&path)
    {
        subject += &format!(", with the socket {}", path.display());
        grants.push(Grant::Readable(path));
    }
    let why = format!("{name} is set, but the sandbox withholds it");
    Obstacle { action: "be given the variable", subject, why, grants }
}

impl WithheldLogins {
    /// Tells whether a refused login in `output`, which names `hosts`, may be one of these.
    fn may_explain(&self, output: &str, hosts: &[String]) -> bool {
        let path = self.path.to_string_lossy();
        let tool = ["cargo", "poetry", "npm", "pip"].into_iter().find(|tool| path.contains(tool));
        hosts.iter().any(|host| self.real_text.contains(host))
            || urls_in(&self.real_text).filter_map(target_of).any(|target| output.contains(&target.host))
            || tool.is_some_and(|tool| output.contains(tool))
    }
}

impl Confinement {
    /// `variables` are the session's, before any was withheld.
    pub fn obstacles(&self, command: &str, output: &str, cwd: &Path, variables: &Env) -> Vec<Obstacle> {
        let home = self.env.get("HOME").map(Path::new);
        let locate = |word: &str| expand(&word.replacen("$HOME", "~", 1), home, cwd);
        let mut found = Vec::new();
        for line in output.lines() {
            let Some(attempt) = failed_attempt(line) else { continue };
            // The first word is mostly the program's own name.
            let paths = words(line).skip(1).filter(|word| word.contains(['/', '.']) && !word.contains("://"));
            found.extend(paths.filter_map(|word| self.obstacle_at(&locate(word), attempt)));
        }
        // Many programs do not say which file they missed.
        let named = words(command)
            .filter(|word| word.starts_with(['/', '~']) || word.starts_with("..") || word.starts_with("$HOME"));
        if found.is_empty() {
            found.extend(named.filter_map(|word| self.obstacle_at(&locate(word), Attempt::Read)));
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

    fn obstacle_at(&self, path: &Path, attempt: Attempt) -> Option<Obstacle> {
        let real = crate::files::paths::resolve(Path::new("/"), path).ok()?;
        let is_ws_state = self.is_in_ws_folder(&real) && self.access(&real) == Access::Hidden;
        if is_ws_state || ["/proc", "/dev", "/sys"].iter().any(|folder| real.starts_with(folder)) {
            return None;
        }
        let obstacle = |action, path: &Path, why: &str, grant: fn(PathBuf) -> Grant| {
            let subject = path.display().to_string();
            let is_too_wide = home_folder(&self.env).is_some_and(|home| home.starts_with(path));
            let grants = if is_too_wide { Vec::new() } else { vec![grant(path.into())] };
            Obstacle { action, why: format!("{subject} {why}"), subject, grants }
        };
        let is_write = attempt == Attempt::Write;
        if is_socket(&real) && self.access(&real) != Access::Write && !self.open_sockets.contains(&real) {
            return Some(obstacle("use the socket", &real, "is a socket outside the sandbox", Grant::Readable));
        }
        if is_write && self.is_guarded(&real) && real.exists() {
            let why = "makes other programs run things, so only the user can let it be changed; a file tool asks them";
            return Some(obstacle("write", &real, why, Grant::Writable));
        }
        if is_write && self.access(&real) != Access::Write && !self.layers.keys().any(|layer| real.starts_with(layer)) {
            let is_in_read_only_project = self
                .project
                .as_ref()
                .is_some_and(|project| real.starts_with(project) && self.access(project) == Access::Read);
            if is_in_read_only_project {
                return None;
            }
            return Some(obstacle("write", path_to_grant(&real), "is read-only in the sandbox", Grant::Writable));
        }
        let has_stand_in = self.access(&real) > Access::Hidden && self.on_host(&real).exists();
        if self.is_out_of_sight(&real) && real.exists() && !has_stand_in {
            return Some(obstacle("read", &real, "exists, but the sandbox hides it", Grant::Readable));
        }
        None
    }

    fn missing_variables(&self, command: &str, output: &str, variables: &Env) -> Vec<Obstacle> {
        let lower = output.to_lowercase();
        let mut found = Vec::new();
        for name in &self.withheld {
            let is_missed =
                NEEDS_CHANNEL.iter().any(|channel| channel.variable == name && lower.contains(channel.message));
            if is_missed || has_word(command, name) || has_word(output, name) {
                found.push(variable_obstacle(name, variables));
            }
        }
        found
    }

    fn missing_logins(&self, output: &str) -> Vec<Obstacle> {
        if !has_any(&output.to_lowercase(), NOT_LOGGED_IN) {
            return Vec::new();
        }
        let hosts: Vec<_> =
            urls_in(output).filter_map(|url| Some(url::Url::parse(url).ok()?.host_str()?.to_owned())).collect();
        let mut found = Vec::new();
        for file in self.withheld_logins.iter().filter(|file| file.may_explain(output, &hosts)) {
            let mut grants = vec![Grant::Readable(file.path.clone())];
            let named_in_file = self.withheld.iter().filter(|name| file.real_text.contains(*name));
            grants.extend(named_in_file.cloned().map(Grant::Variable));
            let subject = file.path.display().to_string();
            let why = format!("the sandbox leaves the logins out of {subject}");
            found.push(Obstacle { action: USE_LOGIN, subject, why, grants });
        }
        for name in &self.withheld {
            if self.env.get(name).is_some_and(|url| hosts.iter().any(|host| url.contains(host))) {
                let why = format!("the sandbox leaves the login out of {name}");
                let grants = vec![Grant::Variable(name.clone())];
                found.push(Obstacle { action: USE_LOGIN, subject: name.clone(), why, grants });
            }
        }
        found
    }
}
