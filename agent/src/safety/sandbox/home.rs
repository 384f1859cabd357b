//! The parts of the hidden home folder that builds need: caches and toolchains, and none of the logins beside them.
//!
//! Each tool's folder is a private one of the project's. Only the parts named here show the person's own, copy-on-write.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ws_pty::sandbox::Layer;

use super::{Access, Changeable, Confinement, Env};

/// Where a tool keeps its things.
struct ToolFolder {
    /// The variable that moves it, if any.
    variable: &'static str,
    /// From the home folder. Empty where only the variable can name it.
    default: &'static str,
    /// Commands can write anywhere in it. Otherwise only in the parts below.
    is_writable: bool,
    /// An empty name is the folder itself.
    caches: &'static [&'static str],
    toolchains: &'static [&'static str],
}

const fn folder(variable: &'static str, default: &'static str) -> ToolFolder {
    ToolFolder { variable, default, is_writable: true, caches: &[], toolchains: &[] }
}

const fn cache(variable: &'static str) -> ToolFolder {
    ToolFolder { is_writable: false, caches: &[""], ..folder(variable, "") }
}

const fn toolchain(variable: &'static str, default: &'static str) -> ToolFolder {
    ToolFolder { is_writable: false, toolchains: &[""], ..folder(variable, default) }
}

