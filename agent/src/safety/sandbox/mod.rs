//! What an agent's commands can reach. One map of paths serves bubblewrap, Seatbelt, containers and the file tools.

mod bubblewrap;
mod build;
mod config;
pub mod container;
mod explain;
mod git;
mod git_config;
mod git_settings;
pub mod guarded;
mod home;
mod programs;
mod remotes;
mod seatbelt;
mod surveys;
mod tool_settings;
mod variables;
mod writable;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use ws_pty::relay::Door;
use ws_pty::sandbox::{Layer, Network, View};
use ws_sys::paths::Canonical;
use ws_sys::{System, files, processes};

pub use self::config::{ConfinementInputs, Folders, Isolation, SandboxConfig};
pub use self::explain::Obstacle;
pub use self::git::{REAL_REPOSITORY, Repository};
pub use self::remotes::Remotes;
pub use self::surveys::ConfinementCache;
pub use self::variables::withheld_from;
use self::writable::Writable;
pub use self::writable::trusted_path;
pub use super::Env;
pub(crate) use super::locate::expand;
pub use super::locate::find_program;
use crate::files::paths;
use ws_log::place::Place;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Hidden,
    Read,
    Write,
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
    /// Whether one folder can be shown in the place of another, which only a sandbox on Linux can do.
    has_mounts: bool,
    /// This folder appears as `/tmp`, except on macOS.
    temp: PathBuf,
    caches: PathBuf,
    generated: PathBuf,
    /// `ws`'s own folders.
    ws_folders: Vec<PathBuf>,
    project: Option<PathBuf>,
    writable: Writable,
    pub network: Network,
    /// Seatbelt lets a command connect to these ports.
    loopback_ports: Vec<u16>,
    pub env: Env,
    /// The names of the variables that commands go without, or get without a login.
    withheld: Vec<String>,
    withheld_logins: Vec<WithheldLogins>,
    /// The names of git's filters. In here a filter can fail where the person's works, which git would pass over.
    pub git_filters: BTreeSet<String>,
    /// These configs are read-only, and git may still ask to change them.
    pub git_configs: Vec<PathBuf>,
    /// Files and folders of the project that git would run or obey, beyond those known by their names.
    pub run_by_git: Vec<PathBuf>,
    pub remotes: Remotes,
    /// The files that git's settings came from, and those that they name.
    git_sources: Vec<PathBuf>,
    /// The folders of the session's `PATH` that no agent can write to.
    trusted_path: Vec<PathBuf>,
    /// The path of `bwrap`, if it is installed.
    pub bubblewrap: Option<String>,
    known_view: Arc<Mutex<Option<bubblewrap::KnownView>>>,
}

/// A settings file that commands get without its logins.
#[derive(Clone, Debug)]
struct WithheldLogins {
    path: PathBuf,
    real_text: String,
}

/// The folder from which the config's relative paths start.
fn base_folder(place: &Place) -> &Path {
    place.project.as_deref().unwrap_or(&place.cwd)
}

fn is_socket(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| files::is_socket(&metadata))
}

impl Confinement {
    /// Sets the access to where `path` really is. It does nothing for a path that does not exist.
    pub fn grant(&mut self, path: impl AsRef<Path>, access: Access) {
        if let Ok(real) = path.as_ref().canonical() {
            self.paths.insert(real, access);
        }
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
        // The whole folder is shown, since an upgrade replaces the file in it.
        if let Some(folder) = Door::program(door).read_link()?.parent() {
            self.grant(folder, Access::Read);
        }
        let program = processes::installed_executable()?;
        if self.is_out_of_sight(&program) {
            self.grant(program, Access::Read);
        }
        Ok(())
    }

    /// Makes a file with this text that commands cannot change.
    ///
    /// The text's hash is in its name, since running commands may still have another.
    fn generated_file(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path =
            self.generated.join(format!("{}-{:.16}", name.trim_start_matches('.'), crate::sha256(text.as_bytes())));
        if !path.metadata().is_ok_and(|found| found.len() == text.len() as u64) {
            files::write_atomically(&path, text.as_bytes())?;
        }
        Ok(path)
    }

    /// Makes a writable path read-only, and pins the folders above it so that it cannot be moved aside.
    ///
    /// Returns where it really is, if it was writable.
    fn protect(&mut self, path: &Path) -> Option<PathBuf> {
        let real = path.canonical().ok()?;
        if !self.is_shared(&real) || self.access(&real) != Access::Write {
            return None;
        }
        // Where another folder stands in for the host's, a pin would let the host's through.
        if self.on_host(&real) == real {
            for folder in real.ancestors().skip(1) {
                if self.paths.contains_key(folder) {
                    break;
                }
                self.paths.insert(folder.into(), Access::Write);
            }
        }
        self.paths.insert(real.clone(), Access::Read);
        Some(real)
    }

    /// Leaves only the temporary folder and the caches writable.
    pub fn make_project_read_only(&mut self) {
        let repository = self.project.as_deref().and_then(Repository::of).map(|repository| repository.common);
        let configured = self.writable.folders.iter().filter_map(|folder| folder.canonical().ok());
        let tops: Vec<_> = configured.chain(repository).collect();
        for (path, access) in &mut self.paths {
            if *access == Access::Write && path != Path::new("/tmp") && tops.iter().any(|top| path.starts_with(top)) {
                *access = Access::Read;
            }
        }
        // The copies that this came from keep their own last view.
        self.known_view = Arc::default();
    }

