//! What an agent's commands can reach. One map of paths serves bubblewrap, Seatbelt, containers and the file tools.

mod bubblewrap;
pub mod container;
mod explain;
mod git;
mod git_config;
mod git_settings;
pub mod guarded;
mod home;
pub mod network;
mod programs;
pub mod registries;
mod seatbelt;
mod surveys;
mod tool_settings;
pub mod transfer;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use ws_pty::sandbox::{Layer, Network, View};

pub use self::explain::Obstacle;
pub use self::git::{REAL_REPOSITORY, Repository};
use self::git_settings::GitSettings;
pub use self::git_settings::Remotes;
pub use self::surveys::Surveys;
pub use self::variables::withheld_from;
use crate::access::Grant;
use crate::place::{self, Place};

pub type Env = BTreeMap<String, String>;

/// Other people's homes, and the folders where agents, desktops and container engines keep their sockets.
const HIDDEN: &[&str] = &["/home", "/root", "/Users", "/run", "/var/run", "/var/tmp", "/var/snap", "/var/folders"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Hidden,
    Read,
    Write,
}

/// The `[sandbox]` table of the config.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    /// `true` opens the whole network, and `false` closes it. Without it, commands reach a list of hosts.
    pub network: Option<bool>,
    /// More hosts that commands may reach, such as `api.example.com` or `*.example.com`.
    pub hosts: Vec<String>,
    /// Ports of services on this machine's loopback that commands may reach.
    pub ports: Vec<u16>,
    /// More paths that commands may read, and sockets that they may use.
    pub readable: Vec<String>,
    /// More paths that commands may write.
    pub writable: Vec<String>,
    /// Variables to pass on although they look like secrets.
    pub env: Vec<String>,
}

impl SandboxConfig {
    /// Adds what a person has allowed for a session.
    pub fn allow(&mut self, grant: &Grant) {
        match grant {
            Grant::Host(host) => self.hosts.push(host.clone()),
            Grant::Port(port) => self.ports.push(*port),
            Grant::Readable(path) => self.readable.push(path.display().to_string()),
            Grant::Writable(path) => self.writable.push(path.display().to_string()),
            Grant::Variable(name) => self.env.push(name.clone()),
            Grant::Fetch(_) => {}
        }
    }
}

/// Folders of `ws`'s own.
#[derive(Clone, PartialEq)]
pub struct Folders {
    pub hidden: Vec<PathBuf>,
    /// The person's skills, whose scripts an agent may need to run.
    pub skills: Vec<PathBuf>,
    pub temp: PathBuf,
    /// One for each project, so that one project cannot poison another's downloads.
    pub caches: PathBuf,
    /// Holds the files that are made for the sandbox, such as its git config.
    pub generated: PathBuf,
    /// For a linked worktree: what stands in for the repository that it shares.
    pub private_git: Option<PathBuf>,
}

/// All that a confinement is made from.
#[derive(Clone, PartialEq)]
pub struct Premises {
    pub place: Place,
    pub holding: Holding,
    pub is_read_only: bool,
    pub env: Env,
    pub config: SandboxConfig,
    pub folders: Folders,
}

/// What holds the commands.
#[derive(Clone, Copy, PartialEq)]
pub enum Holding {
    Sandbox,
    Container,
}

