//! The person's other programs: their editor, their browser and their clipboard.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;
use ws_agent::image;
use ws_mux::paths::Paths;
use ws_mux::protocol::Origin;

/// Each prints the clipboard's image. Terminals paste only text.
const READ_CLIPBOARD: &str =
    "wl-paste --type image/png || xclip -selection clipboard -target image/png -out || pngpaste -";
const CLIPBOARD_TIMEOUT: Duration = Duration::from_secs(3);

fn chosen<'a>(origin: &'a Origin, variables: &[&str], usual: &'a str) -> &'a str {
    variables.iter().find_map(|name| origin.env.get(*name).filter(|it| !it.is_empty())).map_or(usual, |it| it)
}

pub fn edit_file(path: &Path, origin: &Origin) -> Result<()> {
    let editor = chosen(origin, &["VISUAL", "EDITOR"], "vi");
    path.parent().into_iter().try_for_each(std::fs::create_dir_all)?;
    let status = std::process::Command::new("/bin/sh").arg("-c").arg(format!("{editor} \"$0\"")).arg(path).status()?;
    ensure!(status.success(), "{editor} ended with {status}");
    Ok(())
}

pub fn edit_draft(draft: &str, origin: &Origin) -> Result<String> {
    let mut file = tempfile::Builder::new().prefix("ws-draft-").suffix(".md").tempfile()?;
    file.write_all(draft.as_bytes())?;
    edit_file(file.path(), origin).context("the draft is unchanged")?;
    let text = std::fs::read_to_string(file.path()).context("cannot read the edited draft")?;
    Ok(text.trim_start_matches('\u{feff}').trim_end().into())
}

/// The address is on the screen too, so failing is harmless.
pub fn open_browser(url: &str, origin: &Origin) {
    let browser = chosen(origin, &["BROWSER"], if cfg!(target_os = "macos") { "open" } else { "xdg-open" });
    _ = Command::new(browser)
        .arg(url)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn();
}

/// Saves the clipboard's image, and gives its path as a draft names it.
pub async fn paste_image(paths: &Paths) -> Result<String> {
    let reading = Command::new("/bin/sh").args(["-c", READ_CLIPBOARD]).stdin(Stdio::null()).kill_on_drop(true).output();
    let bytes =
        tokio::time::timeout(CLIPBOARD_TIMEOUT, reading).await.context("the clipboard does not answer")??.stdout;
    image::from_bytes(&bytes)?
        .context("there is no image on the clipboard, or no wl-paste, xclip or pngpaste to read it")?;
    ws_pty::doorbell::private_folder(&paths.pastes())?;
    let path = paths.pastes().join(format!("{}.png", ws_agent::event::now()));
    std::fs::write(&path, bytes)?;
    Ok(shlex::try_quote(&path.to_string_lossy())?.into())
}
