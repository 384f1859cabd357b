//! What an agent's commands can reach. One map of paths serves bubblewrap, Seatbelt, containers and the file tools.

mod bubblewrap;
pub mod container;
mod git;
mod git_config;
mod git_settings;
mod home;
mod seatbelt;
mod secrets;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::git::{REAL_REPOSITORY, Repository};
pub use self::git_settings::GitSettings;
use crate::place::{self, Place};

pub type Env = BTreeMap<String, String>;

/// The project's files that tell `ws` and its agents what to do.
pub const PROJECT_SETTINGS: &[&str] = &[".agents", ".mcp.json", "AGENTS.md", "CLAUDE.md"];
/// Other people's homes, and the folders where agents, desktops and container engines keep their sockets.
const HIDDEN: &[&str] = &["/home", "/root", "/Users", "/run", "/var/run", "/var/tmp", "/var/snap", "/var/folders"];
/// Where each tool is told to keep what it downloads.
const CACHES: &[(&str, &str)] = &[
    ("XDG_CACHE_HOME", "cache"),
    ("XDG_DATA_HOME", "data"),
    ("XDG_STATE_HOME", "state"),
    ("CARGO_HOME", "cargo"),
    ("npm_config_cache", "npm"),
    ("YARN_GLOBAL_FOLDER", "yarn"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("GOPATH", "go"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("GOCACHE", "go-build"),
    ("GRADLE_USER_HOME", "gradle"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Hidden,
    Read,
    Write,
}

/// The `[sandbox]` table of the config.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    /// `false` turns the network off.
    pub network: Option<bool>,
    /// More paths that commands may read.
    pub readable: Vec<String>,
    /// More paths that commands may write.
    pub writable: Vec<String>,
    /// Variables to pass on although they look like secrets.
    pub env: Vec<String>,
}

/// Folders of `ws`'s own.
pub struct Folders {
    pub hidden: Vec<PathBuf>,
    /// The person's skills, whose scripts an agent may need to run.
    pub skills: Vec<PathBuf>,
    pub temp: PathBuf,
    /// One for each project, so that one project cannot poison another's downloads.
    pub caches: PathBuf,
    /// Holds the git configs that are made for the sandbox.
    pub git_config: PathBuf,
    /// For a linked worktree: what stands in for the repository that it shares.
    pub private_git: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Confinement {
    /// The longest entry that a path starts with decides.
    paths: BTreeMap<PathBuf, Access>,
    /// The entries of `paths` that show something from another place on the host.
    sources: BTreeMap<PathBuf, PathBuf>,
    /// Appears as `/tmp`, except on macOS.
    temp: PathBuf,
    caches: PathBuf,
    git_config: PathBuf,
    pub has_network: bool,
    pub env: Env,
    /// The names of git's filters. In here a filter can fail where the person's works, which git would pass over.
    pub git_filters: BTreeSet<String>,
    /// Those of the session's `PATH` that no agent can write to.
    trusted_path: Vec<PathBuf>,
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
struct Changeable<'a> {
    folders: Vec<PathBuf>,
    home_project: Option<&'a Path>,
}

impl<'a> Changeable<'a> {
    fn new(place: &'a Place, env: &Env, config: &SandboxConfig) -> Self {
        let home = home_folder(env);
        let base = place.project.as_deref().unwrap_or(&place.cwd);
        let configured = config.writable.iter().map(|text| expand(text, home.as_deref(), base));
        Self { folders: place.project.iter().cloned().chain(configured).collect(), home_project: place.home_project() }
    }

    /// An agent could have made a link of anything in these, and following it would show what is hidden.
    fn is_agents(&self, path: &Path) -> bool {
        let mut roots = self.folders.iter().map(PathBuf::as_path).chain(self.home_project);
        roots.any(|root| path.starts_with(root) && path != root) || !path.is_absolute()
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
    pub async fn new(
        place: &Place,
        is_read_only: bool,
        env: Env,
        config: &SandboxConfig,
        folders: Folders,
        git_settings: &GitSettings,
    ) -> Result<Self> {
        let Folders { hidden, skills, temp, caches, git_config, private_git } = folders;
        let home = home_folder(&env);
        let changeable = Changeable::new(place, &env, config);
        fs::create_dir_all(&temp)?;
        if !caches.exists() {
            fs::create_dir_all(&caches)?;
            home::link_cargo_config(&caches, home.as_deref(), &env);
        }
        let mut own = Self {
            paths: BTreeMap::new(),
            sources: BTreeMap::new(),
            git_filters: BTreeSet::new(),
            temp,
            caches,
            git_config,
            has_network: config.network != Some(false),
            trusted_path: trusted_path(place, &env, config),
            env,
        };
        own.grant("/", Access::Read);
        let private =
            HIDDEN.iter().map(PathBuf::from).chain(home.clone()).chain(own.env.get("XDG_RUNTIME_DIR").map(Into::into));
        private.chain(hidden.clone()).collect::<Vec<_>>().iter().for_each(|path| own.grant(path, Access::Hidden));
        own.grant("/tmp", if cfg!(target_os = "macos") { Access::Hidden } else { Access::Write });

        let to_change = if is_read_only { Access::Read } else { Access::Write };
        let base = place.project.as_deref().unwrap_or(&place.cwd);
        let configured =
            |texts: &[String]| texts.iter().map(|text| expand(text, home.as_deref(), base)).collect::<Vec<_>>();
        for tool in
            home::tools(home.as_deref(), &own.env, &own.trusted_path).iter().filter(|path| changeable.is_safe(path))
        {
            let Ok(real) = tool.canonicalize() else { continue };
            let is_too_wide = own.paths.keys().any(|known| known.starts_with(&real))
                || hidden.iter().any(|ours| real.starts_with(ours));
            if own.access(&real) != Access::Read && !is_too_wide {
                own.paths.insert(real, Access::Read);
            }
        }
        configured(&config.readable)
            .iter()
            .chain(&skills)
            .filter(|path| !changeable.is_agents(path))
            .for_each(|path| own.grant(path, Access::Read));
        changeable
            .folders
            .iter()
            .filter(|path| !changeable.is_agents(path))
            .chain(&place.project)
            .for_each(|path| own.grant(path, to_change));
        own.grant(own.caches.clone(), Access::Write);
        if cfg!(target_os = "macos") {
            own.grant(own.temp.clone(), Access::Write);
        }
        own.share_repository(place, to_change, private_git);
        own.prepare_git_config(place, &changeable, git_settings).await?;
        place
            .project
            .iter()
            .flat_map(|project| PROJECT_SETTINGS.iter().map(|name| project.join(name)))
            .for_each(|path| own.protect(&path));

        own.env.retain(|name, value| config.env.contains(name) || !secrets::is_withheld(name, value));
        let text = |path: &Path| path.display().to_string();
        own.env.extend(CACHES.iter().map(|(name, folder)| (name.to_string(), text(&own.caches.join(folder)))));
        own.env.insert("TMPDIR".into(), if cfg!(target_os = "macos") { text(&own.temp) } else { "/tmp".into() });
        own.env.insert("GIT_CONFIG_GLOBAL".into(), text(&own.git_config));
        Ok(own)
    }

    /// Does nothing for a path that does not exist.
    pub fn grant(&mut self, path: impl AsRef<Path>, access: Access) {
        self.paths.extend(path.as_ref().canonicalize().ok().map(|real| (real, access)));
    }

    /// Shows the host's `source` at `path`.
    fn stand_in(&mut self, path: PathBuf, source: PathBuf, access: Access) {
        self.paths.insert(path.clone(), access);
        self.sources.insert(path, source);
    }

    /// Shows a program with the package that it belongs to, unless an agent could have made it lead anywhere.
    pub(crate) fn show_program(&mut self, name: &str) {
        let Ok(Ok(real)) = self.find_program(name).map(|found| Path::new(&found).canonicalize()) else { return };
        let package = real.ancestors().filter(|folder| folder.ends_with("node_modules")).last().unwrap_or(&real);
        if self.access(package) == Access::Hidden || !self.is_shared(package) {
            self.grant(package, Access::Read);
        }
    }

    /// Makes a writable path read-only, and pins the folders above it so that it cannot be moved aside.
    fn protect(&mut self, path: &Path) {
        let Some(real) =
            path.canonicalize().ok().filter(|real| self.is_shared(real) && self.access(real) == Access::Write)
        else {
            return;
        };
        let above: Vec<_> = real.ancestors().skip(1).take_while(|folder| !self.paths.contains_key(*folder)).collect();
        // Where another folder stands in for the host's, a pin would let the host's through.
        if self.on_host(&real) == real {
            self.paths.extend(above.into_iter().map(|folder| (folder.into(), Access::Write)));
        }
        self.paths.insert(real, Access::Read);
    }

    /// For what a person has asked `ws` to do with git, which has to be able to update these files.
    pub fn unprotect_settings(&mut self) {
        self.paths.retain(|path, _| !PROJECT_SETTINGS.iter().any(|name| path.ends_with(name)));
    }

    fn entry(&self, path: &Path) -> Option<(&PathBuf, &Access)> {
        path.ancestors().find_map(|folder| self.paths.get_key_value(folder))
    }

    pub fn access(&self, path: &Path) -> Access {
        // The file tools run in the server, whose /proc and /dev are not the sandbox's.
        let is_of_processes = ["/proc", "/dev"].iter().any(|folder| path.starts_with(folder));
        match self.entry(path) {
            Some((entry, _)) if is_of_processes && entry.parent().is_none() => Access::Hidden,
            _ if self.scaffolds().any(|scaffold| path.starts_with(&scaffold) && !self.is_shared(path)) => {
                Access::Hidden
            }
            entry => entry.map_or(Access::Hidden, |(_, access)| *access),
        }
    }

    /// Whether the sandbox and the host have the same file at `path`.
    fn is_shared(&self, path: &Path) -> bool {
        cfg!(target_os = "macos") || self.entry(path).is_none_or(|(entry, _)| entry != Path::new("/tmp"))
    }

    /// The folders in `/tmp` that only lead to something mounted below them.
    fn scaffolds(&self) -> impl Iterator<Item = PathBuf> {
        let first_step = |path: &PathBuf| Some(Path::new("/tmp").join(path.strip_prefix("/tmp").ok()?.iter().next()?));
        self.paths.keys().filter_map(first_step).filter(|folder| !self.paths.contains_key(folder))
    }

    /// The host's path for one that the sandbox sees.
    pub fn on_host(&self, path: &Path) -> PathBuf {
        if let Some((entry, source)) = self.entry(path).and_then(|(entry, _)| self.sources.get_key_value(entry)) {
            return source.iter().chain(path.iter().skip(entry.iter().count())).collect();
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

    /// Where to start what [`Self::wrap`] gives. Bubblewrap changes folder itself, and must not start among an
    /// agent's files: an empty entry in `LD_LIBRARY_PATH` would have it load a library from there.
    pub fn starting_folder(cwd: &Path) -> &Path {
        if cfg!(target_os = "macos") { cwd } else { Path::new("/") }
    }

    /// The command line that runs `argv` in the sandbox. It needs [`Self::env`], and [`ws_pty::confine::prepare`].
    pub fn wrap(&self, argv: Vec<String>, cwd: &Path) -> Result<Vec<String>> {
        let wrapper =
            if cfg!(target_os = "macos") { seatbelt::arguments(self) } else { bubblewrap::arguments(self, cwd)? };
        Ok([wrapper, argv].concat())
    }
}