#[derive(Clone, Debug)]
pub struct Confinement {
    /// The longest entry that a path starts with decides.
    paths: BTreeMap<PathBuf, Access>,
    /// The entries of `paths` that show something from another place on the host.
    sources: BTreeMap<PathBuf, PathBuf>,
    /// The entries of `paths` that commands see copy-on-write.
    layers: BTreeMap<PathBuf, Layer>,
    /// The person's links in hidden places, with their targets.
    links: BTreeMap<PathBuf, PathBuf>,
    open_sockets: BTreeSet<PathBuf>,
    /// Folders whose FIFOs lead to `ws`.
    doors: BTreeSet<PathBuf>,
    /// Appears as `/tmp`, except on macOS.
    temp: PathBuf,
    caches: PathBuf,
    generated: PathBuf,
    /// `ws`'s own folders.
    ours: Vec<PathBuf>,
    project: Option<PathBuf>,
    changeable: Changeable,
    pub network: Network,
    /// Those that Seatbelt lets a command connect to.
    loopback_ports: Vec<u16>,
    pub env: Env,
    /// The names of the variables that commands go without, or get without a login.
    withheld: Vec<String>,
    /// Settings files that commands get without their logins, each with its real text.
    withheld_logins: Vec<(PathBuf, String)>,
    /// The names of git's filters. In here a filter can fail where the person's works, which git would pass over.
    pub git_filters: BTreeSet<String>,
    /// Those that are read-only, and that git may still ask to change.
    pub git_configs: Vec<PathBuf>,
    /// Files and folders of the project that git would run or obey, beyond those known by their names.
    pub run_by_git: Vec<PathBuf>,
    pub remotes: Remotes,
    /// The files that git's settings came from, and those that they name.
    git_sources: Vec<PathBuf>,
    /// Those of the session's `PATH` that no agent can write to.
    trusted_path: Vec<PathBuf>,
    /// Where it is installed.
    pub bubblewrap: Option<String>,
    known_view: Arc<Mutex<Option<bubblewrap::KnownView>>>,
}

/// `~` is the home folder, and a relative path starts in `base`.
pub(crate) fn expand(text: &str, home: Option<&Path>, base: &Path) -> PathBuf {
    match (Path::new(text).strip_prefix("~"), home) {
        (Ok(rest), Some(home)) => home.join(rest),
        // `base` has no links in it, so a leading `..` can be taken at its word.
        _ => Path::new(text).iter().fold(base.into(), |path: PathBuf, part| match path.parent() {
            Some(parent) if part == ".." => parent.into(),
            _ => path.join(part),
        }),
    }
}

fn home_folder(env: &Env) -> Option<PathBuf> {
    env.get("HOME").and_then(|home| Path::new(home).canonicalize().ok()).filter(|home| home.parent().is_some())
}

/// The folders that an agent can write to.
#[derive(Clone, Debug)]
struct Changeable {
    folders: Vec<PathBuf>,
    home_project: Option<PathBuf>,
}

impl Changeable {
    fn new(place: &Place, env: &Env, config: &SandboxConfig) -> Self {
        let home = home_folder(env);
        let base = place.project.as_deref().unwrap_or(&place.cwd);
        let configured = config.writable.iter().map(|text| expand(text, home.as_deref(), base));
        Self {
            folders: place.project.iter().cloned().chain(configured).collect(),
            home_project: place.home_project().map(Into::into),
        }
    }

    /// An agent could have made a link of anything in these, and following it would show what is hidden.
    fn is_agents(&self, path: &Path) -> bool {
        self.folders.iter().chain(&self.home_project).any(|root| path.starts_with(root) && path != root)
            || !path.is_absolute()
    }

    fn is_safe(&self, path: &Path) -> bool {
        !self.is_agents(path)
            && !path.canonicalize().is_ok_and(|real| self.is_agents(&real) || self.folders.contains(&real))
    }
}

/// The folders of the session's `PATH` that no agent can write to, and then the system's.
pub fn trusted_path(place: &Place, env: &Env, config: &SandboxConfig) -> Vec<PathBuf> {
    let changeable = Changeable::new(place, env, config);
    let own = std::env::split_paths(env.get("PATH").map_or("", String::as_str)).filter(|it| changeable.is_safe(it));
    own.chain(["/usr/bin", "/bin"].map(PathBuf::from)).collect()
}

pub fn find_program(name: &str, folders: &[PathBuf]) -> Result<String> {
    let found = which::which_in(name, std::env::join_paths(folders).ok(), "/");
    Ok(found.ok().with_context(|| format!("{name} is not installed"))?.display().to_string())
}

