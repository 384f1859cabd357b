//! The person's other programs: their editor, their browser and their clipboard.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ws_api::Env;
use ws_client::Paths;
use ws_sys::{System, files, processes, shell};

/// Terminals paste only text. Each of these prints the clipboard's image.
const READ_CLIPBOARD: &str =
    "wl-paste --type image/png || xclip -selection clipboard -target image/png -out || pngpaste -";
const CLIPBOARD_TIMEOUT: Duration = Duration::from_secs(3);

/// The first of those variables that is set and not empty.
fn first_set<'a>(env: &'a Env, names: &[&str]) -> Option<&'a str> {
    names.iter().filter_map(|name| env.get(*name)).map(String::as_str).find(|value| !value.is_empty())
}

/// The arguments that open the file `$0`, in the way that `editor` takes a line.
fn arguments_for(editor: &str, line: Option<usize>) -> String {
    let program = editor.split_whitespace().next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    match (program, line) {
        (_, None) => r#""$0""#.into(),
        ("code" | "codium" | "cursor", Some(line)) => format!(r#"--goto "$0:{line}""#),
        ("hx" | "subl" | "zed", Some(line)) => format!(r#""$0:{line}""#),
        (_, Some(line)) => format!(r#"+{line} "$0""#),
    }
}

pub fn edit_file(path: &Path, line: Option<usize>, env: &Env) -> Result<()> {
    let editor = first_set(env, &["VISUAL", "EDITOR"]).unwrap_or(if System::is_windows() { "notepad" } else { "vi" });
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    let command = format!("{editor} {}", arguments_for(editor, line));
    let status = if System::is_windows() {
        // `cmd` has no `$0`. It puts a variable in once, and in quotes the result stays text.
        shell::command(command.replace("$0", "%WS_FILE%")).env("WS_FILE", path).status()?
    } else {
        shell::command(command).arg(path).status()?
    };
    ensure!(status.success(), "{editor} ended with {status}");
    Ok(())
}

pub fn edit_draft(draft: &str, env: &Env) -> Result<String> {
    let mut file = tempfile::Builder::new().prefix("ws-draft-").suffix(".md").tempfile()?;
    file.write_all(draft.as_bytes())?;
    edit_file(file.path(), None, env).context("the draft is unchanged")?;
    let text = std::fs::read_to_string(file.path()).context("cannot read the edited draft")?;
    Ok(text.trim_start_matches('\u{feff}').trim_end().into())
}

/// The address is on the screen too, so failing is harmless.
pub fn open_browser(url: &str, env: &Env) {
    let words = first_set(env, &["BROWSER"]).map_or(shell::OPENER.into(), |browser| vec![browser]);
    let mut browser = std::process::Command::new(words[0]);
    browser.args(&words[1..]);
    processes::in_new_group(&mut browser).arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // Tokio collects the process when it ends.
    if let Err(error) = tokio::process::Command::from(browser).spawn() {
        tracing::warn!(%error, "cannot start the browser");
    }
}

/// Saves the clipboard's image, and gives its path as a draft names it.
pub async fn paste_image(paths: &Paths) -> Result<String> {
    System::require_unix("pasting an image")?;
    let mut reader = tokio::process::Command::from(shell::command(READ_CLIPBOARD));
    let output = reader.stdin(Stdio::null()).kill_on_drop(true).output();
    let bytes = tokio::time::timeout(CLIPBOARD_TIMEOUT, output).await.context("the clipboard does not answer")??.stdout;
    ensure!(
        infer::is_image(&bytes),
        "there is no image on the clipboard, or no wl-paste, xclip or pngpaste to read it"
    );
    files::private_folder(&paths.pastes())?;
    let path = paths.pastes().join(format!("{}.png", ws_api::now()));
    std::fs::write(&path, bytes)?;
    Ok(shlex::try_quote(&path.to_string_lossy())?.into())
}
