//! The ids of sessions, terminals, events, tasks, schedules and turns. None is ever used twice in one store.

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

/// Whether ids of a kind say which machine they are from.
#[derive(Clone, Copy, PartialEq)]
enum Marking {
    ByMachine,
    Unmarked,
}

impl Marking {
    fn machine_of(self, id: i64) -> Machine {
        match self {
            Self::ByMachine => Machine(id as usize >> MACHINE_SHIFT),
            Self::Unmarked => Machine(0),
        }
    }

    /// The id without its mark.
    fn number_of(self, id: i64) -> i64 {
        id - ((self.machine_of(id).0 as i64) << MACHINE_SHIFT)
    }

    fn mark(self, number: i64, machine: Machine) -> i64 {
        match self {
            Self::ByMachine => number | (machine.0 as i64) << MACHINE_SHIFT,
            Self::Unmarked => number,
        }
    }

    /// Refuses a number that is large enough to pass for one with a mark.
    fn parse(self, digits: &str) -> Option<i64> {
        let number: i64 = digits.parse().ok()?;
        if self == Self::ByMachine && number >> MACHINE_SHIFT != 0 {
            return None;
        }
        Some(self.mark(number, READING_FOR.get()))
    }
}

macro_rules! id {
    ($name:ident, prefix: $prefix:literal, noun: $noun:literal, $marking:expr) => {
        #[doc = concat!("The id of a ", $noun, ", such as `", $prefix, "4`.")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(into = "String", try_from = "String")]
        pub struct $name(pub i64);

        impl $name {
            /// The same number, marked as being from `machine`.
            pub fn on(self, machine: Machine) -> Self {
                Self($marking.mark($marking.number_of(self.0), machine))
            }

            pub fn machine(self) -> Machine {
                $marking.machine_of(self.0)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.pad(&format!("{}{}", $prefix, $marking.number_of(self.0)))
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                match text.strip_prefix($prefix).and_then(|digits| $marking.parse(digits)) {
                    Some(id) => Ok(Self(id)),
                    None => Err(format!("no {} is called {text:?}; ids look like {}4", $noun, $prefix)),
                }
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

id!(SessionId, prefix: "s", noun: "session", Marking::ByMachine);
id!(TerminalId, prefix: "t", noun: "terminal", Marking::ByMachine);
id!(EventId, prefix: "e", noun: "request", Marking::Unmarked);
id!(TaskId, prefix: "q", noun: "task", Marking::ByMachine);
id!(ScheduleId, prefix: "c", noun: "schedule", Marking::ByMachine);
id!(TurnId, prefix: "u", noun: "turn", Marking::Unmarked);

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
            let text = format!("s{}", random.i64(0..1 << MACHINE_SHIFT));
            let machine = Machine(random.usize(1..100));
            let here: SessionId = text.parse().unwrap();
            let there: SessionId = machine.reading(|| text.parse().unwrap());
            assert_ne!(here, there);
            assert_eq!(there.machine(), machine);
            assert_eq!(there.to_string(), text);
            assert_eq!(there.on(Machine(0)), here);
            assert_eq!(here.on(machine), there);
        }
        for forged in [format!("s{}", 1_i64 << MACHINE_SHIFT), "s-1".into()] {
            assert!(forged.parse::<SessionId>().is_err());
        }
    }
}
