//! Terminals for an outside agent, which is a program that `ws` starts and does not control.
//!
//! The agent's standard streams are held by a keeper of [`pipes`]. Its shell is the [`shim`], which runs each command as
//! the agent's own child and shows it in a terminal through the [`relay`].

pub mod pipes;
pub mod relay;
pub mod shim;
