//! What a sandbox may reach: patterns of hosts, the person's proxies and registries, and git's transfers.

mod hosts;
mod proxies;
pub mod registries;
pub mod transfer;

pub use self::hosts::{matches, target_of, urls_in};
pub use self::proxies::{PROXY_VARIABLES, Proxies};
