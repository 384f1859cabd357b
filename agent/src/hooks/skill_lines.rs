//! Running the shell lines of a skill or a command, where the agent's own commands run.

use std::time::Duration;

use anyhow::{Result, bail};
use ws_log::clip;

use super::program::{Ended, run_to_end};
use crate::host::{Host, notice};
use crate::library::{LoadedSkill, Piece, ShellLine};
use crate::safety::Env;
use crate::safety::piped::Program;
use crate::safety::policy::{Need, Verdict};

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_CHARS: usize = 30_000;
/// The lines are written for bash, which a container may lack.
const IN_BASH: &str = r#"exec "$(command -v bash || echo sh)" -c "$@""#;

/// Gives a skill's whole text. A line that fails, or may not run, says so in its place.
pub async fn finish_skill(host: &dyn Host, skill: LoadedSkill) -> Result<String> {
    if let Some(why) = &skill.refusal {
        notice(host, format!("The skill's shell lines were not run: {why}"))?;
    }
    let mut text = String::new();
    for piece in skill.pieces {
        text += &match piece {
            Piece::Text(text) => text,
            Piece::Shell(line) if skill.refusal.is_some() => format!("[Not run, for lack of trust: {}]", line.script),
            Piece::Shell(line) => match output_of(host, &line, &skill.variables).await {
                Ok(output) => clip(&output, MAX_OUTPUT_CHARS),
                Err(error) => format!("[`{}` gave nothing: {error:#}]", line.script),
            },
        };
    }
    Ok(text)
}

async fn output_of(host: &dyn Host, line: &ShellLine, variables: &Env) -> Result<String> {
    ws_sys::System::require_unix("a shell line in a skill")?;
    let policy = host.policy().await?;
    let cwd = policy.place.cwd.clone();
    // The person has agreed to the line itself, so nothing is asked, but their rules still hold.
    if let Verdict::Refuse(why) = policy.judge(Need::Run { command: line.script.clone(), cwd: cwd.clone() }) {
        bail!(why);
    }
    let shell = ws_sys::shell::POSIX_SHELL;
    let mut argv = [shell, "-c", IN_BASH, shell, &line.script, "skill"].map(String::from).to_vec();
    argv.extend(line.arguments.iter().cloned());
    let program = Program { argv, cwd, env: variables.clone(), ..Program::default() };
    let started = host.start_program(program, Some(&policy)).await?;
    let Ended { code, stdout, stderr } = run_to_end(started, String::new(), TIMEOUT).await?;
    Ok(if code == 0 { stdout } else { format!("{stdout}\n{stderr}\n[exit {code}]").trim().into() })
}
