//! The modes, models, options and slash commands that an agent advertises, in one form.

use agent_client_protocol::UntypedMessage;
use agent_client_protocol::v1::schema::{
    SessionConfigKind, SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelectOptions, SessionUpdate,
};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::tools::clip;

const MAX_ABOUT_CHARS: usize = 120;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub settings: Vec<Setting>,
    /// Each with a line about it.
    pub commands: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub id: String,
    pub name: String,
    pub role: Role,
    pub current: String,
    /// Each with its name.
    pub values: Vec<(String, String)>,
    way: Way,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Mode,
    Model,
    Other,
}

/// How it is set. Modes and models had requests of their own before there were options.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Way {
    Select,
    Boolean,
    Legacy,
}

impl Setting {
    fn of(option: &SessionConfigOption) -> Option<Self> {
        let (way, current, values) = match &option.kind {
            SessionConfigKind::Select(select) => {
                let values: Vec<_> = match &select.options {
                    SessionConfigSelectOptions::Ungrouped(values) => values.iter().collect(),
                    SessionConfigSelectOptions::Grouped(groups) => {
                        groups.iter().flat_map(|group| &group.options).collect()
                    }
                    _ => Vec::new(),
                };
                (
                    Way::Select,
                    select.current_value.to_string(),
                    values.iter().map(|it| (it.value.to_string(), it.name.clone())).collect(),
                )
            }
            SessionConfigKind::Boolean(switch) => (
                Way::Boolean,
                switch.current_value.to_string(),
                vec![("true".into(), "On".into()), ("false".into(), "Off".into())],
            ),
            _ => return None,
        };
        let role = match option.category {
            Some(SessionConfigOptionCategory::Mode) => Role::Mode,
            Some(SessionConfigOptionCategory::Model) => Role::Model,
            _ => Role::Other,
        };
        Some(Self { id: option.id.to_string(), name: option.name.clone(), role, current, values, way })
    }

    /// `noun` is `Mode` or `Model`, and `key` the field that holds a value's id.
    fn legacy(state: &Value, role: Role, noun: &str, key: &str) -> Option<Self> {
        let value = |it: &Value| Some((it[key].as_str()?.into(), it["name"].as_str()?.into()));
        let values = state[format!("available{noun}s")].as_array()?.iter().filter_map(value).collect();
        let current = state[format!("current{noun}Id")].as_str()?.into();
        Some(Self { id: noun.to_lowercase(), name: noun.into(), role, current, values, way: Way::Legacy })
    }

    pub(super) fn request(&self, conversation: &str, value: &str) -> Result<UntypedMessage> {
        let id = &self.id;
        let (method, params) = match self.way {
            Way::Legacy => (format!("session/set_{id}"), json!({"sessionId": conversation, format!("{id}Id"): value})),
            Way::Select => {
                ("session/set_config_option".into(), json!({"sessionId": conversation, "configId": id, "value": value}))
            }
            Way::Boolean => (
                "session/set_config_option".into(),
                json!({"sessionId": conversation, "configId": id, "type": "boolean", "value": value == "true"}),
            ),
        };
        Ok(UntypedMessage::new(&method, params)?)
    }
}

impl Offer {
    pub fn with_role(&self, role: Role) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.role == role)
    }

    pub fn setting(&self, option: &str) -> Result<&Setting> {
        let role = [("mode", Role::Mode), ("model", Role::Model)]
            .into_iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(option));
        let named =
            self.settings.iter().find(|it| it.id.eq_ignore_ascii_case(option) || it.name.eq_ignore_ascii_case(option));
        let ids = || self.settings.iter().map(|it| it.id.as_str()).collect::<Vec<_>>().join(", ");
        named
            .or_else(|| self.with_role(role?.1))
            .with_context(|| format!("it has no option {option:?}; it has: {}", ids()))
    }

    /// A setting and a value's id, from the id or the name of each.
    pub fn choice(&self, option: &str, value: &str) -> Result<(&Setting, String)> {
        let setting = self.setting(option)?;
        let named = || {
            setting.values.iter().find(|(id, name)| id.eq_ignore_ascii_case(value) || name.eq_ignore_ascii_case(value))
        };
        let ids = || clip(&setting.values.iter().map(|(id, _)| id.as_str()).collect::<Vec<_>>().join(", "), 400);
        let found = setting.values.iter().find(|(id, _)| id == value).or_else(named);
        Ok((
            setting,
            found.with_context(|| format!("its {} has no {value:?}; it has: {}", setting.id, ids()))?.0.clone(),
        ))
    }

    pub(super) fn set(&mut self, id: &str, value: &str) {
        self.settings.iter_mut().filter(|setting| setting.id == id).for_each(|setting| setting.current = value.into());
    }

    /// Takes what a response says of the settings.
    pub(super) fn adopt(&mut self, response: &Value) {
        serde_json::from_value::<Vec<_>>(response["configOptions"].clone())
            .iter()
            .for_each(|options| self.replace(options));
        let legacy = [
            Setting::legacy(&response["modes"], Role::Mode, "Mode", "id"),
            Setting::legacy(&response["models"], Role::Model, "Model", "modelId"),
        ];
        let missing: Vec<_> = legacy.into_iter().flatten().filter(|it| self.with_role(it.role).is_none()).collect();
        self.settings.extend(missing);
    }

    fn replace(&mut self, options: &[SessionConfigOption]) {
        let settings: Vec<_> = options.iter().filter_map(Setting::of).collect();
        self.settings.retain(|old| old.way == Way::Legacy && settings.iter().all(|new| new.role != old.role));
        self.settings.extend(settings);
    }

    pub(super) fn update(&mut self, update: &SessionUpdate) {
        match update {
            SessionUpdate::ConfigOptionUpdate(update) => self.replace(&update.config_options),
            SessionUpdate::CurrentModeUpdate(update) => {
                let id = self.with_role(Role::Mode).map(|mode| mode.id.clone()).unwrap_or_default();
                self.set(&id, &update.current_mode_id.0);
            }
            SessionUpdate::AvailableCommandsUpdate(update) => {
                let commands = update.available_commands.iter();
                self.commands = commands.map(|it| (it.name.clone(), clip(&it.description, MAX_ABOUT_CHARS))).collect();
            }
            _ => {}
        }
    }
}
