//! Reading the modes, models, options and slash commands that an agent advertises, and asking it to change one.

use agent_client_protocol::UntypedMessage;
use agent_client_protocol::v1::schema::{
    SessionConfigKind, SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelectOptions, SessionUpdate,
};
use anyhow::Result;
use serde_json::{Value, json};
use ws_log::outside::{Offer, Role, Setting, Way};

use crate::tools::clip;

const MAX_ABOUT_CHARS: usize = 120;

fn setting_of(option: &SessionConfigOption) -> Option<Setting> {
    let (way, current, values) = match &option.kind {
        SessionConfigKind::Select(select) => {
            let values: Vec<_> = match &select.options {
                SessionConfigSelectOptions::Ungrouped(values) => values.iter().collect(),
                SessionConfigSelectOptions::Grouped(groups) => groups.iter().flat_map(|group| &group.options).collect(),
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
    Some(Setting { id: option.id.to_string(), name: option.name.clone(), role, current, values, way })
}

/// `noun` is `Mode` or `Model`, and `key` the field that holds a value's id.
fn legacy_setting(state: &Value, role: Role, noun: &str, key: &str) -> Option<Setting> {
    let value = |it: &Value| Some((it[key].as_str()?.into(), it["name"].as_str()?.into()));
    let values = state[format!("available{noun}s")].as_array()?.iter().filter_map(value).collect();
    let current = state[format!("current{noun}Id")].as_str()?.into();
    Some(Setting { id: noun.to_lowercase(), name: noun.into(), role, current, values, way: Way::Legacy })
}

pub(super) fn request(setting: &Setting, conversation: &str, value: &str) -> Result<UntypedMessage> {
    let id = &setting.id;
    let (method, params) = match setting.way {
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

/// Takes what a response says of the settings.
pub(super) fn adopt(offer: &mut Offer, response: &Value) {
    serde_json::from_value::<Vec<_>>(response["configOptions"].clone())
        .iter()
        .for_each(|options| replace(offer, options));
    let legacy = [
        legacy_setting(&response["modes"], Role::Mode, "Mode", "id"),
        legacy_setting(&response["models"], Role::Model, "Model", "modelId"),
    ];
    let missing: Vec<_> = legacy.into_iter().flatten().filter(|it| offer.with_role(it.role).is_none()).collect();
    offer.settings.extend(missing);
}

fn replace(offer: &mut Offer, options: &[SessionConfigOption]) {
    let settings: Vec<_> = options.iter().filter_map(setting_of).collect();
    offer.settings.retain(|old| old.way == Way::Legacy && settings.iter().all(|new| new.role != old.role));
    offer.settings.extend(settings);
}

pub(super) fn update(offer: &mut Offer, update: &SessionUpdate) {
    match update {
        SessionUpdate::ConfigOptionUpdate(update) => replace(offer, &update.config_options),
        SessionUpdate::CurrentModeUpdate(update) => {
            let id = offer.with_role(Role::Mode).map(|mode| mode.id.clone()).unwrap_or_default();
            offer.set(&id, &update.current_mode_id.0);
        }
        SessionUpdate::AvailableCommandsUpdate(update) => {
            let commands = update.available_commands.iter();
            offer.commands = commands.map(|it| (it.name.clone(), clip(&it.description, MAX_ABOUT_CHARS))).collect();
        }
        _ => {}
    }
}
