//! A tmux command, with its full name, and its flags told from its arguments.

use super::syntax::{self, Command, Variables, Word};

/// One of the commands that matter here.
struct Known {
    name: &'static str,
    /// The shortest start of the name that no other command of tmux has.
    shortest: &'static str,
    aliases: &'static [&'static str],
    /// The flags that take a value.
    valued: &'static str,
}

const fn known(name: &'static str, shortest: &'static str, aliases: &'static [&str], valued: &'static str) -> Known {
    Known { name, shortest, aliases, valued }
}

const KNOWN: &[Known] = &[
    known("bind-key", "bi", &[], "NTt"),
    known("break-pane", "br", &["breakp"], "Fnst"),
    known("choose-buffer", "choose-b", &[], "FfKOt"),
    known("choose-tree", "choose-t", &["choose-window"], "FfKOt"),
    known("choose-session", "choose-session", &[], "FfKOt"),
    known("command-prompt", "com", &[], "IptT"),
    known("confirm-before", "con", &[], "cpt"),
    known("copy-mode", "cop", &[], "st"),
    known("detach-client", "det", &[], "Est"),
    known("display-message", "display-mes", &["display"], "cdtF"),
    known("display-popup", "display-po", &["popup"], "bcdehsStTwxy"),
    known("if-shell", "i", &[], "t"),
    known("kill-pane", "kill-p", &["killp"], "t"),
    known("kill-window", "kill-w", &["killw"], "t"),
    known("last-pane", "last-p", &["lastp"], "t"),
    known("last-window", "last-w", &["last"], "t"),
    known("list-keys", "list-k", &["lsk"], "PT"),
    known("new-session", "new-s", &["new"], "ceFfnstxy"),
    known("new-window", "new-w", &["neww"], "ceFnt"),
    known("next-layout", "next-l", &["nextl"], "t"),
    known("next-window", "next-w", &["next"], "t"),
    known("paste-buffer", "pa", &["pasteb"], "bst"),
    known("previous-window", "previous-w", &["prev"], "t"),
    known("refresh-client", "ref", &[], "ABCflrt"),
    known("rename-session", "rename-s", &["rename"], "t"),
    known("rename-window", "rename-w", &["renamew"], "t"),
    known("resize-pane", "resize-p", &["resizep"], "txy"),
    known("run-shell", "ru", &[], "cdt"),
    known("select-pane", "select-p", &["selectp"], "PTt"),
    known("select-window", "select-w", &["selectw"], "t"),
    known("send-keys", "send-k", &["send"], "cNt"),
    known("send-prefix", "send-p", &[], "t"),
    known("set-option", "set-o", &["set"], "t"),
    known("set-window-option", "set-w", &["setw"], "t"),
    known("source-file", "so", &[], "t"),
    known("split-window", "sp", &["splitw", "split-pane", "splitp"], "ceFlpt"),
    known("swap-pane", "swap-p", &["swapp"], "st"),
    known("switch-client", "swi", &["switchc"], "cOtT"),
    known("unbind-key", "unb", &[], "Tt"),
];

struct Flag {
    letter: char,
    value: String,
}

pub struct Call<'a> {
    /// It is empty for a command that does not matter here.
    pub name: &'static str,
    flags: Vec<Flag>,
    pub arguments: &'a [Word],
}

impl<'a> Call<'a> {
    pub fn new(words: &'a [Word]) -> Self {
        let typed = words.first().map_or("", Word::text);
        let is_meant = |known: &&Known| {
            known.aliases.contains(&typed) || (known.name.starts_with(typed) && typed.starts_with(known.shortest))
        };
        let Some(known) = KNOWN.iter().find(is_meant) else {
            return Self { name: "", flags: Vec::new(), arguments: &[] };
        };
        let mut flags = Vec::new();
        let mut rest = &words[1..];
        while let Some(letters) = rest.first().and_then(|word| word.text().strip_prefix('-'))
            && !letters.is_empty()
        {
            rest = &rest[1..];
            if letters == "-" {
                break;
            }
            let mut letters = letters.chars();
            while let Some(letter) = letters.next() {
                let mut value = String::new();
                if known.valued.contains(letter) {
                    value.extend(letters.by_ref());
                    if value.is_empty() {
                        value += rest.split_off_first().map_or("", Word::text);
                    }
                }
                flags.push(Flag { letter, value });
            }
        }
        Self { name: known.name, flags, arguments: rest }
    }

    pub fn has(&self, letter: char) -> bool {
        self.value(letter).is_some()
    }

    pub fn has_only(&self, letters: &str) -> bool {
        self.flags.iter().all(|flag| letters.contains(flag.letter))
    }

    pub fn value(&self, letter: char) -> Option<&str> {
        self.flags.iter().rfind(|flag| flag.letter == letter).map(|flag| flag.value.as_str())
    }

    /// One that is missing is empty.
    pub fn argument(&self, index: usize) -> &'a str {
        self.arguments.get(index).map_or("", Word::text)
    }
}

/// The commands that are given to another: in braces, in one quoted word, or as words with `\;` between them.
pub fn inner_commands(words: &[Word]) -> Vec<Command> {
    match words {
        [Word::Block(commands)] => return commands.clone(),
        [Word::Text(text)] => return syntax::parse(text, &mut Variables::new()),
        _ => {}
    }
    let mut commands = Vec::new();
    let mut command = Command::default();
    for word in words {
        match word.text().strip_suffix(';') {
            None => command.words.push(word.clone()),
            Some(before) if let Some(text) = before.strip_suffix('\\') => {
                command.words.push(Word::Text(format!("{text};")));
            }
            Some(before) => {
                if !before.is_empty() {
                    command.words.push(Word::Text(before.into()));
                }
                commands.push(std::mem::take(&mut command));
            }
        }
    }
    commands.push(command);
    commands.retain(|command| !command.words.is_empty());
    commands
}
