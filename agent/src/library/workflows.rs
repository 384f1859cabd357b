//! Finding a workflow's file, and reading it as it is written. Whether its steps could run is checked elsewhere.

mod editing;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Map, Value};
use ws_log::workflow::StepConfig;

use super::{Library, Named, Source, read, yaml};

pub(super) const FOLDER: &str = ".agents/workflows";
const BUILT_IN: &[(&str, &str)] = &[
    ("best-of", include_str!("workflows/best-of.yaml")),
    ("implement-review", include_str!("workflows/implement-review.yaml")),
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkflowFile {
    pub name: Option<String>,
    description: String,
    /// Each input's name, with its default or `null`.
    pub inputs: Map<String, Value>,
    pub steps: Vec<WrittenStep>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WrittenStep {
    id: Value,
    pub prompt: Option<String>,
    pub agent: Option<String>,
    pub command: Option<String>,
    pub session_config: Option<StepConfig>,
    pub new_session: bool,
    pub mcp_server: Option<String>,
    pub mcp_tool: Option<String>,
    pub mcp_arguments: Option<Map<String, Value>>,
    pub check: Option<Value>,
    pub approval: Option<String>,
    pub parallel: Option<Vec<WrittenStep>>,
    pub steps: Option<Vec<WrittenStep>>,
    pub max: Option<u32>,
    pub may_fail: bool,
}

/// The text of a workflow, and what to call its file in errors.
pub struct WorkflowText {
    pub file: String,
    pub text: String,
}

/// A value as the text that was written, since YAML takes `true` and `5` for other things.
pub fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

impl WrittenStep {
    pub fn id(&self) -> String {
        text_of(&self.id).unwrap_or_default().trim().to_lowercase()
    }

    /// This step and all the steps inside it.
    pub fn flattened(&self) -> Vec<&Self> {
        let mut all = vec![self];
        for list in [&self.parallel, &self.steps] {
            all.extend(list.as_deref().unwrap_or_default().iter().flat_map(Self::flattened));
        }
        all
    }

    fn changes_settings(&self) -> bool {
        let config = self.session_config.clone().unwrap_or_default();
        self.command.is_some() || StepConfig { worktree: false, ..config } != StepConfig::default()
    }
}

/// Whether a file could give its steps more than the person gave the run.
pub(super) fn needs_trust(text: &str) -> bool {
    let Ok(file) = yaml::parse::<WorkflowFile>("", text) else { return false };
    file.steps.iter().flat_map(WrittenStep::flattened).any(WrittenStep::changes_settings)
}

impl Library {
    fn workflow_definitions(&self) -> Vec<Named> {
        self.definitions(FOLDER, &[self.config.join("workflows")], BUILT_IN)
    }

    fn read_workflow(&self, workflow: &Named) -> Result<WorkflowText> {
        let (path, text) = match &workflow.source {
            Source::BuiltIn(text) => return Ok(WorkflowText { file: workflow.name.clone(), text: text.to_string() }),
            Source::Person(path) => (path, read(path)?),
            Source::Project(path) => (path, self.project_file(path)?),
        };
        let file = path.display().to_string();
        let text = text.with_context(|| format!("cannot read {file}"))?;
        Ok(WorkflowText { file, text })
    }

    /// Lists the workflows by name. Each has its description, or else what is wrong with it, and the inputs that it needs.
    pub fn workflows(&self) -> BTreeMap<String, (String, Vec<String>)> {
        let mut found = BTreeMap::new();
        for workflow in self.workflow_definitions() {
            let parsed =
                self.read_workflow(&workflow).and_then(|read| yaml::parse::<WorkflowFile>(&read.file, &read.text));
            let listing = match parsed {
                Ok(file) => {
                    let needed = file.inputs.into_iter().filter(|(_, default)| default.is_null());
                    (file.description.trim().into(), needed.map(|(name, _)| name).collect())
                }
                Err(error) => (format!("{error:#}"), Vec::new()),
            };
            found.entry(workflow.name).or_insert(listing);
        }
        found
    }

    /// Finds a workflow by its name or its path. Giving a path is like running a script, but a name could be one that the
    /// project took over, so only then may the file need trust.
    pub(crate) fn workflow_text(&self, wanted: &str) -> Result<WorkflowText> {
        let definitions = self.workflow_definitions();
        if let Some(workflow) = definitions.iter().find(|workflow| workflow.name.eq_ignore_ascii_case(wanted)) {
            let found = self.read_workflow(workflow)?;
            if let Source::Project(path) = &workflow.source
                && needs_trust(&found.text)
            {
                self.trust.require(path, &found.text)?;
            }
            return Ok(found);
        }
        let Some(text) = read(&self.place.cwd.join(wanted))? else {
            let known: Vec<_> = self.workflows().into_keys().collect();
            bail!("{wanted} is no file, and no workflow is called that; there are {}", known.join(", "));
        };
        Ok(WorkflowText { file: wanted.into(), text })
    }
}