impl Confinement {
    async fn new(premises: Premises, git_settings: &GitSettings) -> Result<Self> {
        let Premises { ref place, holding, is_read_only, env, ref config, folders } = premises;
        let Folders { hidden, skills, temp, caches, generated, private_git } = folders;
        ws_pty::doorbell::private_folder(&generated)?;
        let changeable = Changeable::new(place, &env, config);
        for folder in [&temp, &caches].into_iter().filter(|folder| !folder.is_dir()) {
            fs::create_dir_all(folder)?;
        }
        let trusted_path = trusted_path(place, &env, config);
        let mut own = Self {
            paths: BTreeMap::new(),
            sources: BTreeMap::new(),
            layers: BTreeMap::new(),
            links: BTreeMap::new(),
            open_sockets: BTreeSet::new(),
            doors: BTreeSet::new(),
            temp,
            caches,
            generated,
            ours: hidden,
            project: place.project.clone(),
            changeable: changeable.clone(),
            network: config.network(),
            loopback_ports: config.ports.clone(),
            withheld: Vec::new(),
            withheld_logins: Vec::new(),
            git_filters: BTreeSet::new(),
            git_configs: Vec::new(),
            run_by_git: Vec::new(),
            remotes: Remotes::default(),
            git_sources: Vec::new(),
            bubblewrap: find_program("bwrap", &trusted_path).ok(),
            trusted_path,
            known_view: Arc::default(),
            env,
        };
        own.hide_what_is_private();
        let to_change = if is_read_only { Access::Read } else { Access::Write };
        own.show_what_is_configured(place, config, &skills, to_change);
        own.share_repository(place, to_change, private_git);
        let has_mounts = cfg!(target_os = "linux") && holding == Holding::Sandbox;
        if has_mounts {
            own.show_tool_folders(&changeable)?;
        }
        if holding == Holding::Sandbox {
            for tool in home::read_only_tools(&own.env, has_mounts) {
                own.show_tool(&tool, &changeable);
            }
            own.show_path(&changeable);
            own.show_tool_settings(&changeable, has_mounts)?;
        }
        own.prepare_git_config(place, &changeable, git_settings).await?;
        own.withhold_variables(config);
        if !has_mounts {
            own.redirect_caches();
        }
        Ok(own)
    }

    fn hide_what_is_private(&mut self) {
        self.grant("/", Access::Read);
        let runtime = self.env.get("XDG_RUNTIME_DIR").map(PathBuf::from);
        let private = HIDDEN.iter().map(PathBuf::from).chain(home_folder(&self.env)).chain(runtime);
        for path in private.chain(self.ours.clone()).collect::<Vec<_>>() {
            self.grant(path, Access::Hidden);
        }
        if cfg!(target_os = "macos") {
            self.grant("/tmp", Access::Hidden);
            self.grant(self.temp.clone(), Access::Write);
        } else {
            self.grant("/tmp", Access::Write);
        }
    }

    /// The project, under any path that the person reached it by, and what the config adds.
    fn show_what_is_configured(
        &mut self,
        place: &Place,
        config: &SandboxConfig,
        skills: &[PathBuf],
        to_change: Access,
    ) {
        let home = home_folder(&self.env);
        let changeable = self.changeable.clone();
        let base = place.project.as_deref().unwrap_or(&place.cwd);
        let readable =
            config.readable.iter().map(|text| expand(text, home.as_deref(), base)).chain(skills.iter().cloned());
        let readable = readable.map(|path| (path, Access::Read));
        let writable = changeable.folders.iter().map(|path| (path.clone(), to_change));
        for (path, access) in readable.chain(writable).filter(|(path, _)| !changeable.is_agents(path)) {
            self.show_links(&path);
            self.grant(&path, access);
            if path.metadata().is_ok_and(|found| found.file_type().is_socket()) {
                self.open_sockets.extend(path.canonicalize());
            }
        }
        if let Some(project) = &place.project {
            self.grant(project, to_change);
        }
        for name in ["HOME", "PWD"] {
            let known_as = self.env.get(name).map(PathBuf::from).filter(|path| !changeable.is_agents(path));
            known_as.into_iter().for_each(|path| self.show_links(&path));
        }
    }

