//! Turning a workflow's file into steps, and refusing whatever in it could not run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use ws_log::settings::Mode;

use super::template::{self, Reference};
use super::{Step, Work, Workflow, shell};
use crate::library::workflows::{WorkflowFile, WrittenStep, text_of};
use crate::library::{Library, yaml};

const MAX_STEPS: usize = 1000;
const MAX_ROUNDS: u32 = 100;

impl Library {
    /// Finds a workflow by its name or its path, and checks it with these inputs.
    pub fn workflow(&self, wanted: &str, inputs: &[(String, String)]) -> Result<Workflow> {
        let found = self.workflow_text(wanted)?;
        parse(&found.file, &found.text, inputs)
    }
}

/// What becomes of an input that has no value.
#[derive(Clone, Copy, PartialEq)]
enum MissingInput {
    Refused,
    Empty,
}

/// `file` is for the errors, and names a workflow that has no name of its own.
pub fn parse(file: &str, text: &str, given: &[(String, String)]) -> Result<Workflow> {
    parse_with(file, text, given, MissingInput::Refused)
}

/// For finding mistakes in a workflow that is not about to run.
pub fn parse_without_inputs(file: &str, text: &str) -> Result<Workflow> {
    parse_with(file, text, &[], MissingInput::Empty)
}

fn parse_with(file: &str, text: &str, given: &[(String, String)], missing_input: MissingInput) -> Result<Workflow> {
    let written: WorkflowFile = yaml::parse(file, text)?;
    let mut inputs = BTreeMap::new();
    for (key, default) in &written.inputs {
        if let Some(default) = text_of(default) {
            inputs.insert(key.to_lowercase(), default);
        }
    }
    for (key, value) in given {
        inputs.insert(key.to_lowercase(), value.clone());
    }
    let used_inputs = written.inputs.keys().map(|key| key.to_lowercase()).collect();
    let mut checker = Checker { inputs: &inputs, missing_input, used_inputs, ids: BTreeSet::new() };
    let steps =
        checker.list(&written.steps, "steps", &mut BTreeSet::new(), Order::InTurn).with_context(|| file.to_owned())?;
    if let Some(spare) = inputs.keys().find(|key| !checker.used_inputs.contains(*key)) {
        bail!("{file} has no input called {spare}");
    }
    let name = written.name.unwrap_or_else(|| Path::new(file).file_stem().unwrap_or_default().to_string_lossy().into());
    Ok(Workflow { name, inputs, steps, ..Workflow::default() })
}

/// How the steps of a list run.
#[derive(Clone, Copy)]
enum Order {
    InTurn,
    /// No step may use the output of another in the list.
    SideBySide,
}

/// In its methods, `known` has the ids of the steps whose output may be used, and `path` says where in the file a step is.
struct Checker<'a> {
    inputs: &'a BTreeMap<String, String>,
    missing_input: MissingInput,
    used_inputs: BTreeSet<String>,
    ids: BTreeSet<String>,
}

/// The words of an error about a step.
fn about(step: &WrittenStep, path: &str, words: &str) -> String {
    format!("{path} ({}): {words}", step.id())
}

