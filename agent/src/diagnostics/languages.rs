//! Which language server checks a file, and in which folder it starts.

use std::path::{Path, PathBuf};

use super::DiagnosticsConfig;
use crate::safety::Env;
use crate::safety::locate::{find_program, search_path};
use crate::safety::piped::Program;
use crate::safety::policy::Policy;
use ws_log::settings::Environment;

struct Language {
    /// Each extension, with the protocol's name for its language.
    extensions: &'static [(&'static str, &'static str)],
    /// The first that is installed and starts is used.
    commands: &'static [&'static [&'static str]],
    /// Where this is set, only the files below a folder that has it are checked.
    manifest: Option<&'static str>,
}

const LANGUAGES: &[Language] = &[
    Language {
        extensions: &[("py", "python"), ("pyi", "python")],
        commands: &[
            &["basedpyright-langserver", "--stdio"],
            &["pyright-langserver", "--stdio"],
            &["ty", "server"],
            &["pylsp"],
        ],
        manifest: None,
    },
    Language {
        extensions: &[
            ("ts", "typescript"),
            ("mts", "typescript"),
            ("cts", "typescript"),
            ("tsx", "typescriptreact"),
            ("js", "javascript"),
            ("mjs", "javascript"),
            ("cjs", "javascript"),
            ("jsx", "javascriptreact"),
        ],
        // From version 7 on, TypeScript's compiler is its language server. An older one fails at once.
        commands: &[&["tsc", "--lsp", "--stdio"], &["typescript-language-server", "--stdio"]],
        manifest: None,
    },
    Language { extensions: &[("rs", "rust")], commands: &[&["rust-analyzer"]], manifest: Some("Cargo.toml") },
    Language { extensions: &[("go", "go")], commands: &[&["gopls"]], manifest: Some("go.mod") },
    Language {
        extensions: &[("c", "c"), ("h", "c"), ("cc", "cpp"), ("cpp", "cpp"), ("cxx", "cpp"), ("hpp", "cpp")],
        commands: &[&["clangd", "--background-index=false", "--pch-storage=memory"]],
        manifest: None,
    },
];

/// A project's own tools are in these folders.
const PROJECT_PROGRAMS: &[&str] = &["node_modules/.bin", ".venv/bin", "venv/bin"];
/// A server is not to download anything, which could raise a request that no call of the agent's explains.
const OFFLINE: &[(&str, &str)] =
    &[("RUSTUP_AUTO_INSTALL", "0"), ("CARGO_NET_OFFLINE", "true"), ("GOPROXY", "off"), ("GOTOOLCHAIN", "local")];

/// Which language server a file needs, and for which folder.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Choice {
    pub root: PathBuf,
    /// These are tried in order.
    commands: Vec<Vec<String>>,
    /// The name of a configured language.
    configured: Option<String>,
    is_confined: bool,
}

impl Choice {
    /// What to start after this many commands have failed.
    pub fn program(&self, failed: usize) -> Option<Program> {
        let mut env: Env = OFFLINE.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        // The project is read-only there, and build scripts have to be built somewhere.
        if self.is_confined && ws_sys::System::is_linux() {
            env.insert("CARGO_TARGET_DIR".into(), "/tmp/ws-language-server".into());
        }
        Some(Program {
            argv: self.commands.get(failed)?.clone(),
            cwd: self.root.clone(),
            env,
            only_reads_project: true,
        })
    }

    pub fn language_of(&self, file: &Path) -> &str {
        let extension = extension_of(file);
        let known = LANGUAGES.iter().flat_map(|language| language.extensions).find(|(known, _)| *known == extension);
        known.map(|(_, name)| *name).or(self.configured.as_deref()).unwrap_or_default()
    }

    /// The Python of the project's virtual environment, without which its imports would all be errors.
    pub fn python(&self) -> Option<PathBuf> {
        PROJECT_PROGRAMS.iter().map(|folder| self.root.join(folder).join("python")).find(|path| path.exists())
    }
}

fn extension_of(file: &Path) -> String {
    file.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Gives `None` for a file outside the project, and where no server is installed for it.
pub fn choose(file: &Path, policy: &Policy, config: &DiagnosticsConfig, env: &Env) -> Option<Choice> {
    let project = policy.place.project.as_ref().filter(|project| file.starts_with(project))?;
    let extension = extension_of(file);
    let is_confined = policy.confinement.is_some();
    for (name, server) in &config.servers {
        if server.extensions.iter().any(|listed| listed.trim_start_matches(['*', '.']).eq_ignore_ascii_case(&extension))
        {
            let commands = Vec::from_iter(Some(server.command.clone()).filter(|command| !command.is_empty()));
            return Some(Choice { root: project.clone(), commands, configured: Some(name.clone()), is_confined });
        }
    }
    // What is installed in a container cannot be seen from here.
    if matches!(policy.settings.environment, Environment::Container(_)) {
        return None;
    }
    let language = LANGUAGES.iter().find(|it| it.extensions.iter().any(|(known, _)| *known == extension))?;
    let folders: Vec<_> = file.ancestors().skip(1).take_while(|folder| folder.starts_with(project)).collect();
    let root = match language.manifest {
        Some(manifest) => *folders.iter().rfind(|folder| folder.join(manifest).is_file())?,
        // In a repository of several parts, each can have dependencies of its own.
        None => {
            let has_tools = |folder: &&&Path| PROJECT_PROGRAMS.iter().any(|tools| folder.join(tools).is_dir());
            folders.iter().rfind(has_tools).copied().unwrap_or(project)
        }
    };
    let mut path: Vec<_> = PROJECT_PROGRAMS.iter().map(|tools| root.join(tools)).collect();
    path.extend(search_path(env));
    let mut commands = Vec::new();
    for words in language.commands {
        if let Ok(program) = find_program(words[0], &path) {
            commands.push([program].into_iter().chain(words[1..].iter().map(|word| word.to_string())).collect());
        }
    }
    Some(Choice { root: root.into(), commands, configured: None, is_confined }).filter(|it| !it.commands.is_empty())
}
