//! What a session takes from the files that it finds, and what it finds there and does not use.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::borrowed_rules::{PROJECT_SETTINGS, RuleFile};
use super::hook_files::has_hooks;
use super::{Library, Skill, read};

/// These are used, or are named in other words.
const KNOWN_SETTINGS: &[&str] = &["$schema", "disableAllHooks", "enabledPlugins", "hooks", "permissions"];
const KNOWN_CODEX_SETTINGS: &[&str] = &["mcp_servers", "plugins", "projects", "notice"];
/// Files and folders of other agents that `ws` has no use for, in a project and in the home folder alike.
const FOREIGN_FILES: &[&str] = &[".claude/output-styles", ".claude/keybindings.json", ".cursor/rules", "GEMINI.md"];

pub struct Inventory {
    pub instructions: Vec<PathBuf>,
    pub skills: Vec<Skill>,
    pub agents: usize,
    pub hooks: usize,
    /// The number of other agents' rules that hold.
    pub rules: usize,
    pub plugins: Vec<String>,
    /// A sentence for each thing that was found and is not used.
    pub unused: Vec<String>,
}

impl Library {
    pub fn inventory(&self) -> Inventory {
        let instructions = self.instructions();
        let (skills, mut unused) = self.skills();
        let hooks = self.hooks();
        let plugins = self.plugins();
        unused.extend(instructions.problems.iter().cloned());
        for file in self.replaced_instructions(&instructions) {
            unused.push(format!("{}, since ws's config folder has instructions of its own", self.shortened(&file)));
        }
        for (name, _) in self.untrusted() {
            unused.push(format!("what {} would run or change, until /trust", name.display()));
        }
        unused.extend(hooks.unused);
        unused.extend(hooks.problems.into_iter().filter(|problem| !problem.contains("/trust")));
        let asking: Vec<_> = skills.iter().filter(|it| it.asks_for_tools).map(|it| it.name.as_str()).collect();
        if !asking.is_empty() {
            unused.push(format!("allowed-tools of {}, since only your rules allow anything", asking.join(", ")));
        }
        self.name_unused_agents(&mut unused);
        let rules = self.count_rules(&mut unused);
        self.name_unused_settings(&mut unused);
        for plugin in &plugins {
            unused.extend(plugin.parts.unused.iter().map(|what| format!("the plugin {}: {what}", plugin.name)));
        }
        let mut files = Vec::from_iter(instructions.included);
        files.extend(self.scoped_rules().into_iter().map(|rule| rule.file));
        Inventory {
            instructions: files,
            skills,
            agents: self.role_names().len(),
            hooks: hooks.hooks.len(),
            rules,
            plugins: plugins.into_iter().map(|plugin| plugin.name).collect(),
            unused,
        }
    }

    /// A path from the project, or from `~`.
    pub fn shortened(&self, path: &Path) -> String {
        if let Some(inner) = self.place.project.as_ref().and_then(|root| path.strip_prefix(root).ok()) {
            return inner.display().to_string();
        }
        match self.home.as_ref().and_then(|home| path.strip_prefix(home).ok()) {
            Some(inner) => Path::new("~").join(inner).display().to_string(),
            None => path.display().to_string(),
        }
    }

    fn name_unused_agents(&self, unused: &mut Vec<String>) {
        let mut with_model = Vec::new();
        for found in [self.projects_other_agents(), self.persons_other_agents()] {
            unused.extend(found.problems);
            with_model.extend(found.agents.into_iter().filter(|agent| agent.names_model).map(|agent| agent.role.name));
        }
        if !with_model.is_empty() {
            unused.push(format!("the model of {}, which run on the session's", with_model.join(", ")));
        }
    }

    fn count_rules(&self, unused: &mut Vec<String>) -> usize {
        let mut count = 0;
        for path in self.rule_files() {
            match RuleFile::read(&path) {
                Ok(mut file) => {
                    count += file.rules.len();
                    if file.allowing > 0 {
                        file.foreign.push("the rules that allow".into());
                    }
                    if !file.foreign.is_empty() {
                        unused.push(format!("{}: {}", self.shortened(&path), file.foreign.join(", ")));
                    }
                }
                Err(error) => unused.push(format!("{error:#}")),
            }
        }
        count
    }

    /// Only keys are named, since values can be secrets.
    fn name_unused_settings(&self, unused: &mut Vec<String>) {
        let in_project = |name: &str| Some(self.place.home_project()?.join(name));
        let in_both = |name: &str| self.in_home(name).into_iter().chain(in_project(name));
        let mut claudes = Vec::from_iter(self.in_home(".claude/settings.json"));
        claudes.extend(PROJECT_SETTINGS.iter().filter_map(|name| in_project(name)));
        for path in claudes {
            let settings = read(&path).ok().flatten().and_then(|text| serde_json::from_str(&text).ok());
            self.name_settings(&path, &settings.unwrap_or_default(), KNOWN_SETTINGS, unused);
        }
        for path in in_both(".codex/config.toml") {
            let settings = read(&path).ok().flatten().and_then(|text| toml::from_str(&text).ok());
            self.name_settings(&path, &settings.unwrap_or_default(), KNOWN_CODEX_SETTINGS, unused);
        }
        for path in [".claude/settings.json", ".codex/hooks.json"].iter().filter_map(|name| self.in_home(name)) {
            if read(&path).ok().flatten().is_some_and(|text| has_hooks(&text)) {
                let own = self.shortened(&self.config.join("hooks.json"));
                unused.push(format!("the hooks of {}, unless you copy them to {own}", self.shortened(&path)));
            }
        }
        let foreign = FOREIGN_FILES.iter().flat_map(|name| in_both(name)).filter(|path| path.exists());
        unused.extend(foreign.map(|path| self.shortened(&path)));
    }

    fn name_settings(&self, path: &Path, settings: &Value, known: &[&str], unused: &mut Vec<String>) {
        let mut keys: Vec<_> = settings.as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect();
        keys.retain(|key| !known.contains(key));
        let permissions = settings["permissions"].as_object().into_iter().flatten().map(|(key, _)| key.as_str());
        keys.extend(permissions.filter(|key| !["allow", "ask", "deny"].contains(key)));
        if !keys.is_empty() {
            unused.push(format!("{}: {}", self.shortened(path), keys.join(", ")));
        }
        for (source, choice) in
            ["enabledPlugins", "plugins"].iter().filter_map(|key| settings[key].as_object()).flatten()
        {
            let name = source.split('@').next().unwrap_or_default();
            if *choice != false && choice["enabled"] != false && self.plugin_store.plugin(name).is_none() {
                unused.push(format!("the plugin {name}, until `ws plugin add {source}`"));
            }
        }
    }
}
