//! Signing a commit that was made in the sandbox, where no key is in reach.
//!
//! The commit is made again on the host from its own parts, which runs no hook and reads no file of the project.

use anyhow::{Context, Result};

use crate::repo::checkout::Checkout;

pub fn is_wanted(checkout: &Checkout) -> Result<bool> {
    Ok(checkout.inert.look_up(&["config", "--type=bool", "--get", "commit.gpgSign"])?.as_deref() == Some("true"))
}

/// A commit's header and its message.
fn read(checkout: &Checkout, commit: &str) -> Result<(String, Vec<u8>)> {
    let bytes = checkout.inert.bytes(&["cat-file", "commit", commit], b"")?;
    let end = memchr::memmem::find(&bytes, b"\n\n").context("the commit has no message")?;
    Ok((String::from_utf8_lossy(&bytes[..end]).into(), bytes[end + 2..].into()))
}

pub fn is_signed(checkout: &Checkout, commit: &str) -> Result<bool> {
    Ok(read(checkout, commit)?.0.lines().any(|line| line.starts_with("gpgsig")))
}

pub fn sign_head(checkout: &Checkout) -> Result<()> {
    let unsigned = checkout.head()?;
    let (header, message) = read(checkout, &unsigned)?;
    let mut git = checkout.inert.clone();
    // A passphrase is asked for in this terminal.
    if let Ok(terminal) = rustix::termios::ttyname(std::io::stdin(), Vec::new()) {
        git = git.variable("GPG_TTY", &*terminal.to_string_lossy());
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
    checkout.inert.text(&["update-ref", "-m", "ws: signed", "HEAD", signed.trim(), &unsigned])?;
    checkout.sync()
}