    /// Whether only the person's approval can let a path be changed, although it is in the project.
    pub fn is_guarded(&self, path: &Path) -> bool {
        let in_project = self.project.as_ref().and_then(|project| path.strip_prefix(project).ok());
        let is_run_by_git = self.run_by_git.iter().any(|top| path.starts_with(top));
        let is_unguarded = self.unguarded().any(|top| path.starts_with(top));
        (in_project.is_some_and(guarded::needs_approval) || is_run_by_git) && !is_unguarded
    }

    /// The parts of the project that the person has made writable by name.
    pub fn unguarded(&self) -> impl Iterator<Item = &PathBuf> {
        let is_part = |path: &&PathBuf| {
            self.project.as_ref().is_some_and(|project| path.starts_with(project) && *path != project)
        };
        self.writable.folders.iter().filter(is_part)
    }

    /// The parts of the project and its repository in which no command can write anything.
    pub fn read_only_parts(&self) -> Vec<PathBuf> {
        let repository = self.project.as_deref().and_then(Repository::of).map(|repository| repository.common);
        let is_inside = |path: &Path| self.project.iter().chain(&repository).any(|top| path.starts_with(top));
        let has_nothing_writable =
            |path: &Path| self.paths.iter().all(|(below, access)| *access != Access::Write || !below.starts_with(path));
        self.paths.keys().filter(|path| is_inside(path) && has_nothing_writable(path)).cloned().collect()
    }

    /// Finds the entry of `paths` that decides for `path`.
    fn deciding_entry<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.ancestors().find(|folder| self.paths.contains_key(*folder))
    }

    pub fn access(&self, path: &Path) -> Access {
        let Some(entry) = self.deciding_entry(path) else { return Access::Hidden };
        // The file tools run in the server, whose /proc and /dev are not the sandbox's.
        if entry.parent().is_none() && (path.starts_with("/proc") || path.starts_with("/dev")) {
            return Access::Hidden;
        }
        if !self.is_shared(path) && self.scaffolds().any(|scaffold| path.starts_with(&scaffold)) {
            return Access::Hidden;
        }
        self.paths[entry]
    }

    /// Whether `path` is anywhere but in the sandbox's private `/tmp`.
    fn is_shared(&self, path: &Path) -> bool {
        System::is_macos() || self.deciding_entry(path) != Some(Path::new("/tmp"))
    }

    /// Whether commands do not see what the host has at `path`.
    fn is_out_of_sight(&self, path: &Path) -> bool {
        let has_stand_in = self.deciding_entry(path).is_some_and(|entry| self.sources.contains_key(entry));
        has_stand_in || !self.is_shared(path) || self.access(path) == Access::Hidden
    }

    fn is_in_ws_folder(&self, path: &Path) -> bool {
        self.ws_folders.iter().any(|folder| path.starts_with(folder))
    }

    /// The folders in `/tmp` that only lead to something mounted below them.
    fn scaffolds(&self) -> impl Iterator<Item = PathBuf> {
        let first_step = |path: &PathBuf| Some(Path::new("/tmp").join(path.strip_prefix("/tmp").ok()?.iter().next()?));
        self.paths.keys().filter_map(first_step).filter(|folder| !self.paths.contains_key(folder))
    }

    /// The host's path for one that the sandbox sees.
    pub fn on_host(&self, path: &Path) -> PathBuf {
        let Some(entry) = self.deciding_entry(path) else { return path.into() };
        // `join` would put a slash after a file that is itself the entry.
        let moved_to = |top: &Path| -> PathBuf { top.iter().chain(path.iter().skip(entry.iter().count())).collect() };
        if let Some(source) = self.sources.get(entry) {
            return moved_to(source);
        }
        if let Some(layer) = self.layers.get(entry) {
            let changed = moved_to(&layer.changes);
            let is_commands_own = changed.symlink_metadata().is_ok_and(|found| !found.is_dir() || !path.exists());
            return if is_commands_own { changed } else { path.into() };
        }
        if !self.is_shared(path)
            && self.access(path) == Access::Write
            && let Ok(rest) = path.strip_prefix("/tmp")
        {
            return self.temp.join(rest);
        }
        path.into()
    }

    pub(crate) fn resolve(&self, cwd: &Path, path: &Path) -> std::io::Result<PathBuf> {
        paths::resolve_with(cwd, path, |path| self.on_host(path))
    }

    /// Finds a program that runs outside the sandbox, and so must not come from where an agent can write.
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

    /// Where to start what [`Self::wrap`] returns. Bubblewrap changes folder itself, and must not start among an
    /// agent's files: an empty entry in `LD_LIBRARY_PATH` would have it load a library from there.
    pub fn starting_folder(cwd: &Path) -> &Path {
        if System::is_macos() { cwd } else { Path::new("/") }
    }

    /// The command line that runs `argv` in a sandbox of its own. It needs [`Self::env`], and [`ws_pty::confine::prepare`].
    pub fn wrap(&self, argv: Vec<String>, cwd: &Path) -> Result<Vec<String>> {
        let wrapper = if System::is_macos() { seatbelt::arguments(self) } else { bubblewrap::arguments(self, cwd)? };
        Ok([wrapper, argv].concat())
    }
}
