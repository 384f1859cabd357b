//! Reading, checking and saving a workflow's file, for a client that has no disk of its own.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Location;

/// Gives a workflow as it is written.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetWorkflow {
    /// A name from `workflow/list`.
    pub name: String,
    #[serde(flatten)]
    pub location: Location,
}

/// A workflow as it is written.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WorkflowSource {
    pub text: String,
    /// It is null for one that is built in.
    pub path: Option<PathBuf>,
    /// Pass it to `workflow/save`.
    pub sha256: String,
    /// Why it could not run.
    pub error: Option<String>,
}

/// Looks for a mistake in a workflow's text. It runs and saves nothing.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckWorkflow {
    /// At most 1 MiB.
    pub text: String,
    #[serde(flatten)]
    pub location: Location,
}

/// How the check of a workflow came out.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WorkflowCheck {
    /// The first mistake. It is null where there is none.
    pub error: Option<String>,
}

/// Writes a workflow where it was. A new one, or one that was built in, goes into the project's `.agents/workflows/`. It
/// refuses text with a mistake, and a file that has changed since it was read.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SaveWorkflow {
    /// For a new one, letters, digits, `-` and `_`.
    pub name: String,
    /// All of the file.
    pub text: String,
    /// As `workflow/get` gave it, or null for a new one.
    pub sha256: Option<String>,
    #[serde(flatten)]
    pub location: Location,
}