    /// Does nothing for a path that does not exist.
    pub fn grant(&mut self, path: impl AsRef<Path>, access: Access) {
        self.paths.extend(path.as_ref().canonicalize().ok().map(|real| (real, access)));
    }

    /// Shows the host's `source` at `path`.
    pub(crate) fn stand_in(&mut self, path: PathBuf, source: PathBuf, access: Access) {
        self.paths.insert(path.clone(), access);
        self.sources.insert(path, source);
    }

    /// Lets commands knock at one of `ws`'s doors, and run the links to `ws` that are in it.
    pub fn show_door(&mut self, door: &Path) -> Result<()> {
        self.grant(door, Access::Read);
        self.doors.insert(door.into());
        let program = ws_pty::installed_executable()?;
        if self.is_out_of_sight(&program) {
            self.grant(program, Access::Read);
        }
        Ok(())
    }

    /// A file with this text that commands cannot change. It is named by that, since running commands may still have another.
    fn generated_file(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path =
            self.generated.join(format!("{}-{:.16}", name.trim_start_matches('.'), crate::sha256(text.as_bytes())));
        if !path.metadata().is_ok_and(|found| found.len() == text.len() as u64) {
            ws_pty::write_atomically(&path, text.as_bytes())?;
        }
        Ok(path)
    }

    /// Makes a writable path read-only, and pins the folders above it so that it cannot be moved aside. Gives where it is.
    fn protect(&mut self, path: &Path) -> Option<PathBuf> {
        let real =
            path.canonicalize().ok().filter(|real| self.is_shared(real) && self.access(real) == Access::Write)?;
        let above: Vec<_> = real.ancestors().skip(1).take_while(|folder| !self.paths.contains_key(*folder)).collect();
        // Where another folder stands in for the host's, a pin would let the host's through.
        if self.on_host(&real) == real {
            self.paths.extend(above.into_iter().map(|folder| (folder.into(), Access::Write)));
        }
        self.paths.insert(real.clone(), Access::Read);
        Some(real)
    }

    /// Whether only the person's word can let it be changed, although it is in the project.
    pub fn is_guarded(&self, path: &Path) -> bool {
        let is_named =
            self.project.as_ref().and_then(|it| path.strip_prefix(it).ok()).is_some_and(guarded::needs_persons_word);
        (is_named || self.run_by_git.iter().any(|it| path.starts_with(it)))
            && !self.unguarded().any(|it| path.starts_with(it))
    }

    /// The parts of the project that the person has made writable by name.
    pub fn unguarded(&self) -> impl Iterator<Item = &PathBuf> {
        let is_part = |path: &&PathBuf| self.project.as_ref().is_some_and(|it| path.starts_with(it) && *path != it);
        self.changeable.folders.iter().filter(is_part)
    }

    /// The parts of the project and its repository in which no command can write anything.
    pub fn read_only_parts(&self) -> Vec<PathBuf> {
        let repository = self.project.as_deref().and_then(Repository::of).map(|repository| repository.common);
        let is_inside = |path: &Path| self.project.iter().chain(&repository).any(|top| path.starts_with(top));
        let is_shut =
            |path: &Path| self.paths.iter().all(|(below, access)| *access != Access::Write || !below.starts_with(path));
        self.paths.keys().filter(|path| is_inside(path) && is_shut(path)).cloned().collect()
    }

    fn entry(&self, path: &Path) -> Option<(&PathBuf, &Access)> {
        path.ancestors().find_map(|folder| self.paths.get_key_value(folder))
    }