impl Checker<'_> {
    /// Returns the text with only its inputs filled in.
    fn text(&mut self, text: &str, known: &BTreeSet<String>) -> Result<String> {
        template::fill(text, |reference| match reference {
            Reference::Input(key) => {
                self.used_inputs.insert(key.to_lowercase());
                match self.inputs.get(&key.to_lowercase()) {
                    Some(value) => Ok(value.clone()),
                    None if self.missing_input == MissingInput::Empty => Ok(String::new()),
                    None => bail!("the input {key} is missing; give it as --input {key}=VALUE"),
                }
            }
            Reference::Output(id) if known.contains(&id.to_lowercase()) => Ok(String::new()),
            Reference::Output(id) => bail!("no earlier step is called {id}"),
        })
    }

    fn list(
        &mut self,
        written: &[WrittenStep],
        path: &str,
        known: &mut BTreeSet<String>,
        order: Order,
    ) -> Result<Vec<Step>> {
        ensure!(!written.is_empty(), "{path}: there are no steps");
        let known_before = known.clone();
        let mut steps = Vec::new();
        for (index, step) in written.iter().enumerate() {
            let id = step.id();
            let path = format!("{path}[{index}]");
            ensure!(template::is_name(&id), "{path}: a step needs an id, of letters, digits, - and _");
            ensure!(self.ids.insert(id.clone()), "{path}: another step is called {id} too");
            ensure!(self.ids.len() <= MAX_STEPS, "there are more than {MAX_STEPS} steps");
            let mut known_to_step = match order {
                Order::InTurn => known.clone(),
                Order::SideBySide => known_before.clone(),
            };
            steps.push(Step { work: self.work(step, &path, &mut known_to_step)?, id, may_fail: step.may_fail });
            known.extend(step.flattened().into_iter().map(WrittenStep::id));
        }
        Ok(steps)
    }

    fn work(&mut self, step: &WrittenStep, path: &str, known: &mut BTreeSet<String>) -> Result<Work> {
        let at = |words: &str| about(step, path, words);
        let is_mcp = step.mcp_server.is_some() || step.mcp_tool.is_some() || step.mcp_arguments.is_some();
        let is_prompt = step.command.is_some() || (step.prompt.is_some() && !is_mcp);
        let kinds = [
            is_prompt,
            is_mcp,
            step.check.is_some(),
            step.approval.is_some(),
            step.parallel.is_some(),
            step.steps.is_some(),
        ];
        ensure!(
            kinds.into_iter().filter(|is_kind| *is_kind).count() == 1,
            at("it needs one of prompt, check, approval, mcp_tool, parallel and steps")
        );
        ensure!(step.max.is_none() || step.steps.is_some(), at("max is for a list of steps"));
        let is_for_agent = step.agent.is_some() || step.session_config.is_some() || step.new_session;
        ensure!(is_prompt || !is_for_agent, at("agent, session_config and new_session are for a prompt"));
        self.text(step.prompt.as_deref().unwrap_or_default(), known).with_context(|| at("prompt"))?;

        if let Some(steps) = &step.parallel {
            Ok(Work::Parallel(self.list(steps, &format!("{path}.parallel"), known, Order::SideBySide)?))
        } else if let Some(steps) = &step.steps {
            if let Some(max) = step.max {
                let inner: Vec<_> = steps.iter().flat_map(WrittenStep::flattened).collect();
                ensure!((1..=MAX_ROUNDS).contains(&max), at(&format!("max has to be from 1 to {MAX_ROUNDS}")));
                ensure!(
                    inner.iter().any(|step| step.check.is_some()),
                    at("a loop needs a check, which ends it by passing")
                );
                // A step in a loop may use what a later one gave in the round before.
                known.extend(inner.into_iter().map(WrittenStep::id));
            }
            let steps = self.list(steps, &format!("{path}.steps"), known, Order::InTurn)?;
            Ok(Work::Group { steps, max: step.max })
        } else if let Some(check) = step.check.as_ref().and_then(text_of) {
            self.text(&check, known).with_context(|| at("check"))?;
            shell::vet(&check).with_context(|| at("check"))?;
            Ok(Work::Check(check))
        } else if let Some(question) = &step.approval {
            self.text(question, known).with_context(|| at("approval"))?;
            Ok(Work::Approval(question.clone()))
        } else if is_mcp {
            self.mcp_call(step, path, known)
        } else {
            self.prompt(step, path)
        }
    }

    fn mcp_call(&mut self, step: &WrittenStep, path: &str, known: &BTreeSet<String>) -> Result<Work> {
        let (Some(server), Some(tool)) = (step.mcp_server.clone(), step.mcp_tool.clone()) else {
            bail!(about(step, path, "mcp_server and mcp_tool go together"));
        };
        let arguments = Value::Object(step.mcp_arguments.clone().unwrap_or_default());
        template::fill_json(&arguments, &mut |text| self.text(text, known))
            .with_context(|| about(step, path, "mcp_arguments"))?;
        Ok(Work::Mcp { server, tool, arguments })
    }

    fn prompt(&mut self, step: &WrittenStep, path: &str) -> Result<Work> {
        let at = |words: &str| about(step, path, words);
        let prompt = step.prompt.clone().unwrap_or_default();
        let config = step.session_config.clone().unwrap_or_default();
        ensure!(
            config.mode != Some(Mode::Objective),
            at("in a workflow, a loop with a check takes the place of an objective")
        );
        ensure!(step.command.is_some() || !prompt.trim().is_empty(), at("the prompt is empty"));
        let mut command = None;
        if let Some(written) = &step.command {
            ensure!(!written.contains("{{"), at("command takes no values; put them in the prompt"));
            command = Some(format!("/{}", written.trim().trim_start_matches('/')));
        }
        let agent =
            self.text(step.agent.as_deref().unwrap_or_default(), &BTreeSet::new()).with_context(|| at("agent"))?;
        let agent = if agent.trim().is_empty() { None } else { Some(agent.trim().to_lowercase()) };
        Ok(Work::Prompt { prompt, agent, command, config, new_session: step.new_session })
    }
}
