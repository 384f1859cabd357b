//! Has `claude` and the like, typed into a person's shell, start through `ws` so that they join the rail.
//!
//! Each becomes a function, because a login profile may set the `PATH` anew. None of the person's files is changed.

use std::path::Path;

use anyhow::Result;
use ws_agent::outside::{self, RECIPES};
use ws_sys::System;
use ws_sys::paths::program_name;
use ws_sys::shell::persons_shell;

use super::kept_program;
use crate::core::SEATED;
use crate::paths::Paths;
use ws_api::Env;

pub fn adapt(paths: &Paths, argv: &mut Vec<String>, env: &mut Env) -> Result<()> {
    // There, such an agent is a program like any other.
    if System::is_windows() {
        return Ok(());
    }
    let is_installed = |name: &str| which::which_in(name, env.get("PATH"), "/").is_ok();
    if outside::recipe(program_name(&argv[0])).is_some() && is_installed(&argv[0]) {
        argv.splice(..0, [kept_program::keep(paths)?.display().to_string(), SEATED.into()]);
        return Ok(());
    }
    let names: Vec<_> = RECIPES.iter().map(|recipe| recipe.name).filter(|name| is_installed(name)).collect();
    if names.is_empty() {
        return Ok(());
    }
    let ws = kept_program::keep(paths)?.display().to_string();
    let ws = shlex::try_quote(&ws)?;
    let body = |name: &str| {
        format!(r#"() {{ if [ -x {ws} ]; then {ws} {SEATED} {name} "$@"; else command {name} "$@"; fi; }}"#)
    };
    let functions: String = names.iter().map(|name| format!(" {name}{}\n", body(name))).collect();
    let folder = paths.state.join("shell").join(names.join("-"));
    // The shell reads our file in the place of one of the person's, so ours puts the variable back and reads theirs.
    let mut take_over = |variable: &str, name: &str, value: &Path, theirs: &str| {
        let restore =
            format!(r#"if [ -n "${{WS_{variable}-}}" ]; then {variable}=$WS_{variable}; else unset {variable}; fi"#);
        let script = format!("{functions}{restore}\nunset WS_{variable}\n[ ! -r \"{theirs}\" ] || . \"{theirs}\"\n");
        ws_sys::files::private_folder(&folder)?;
        ws_sys::files::write_atomically(&folder.join(name), script.as_bytes())?;
        let before = env.insert(variable.into(), folder.join(value).display().to_string());
        if let Some(before) = before {
            env.insert(format!("WS_{variable}"), before);
        }
        anyhow::Ok(())
    };
    match program_name(&argv[0]) {
        "zsh" => take_over("ZDOTDIR", ".zshenv", Path::new("."), "${ZDOTDIR:-$HOME}/.zshenv")?,
        "sh" | "dash" | "ksh" => take_over("ENV", "env", Path::new("env"), "${ENV-}")?,
        "bash" => env.extend(names.iter().map(|name| (format!("BASH_FUNC_{name}%%"), body(name)))),
        "fish" => {
            let function =
                |name: &&str| format!("functions -q {name}; or function {name}; {ws} {SEATED} {name} $argv; end\n");
            argv.splice(1..1, ["--init-command".into(), names.iter().map(function).collect()]);
        }
        _ => {}
    }
    Ok(())
}

/// The person's start-up files are read first, since those give an agent its `PATH` and its keys. If the agent fails, the
/// pane waits with what it printed.
pub fn seated_by_login(paths: &Paths, env: &Env, words: &[&str]) -> Result<Vec<String>> {
    const WATCHED: &str = r#""$@" || { printf '\nPress Enter to close this pane. '; read -r _; }"#;
    System::require_unix("an outside agent's own interface in a session")?;
    let ws = kept_program::keep(paths)?.display().to_string();
    let start = ["exec", ws_sys::shell::POSIX_SHELL, "-c", WATCHED, "sh", &ws, SEATED];
    let line = shlex::try_join(start.iter().chain(words).copied())?;
    Ok(vec![persons_shell(env), "-l".into(), "-i".into(), "-c".into(), line])
}
