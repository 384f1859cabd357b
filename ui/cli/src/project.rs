//! Commands about the current folder's project: its trust and its skills.

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use clap::Args;
use ws_api::Location;
use ws_api::project::{GetProject, GrantTrust, ListSkills, ListUntrusted, TrustedFile};
use ws_client::{Client, Origin, Paths};
use ws_tui::text;

use crate::rpc;
use crate::stdio::{is_confirmed, print, table, warn};

/// Fails if the current folder is gone or its name is not UTF-8. The server would only know that it was told of none.
pub fn check_folder() -> Result<()> {
    Origin::here()?;
    Ok(())
}

/// Does `start`, which starts work from the current folder, and warns of the files there that will be ignored.
///
/// The question about those files shares a round trip with the first call of `start`.
pub async fn start_here<T>(client: &mut Client, start: impl AsyncFnOnce(&mut Client) -> Result<T>) -> Result<T> {
    check_folder()?;
    let asked = client.start(&GetProject::default()).await?;
    let started = start(client).await;
    match client.finish::<GetProject>(asked).await {
        Ok(project) if project.untrusted.is_empty() => {}
        Ok(project) => {
            let names: Vec<_> = project.untrusted.iter().map(|path| path.display().to_string()).collect();
            warn(&format!("{} is not trusted, and is ignored; `ws trust` shows it", names.join(", ")));
        }
        Err(error) if started.is_ok() => warn(&format!("cannot tell whether this project is trusted: {error:#}")),
        // The error of `start` has the same cause, and says more.
        Err(_) => {}
    }
    started
}

#[derive(Args)]
pub struct Trust {
    /// Do not ask
    #[arg(long)]
    yes: bool,
}

impl Trust {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        check_folder()?;
        let untrusted = rpc::list(paths, ListUntrusted { outside_agents: true, ..ListUntrusted::default() }).await?;
        if untrusted.is_empty() {
            return print("There is nothing here that is not trusted.");
        }
        let mut shown = String::new();
        for file in &untrusted {
            shown += &format!("── {} ──\n{}\n\n", file.path.display(), file.text.trim_end());
        }
        print(&text::harmless(&shown))?;
        if !self.yes {
            ask_for_trust()?;
        }
        let files = untrusted.iter().map(TrustedFile::from).collect();
        rpc::perform(paths, GrantTrust { location: Location::default(), files }).await
    }
}

/// Fails unless the person agrees.
fn ask_for_trust() -> Result<()> {
    ensure!(std::io::stdin().is_terminal(), "nothing was trusted; a script has to pass --yes");
    ensure!(is_confirmed("Trust these files?")?, "nothing was trusted");
    Ok(())
}

pub async fn list_skills(paths: &Paths) -> Result<()> {
    check_folder()?;
    let skills = rpc::list(paths, ListSkills::default()).await?;
    print(&table(["NAME", "DESCRIPTION"], skills.into_iter().map(|skill| [skill.name, skill.description])))
}
