//! Finding a workflow's file, and refusing whatever in it could not run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::template::{self, Reference};
use super::{Step, StepConfig, Work, Workflow, shell};
use crate::library::{self, Library, yaml, yaml_files};
use crate::settings::Mode;

pub const FOLDER: &str = ".agents/workflows";
const BUILT_IN: &[(&str, &str)] =
    &[("best-of", include_str!("best-of.yaml")), ("implement-review", include_str!("implement-review.yaml"))];
const MAX_STEPS: usize = 1000;
const MAX_ROUNDS: u32 = 100;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    name: Option<String>,
    description: String,
    /// Each with its default, if it has one.
    inputs: Map<String, Value>,
    steps: Vec<Written>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    id: Value,
    prompt: Option<String>,
    agent: Option<String>,
    command: Option<String>,
    session_config: Option<StepConfig>,
    new_session: bool,
    mcp_server: Option<String>,
    mcp_tool: Option<String>,
    mcp_arguments: Option<Map<String, Value>>,
    check: Option<Value>,
    approval: Option<String>,
    parallel: Option<Vec<Written>>,
    steps: Option<Vec<Written>>,
    max: Option<u32>,
    may_fail: bool,
}

/// YAML takes `true` and `5` for other things than text.
fn text_of(value: &Value) -> Option<String> {
    (!value.is_null()).then(|| value.as_str().map_or_else(|| value.to_string(), Into::into))
}

impl Written {
    fn id(&self) -> String {
        text_of(&self.id).unwrap_or_default().trim().to_lowercase()
    }

    fn flattened(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.parallel.iter().chain(&self.steps).flatten().flat_map(Self::flattened)).collect()
    }
}

/// Whether a file could give its steps more than the person gave the run.
pub fn needs_trust(text: &str) -> bool {
    let widens = |step: &&Written| {
        step.command.is_some()
            || step
                .session_config
                .clone()
                .is_some_and(|it| StepConfig { worktree: false, ..it } != StepConfig::default())
    };
    yaml::parse::<File>("", text)
        .is_ok_and(|file| file.steps.iter().flat_map(Written::flattened).any(|step| widens(&step)))
}

struct Checker<'a> {
    inputs: &'a BTreeMap<String, String>,
    used: BTreeSet<String>,
    ids: BTreeSet<String>,
}

impl Checker<'_> {
    /// Gives the text with only its inputs filled in. `known` are the steps whose output it may use.
    fn text(&mut self, text: &str, known: &BTreeSet<String>) -> Result<String> {
        template::fill(text, |reference| match reference {
            Reference::Input(key) => {
                self.used.insert(key.to_lowercase());
                let missing = || format!("the input {key} is missing; give it as --input {key}=VALUE");
                self.inputs.get(&key.to_lowercase()).cloned().with_context(missing)
            }
            Reference::Output(id) if known.contains(&id.to_lowercase()) => Ok(String::new()),
            Reference::Output(id) => bail!("no earlier step is called {id}"),
        })
    }

    fn list(
        &mut self,
        written: &[Written],
        place: &str,
        known: &mut BTreeSet<String>,
        is_parallel: bool,
    ) -> Result<Vec<Step>> {
        ensure!(!written.is_empty(), "{place}: there are no steps");
        let (before, mut steps) = (is_parallel.then(|| known.clone()), Vec::new());
        for (index, step) in written.iter().enumerate() {
            let (id, place) = (step.id(), format!("{place}[{index}]"));
            ensure!(template::is_name(&id), "{place}: a step needs an id, of letters, digits, - and _");
            ensure!(self.ids.insert(id.clone()), "{place}: another step is called {id} too");
            ensure!(self.ids.len() <= MAX_STEPS, "there are more than {MAX_STEPS} steps");
            let mut own = before.as_ref().unwrap_or(known).clone();
            steps.push(Step { work: self.work(step, &place, &mut own)?, id, may_fail: step.may_fail });
            known.extend(step.flattened().iter().map(|it| it.id()));
        }
        Ok(steps)
    }

    fn work(&mut self, step: &Written, path: &str, known: &mut BTreeSet<String>) -> Result<Work> {
        let at = |field: &str| format!("{path} ({}): {field}", step.id());
        let is_mcp = step.mcp_server.is_some() || step.mcp_tool.is_some() || step.mcp_arguments.is_some();
        let is_prompt = step.command.is_some() || step.prompt.is_some() && !is_mcp;
        let kinds = [
            is_prompt,
            is_mcp,
            step.check.is_some(),
            step.approval.is_some(),
            step.parallel.is_some(),
            step.steps.is_some(),
        ];
        ensure!(
            kinds.iter().filter(|it| **it).count() == 1,
            at("it needs one of prompt, check, approval, mcp_tool, parallel and steps")
        );
        ensure!(step.max.is_none() || step.steps.is_some(), at("max is for a list of steps"));
        let is_for_agent = step.agent.is_some() || step.session_config.is_some() || step.new_session;
        ensure!(is_prompt || !is_for_agent, at("agent, session_config and new_session are for a prompt"));
        let prompt = step.prompt.clone().unwrap_or_default();
        self.text(&prompt, known).with_context(|| at("prompt"))?;

        Ok(if let Some(steps) = &step.parallel {
            Work::Parallel(self.list(steps, &format!("{path}.parallel"), known, true)?)
        } else if let Some(steps) = &step.steps {
            if let Some(max) = step.max {
                let inner: Vec<_> = steps.iter().flat_map(Written::flattened).collect();
                ensure!((1..=MAX_ROUNDS).contains(&max), at(&format!("max has to be from 1 to {MAX_ROUNDS}")));
                ensure!(
                    inner.iter().any(|it| it.check.is_some()),
                    at("a loop needs a check, which ends it by passing")
                );
                known.extend(inner.iter().map(|it| it.id()));
            }
            Work::Group { steps: self.list(steps, &format!("{path}.steps"), known, false)?, max: step.max }
        } else if let Some(check) = step.check.as_ref().and_then(text_of) {
            self.text(&check, known).and_then(|_| shell::vet(&check)).with_context(|| at("check"))?;
            Work::Check(check)
        } else if let Some(question) = &step.approval {
            self.text(question, known).with_context(|| at("approval"))?;
            Work::Approval(question.clone())
        } else if is_mcp {
            let (server, tool) = step
                .mcp_server
                .clone()
                .zip(step.mcp_tool.clone())
                .with_context(|| at("mcp_server and mcp_tool go together"))?;
            let arguments = Value::Object(step.mcp_arguments.clone().unwrap_or_default());
            super::engine::fill_json(&arguments, &mut |text| self.text(text, known))
                .with_context(|| at("mcp_arguments"))?;
            Work::Mcp { server, tool, arguments }
        } else {
            let config = step.session_config.clone().unwrap_or_default();
            ensure!(
                config.mode != Some(Mode::Objective),
                at("in a workflow, a loop with a check takes the place of an objective")
            );
            ensure!(step.command.is_some() || !prompt.trim().is_empty(), at("the prompt is empty"));
            ensure!(
                step.command.as_ref().is_none_or(|it| !it.contains("{{")),
                at("command takes no values; put them in the prompt")
            );
            let agent = step
                .agent
                .as_ref()
                .map(|name| self.text(name, &BTreeSet::new()))
                .transpose()
                .with_context(|| at("agent"))?;
            let agent = agent.map(|name| name.trim().to_lowercase()).filter(|name| !name.is_empty());
            let command = step.command.as_ref().map(|it| format!("/{}", it.trim().trim_start_matches('/')));
            Work::Prompt { prompt, agent, command, config, new_session: step.new_session }
        })
    }
}

