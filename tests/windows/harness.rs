//! Those parts of the other tests' harness that are the same on every system.

#![allow(dead_code, reason = "the other tests use the rest")]

#[path = "../harness/checks.rs"]
mod checks;
#[path = "../harness/model.rs"]
mod model;
#[path = "../harness/request.rs"]
mod request;
#[path = "../harness/site.rs"]
mod site;
#[path = "../harness/wires.rs"]
mod wires;

pub use checks::{assert_has, assert_lacks, eventually, patience, until};
pub use model::{Model, Step, call, say, shell};
pub use serde_json::{Value, json};
pub use site::Visit;
pub use wires::Api;
