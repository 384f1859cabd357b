//! The file of what the person has sent before, which Up goes back through.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

const MAX_PROMPTS: usize = 1000;
const MAX_PROMPT_BYTES: usize = 64 << 10;

/// Gives the latest prompts, oldest first, and cuts the file down once it has twice as many.
pub fn load(path: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(path).unwrap_or_else(|error| {
        if error.kind() != ErrorKind::NotFound {
            tracing::warn!(path = %path.display(), %error, "cannot read the prompt history");
        }
        String::new()
    });
    let lines: Vec<_> = text.lines().collect();
    let latest = &lines[lines.len().saturating_sub(MAX_PROMPTS)..];
    if lines.len() > 2 * MAX_PROMPTS
        && let Err(error) = ws_sys::files::write_atomically(path, (latest.join("\n") + "\n").as_bytes())
    {
        tracing::warn!(path = %path.display(), %error, "cannot shorten the prompt history");
    }
    let mut prompts: Vec<String> = latest.iter().filter_map(|line| serde_json::from_str(line).ok()).collect();
    prompts.dedup();
    prompts
}

pub fn remember(path: &Path, prompt: &str) {
    if prompt.len() <= MAX_PROMPT_BYTES
        && let Err(error) = append(path, prompt)
    {
        tracing::warn!(path = %path.display(), %error, "cannot add to the prompt history");
    }
}

fn append(path: &Path, prompt: &str) -> io::Result<()> {
    let line = serde_json::to_string(prompt)? + "\n";
    ws_sys::files::private_options().create(true).append(true).open(path)?.write_all(line.as_bytes())
}
