//! Finding hooks, and reading them in the form that Claude Code and Codex share.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use regex::RegexBuilder;
use serde::Deserialize;
use serde_json::Value;

use super::plugins::NamedText;
use super::{Library, read};
use crate::safety::policy::ToolPattern;
use crate::safety::sandbox::Env;

/// A project's hooks count only while their file is trusted.
pub(super) const PROJECT_FILES: &[&str] =
    &[".agents/hooks.json", ".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookEvent {
    SessionStart,
    SessionEnd,
    UserPromptSubmit,
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PreCompact,
    PostCompact,
    SubagentStart,
    SubagentStop,
    Stop,
    Interrupt,
}

impl HookEvent {
    pub const ALL: [Self; 12] = [
        Self::SessionStart,
        Self::SessionEnd,
        Self::UserPromptSubmit,
        Self::PreToolUse,
        Self::PermissionRequest,
        Self::PostToolUse,
        Self::PreCompact,
        Self::PostCompact,
        Self::SubagentStart,
        Self::SubagentStop,
        Self::Stop,
        Self::Interrupt,
    ];

    /// A person is waiting for the two that end something.
    fn default_timeout(self) -> Duration {
        Duration::from_secs(if matches!(self, Self::SessionEnd | Self::Interrupt) { 5 } else { 60 })
    }
}

impl std::fmt::Display for HookEvent {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{self:?}")
    }
}

#[derive(Clone, Default, PartialEq)]
pub enum HookOwner {
    /// Only the person's own hooks run on the host.
    #[default]
    Person,
    Project,
    /// It has the plugin's name.
    Plugin(String),
}

#[derive(Clone)]
pub struct Hook {
    pub event: HookEvent,
    pub command: String,
    /// With these, `command` is a program and no shell reads it.
    pub arguments: Option<Vec<String>>,
    matcher: Matcher,
    /// It runs only for the calls that this matches.
    pub condition: Option<ToolPattern>,
    pub timeout: Duration,
    /// Nothing waits for it, and what it says is dropped.
    pub is_background: bool,
    /// Its failure counts as a refusal.
    pub fails_closed: bool,
    pub owner: HookOwner,
    pub variables: Env,
}

#[derive(Clone)]
enum Matcher {
    All,
    Names(Vec<String>),
    Pattern(regex::Regex),
}

/// The hooks of one file, or of all.
#[derive(Default)]
pub struct HookFile {
    pub hooks: Vec<Hook>,
    /// The hooks of kinds that `ws` does not run, in words.
    pub unused: Vec<String>,
    /// What was wrong with a file or a hook.
    pub problems: Vec<String>,
}

#[derive(Deserialize)]
struct WrittenGroup {
    #[serde(default)]
    matcher: Option<String>,
    hooks: Vec<WrittenHook>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenHook {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    args: Option<Vec<String>>,
    #[serde(rename = "if")]
    condition: Option<String>,
    timeout: Option<f64>,
    #[serde(rename = "async")]
    is_async: bool,
    async_rewake: bool,
    on_failure: Option<String>,
}

impl Matcher {
    fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.is_empty() || text == "*" {
            return Ok(Self::All);
        }
        if text.chars().all(|sign| sign.is_alphanumeric() || "_-|, ".contains(sign)) {
            return Ok(Self::Names(text.split(['|', ',']).map(|name| name.trim().to_owned()).collect()));
        }
        let pattern = RegexBuilder::new(text).case_insensitive(true).build();
        Ok(Self::Pattern(pattern.ok().with_context(|| format!("the matcher {text:?} is no regular expression"))?))
    }
}

impl Hook {
    /// `names` are those that the event's subject goes by. An event that has no subject has none, and matches all.
    pub fn matches(&self, names: &[&str]) -> bool {
        let matches = |name: &&str| match &self.matcher {
            Matcher::All => true,
            Matcher::Names(wanted) => wanted.iter().any(|wanted| wanted.eq_ignore_ascii_case(name)),
            Matcher::Pattern(pattern) => pattern.is_match(name),
        };
        names.is_empty() || names.iter().any(matches)
    }

    /// What it runs, for a person.
    pub fn line(&self) -> String {
        let arguments = self.arguments.iter().flatten().map(|word| format!(" {word:?}"));
        self.command.clone() + &arguments.collect::<String>()
    }
}

impl WrittenHook {
    fn into_hook(self, event: HookEvent, matcher: &str) -> Result<Hook> {
        let condition = |text: &String| ToolPattern::parse(text).with_context(|| format!("ws cannot test for {text}"));
        let timeout = |seconds| Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero());
        Ok(Hook {
            event,
            command: self.command.filter(|command| !command.trim().is_empty()).context("it has no command")?,
            arguments: self.args,
            matcher: Matcher::parse(matcher)?,
            condition: self.condition.as_ref().map(condition).transpose()?,
            timeout: self.timeout.and_then(timeout).unwrap_or(event.default_timeout()),
            is_background: self.is_async,
            fails_closed: self.on_failure.is_some_and(|choice| choice.eq_ignore_ascii_case("block")),
            owner: HookOwner::default(),
            variables: Env::new(),
        })
    }
}

fn event_called(name: &str) -> Option<HookEvent> {
    HookEvent::ALL.into_iter().find(|event| event.to_string().eq_ignore_ascii_case(name))
}

/// The events of a file of settings, or of one that has nothing but events.
fn events_in(text: &str) -> serde_json::Result<BTreeMap<String, Value>> {
    if text.trim().is_empty() {
        return Ok(BTreeMap::new());
    }
    let mut top: BTreeMap<String, Value> = serde_json::from_str(text)?;
    if top.get("disableAllHooks") == Some(&Value::Bool(true)) {
        return Ok(BTreeMap::new());
    }
    if let Some((_, hooks)) = top.iter_mut().find(|(key, _)| key.eq_ignore_ascii_case("hooks")) {
        return Ok(serde_json::from_value::<Option<_>>(hooks.take())?.unwrap_or_default());
    }
    top.retain(|key, _| event_called(key).is_some());
    Ok(top)
}