const TOOL_FOLDERS: &[ToolFolder] = &[
    ToolFolder {
        caches: &[
            "ccache", "composer", "deno", "go-build", "mise", "node-gyp", "pdm", "pip", "pnpm", "sccache", "uv",
            "yarn", "zig",
        ],
        toolchains: &["Cypress", "ms-playwright", "node", "pre-commit", "puppeteer", "pypoetry"],
        ..folder("XDG_CACHE_HOME", ".cache")
    },
    ToolFolder {
        toolchains: &["fnm", "gem", "mise", "pipx", "pnpm", "pypoetry", "uv/python", "uv/tools", "virtualenvs"],
        ..folder("XDG_DATA_HOME", ".local/share")
    },
    ToolFolder {
        is_writable: false,
        caches: &["pnpm"],
        toolchains: &["mise"],
        ..folder("XDG_STATE_HOME", ".local/state")
    },
    ToolFolder { caches: &["git", "registry"], toolchains: &["bin"], ..folder("CARGO_HOME", ".cargo") },
    ToolFolder { caches: &["_cacache", "_npx"], ..folder("npm_config_cache", ".npm") },
    ToolFolder { caches: &["berry/cache"], ..folder("", ".yarn") },
    ToolFolder { caches: &["install/cache"], toolchains: &["bin", "install/global"], ..folder("BUN_INSTALL", ".bun") },
    ToolFolder { caches: &["repository", "wrapper"], ..folder("", ".m2") },
    ToolFolder { caches: &["caches", "wrapper"], toolchains: &["jdks"], ..folder("GRADLE_USER_HOME", ".gradle") },
    ToolFolder { caches: &["pkg"], toolchains: &["bin"], ..folder("GOPATH", "go") },
    ToolFolder { caches: &["packages"], ..folder("", ".nuget") },
    ToolFolder { caches: &["specs"], toolchains: &["ruby"], ..folder("", ".gem") },
    ToolFolder { caches: &["cache"], ..folder("", ".bundle") },
    folder("", ".config/configstore"),
    folder("", ".config/go"),
    cache("GOCACHE"),
    cache("GOMODCACHE"),
    cache("PIP_CACHE_DIR"),
    cache("POETRY_CACHE_DIR"),
    cache("UV_CACHE_DIR"),
    cache("YARN_CACHE_FOLDER"),
    toolchain("ASDF_DATA_DIR", ".asdf"),
    toolchain("MISE_DATA_DIR", ""),
    toolchain("NVM_DIR", ".nvm"),
    toolchain("PNPM_HOME", ""),
    toolchain("PYENV_ROOT", ".pyenv"),
    toolchain("RBENV_ROOT", ".rbenv"),
    toolchain("RUSTUP_HOME", ".rustup"),
    toolchain("VOLTA_HOME", ".volta"),
    toolchain("", ".sdkman/candidates"),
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
pub(super) const REDIRECTED_CACHES: &[(&str, &str)] = &[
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

/// Where `variable` says, or else at `default` in the home folder.
pub(super) fn locate(variable: &str, default: &str, env: &Env) -> Option<PathBuf> {
    let moved = env.get(variable).or_else(|| env.get(&variable.to_uppercase()));
    let moved = moved.and_then(|list| std::env::split_paths(list).next()).filter(|path| path.is_absolute());
    moved.or_else(|| Some(Path::new(env.get("HOME").filter(|_| !default.is_empty())?).join(default)))
}

fn below(folder: &Path, name: &str) -> PathBuf {
    if name.is_empty() { folder.into() } else { folder.join(name) }
}

/// Every place that a tool's things are looked for in.
pub(super) fn tool_places(env: &Env) -> impl Iterator<Item = PathBuf> {
    let parts = |tool: &'static ToolFolder| {
        let folder = locate(tool.variable, tool.default, env);
        let names = tool.caches.iter().chain(tool.toolchains);
        names.filter_map(move |name| Some(below(folder.as_ref()?, name)))
    };
    TOOL_FOLDERS.iter().flat_map(parts).chain(read_only_tools(env, true))
}

/// What is only ever read. With `has_mounts` false, that includes the toolchains.
pub(super) fn read_only_tools(env: &Env, has_mounts: bool) -> Vec<PathBuf> {
    let mut tools: Vec<_> = READ_ONLY.iter().filter_map(|name| locate("", name, env)).collect();
    tools.extend(PATH_VARIABLES.iter().filter_map(|name| locate(name, "", env)));
    // Often a link into /run.
    tools.push("/etc/resolv.conf".into());
    for tool in TOOL_FOLDERS.iter().filter(|_| !has_mounts) {
        let folder = locate(tool.variable, tool.default, env);
        tools.extend(folder.iter().flat_map(|folder| tool.toolchains.iter().map(|name| below(folder, name))));
    }
    tools
}

impl Confinement {
    pub(super) fn show_tool_folders(&mut self, changeable: &Changeable) -> Result<()> {
        for tool in TOOL_FOLDERS {
            let Some(named) = locate(tool.variable, tool.default, &self.env) else { continue };
            let Some(folder) = self.place_for(&named, changeable) else { continue };
            if tool.is_writable && !self.has_entry_below(&folder) {
                self.make_private(&folder)?;
            }
            let caches = tool.caches.iter().map(|name| (name, false));
            for (name, is_toolchain) in caches.chain(tool.toolchains.iter().map(|name| (name, true))) {
                let part = below(&folder, name);
                if part.is_dir() {
                    if let Some(real) = self.place_for(&part, changeable).filter(|real| !self.has_entry_below(real)) {
                        self.add_layer(real, is_toolchain);
                    }
                } else if !tool.is_writable
                    && (!is_toolchain || !name.is_empty())
                    && self.place_for(&part, changeable).is_some()
                {
                    self.make_private(&part)?;
                }
            }
        }
        // Java takes the home folder from the password file, whatever `HOME` says.
        for named in std::env::home_dir().iter().flat_map(|home| [".m2", ".gradle"].map(|name| home.join(name))) {
            if let Some(folder) = self.place_for(&named, changeable).filter(|folder| !self.has_entry_below(folder)) {
                self.make_private(&folder)?;
            }
        }
        Ok(())
    }

    /// Where a tool's folder really is, unless it cannot or need not be given a stand-in there.
    fn place_for(&mut self, named: &Path, changeable: &Changeable) -> Option<PathBuf> {
        let real = crate::place::resolve(Path::new("/"), named).ok()?;
        let is_persons_own = changeable.is_agents(named) || changeable.folders.iter().any(|it| real.starts_with(it));
        let has_mount_point = real.is_dir() || self.is_out_of_sight(&real);
        let is_taken = self.layers.keys().any(|layer| real.starts_with(layer)) || self.is_ours(&real);
        if is_persons_own || is_taken || !has_mount_point {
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
        let hash = crate::sha256(path.as_os_str().as_encoded_bytes());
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

    fn add_layer(&mut self, real: PathBuf, is_toolchain: bool) {
        let own = self.own_folder("layers", &real);
        let [changes, work, merged] = ["changes", "work", "merged"].map(|name| own.join(name));
        // The file tools cannot write through a layer, so for them it is read-only.
        self.paths.insert(real.clone(), Access::Read);
        self.layers.insert(real.clone(), Layer { real, changes, work, merged, is_toolchain });
    }
}