/// `file` is for the errors, and names a workflow that has no name of its own.
pub fn parse(file: &str, text: &str, given: &[(String, String)]) -> Result<Workflow> {
    let File { name, inputs: declared, steps, .. } = yaml::parse(file, text)?;
    let defaults = declared.iter().filter_map(|(key, value)| Some((key.clone(), text_of(value)?)));
    let inputs = defaults.chain(given.iter().cloned()).map(|(key, value)| (key.to_lowercase(), value)).collect();
    let used = declared.keys().map(|key| key.to_lowercase()).collect();
    let mut checker = Checker { inputs: &inputs, used, ids: BTreeSet::new() };
    let steps = checker.list(&steps, "steps", &mut BTreeSet::new(), false).with_context(|| file.to_owned())?;
    if let Some(spare) = inputs.keys().find(|key| !checker.used.contains(*key)) {
        bail!("{file} has no input called {spare}");
    }
    let stem = || PathBuf::from(file).file_stem().unwrap_or_default().to_string_lossy().into();
    Ok(Workflow { name: name.unwrap_or_else(stem), inputs, steps, ..Workflow::default() })
}

enum Source {
    Project(PathBuf),
    Person(PathBuf),
    BuiltIn(&'static str),
}

impl Library {
    /// The most particular first.
    fn workflow_sources(&self) -> impl Iterator<Item = (String, Source)> {
        let project = self.project_yaml(FOLDER).into_iter().map(|(name, path)| (name, Source::Project(path)));
        let own =
            yaml_files(&self.config.join("workflows")).into_iter().map(|(name, path)| (name, Source::Person(path)));
        project.chain(own).chain(BUILT_IN.iter().map(|(name, text)| (name.to_string(), Source::BuiltIn(text))))
    }

    fn workflow_text(&self, name: &str, source: &Source) -> Result<(String, String)> {
        let (path, text) = match source {
            Source::BuiltIn(text) => return Ok((name.into(), text.to_string())),
            Source::Person(path) => (path, library::read(path)?),
            Source::Project(path) => (path, self.project_file(path)?),
        };
        Ok((path.display().to_string(), text.with_context(|| format!("cannot read {}", path.display()))?))
    }

    /// Each with what it is for and the inputs that it needs, or with what is wrong with it.
    pub fn workflows(&self) -> BTreeMap<String, (String, Vec<String>)> {
        let mut found = BTreeMap::new();
        for (name, source) in self.workflow_sources() {
            let file = self.workflow_text(&name, &source).and_then(|(file, text)| yaml::parse::<File>(&file, &text));
            let needed = |it: &File| {
                it.inputs.iter().filter(|(_, default)| default.is_null()).map(|(key, _)| key.clone()).collect()
            };
            found.entry(name).or_insert(match file {
                Ok(file) => (file.description.trim().into(), needed(&file)),
                Err(error) => (format!("{error:#}"), Vec::new()),
            });
        }
        found
    }

    /// By its path or its name. Giving a path is like running a script, but a name could be one that the project took over.
    pub fn workflow(&self, wanted: &str, inputs: &[(String, String)]) -> Result<Workflow> {
        let named = self.workflow_sources().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        let Some((name, source)) = named else {
            let known = || self.workflows().into_keys().collect::<Vec<_>>().join(", ");
            let text = library::read(&self.place.cwd.join(wanted))?;
            let text = text.with_context(|| {
                format!("{wanted} is no file, and no workflow is called that; there are {}", known())
            })?;
            return parse(wanted, &text, inputs);
        };
        let (file, text) = self.workflow_text(&name, &source)?;
        if let Source::Project(path) = &source
            && needs_trust(&text)
        {
            self.trust.require(path, &text)?;
        }
        parse(&file, &text, inputs)
    }
}
