//! Signing a commit that was made in the sandbox, where no key is in reach.
//!
//! The commit is made again on the host from its own parts, which runs no hook and reads no file of the project.

use anyhow::{Context, Result};

use crate::repo::checkout::Checkout;

#[derive(Clone, Copy, PartialEq)]
pub enum Signing {
    Sign,
    Skip,
}

struct CommitObject {
    header: String,
    message: Vec<u8>,
}

impl Signing {
    pub fn configured_in(checkout: &Checkout) -> Result<Self> {
        let setting = checkout.inert.look_up(&["config", "--type=bool", "--get", "commit.gpgSign"])?;
        Ok(if setting.as_deref() == Some("true") { Self::Sign } else { Self::Skip })
    }
}

fn read(checkout: &Checkout, commit: &str) -> Result<CommitObject> {
    let bytes = checkout.inert.bytes(&["cat-file", "commit", commit], b"")?;
    let end = memchr::memmem::find(&bytes, b"\n\n").context("the commit has no message")?;
    Ok(CommitObject { header: String::from_utf8_lossy(&bytes[..end]).into(), message: bytes[end + 2..].into() })
}

pub fn is_signed(checkout: &Checkout, commit: &str) -> Result<bool> {
    Ok(read(checkout, commit)?.header.lines().any(|line| line.starts_with("gpgsig")))
}

pub fn sign_head(checkout: &Checkout) -> Result<()> {
    let unsigned = checkout.head()?;
    let CommitObject { header, message } = read(checkout, &unsigned)?;
    let mut git = checkout.inert.clone();
    // A passphrase is asked for in this terminal.
    if let Some(terminal) = ws_sys::console::path() {
        git = git.variable("GPG_TTY", terminal);
    }
    let mut arguments = vec!["commit-tree", "--gpg-sign"];
    for (field, value) in header.lines().filter_map(|line| line.split_once(' ')) {
        match field {
            "tree" => arguments.push(value),
            "parent" => arguments.extend(["-p", value]),
            "author" | "committer" => {
                let (name, rest) = value.split_once(" <").context("the commit has no address")?;
                let (address, date) = rest.split_once("> ").context("the commit has no date")?;
                let role = field.to_uppercase();
                git = git.variable(&format!("GIT_{role}_NAME"), name);
                git = git.variable(&format!("GIT_{role}_EMAIL"), address);
                git = git.variable(&format!("GIT_{role}_DATE"), format!("@{date}"));
            }
            _ => {}
        }
    }
    let signed = String::from_utf8(git.bytes(&arguments, &message).context("it could not be signed")?)?;
    checkout.inert.run(&["update-ref", "-m", "ws: signed", "HEAD", signed.trim(), &unsigned])?;
    checkout.sync()
}
