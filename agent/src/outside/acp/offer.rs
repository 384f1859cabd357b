//! Reading the modes, models, options and slash commands that an agent advertises, and asking it to change one.

use agent_client_protocol::UntypedMessage;
use agent_client_protocol::v1::schema::{
    SessionConfigKind, SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelectOptions, SessionUpdate,
};
use anyhow::Result;
use serde_json::{Value, json};
use ws_log::outside::{Offer, Role, SetMethod, Setting};

use crate::tools::clip;

const MAX_ABOUT_CHARS: usize = 120;
const SET_OPTION: &str = "session/set_config_option";

fn setting_of(option: &SessionConfigOption) -> Option<Setting> {
    let role = match option.category {
        Some(SessionConfigOptionCategory::Mode) => Role::Mode,
        Some(SessionConfigOptionCategory::Model) => Role::Model,
        _ => Role::Other,
    };
    let id = option.id.to_string();
    let name = option.name.clone();
    match &option.kind {
        SessionConfigKind::Select(select) => {
            let choices: Vec<_> = match &select.options {
                SessionConfigSelectOptions::Ungrouped(choices) => choices.iter().collect(),
                SessionConfigSelectOptions::Grouped(groups) => groups.iter().flat_map(|group| &group.options).collect(),
                _ => Vec::new(),
            };
            let values = choices.iter().map(|choice| (choice.value.to_string(), choice.name.clone())).collect();
            Some(Setting { id, name, role, current: select.current_value.to_string(), values, way: SetMethod::Select })
        }
        SessionConfigKind::Boolean(switch) => {
            let values = vec![("true".into(), "On".into()), ("false".into(), "Off".into())];
            Some(Setting { id, name, role, current: switch.current_value.to_string(), values, way: SetMethod::Boolean })
        }
        _ => None,
    }
}

/// `noun` is `Mode` or `Model`, and `key` the field that holds a value's id.
fn legacy_setting(state: &Value, role: Role, noun: &str, key: &str) -> Option<Setting> {
    let value = |choice: &Value| Some((choice[key].as_str()?.into(), choice["name"].as_str()?.into()));
    let values = state[format!("available{noun}s")].as_array()?.iter().filter_map(value).collect();
    let current = state[format!("current{noun}Id")].as_str()?.into();
    Some(Setting { id: noun.to_lowercase(), name: noun.into(), role, current, values, way: SetMethod::Legacy })
}

pub(super) fn request(setting: &Setting, conversation: &str, value: &str) -> Result<UntypedMessage> {
    let id = &setting.id;
    let message = match setting.way {
        SetMethod::Legacy => {
            let params = json!({"sessionId": conversation, format!("{id}Id"): value});
            UntypedMessage::new(&format!("session/set_{id}"), params)
        }
        SetMethod::Select => {
            UntypedMessage::new(SET_OPTION, json!({"sessionId": conversation, "configId": id, "value": value}))
        }
        SetMethod::Boolean => {
            let params =
                json!({"sessionId": conversation, "configId": id, "type": "boolean", "value": value == "true"});
            UntypedMessage::new(SET_OPTION, params)
        }
    };
    Ok(message?)
}

/// Takes what a response says of the settings.
pub(super) fn adopt(offer: &mut Offer, response: &Value) {
    if let Ok(options) = serde_json::from_value::<Vec<_>>(response["configOptions"].clone()) {
        replace(offer, &options);
    }
    if offer.with_role(Role::Mode).is_none() {
        offer.settings.extend(legacy_setting(&response["modes"], Role::Mode, "Mode", "id"));
    }
    if offer.with_role(Role::Model).is_none() {
        offer.settings.extend(legacy_setting(&response["models"], Role::Model, "Model", "modelId"));
    }
}

fn replace(offer: &mut Offer, options: &[SessionConfigOption]) {
    let settings: Vec<_> = options.iter().filter_map(setting_of).collect();
    offer.settings.retain(|old| old.way == SetMethod::Legacy && settings.iter().all(|new| new.role != old.role));
    offer.settings.extend(settings);
}

pub(super) fn set_mode(offer: &mut Offer, mode: &str) {
    let id = offer.with_role(Role::Mode).map(|mode| mode.id.clone()).unwrap_or_default();
    offer.set(&id, mode);
}

pub(super) fn update(offer: &mut Offer, update: &SessionUpdate) {
    match update {
        SessionUpdate::ConfigOptionUpdate(update) => replace(offer, &update.config_options),
        SessionUpdate::CurrentModeUpdate(update) => set_mode(offer, &update.current_mode_id.0),
        SessionUpdate::AvailableCommandsUpdate(update) => {
            let commands = update.available_commands.iter();
            offer.commands =
                commands.map(|command| (command.name.clone(), clip(&command.description, MAX_ABOUT_CHARS))).collect();
        }
        _ => {}
    }
}
