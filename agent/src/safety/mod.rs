//! What an agent may do, what confines it, and what it must never see.

pub mod policy;
pub mod sandbox;
pub mod secrets;
