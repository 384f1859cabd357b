//! What an agent may do, what confines it, and what it must never see.
//!
//! Each folder uses only those after it: `policy`, `sandbox`, `network`, `secrets`. The files beside them serve several.

pub mod locate;
pub mod network;
pub mod piped;
pub mod policy;
pub mod sandbox;
pub mod secrets;
pub mod slot;
mod tool_settings;

/// A process's variables, by name.
pub type Env = std::collections::BTreeMap<String, String>;

/// A variable that is set to blanks counts as not set.
pub fn variable(env: &Env, name: &str) -> Option<String> {
    env.get(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
