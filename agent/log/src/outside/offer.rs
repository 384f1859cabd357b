//! The modes, models, options and slash commands that an outside agent advertises, in one form.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::clip;

const MAX_LISTED_CHARS: usize = 400;

/// What an outside agent lets a person choose.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub settings: Vec<Setting>,
    /// Its slash commands: each one's name, and a line about it.
    pub commands: Vec<(String, String)>,
}

/// One of an outside agent's options.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub id: String,
    pub name: String,
    pub role: Role,
    pub current: String,
    /// The values that it can take: each one's id and name.
    pub values: Vec<(String, String)>,
    pub way: SetMethod,
}

/// What an option stands for, where `ws` has a command for that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Mode,
    Model,
    Other,
}

/// How an option is set. Modes and models had requests of their own before there were options.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SetMethod {
    Select,
    Boolean,
    Legacy,
}

/// The agent has no such option or value. The text lists those that it has.
#[derive(Debug)]
pub struct NotOffered(String);

impl fmt::Display for NotOffered {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for NotOffered {}

impl Offer {
    pub fn with_role(&self, role: Role) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.role == role)
    }

    /// Finds an option by its id or its name, or else by its role.
    pub fn setting(&self, option: &str) -> Result<&Setting, NotOffered> {
        let is_named = |name: &str| name.eq_ignore_ascii_case(option);
        let mut found = self.settings.iter().find(|setting| is_named(&setting.id) || is_named(&setting.name));
        if found.is_none() && is_named("mode") {
            found = self.with_role(Role::Mode);
        } else if found.is_none() && is_named("model") {
            found = self.with_role(Role::Model);
        }
        found.ok_or_else(|| {
            let ids: Vec<_> = self.settings.iter().map(|setting| setting.id.as_str()).collect();
            NotOffered(format!("it has no option {option:?}; it has: {}", ids.join(", ")))
        })
    }

    /// Finds an option and the id of one of its values, from the id or the name of each.
    pub fn choice(&self, option: &str, value: &str) -> Result<(&Setting, String), NotOffered> {
        let setting = self.setting(option)?;
        let is_named = |name: &str| name.eq_ignore_ascii_case(value);
        let exact = setting.values.iter().find(|(id, _)| id == value);
        let found = exact.or_else(|| setting.values.iter().find(|(id, name)| is_named(id) || is_named(name)));
        let Some((id, _)) = found else {
            let ids: Vec<_> = setting.values.iter().map(|(id, _)| id.as_str()).collect();
            let ids = clip(&ids.join(", "), MAX_LISTED_CHARS);
            return Err(NotOffered(format!("its {} has no {value:?}; it has: {ids}", setting.id)));
        };
        Ok((setting, id.clone()))
    }

    pub fn set(&mut self, id: &str, value: &str) {
        for setting in &mut self.settings {
            if setting.id == id {
                setting.current = value.into();
            }
        }
    }
}
