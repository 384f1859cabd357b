//! `ws plugin`.

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use clap::Subcommand;
use ws_api::plugin::{FetchPlugin, InstallPlugin, ListPlugins, PluginView, RemovePlugin, SearchPlugins};
use ws_client::Paths;
use ws_tui::text;

use crate::stdio::{Format, is_confirmed, print, table, warn};
use crate::{project, rpc};

const DESCRIPTION_CELLS: usize = 70;

#[derive(Subcommand)]
pub enum Command {
    /// Show what a plugin can run, and install it; or add a marketplace
    Add {
        /// A folder, a git URL or NAME@MARKETPLACE
        source: String,
        /// Do not ask
        #[arg(long)]
        yes: bool,
    },
    /// List the installed plugins
    Ls(Format),
    /// List the plugins that the known marketplaces offer
    Search {
        words: Vec<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Fetch plugins again, and ask about each that has changed
    Update {
        /// Without it, all
        name: Option<String>,
        /// Do not ask
        #[arg(long)]
        yes: bool,
    },
    /// Remove a plugin or a marketplace
    Rm { name: String },
}

#[derive(Clone, Copy, PartialEq)]
enum Consent {
    Given,
    ToBeAsked,
}

impl Consent {
    fn from_flag(yes: bool) -> Self {
        if yes { Self::Given } else { Self::ToBeAsked }
    }
}

impl Command {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        match self {
            Self::Add { source, yes } => {
                project::check_folder()?;
                install(paths, FetchPlugin { source, update: false, cwd: None }, Consent::from_flag(yes)).await
            }
            Self::Ls(format) => {
                let plugins = rpc::list(paths, ListPlugins::default()).await?;
                for problem in plugins.iter().filter_map(|plugin| plugin.problem.as_ref()) {
                    warn(problem);
                }
                format.print(&plugins, || match plugins[..] {
                    [] => "No plugin is installed; `ws plugin add` installs one.".into(),
                    _ => table(["NAME", "VERSION", "HAS", "SOURCE"], plugins.iter().map(row)),
                })
            }
            Self::Search { words, format } => {
                let offers = rpc::list(paths, SearchPlugins { query: words.join(" "), ..Default::default() }).await?;
                let rows = offers.iter().map(|it| [it.source.clone(), text::fit(&it.description, DESCRIPTION_CELLS)]);
                format.print(&offers, || match offers[..] {
                    [] => "No known marketplace has such a plugin; `ws plugin add` takes a marketplace too.".into(),
                    _ => table(["SOURCE", "DESCRIPTION"], rows),
                })
            }
            Self::Update { name, yes } => update(paths, name, Consent::from_flag(yes)).await,
            Self::Rm { name } => rpc::perform(paths, RemovePlugin { name }).await,
        }
    }
}

fn row(plugin: &PluginView) -> [String; 4] {
    [plugin.name.clone(), plugin.version.clone().unwrap_or_default(), plugin.contents(), plugin.source.clone()]
}

async fn install(paths: &Paths, params: FetchPlugin, consent: Consent) -> Result<()> {
    let fetched = rpc::call(paths, params).await?;
    let Some(plugin) = &fetched.plugin else {
        let name = fetched.marketplace.unwrap_or_default();
        return print(&format!("Added the marketplace {name}. `ws plugin search @{name}` lists its plugins."));
    };
    if fetched.is_installed() {
        return print(&format!("{} is up to date.", plugin.name));
    }
    let mut shown = plugin.describe();
    if let Some(earlier) = &fetched.installed {
        shown += &format!("\n\nIt replaces the {} from {}.", earlier.name, earlier.source);
    }
    print(&text::harmless(&format!("{shown}\n")))?;
    if consent == Consent::ToBeAsked {
        ensure!(std::io::stdin().is_terminal(), "{} was not installed; a script has to pass --yes", plugin.name);
        ensure!(is_confirmed(&format!("Install {}?", plugin.name))?, "{} was not installed", plugin.name);
    }
    rpc::call(paths, InstallPlugin { sha256: plugin.sha256.clone() }).await?;
    print(&format!("Installed {}.", plugin.name))
}

/// One that fails does not keep the others from being updated.
async fn update(paths: &Paths, name: Option<String>, consent: Consent) -> Result<()> {
    let names = match name {
        Some(name) => vec![name],
        None => rpc::list(paths, ListPlugins::default()).await?.into_iter().map(|plugin| plugin.name).collect(),
    };
    let mut failed = Vec::new();
    for name in names {
        if let Err(error) = install(paths, FetchPlugin { source: name.clone(), update: true, cwd: None }, consent).await
        {
            warn(&format!("{error:#}"));
            failed.push(name);
        }
    }
    ensure!(failed.is_empty(), "not updated: {}", failed.join(", "));
    Ok(())
}
