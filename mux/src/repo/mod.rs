//! A person's files and repositories: the record of who changed what, the bin, and the git work that `ws` does itself.
//!
//! All of it blocks, and none of it knows the server, which calls it from other threads or runs it in a terminal.

pub mod bin;
pub mod checkout;
pub mod diff;
mod disk;
pub mod git;
pub mod guard;
pub mod included;
pub mod jobs;
mod lines;
mod names;
pub mod patch;
pub mod private_git;
mod rebuilt;
pub mod record;
pub mod refs;
mod selection;
pub mod submodules;

pub(crate) use self::disk::save_json;
pub use self::names::{name_some, printable};