/// A file that cannot be read has none that could run.
pub(crate) fn has_hooks(text: &str) -> bool {
    events_in(text).is_ok_and(|events| !events.is_empty())
}

impl HookFile {
    /// One hook's mistake leaves the others as they are.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let mut file = Self::default();
        for (event_name, groups) in events_in(text).map_err(|error| anyhow!("{name}: {error}"))? {
            let Some(event) = event_called(&event_name) else {
                file.unused.push(format!("hooks on {event_name}"));
                continue;
            };
            let groups = match groups {
                Value::Array(groups) => groups,
                one => vec![one],
            };
            for group in groups {
                match serde_json::from_value(group) {
                    Ok(group) => file.add_group(name, event, group),
                    Err(error) => file.problems.push(format!("{name}: {event}: {error}")),
                }
            }
        }
        file.unused.dedup();
        Ok(file)
    }

    fn add_group(&mut self, name: &str, event: HookEvent, group: WrittenGroup) {
        for written in group.hooks {
            if let Some(kind) = written.kind.as_ref().filter(|kind| !kind.eq_ignore_ascii_case("command")) {
                self.unused.push(format!("{kind} hooks on {event}"));
            } else if written.async_rewake {
                self.unused.push(format!("hooks on {event} that wake the agent later"));
            } else {
                match written.into_hook(event, group.matcher.as_deref().unwrap_or_default()) {
                    Ok(hook) => self.hooks.push(hook),
                    Err(error) => self.problems.push(format!("{name}: {event}: {error:#}")),
                }
            }
        }
    }

    fn add(&mut self, name: &str, text: Result<Option<String>>, owner: &HookOwner, variables: &Env) {
        match text.and_then(|text| Self::parse(name, &text.unwrap_or_default())) {
            Ok(file) => {
                let owned = |hook| Hook { owner: owner.clone(), variables: variables.clone(), ..hook };
                self.hooks.extend(file.hooks.into_iter().map(owned));
                self.unused.extend(file.unused.iter().map(|what| format!("{name}: {what}")));
                self.problems.extend(file.problems);
            }
            Err(error) => self.problems.push(format!("{error:#}")),
        }
    }
}

impl Library {
    /// The person's hooks, the project's, and those of plugins.
    pub fn hooks(&self) -> HookFile {
        self.hooks_on(&HookEvent::ALL)
    }

    /// The same, for some events. Checking a plugin reads all of its files, so one with no hook on them is not checked.
    pub fn hooks_on(&self, events: &[HookEvent]) -> HookFile {
        let mut all = HookFile::default();
        let variables = self.project_variables();
        let own = self.config.join("hooks.json");
        all.add(&own.display().to_string(), read(&own), &HookOwner::Person, &variables);
        for name in PROJECT_FILES {
            all.add(name, self.trusted_hooks(Path::new(name)), &HookOwner::Project, &variables);
        }
        all.hooks.retain(|hook| events.contains(&hook.event));
        for plugin in self.plugins() {
            let owner = HookOwner::Plugin(plugin.name.clone());
            let variables = variables.clone().into_iter().chain(plugin.root_variables()).collect();
            let mut own = HookFile::default();
            for NamedText { text, .. } in &plugin.parts.hooks {
                own.add(&format!("the plugin {}", plugin.name), Ok(Some(text.clone())), &owner, &variables);
            }
            all.unused.extend(own.unused);
            all.problems.extend(own.problems);
            own.hooks.retain(|hook| events.contains(&hook.event));
            if own.hooks.is_empty() {
                continue;
            }
            match self.plugin_store.verify(&plugin) {
                Ok(()) => all.hooks.extend(own.hooks),
                Err(error) => all.problems.push(format!("{error:#}")),
            }
        }
        all
    }

    fn trusted_hooks(&self, name: &Path) -> Result<Option<String>> {
        let text = self.project_file(name)?;
        if let Some(text) = text.as_ref().filter(|text| has_hooks(text)) {
            self.trust.require(name, text).context("its hooks do not run")?;
        }
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_matcher_is_a_list_of_whole_names_or_a_pattern() {
        let matches = |matcher: &str, name: &str| {
            let text = json!({"PreToolUse": [{"matcher": matcher, "hooks": [{"command": "x"}]}]}).to_string();
            HookFile::parse("f", &text).unwrap().hooks[0].matches(&[name])
        };
        assert!(matches("Edit|Write", "Write") && matches("bash", "Bash") && matches("*", "Read"));
        assert!(matches("mcp__db__.*", "mcp__db__query"));
        assert!(!matches("Write", "TodoWrite") && !matches("mcp__db__.*", "Bash"));
    }

    #[test]
    fn a_bad_or_foreign_hook_is_named_and_the_rest_stay() {
        let hooks = json!({
            "Notification": [{"hooks": [{"command": "a"}]}],
            "stop": [{"hooks": [{"type": "prompt"}, {"command": "b"}, {}]}, {"matcher": "(", "hooks": [{"command": "c"}]}, 7],
        });
        let file = HookFile::parse("f", &json!({"hooks": hooks}).to_string()).unwrap();
        assert_eq!(file.hooks.iter().map(Hook::line).collect::<Vec<_>>(), ["b"]);
        assert_eq!(file.unused, ["hooks on Notification", "prompt hooks on Stop"]);
        assert_eq!(file.problems.len(), 3);
    }
}
