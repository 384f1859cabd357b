//! `ws bin`. It needs no server, so it works whatever state that is in.

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use ws_mux::config::Config;
use ws_mux::paths::Paths;
use ws_mux::view::BinItem;

use super::{Format, print, table};
use ws_tui::text;

#[derive(Subcommand)]
pub(super) enum Command {
    /// List what is in the bin, the latest first
    Ls(Format),
    /// Copy files back to where they were; what is there now goes into the bin
    Restore {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        /// Copy them to this file or folder instead
        #[arg(long, value_name = "PATH")]
        to: Option<PathBuf>,
    },
    /// Delete files from the bin for good
    Rm {
        #[arg(required_unless_present = "all", value_name = "ID")]
        ids: Vec<String>,
        /// Empty the bin
        #[arg(long, conflicts_with = "ids")]
        all: bool,
    },
}

fn size(bytes: u64) -> String {
    match bytes {
        0..1024 => format!("{bytes} B"),
        1024..1_048_576 => format!("{} KiB", bytes.div_ceil(1 << 10)),
        _ => format!("{} MiB", bytes.div_ceil(1 << 20)),
    }
}

impl Command {
    pub fn execute(self, paths: &Paths) -> Result<()> {
        // Only putting things in depends on the config, and a mistake there must not lock the bin.
        let bin = Config::default().bin(paths);
        match self {
            Self::Ls(format) => {
                let items = bin.list()?;
                let row = |it: &BinItem| {
                    [it.id.clone(), text::moment(it.at), size(it.bytes), it.why.clone(), it.path.clone()]
                };
                format.print(&items, || match items.is_empty() {
                    true => "The bin is empty.".into(),
                    false => table(["ID", "WHEN", "SIZE", "WHY", "PATH"], items.iter().map(row)),
                })
            }
            Self::Restore { ids, to } => {
                let to = to.map(std::path::absolute).transpose()?;
                anyhow::ensure!(
                    ids.len() == 1 || to.as_ref().is_none_or(|to| to.is_dir()),
                    "several files need a folder for --to"
                );
                ids.iter().try_for_each(|id| print(&bin.restore(id, to.as_deref())?))
            }
            Self::Rm { ids, all } => {
                let count = bin.delete((!all).then_some(&ids))?;
                print(&format!("Deleted {}.", text::count(count, "file")))
            }
        }
    }
}
