//! `ws bin`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use ws_api::bin::{BinItem, DeleteFromBin, ListBin, RestoreFromBin};
use ws_client::Paths;
use ws_tui::text;

use crate::rpc;
use crate::stdio::{Format, print, table};

#[derive(Subcommand)]
pub enum Command {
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

impl Command {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        match self {
            Self::Ls(format) => {
                let items = rpc::list(paths, ListBin::default()).await?;
                format.print(&items, || {
                    if items.is_empty() {
                        return "The bin is empty.".into();
                    }
                    table(["ID", "WHEN", "SIZE", "WHY", "PATH"], items.iter().map(row))
                })
            }
            Self::Restore { ids, to } => print(&rpc::call(paths, RestoreFromBin { ids, to }).await?.text),
            Self::Rm { ids, all } => {
                let deleted = rpc::call(paths, DeleteFromBin { ids, all }).await?;
                print(&format!("Deleted {}.", text::count(deleted.count, "file")))
            }
        }
    }
}

fn row(item: &BinItem) -> [String; 5] {
    [item.id.clone(), text::moment(item.at), size(item.bytes), item.why.clone(), item.path.clone()]
}

fn size(bytes: u64) -> String {
    const KIB: u64 = 1 << 10;
    const MIB: u64 = 1 << 20;
    match bytes {
        0..KIB => format!("{bytes} B"),
        KIB..MIB => format!("{} KiB", bytes.div_ceil(KIB)),
        _ => format!("{} MiB", bytes.div_ceil(MIB)),
    }
}
