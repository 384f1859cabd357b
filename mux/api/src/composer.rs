//! What a line typed into the composer, or given to `ws send`, means. Clients choose a method by it.

use crate::queue::{Work, WorkCommand};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Typed<'a> {
    Message(&'a str),
    /// `!cmd` shares its output with the model, and `!!cmd` does not.
    Shell {
        command: &'a str,
        shared: bool,
    },
    Slash {
        name: &'a str,
        argument: &'a str,
    },
}

impl<'a> Typed<'a> {
    pub fn parse(text: &'a str) -> Self {
        if let Some(rest) = text.strip_prefix('!') {
            let private = rest.strip_prefix('!');
            return Self::Shell { command: private.unwrap_or(rest).trim(), shared: private.is_none() };
        }
        let Some(rest) = text.strip_prefix('/') else { return Self::Message(text) };
        let (name, argument) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        // A message may well start with a path.
        if name.chars().all(|character| character.is_ascii_alphanumeric() || "-_:".contains(character)) {
            Self::Slash { name, argument: argument.trim() }
        } else {
            Self::Message(text)
        }
    }
}

impl Work {
    /// Reads a task as a person types it.
    pub fn parse(typed: &str) -> Result<Self, String> {
        let (command, text) = match Typed::parse(typed) {
            Typed::Message(text) => (None, text),
            Typed::Slash { name: "skill", argument } => (Some(WorkCommand::Skill), argument),
            Typed::Slash { name: "workflow", argument } => (Some(WorkCommand::Workflow), argument),
            Typed::Slash { .. } | Typed::Shell { .. } => {
                return Err(
                    "a task is a message, a /skill or a /workflow; a space before the first sign makes it a message"
                        .into(),
                );
            }
        };
        Ok(Self { text: text.into(), command })
    }

    /// The line that [`Self::parse`] reads as this work. Tasks and schedules are stored and shown in this form.
    pub fn as_typed(&self) -> String {
        match (self.command, Typed::parse(&self.text)) {
            (Some(WorkCommand::Skill), _) => format!("/skill {}", self.text),
            (Some(WorkCommand::Workflow), _) => format!("/workflow {}", self.text),
            (None, Typed::Message(text)) => text.into(),
            (None, _) => format!(" {}", self.text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_that_is_stored_as_a_task_never_becomes_a_command() {
        let pieces = ["/", "!", "skill", "workflow", " ", "\n", "x"];
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..2000 {
            let text: String = (0..random.usize(1..5)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let read = Work::parse(&Work { text: text.clone(), command: None }.as_typed()).unwrap();
            assert_eq!((read.command, read.text.trim()), (None, text.trim()));
        }
    }

    #[test]
    fn each_form_is_told_apart() {
        assert_eq!(Typed::parse("!ls -l"), Typed::Shell { command: "ls -l", shared: true });
        assert_eq!(Typed::parse("!! ls"), Typed::Shell { command: "ls", shared: false });
        assert_eq!(Typed::parse("/model a/b "), Typed::Slash { name: "model", argument: "a/b" });
        assert_eq!(Typed::parse("/usr/bin/x fails"), Typed::Message("/usr/bin/x fails"));
        assert_eq!(Typed::parse(" !not a command"), Typed::Message(" !not a command"));
    }
}
