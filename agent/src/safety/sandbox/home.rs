//! The parts of the hidden home folder that builds need: caches and toolchains, and none of the logins beside them.
//!
//! Each tool's folder is a private one of the project's. Only the parts named here show the person's own, copy-on-write.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ws_pty::sandbox::Layer;

use super::{Access, Confinement, Env};
use crate::safety::locate::{Location, path_in_variable};

/// As the name of a part of a tool's folder, this stands for the whole folder.
const WHOLE: &str = "";

/// Where a tool keeps its things.
struct ToolFolder {
    location: Location,
    /// Whether commands can write anywhere in it, and not only in the parts below.
    is_writable: bool,
    caches: &'static [&'static str],
    toolchains: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq)]
enum PartKind {
    Cache,
    Toolchain,
}

/// A variable that moves a tool's downloads, with the folder among the project's caches that they go to.
pub(super) struct RedirectedCache {
    pub variable: &'static str,
    pub folder: &'static str,
}

const fn folder(location: Location) -> ToolFolder {
    ToolFolder { location, is_writable: true, caches: &[], toolchains: &[] }
}

const fn cache(variable: &'static str) -> ToolFolder {
    ToolFolder { is_writable: false, caches: &[WHOLE], ..folder(Location::in_variable(variable)) }
}

const fn toolchain(location: Location) -> ToolFolder {
    ToolFolder { is_writable: false, toolchains: &[WHOLE], ..folder(location) }
}

const TOOL_FOLDERS: &[ToolFolder] = &[
    ToolFolder {
        caches: &[
            "ccache", "composer", "deno", "go-build", "mise", "node-gyp", "pdm", "pip", "pnpm", "sccache", "uv",
            "yarn", "zig",
        ],
        toolchains: &["Cypress", "ms-playwright", "node", "pre-commit", "puppeteer", "pypoetry"],
        ..folder(Location::new("XDG_CACHE_HOME", ".cache"))
    },
    ToolFolder {
        toolchains: &["fnm", "gem", "mise", "pipx", "pnpm", "pypoetry", "uv/python", "uv/tools", "virtualenvs"],
        ..folder(Location::new("XDG_DATA_HOME", ".local/share"))
    },
    ToolFolder {
        is_writable: false,
        caches: &["pnpm"],
        toolchains: &["mise"],
        ..folder(Location::new("XDG_STATE_HOME", ".local/state"))
    },
    ToolFolder { caches: &["git", "registry"], toolchains: &["bin"], ..folder(Location::new("CARGO_HOME", ".cargo")) },
    ToolFolder { caches: &["_cacache", "_npx"], ..folder(Location::new("npm_config_cache", ".npm")) },
    ToolFolder { caches: &["berry/cache"], ..folder(Location::in_home(".yarn")) },
    ToolFolder {
        caches: &["install/cache"],
        toolchains: &["bin", "install/global"],
        ..folder(Location::new("BUN_INSTALL", ".bun"))
    },
    ToolFolder { caches: &["repository", "wrapper"], ..folder(Location::in_home(".m2")) },
    ToolFolder {
        caches: &["caches", "wrapper"],
        toolchains: &["jdks"],
        ..folder(Location::new("GRADLE_USER_HOME", ".gradle"))
    },
    ToolFolder { caches: &["pkg"], toolchains: &["bin"], ..folder(Location::new("GOPATH", "go")) },
    ToolFolder { caches: &["packages"], ..folder(Location::in_home(".nuget")) },
    ToolFolder { caches: &["specs"], toolchains: &["ruby"], ..folder(Location::in_home(".gem")) },
    ToolFolder { caches: &["cache"], ..folder(Location::in_home(".bundle")) },
    folder(Location::in_home(".config/configstore")),
    folder(Location::in_home(".config/go")),
    cache("GOCACHE"),
    cache("GOMODCACHE"),
    cache("PIP_CACHE_DIR"),
    cache("POETRY_CACHE_DIR"),
    cache("UV_CACHE_DIR"),
    cache("YARN_CACHE_FOLDER"),
    toolchain(Location::new("ASDF_DATA_DIR", ".asdf")),
    toolchain(Location::in_variable("MISE_DATA_DIR")),
    toolchain(Location::new("NVM_DIR", ".nvm")),
    toolchain(Location::in_variable("PNPM_HOME")),
    toolchain(Location::new("PYENV_ROOT", ".pyenv")),
    toolchain(Location::new("RBENV_ROOT", ".rbenv")),
    toolchain(Location::new("RUSTUP_HOME", ".rustup")),
    toolchain(Location::new("VOLTA_HOME", ".volta")),
    toolchain(Location::in_home(".sdkman/candidates")),
];
const READ_ONLY: &[&str] = &[".local/bin", ".local/lib", ".local/pipx", ".nvmrc", ".python-version", ".tool-versions"];
const PATH_VARIABLES: &[&str] = &[
    "CARGO_HTTP_CAINFO",
    "CONDA_PREFIX",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "GOROOT",
    "JAVA_HOME",
    "MAVEN_HOME",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "VIRTUAL_ENV",
    "npm_config_cafile",
];
/// Without mounts, each tool is told to keep its downloads elsewhere.
pub(super) const REDIRECTED_CACHES: &[RedirectedCache] = &[
    RedirectedCache { variable: "XDG_CACHE_HOME", folder: "cache" },
    RedirectedCache { variable: "XDG_DATA_HOME", folder: "data" },
    RedirectedCache { variable: "XDG_STATE_HOME", folder: "state" },
    RedirectedCache { variable: "CARGO_HOME", folder: "cargo" },
    RedirectedCache { variable: "npm_config_cache", folder: "npm" },
    RedirectedCache { variable: "YARN_GLOBAL_FOLDER", folder: "yarn" },
    RedirectedCache { variable: "BUN_INSTALL_CACHE_DIR", folder: "bun" },
    RedirectedCache { variable: "PIP_CACHE_DIR", folder: "pip" },
    RedirectedCache { variable: "UV_CACHE_DIR", folder: "uv" },
    RedirectedCache { variable: "GOPATH", folder: "go" },
    RedirectedCache { variable: "GOMODCACHE", folder: "go/pkg/mod" },
    RedirectedCache { variable: "GOCACHE", folder: "go-build" },
    RedirectedCache { variable: "GRADLE_USER_HOME", folder: "gradle" },
];

