//! Going back: in a conversation, and in a project's files.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{EventId, Millis, Name, Paging};

/// Lists the places that a session can go back to, oldest first.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListHistory {
    pub session: Name,
    #[serde(flatten)]
    pub paging: Paging,
}

/// A place in a session's past.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "HistoryPoint")]
pub struct Point {
    /// `history/rewind` takes a prompt's or a tip's, and `history/roll_back` a snapshot's.
    pub id: EventId,
    pub at: Millis,
    pub kind: PointKind,
    /// The prompt, or the snapshot's label.
    pub text: String,
}

/// What a place in a session's past is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PointKind {
    /// A message to the agent.
    Prompt,
    /// The end of a line of the conversation that a rewind left.
    Tip,
    /// The project's files at one moment.
    Snapshot,
}

/// Goes on with the conversation from before a prompt, or from a tip. What it leaves is still stored.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rewind {
    pub session: Name,
    /// A prompt or a tip from `history/list`.
    pub point: EventId,
    /// Also put the files back, in this way. This needs the `approve` scope.
    pub files: Option<Undo>,
}

/// Starts a session with a copy of this one's conversation, in the same folder.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Branch {
    pub session: Name,
    /// The new session's name.
    pub name: Option<String>,
}

/// Puts the project's files back as they were at a snapshot. The bin keeps what that takes out.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RollBack {
    pub session: Name,
    /// A snapshot from `history/list`. Without it, the latest.
    pub snapshot: Option<EventId>,
    #[serde(flatten)]
    pub undo: Undo,
}

/// How to put files back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Undo {
    /// What to do with files that someone else has changed too. Without it, those fail the call with `others_changes`.
    pub contested: Option<Contested>,
    /// Also take out what does not fit in the bin. This needs the `admin` scope.
    pub force: bool,
    /// Only say what would be done.
    pub preview: bool,
}

/// What to do with files that both the session and someone else have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Contested {
    /// Leave those files as they are.
    Keep,
    /// Take out only this session's lines, where that can be done.
    Lines,
    /// Put them back too.
    All,
}

impl Undo {
    /// Takes one of the words that people type after `/rollback`.
    pub fn take_word(&mut self, word: &str) -> Result<(), String> {
        match word.to_lowercase().as_str() {
            "keep" => self.contested = Some(Contested::Keep),
            "lines" => self.contested = Some(Contested::Lines),
            "all" => self.contested = Some(Contested::All),
            "force" => self.force = true,
            "preview" => self.preview = true,
            _ => return Err(format!("{word:?} is not keep, lines, all, force or preview")),
        }
        Ok(())
    }
}

impl RollBack {
    /// Reads the words after `/rollback`.
    pub fn parse(session: Name, words: &str) -> Result<Self, String> {
        let mut params = Self { session, snapshot: None, undo: Undo::default() };
        for word in words.split_whitespace() {
            if let Ok(snapshot) = word.parse() {
                params.snapshot = Some(snapshot);
            } else if let Err(why) = params.undo.take_word(word) {
                return Err(format!("write /rollback [ID] [keep|lines|all] [force] [preview]: {why}"));
            }
        }
        Ok(params)
    }
}

impl Rewind {
    /// Reads the words after `/rewind`.
    pub fn parse(session: Name, words: &str) -> Result<Self, String> {
        let usage = "write /rewind ID, or /rewind ID files";
        let mut words = words.split_whitespace();
        let id = words.next().ok_or(usage)?;
        let point = id.parse().map_err(|_| format!("{id} is no prompt or tip; /rewind lists them"))?;
        let files = match words.next() {
            None => None,
            Some(word) if word.eq_ignore_ascii_case("files") => {
                let mut undo = Undo::default();
                words.try_for_each(|word| undo.take_word(word))?;
                Some(undo)
            }
            Some(_) => return Err(usage.into()),
        };
        Ok(Self { session, point, files })
    }
}