    pub fn access(&self, path: &Path) -> Access {
        // The file tools run in the server, whose /proc and /dev are not the sandbox's.
        let is_of_processes = ["/proc", "/dev"].iter().any(|folder| path.starts_with(folder));
        match self.entry(path) {
            Some((entry, _)) if is_of_processes && entry.parent().is_none() => Access::Hidden,
            _ if !self.is_shared(path) && self.scaffolds().any(|scaffold| path.starts_with(&scaffold)) => {
                Access::Hidden
            }
            entry => entry.map_or(Access::Hidden, |(_, access)| *access),
        }
    }

    /// Whether `path` is anywhere but in the sandbox's private `/tmp`.
    fn is_shared(&self, path: &Path) -> bool {
        cfg!(target_os = "macos") || self.entry(path).is_none_or(|(entry, _)| entry != Path::new("/tmp"))
    }

    /// Whether commands do not see what the host has at `path`.
    fn is_out_of_sight(&self, path: &Path) -> bool {
        let has_stand_in = self.entry(path).is_some_and(|(entry, _)| self.sources.contains_key(entry));
        has_stand_in || !self.is_shared(path) || self.access(path) == Access::Hidden
    }

    fn is_ours(&self, path: &Path) -> bool {
        self.ours.iter().any(|folder| path.starts_with(folder))
    }

    /// The folders in `/tmp` that only lead to something mounted below them.
    fn scaffolds(&self) -> impl Iterator<Item = PathBuf> {
        let first_step = |path: &PathBuf| Some(Path::new("/tmp").join(path.strip_prefix("/tmp").ok()?.iter().next()?));
        self.paths.keys().filter_map(first_step).filter(|folder| !self.paths.contains_key(folder))
    }

    /// The host's path for one that the sandbox sees.
    pub fn on_host(&self, path: &Path) -> PathBuf {
        let entry = self.entry(path).map(|(entry, _)| entry);
        let below = |top: &Path| -> PathBuf {
            top.iter().chain(path.iter().skip(entry.map_or(0, |it| it.iter().count()))).collect()
        };
        if let Some(source) = entry.and_then(|entry| self.sources.get(entry)) {
            return below(source);
        }
        if let Some(changed) = entry.and_then(|entry| self.layers.get(entry)).map(|layer| below(&layer.changes)) {
            let is_commands_own = changed.symlink_metadata().is_ok_and(|found| !found.is_dir() || !path.exists());
            return if is_commands_own { changed } else { path.into() };
        }
        let is_private = !self.is_shared(path) && self.access(path) == Access::Write;
        path.strip_prefix("/tmp").ok().filter(|_| is_private).map_or_else(|| path.into(), |rest| self.temp.join(rest))
    }

    pub(crate) fn resolve(&self, cwd: &Path, path: &Path) -> std::io::Result<PathBuf> {
        place::resolve_with(cwd, path, |path| self.on_host(path))
    }

    /// A program that runs outside the sandbox, and so must not come from where an agent can write.
    pub fn find_program(&self, name: &str) -> Result<String> {
        find_program(name, &self.trusted_path)
    }

    /// The folder that the sandboxes of one project share.
    pub fn caches(&self) -> &Path {
        &self.caches
    }

    /// What a command that joins a sandbox sees.
    pub fn view(&self) -> Result<View> {
        bubblewrap::view(self)
    }

    /// Where to start what [`Self::wrap`] gives. Bubblewrap changes folder itself, and must not start among an
    /// agent's files: an empty entry in `LD_LIBRARY_PATH` would have it load a library from there.
    pub fn starting_folder(cwd: &Path) -> &Path {
        if cfg!(target_os = "macos") { cwd } else { Path::new("/") }
    }

    /// The command line that runs `argv` in a sandbox of its own. It needs [`Self::env`], and [`ws_pty::confine::prepare`].
    pub fn wrap(&self, argv: Vec<String>, cwd: &Path) -> Result<Vec<String>> {
        let wrapper =
            if cfg!(target_os = "macos") { seatbelt::arguments(self) } else { bubblewrap::arguments(self, cwd)? };
        Ok([wrapper, argv].concat())
    }
}
