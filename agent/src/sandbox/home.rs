//! The parts of the hidden home folder that builds need: toolchains, and none of the logins beside them.

use std::path::{Path, PathBuf};

use super::Env;

const TOOLCHAINS: &[&str] = &[
    ".asdf",
    ".bun/bin",
    ".cargo/bin",
    ".cargo/config.toml",
    ".local/bin",
    ".local/lib",
    ".local/pipx",
    ".local/share/fnm",
    ".local/share/mise",
    ".local/share/pipx",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".nvm",
    ".pyenv",
    ".rbenv",
    ".rustup",
    ".sdkman/candidates",
    ".tool-versions",
    ".volta",
];
const PATH_VARIABLES: &[&str] = &[
    "CONDA_PREFIX",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "GOROOT",
    "JAVA_HOME",
    "NODE_EXTRA_CA_CERTS",
    "NVM_DIR",
    "PIP_CERT",
    "PYENV_ROOT",
    "REQUESTS_CA_BUNDLE",
    "RUSTUP_HOME",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "VIRTUAL_ENV",
];

pub fn tools(home: Option<&Path>, env: &Env, path: &[PathBuf]) -> Vec<PathBuf> {
    let mut tools: Vec<PathBuf> = home.iter().flat_map(|home| TOOLCHAINS.iter().map(|name| home.join(name))).collect();
    tools.extend(PATH_VARIABLES.iter().filter_map(|name| env.get(*name)).map(Into::into));
    tools.extend(cargo_config(home, env));
    // Often a link into /run.
    tools.push("/etc/resolv.conf".into());
    for folder in path {
        let prefix = folder.parent().unwrap_or(folder);
        let beside = if folder.ends_with("shims") { ["libexec", "versions"] } else { ["lib", "include"] };
        let is_installation = folder.ends_with("bin") || folder.ends_with("shims");
        tools.extend(
            [folder.clone()].into_iter().chain(beside.iter().filter(|_| is_installation).map(|name| prefix.join(name))),
        );
    }
    tools
}

fn cargo_config(home: Option<&Path>, env: &Env) -> Option<PathBuf> {
    Some(env.get("CARGO_HOME").map(PathBuf::from).or(home.map(|home| home.join(".cargo")))?.join("config.toml"))
}

/// Cargo keeps its settings beside its downloads. Only for a cache that no command has had yet.
pub fn link_cargo_config(caches: &Path, home: Option<&Path>, env: &Env) {
    if let Some(config) = cargo_config(home, env) {
        _ = std::fs::create_dir(caches.join("cargo"))
            .and_then(|()| std::os::unix::fs::symlink(config, caches.join("cargo/config.toml")));
    }
}