fn below(folder: &Path, name: &str) -> PathBuf {
    if name == WHOLE { folder.into() } else { folder.join(name) }
}

/// Lists every place that a tool's things are looked for in.
pub(super) fn tool_places(env: &Env) -> Vec<PathBuf> {
    let mut places = read_only_tools(env);
    for tool in TOOL_FOLDERS {
        if let Some(folder) = tool.location.find(env) {
            places.extend(tool.caches.iter().chain(tool.toolchains).map(|name| below(&folder, name)));
        }
    }
    places
}

/// Lists what is only ever read.
pub(super) fn read_only_tools(env: &Env) -> Vec<PathBuf> {
    let mut tools: Vec<_> = READ_ONLY.iter().filter_map(|name| Location::in_home(name).find(env)).collect();
    tools.extend(PATH_VARIABLES.iter().filter_map(|name| path_in_variable(name, env)));
    // This is often a link into /run.
    tools.push("/etc/resolv.conf".into());
    tools
}

/// Lists the toolchains, which are only read where there are no mounts to make them copy-on-write.
pub(super) fn toolchains(env: &Env) -> Vec<PathBuf> {
    let mut toolchains = Vec::new();
    for tool in TOOL_FOLDERS {
        if let Some(folder) = tool.location.find(env) {
            toolchains.extend(tool.toolchains.iter().map(|name| below(&folder, name)));
        }
    }
    toolchains
}

impl Confinement {
    pub(super) fn show_tool_folders(&mut self) -> Result<()> {
        for tool in TOOL_FOLDERS {
            let Some(named) = tool.location.find(&self.env) else { continue };
            let Some(folder) = self.place_for(&named) else { continue };
            if tool.is_writable && !self.has_entry_below(&folder) {
                self.make_private(&folder)?;
            }
            for name in tool.caches {
                self.show_part(tool, &folder, name, PartKind::Cache)?;
            }
            for name in tool.toolchains {
                self.show_part(tool, &folder, name, PartKind::Toolchain)?;
            }
        }
        // Java takes the home folder from the password file, whatever `HOME` says.
        let Some(home) = std::env::home_dir() else { return Ok(()) };
        for name in [".m2", ".gradle"] {
            if let Some(folder) = self.place_for(&home.join(name))
                && !self.has_entry_below(&folder)
            {
                self.make_private(&folder)?;
            }
        }
        Ok(())
    }

    /// Shows a part that exists copy-on-write. One that is missing gets a private folder, if commands could not make it.
    fn show_part(&mut self, tool: &ToolFolder, folder: &Path, name: &str, kind: PartKind) -> Result<()> {
        let part = below(folder, name);
        if part.is_dir() {
            if let Some(real) = self.place_for(&part)
                && !self.has_entry_below(&real)
            {
                self.add_layer(real, kind);
            }
            return Ok(());
        }
        let is_tool_not_installed = kind == PartKind::Toolchain && name == WHOLE;
        if !tool.is_writable && !is_tool_not_installed && self.place_for(&part).is_some() {
            self.make_private(&part)?;
        }
        Ok(())
    }

    /// Where a tool's folder really is, unless it cannot or need not be given a stand-in there.
    fn place_for(&mut self, named: &Path) -> Option<PathBuf> {
        let real = crate::files::paths::resolve(Path::new("/"), named).ok()?;
        let is_writable_already =
            self.writable.is_agent_controlled(named) || self.writable.folders.iter().any(|top| real.starts_with(top));
        let has_mount_point = real.is_dir() || self.is_out_of_sight(&real);
        let is_taken = self.layers.keys().any(|layer| real.starts_with(layer)) || self.is_in_ws_folder(&real);
        if is_writable_already || is_taken || !has_mount_point {
            return None;
        }
        if real != named {
            self.show_links(named);
        }
        Some(real)
    }

    fn has_entry_below(&self, folder: &Path) -> bool {
        self.paths.keys().any(|known| known.starts_with(folder))
    }

    /// The project's own folder for one of the person's.
    fn own_folder(&self, kind: &str, path: &Path) -> PathBuf {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let hash = crate::sha256(ws_sys::paths::as_bytes(path));
        self.caches.join(kind).join(format!("{}-{hash:.12}", name.trim_start_matches('.')))
    }

    fn make_private(&mut self, path: &Path) -> Result<()> {
        let private = self.own_folder("private", path);
        if !private.is_dir() {
            fs::create_dir_all(&private)?;
        }
        self.stand_in(path.into(), private, Access::Write);
        Ok(())
    }

    fn add_layer(&mut self, real: PathBuf, kind: PartKind) {
        let own = self.own_folder("layers", &real);
        let layer = Layer {
            real: real.clone(),
            changes: own.join("changes"),
            work: own.join("work"),
            merged: own.join("merged"),
            is_toolchain: kind == PartKind::Toolchain,
        };
        // The file tools cannot write through a layer, so for them it is read-only.
        self.paths.insert(real.clone(), Access::Read);
        self.layers.insert(real, layer);
    }
}
