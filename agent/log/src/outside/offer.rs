//! The modes, models, options and slash commands that an outside agent advertises, in one form.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::clip;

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
    pub way: Way,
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
pub enum Way {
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

    pub fn setting(&self, option: &str) -> Result<&Setting, NotOffered> {
        let role = [("mode", Role::Mode), ("model", Role::Model)]
            .into_iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(option));
        let named =
            self.settings.iter().find(|it| it.id.eq_ignore_ascii_case(option) || it.name.eq_ignore_ascii_case(option));
        let ids = || self.settings.iter().map(|it| it.id.as_str()).collect::<Vec<_>>().join(", ");
        named
            .or_else(|| self.with_role(role?.1))
            .ok_or_else(|| NotOffered(format!("it has no option {option:?}; it has: {}", ids())))
    }

    /// A setting and a value's id, from the id or the name of each.
    pub fn choice(&self, option: &str, value: &str) -> Result<(&Setting, String), NotOffered> {
        let setting = self.setting(option)?;
        let named = || {
            setting.values.iter().find(|(id, name)| id.eq_ignore_ascii_case(value) || name.eq_ignore_ascii_case(value))
        };
        let ids = || clip(&setting.values.iter().map(|(id, _)| id.as_str()).collect::<Vec<_>>().join(", "), 400);
        let found = setting.values.iter().find(|(id, _)| id == value).or_else(named);
        Ok((
            setting,
            found
                .ok_or_else(|| NotOffered(format!("its {} has no {value:?}; it has: {}", setting.id, ids())))?
                .0
                .clone(),
        ))
    }

    pub fn set(&mut self, id: &str, value: &str) {
        self.settings.iter_mut().filter(|setting| setting.id == id).for_each(|setting| setting.current = value.into());
    }
}
