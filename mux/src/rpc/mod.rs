//! Serving the API: each connection, who is calling on it, what it has subscribed to, and a handler for each method.
//!
//! A handler only checks what the table cannot, and passes the call on to the subject that owns it.

mod caller;
mod calls;
pub mod connection;
mod errors;
mod methods;
mod paging;
mod service;
mod subscriptions;
mod versionless;

pub use self::service::Service;
