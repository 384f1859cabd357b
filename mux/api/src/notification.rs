//! What the server sends unasked, to a connection that has subscribed.

use schemars::{Schema, SchemaGenerator};
use serde_json::value::RawValue;

use crate::{session, terminal, transcript};

pub(crate) struct NotificationInfo {
    pub name: &'static str,
    pub params: fn(&mut SchemaGenerator) -> Schema,
}

macro_rules! notifications {
    (
        public { $($name:literal, $variant:ident($params:ty);)* }
        internal { $($internal_name:literal, $internal_variant:ident($internal_params:ty);)* }
    ) => {
        #[derive(Clone, Debug)]
        pub enum Notification {
            $($variant($params),)*
            $($internal_variant($internal_params),)*
        }

        pub(crate) const NOTIFICATIONS: &[NotificationInfo] =
            &[$(NotificationInfo { name: $name, params: SchemaGenerator::subschema_for::<$params> }),*];

        impl Notification {
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $name,)*
                    $(Self::$internal_variant(_) => $internal_name,)*
                }
            }

            pub(crate) fn params(&self) -> serde_json::Result<Box<RawValue>> {
                match self {
                    $(Self::$variant(params) => serde_json::value::to_raw_value(params),)*
                    $(Self::$internal_variant(params) => serde_json::value::to_raw_value(params),)*
                }
            }

            pub(crate) fn parse(name: &str, params: &RawValue) -> serde_json::Result<Option<Self>> {
                Ok(Some(match name {
                    $($name => Self::$variant(serde_json::from_str(params.get())?),)*
                    $($internal_name => Self::$internal_variant(serde_json::from_str(params.get())?),)*
                    _ => return Ok(None),
                }))
            }
        }
    };
}

notifications! {
    public {
        "session/changed", SessionsChanged(session::SessionsChanged);
        "transcript/changed", TranscriptChanged(transcript::TranscriptChanged);
        "transcript/draft", Draft(transcript::Draft);
        "event/added", EventsAdded(transcript::EventsAdded);
        "terminal/changed", TerminalChanged(terminal::TerminalChanged);
        "alert/raised", AlertRaised(session::AlertRaised);
    }
    internal {
        "terminal/relayed", Relayed(terminal::Relayed);
    }
}
