//! What a person has chosen for a session. Its sub-agents have the same, less what their roles take away.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::event::Reach;

/// What a person has chosen for a session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    /// The model, as `provider/model`. Without one, each request goes to the default model of that moment.
    pub model: Option<String>,
    /// When the agent asks before it acts.
    pub permissions: Permissions,
    /// What kind of work the agent does.
    pub mode: Mode,
    /// Where the agent's commands run.
    pub environment: Environment,
    /// The command that ends an objective by passing.
    pub check: Option<String>,
    /// How much the model reasons before it answers.
    pub reasoning: Effort,
    /// Whether requests use the provider's faster tier, which costs more.
    pub fast: bool,
}

impl Settings {
    pub fn is_read_only(&self) -> bool {
        self.permissions == Permissions::Plan || matches!(self.mode, Mode::Researcher | Mode::Plan)
    }

    /// What the session's commands can get at. A read-only session is sandboxed even where it asks for the host.
    pub fn reach(&self) -> Reach {
        if self.is_read_only() {
            Reach::ReadOnly
        } else if self.environment == Environment::Host {
            Reach::Host
        } else {
            Reach::Contained
        }
    }
}

/// Defines an enum whose variants each have a name and a line about them.
macro_rules! choices {
    (#[doc = $summary:literal] $type:ident { $($(#[$attribute:meta])* $variant:ident = $name:literal, $about:literal;)* }) => {
        #[doc = $summary]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(into = "String", try_from = "String")]
        pub enum $type {
            $($(#[$attribute])* $variant),*
        }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn about(self) -> &'static str {
                match self {
                    $(Self::$variant => $about),*
                }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$variant => $name),*
                })
            }
        }

        impl FromStr for $type {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().find(|choice| choice.to_string().eq_ignore_ascii_case(text.trim()));
                found.copied().ok_or_else(|| format!("{text:?} is not one of {}", [$($name),*].join(", ")))
            }
        }

        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                let description = concat!($summary, "\n", $("\n- `", $name, "`: ", $about),*);
                json_schema!({"description": description.trim(), "type": "string", "enum": [$($name),*]})
            }
        }

        stored_as_text!($type);
    };
}

choices! {
    /// When an agent asks a person before it acts.
    Permissions {
        #[default]
        Auto = "auto", "asks for what is not contained, and before discarding or publishing";
        Manual = "manual", "asks for every command and edit";
        Plan = "plan", "changes nothing";
        AcceptAll = "accept-all", "never asks; deny rules and limits still hold";
    }
}

impl Permissions {
    /// The permissions that `/yolo` switches to from these.
    pub fn toggled(self) -> Self {
        if self == Self::AcceptAll { Self::Auto } else { Self::AcceptAll }
    }
}

choices! {
    /// What kind of work an agent does.
    Mode {
        #[default]
        Code = "code", "changes the project";
        Researcher = "researcher", "reads and answers; changes nothing";
        Plan = "plan", "works out a plan; changes nothing";
        Objective = "objective", "goes on until your check command passes";
    }
}

choices! {
    /// How much a model reasons before it answers.
    Effort {
        #[default]
        Auto = "auto", "as the model sees fit";
        Off = "off", "as little as the model allows";
        Low = "low", "quick";
        Medium = "medium", "balanced";
        High = "high", "thorough";
        Xhigh = "xhigh", "more, where the model has it";
        Max = "max", "the most, where the model has it";
    }
}

choices! {
    /// The names and arguments under which a model is offered its tools.
    Toolkit {
        #[default]
        Standard = "standard", "shell, read, write and edit";
        Openai = "openai", "exec_command and apply_patch";
        Gemini = "gemini", "run_shell_command, read_file and replace";
    }
}

impl Toolkit {
    /// The tools that a model was trained on.
    pub fn for_model(id: &str) -> Self {
        let name = id.rsplit('/').next().unwrap_or(id).to_lowercase();
        match name.split(['-', ':']).collect::<Vec<_>>()[..] {
            ["gpt", version, ..] if !version.starts_with(['3', '4']) => Self::Openai,
            ["codex" | "o3" | "o4", ..] => Self::Openai,
            ["gemini", ..] => Self::Gemini,
            _ => Self::Standard,
        }
    }
}

/// Where an agent's commands run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Environment {
    #[default]
    Sandbox,
    Host,
    /// A container, by its name in the config.
    Container(String),
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Sandbox => "sandbox",
            Self::Host => "host",
            Self::Container(name) => name,
        })
    }
}

impl FromStr for Environment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "" => Err("expected sandbox, host or the name of an environment".into()),
            "sandbox" => Ok(Self::Sandbox),
            "host" => Ok(Self::Host),
            name => Ok(Self::Container(name.into())),
        }
    }
}

impl JsonSchema for Environment {
    fn schema_name() -> Cow<'static, str> {
        "Environment".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "Where an agent's commands run: `sandbox`, `host`, or the name of a container in the config.",
            "type": "string",
        })
    }
}

stored_as_text!(Environment);
