//! MCP servers: where they are defined, the pool of those that run, and signing in to them.
//!
//! A header or a token goes only to the origin of its server's address. No error holds one.

mod accounts;
mod connection;
mod content;
mod definition;
mod failure;
mod listing;
mod logins;
mod names;
mod pool;
mod process;
mod prompts;
mod remote;
mod server;
mod sign_in;
mod sse;
mod streamable;
mod unused;
mod web;
mod written;

pub use self::definition::{Definition, Limits, OAuthSettings, OwningPlugin, Transport};
pub use self::listing::Tool;
pub(crate) use self::names::{CALL_TOOL, may_be_tool_of, plain_name, wrapped_call};
pub use self::names::{FIND_TOOLS, PREFIX, real_call};
pub use self::pool::Pool;
pub use self::prompts::{Prompt, command_word};
pub use self::server::{Patience, Server, State};
pub use self::unused::UnusedServer;
pub use crate::library::MCP_FILE as PROJECT_FILE;
