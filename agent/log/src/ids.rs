//! Ids. None is ever used twice in one store.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// No store counts this far, so the bits above are free to say which machine an id is from.
const MACHINE_SHIFT: u32 = 48;

thread_local!(static READING_FOR: Cell<Machine> = const { Cell::new(Machine(0)) });

/// One of the machines that a screen shows, by its place in that screen's list.
///
/// Each counts its own ids, so a screen marks them as it reads them. The mark is never written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Machine(pub usize);

impl Machine {
    /// Marks every id that `read` parses.
    pub fn reading<T>(self, read: impl FnOnce() -> T) -> T {
        let before = READING_FOR.replace(self);
        let value = read();
        READING_FOR.set(before);
        value
    }
}

macro_rules! id {
    ($name:ident, $prefix:literal, $noun:literal, $is_marked:literal) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(into = "String", try_from = "String")]
        pub struct $name(pub i64);

        impl $name {
            pub fn on(self, machine: Machine) -> Self {
                machine.reading(|| self.to_string().parse().unwrap_or(self))
            }

            pub fn machine(self) -> Machine {
                Machine(if $is_marked { self.0 as usize >> MACHINE_SHIFT } else { 0 })
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.pad(&format!("{}{}", $prefix, self.0 - ((self.machine().0 as i64) << MACHINE_SHIFT)))
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let number = text.strip_prefix($prefix).and_then(|digits| digits.parse::<i64>().ok());
                let number = number.filter(|number| !$is_marked || number >> MACHINE_SHIFT == 0);
                let mark = if $is_marked { (READING_FOR.get().0 as i64) << MACHINE_SHIFT } else { 0 };
                number
                    .map(|number| Self(number | mark))
                    .ok_or_else(|| format!("no {} is called {text:?}; ids look like {}4", $noun, $prefix))
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({
                    "description": concat!("The id of a ", $noun, ", such as `", $prefix, "4`."),
                    "type": "string",
                    "pattern": concat!("^", $prefix, "[0-9]+$"),
                })
            }
        }

        stored_as_text!($name);
    };
}

id!(SessionId, "s", "session", true);
id!(TerminalId, "t", "terminal", true);
id!(EventId, "e", "request", false);
id!(TaskId, "q", "task", true);
id!(ScheduleId, "c", "schedule", true);
id!(TurnId, "u", "turn", false);

/// A tool call, by its place in a reply. The ids that providers give are not always unique.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CallKey {
    pub reply: EventId,
    pub index: usize,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_machines_mark_tells_ids_apart_and_is_never_written() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..1000 {
            let (text, machine) = (format!("s{}", random.i64(0..1 << MACHINE_SHIFT)), Machine(random.usize(1..100)));
            let [here, there] = [Machine(0), machine].map(|it| it.reading(|| text.parse::<SessionId>().unwrap()));
            assert_ne!(here, there);
            assert_eq!((there.machine(), there.to_string(), there.on(Machine(0))), (machine, text, here));
        }
        for forged in [format!("s{}", 1_i64 << MACHINE_SHIFT), "s-1".into()] {
            assert!(forged.parse::<SessionId>().is_err());
        }
    }
}
