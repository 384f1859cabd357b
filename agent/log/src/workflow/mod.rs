//! A workflow as its session's log stores it, and the part of the ledger that says how far it has got.

mod run;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::run::fold;
pub use self::run::{ROUND, Run, StepResult};
use crate::settings::{Effort, Environment, Mode, Permissions};

/// A file that has been checked, with its inputs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Workflow {
    pub name: String,
    pub inputs: BTreeMap<String, String>,
    pub steps: Vec<Step>,
    /// The agent for the steps that name none.
    pub agent: Option<String>,
    /// Whether the person said where it runs. Then that holds for outside agents too.
    pub is_environment_chosen: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub id: String,
    pub may_fail: bool,
    pub work: Work,
}

/// What a step does. The texts are templates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Prompt {
        prompt: String,
        agent: Option<String>,
        command: Option<String>,
        config: StepConfig,
        new_session: bool,
    },
    Check(String),
    Approval(String),
    Mcp {
        server: String,
        tool: String,
        arguments: Value,
    },
    Parallel(Vec<Step>),
    /// A list of steps. With `max`, they are repeated until their checks pass, at most that often.
    Group {
        steps: Vec<Step>,
        max: Option<u32>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StepConfig {
    pub model: Option<String>,
    pub reasoning: Option<Effort>,
    pub mode: Option<Mode>,
    pub permissions: Option<Permissions>,
    #[serde(alias = "env")]
    pub environment: Option<Environment>,
    /// Whether this step, and those after it in its list, get a worktree.
    pub worktree: bool,
    /// The values for an outside agent's own options.
    pub options: BTreeMap<String, String>,
}

impl Step {
    /// This step and all the steps inside it.
    pub fn flattened(&self) -> Vec<&Self> {
        let mut all = vec![self];
        if let Work::Parallel(steps) | Work::Group { steps, .. } = &self.work {
            all.extend(steps.iter().flat_map(Self::flattened));
        }
        all
    }
}
