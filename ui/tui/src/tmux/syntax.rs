//! The syntax of tmux's config: text becomes commands and their words. A mistake costs only the command that it is in.

use std::collections::HashMap;

const MAX_BRACE_DEPTH: usize = 16;
/// A variable can be set to twice itself, again and again.
const MAX_WORD_BYTES: usize = 16 << 10;

/// The values of `$NAME`. One that is missing stays as it is written, for a shell to fill in.
pub type Variables = HashMap<String, String>;

#[derive(Clone, Debug, PartialEq)]
pub enum Word {
    Text(String),
    /// Commands in braces.
    Block(Vec<Command>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Command {
    /// The line on which it starts, from 1.
    pub line: usize,
    pub words: Vec<Word>,
    /// It stands between `%if` and `%endif`.
    pub is_conditional: bool,
    pub mistake: Option<&'static str>,
}

impl Word {
    /// A block has no text.
    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Block(_) => "",
        }
    }
}

/// The assignments in `text` are added to `variables`.
pub fn parse(text: &str, variables: &mut Variables) -> Vec<Command> {
    Parser { characters: joined_lines(text), next: 0, variables, open_conditions: 0, mistake: None }.commands(0)
}

#[derive(Clone, Copy)]
struct Placed {
    character: char,
    line: usize,
}

/// An odd number of backslashes at the end of a line joins the next to it, even in quotes and comments.
fn joined_lines(text: &str) -> Vec<Placed> {
    let mut characters = Vec::new();
    for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
        let backslashes = line.len() - line.trim_end_matches('\\').len();
        let whole = if backslashes % 2 == 1 { line[..line.len() - 1].to_owned() } else { format!("{line}\n") };
        characters.extend(whole.chars().map(|character| Placed { character, line: index + 1 }));
    }
    characters
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit()) && text.chars().all(is_in_name)
}

struct Parser<'a> {
    characters: Vec<Placed>,
    next: usize,
    variables: &'a mut Variables,
    open_conditions: usize,
    /// The first in the command that is being read.
    mistake: Option<&'static str>,
}

impl Parser<'_> {
    fn peek(&self) -> Option<char> {
        self.characters.get(self.next).map(|placed| placed.character)
    }

    fn take_if(&mut self, is_wanted: impl Fn(char) -> bool) -> Option<char> {
        let character = self.peek().filter(|character| is_wanted(*character))?;
        self.next += 1;
        Some(character)
    }

    fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> String {
        std::iter::from_fn(|| self.take_if(&is_wanted)).collect()
    }

    fn skip(&mut self, wanted: char) -> bool {
        self.take_if(|character| character == wanted).is_some()
    }

    fn skip_blanks(&mut self) {
        self.take_while(|character| matches!(character, ' ' | '\t'));
    }

    fn skip_to_line_end(&mut self) {
        self.take_while(|character| character != '\n');
    }

    fn fail(&mut self, mistake: &'static str) {
        self.mistake.get_or_insert(mistake);
    }

    /// Reads to the end of the text, or within `depth` braces to the one that closes.
    fn commands(&mut self, depth: usize) -> Vec<Command> {
        let mut commands = Vec::new();
        while let Some(&Placed { line, .. }) = self.characters.get(self.next) {
            if depth > 0 && self.skip('}') {
                return commands;
            }
            let is_conditional = self.open_conditions > 0;
            let words = self.words(depth);
            let mistake = if depth == 0 { self.mistake.take() } else { None };
            if !words.is_empty() || mistake.is_some() {
                commands.push(Command { line, words, is_conditional, mistake });
            }
        }
        if depth > 0 {
            self.fail("a brace is never closed, so the rest of the file is in it");
        }
        commands
    }

    /// Reads one command, with what ends it.
    fn words(&mut self, depth: usize) -> Vec<Word> {
        let mut words = Vec::new();
        loop {
            self.skip_blanks();
            match self.peek() {
                None => return words,
                Some('}') if depth > 0 => return words,
                Some('\n' | ';') => {
                    self.next += 1;
                    return words;
                }
                Some('#') => self.skip_to_line_end(),
                Some('{') if depth < MAX_BRACE_DEPTH => {
                    self.next += 1;
                    words.push(Word::Block(self.commands(depth + 1)));
                }
                Some(brace @ ('{' | '}')) => {
                    self.next += 1;
                    self.fail(if brace == '{' { "the braces are too deep" } else { "a brace closes nothing" });
                }
                Some('%') => {
                    let word = self.take_while(|character| !matches!(character, ' ' | '\t' | '\n'));
                    if self.follow_directive(&word) {
                        return words;
                    }
                    words.push(Word::Text(word));
                }
                Some(_) => {
                    let word = self.word();
                    match word.split_once('=').filter(|(name, _)| words.is_empty() && is_name(name)) {
                        Some(_) if self.open_conditions > 0 => {}
                        Some((name, value)) => {
                            self.variables.insert(name.into(), value.into());
                        }
                        None => words.push(Word::Text(word)),
                    }
                }
            }
        }
    }

    /// Gives false for a word that is no directive, such as the key `%`.
    fn follow_directive(&mut self, word: &str) -> bool {
        match word {
            "%if" => {
                self.open_conditions += 1;
                self.skip_condition();
            }
            "%elif" => self.skip_condition(),
            "%endif" if self.open_conditions > 0 => self.open_conditions -= 1,
            "%else" | "%hidden" => {}
            _ if word.chars().all(|character| character == '%' || character.is_ascii_digit()) => return false,
            _ => {
                self.fail("a word that starts with % needs quotes");
                return false;
            }
        }
        true
    }

    fn skip_condition(&mut self) {
        self.skip_blanks();
        if self.peek() != Some('#') {
            self.word();
            return;
        }
        let mut depth = 0;
        while let Some(character) = self.take_if(|character| character != '\n') {
            match character {
                '#' if self.take_if(|escaped| escaped != '\n') == Some('{') => depth += 1,
                '}' if depth <= 1 => return,
                '}' => depth -= 1,
                _ => {}
            }
        }
    }

    fn word(&mut self) -> String {
        let mut word = String::new();
        let mut quote = None;
        while let Some(character) = self.take_if(|it| quote.is_some() || !matches!(it, ' ' | '\t' | '\n' | ';' | '}')) {
            match character {
                '\'' | '"' if quote.is_none() => quote = Some(character),
                _ if quote == Some(character) => quote = None,
                '\n' => {
                    word.push('\n');
                    self.skip_blanks();
                    let second = self.characters.get(self.next + 1).map_or(' ', |placed| placed.character);
                    if self.peek() == Some('#') && !",#{}:".contains(second) {
                        self.skip_to_line_end();
                    }
                }
                _ if quote == Some('\'') => word.push(character),
                '\\' => match self.escaped() {
                    Some(escaped) => word.push(escaped),
                    None => self.fail("a backslash starts no escape that tmux knows"),
                },
                '$' => word += &self.variable(),
                '~' if word.is_empty() && self.peek().is_none_or(|next| "/ \t\n\"'".contains(next)) => {
                    word += self.variables.get("HOME").map_or("~", String::as_str);
                }
                _ => word.push(character),
            }
            if word.len() > MAX_WORD_BYTES {
                self.fail("a word is too long");
                word.clear();
            }
        }
        if quote.is_some() {
            self.fail("a quote is never closed, so the rest of the file is in it");
        }
        word
    }

    fn escaped(&mut self) -> Option<char> {
        if self.peek()?.is_digit(8) {
            return self.numbered(3, 8).filter(|character| u32::from(*character) <= 0o377);
        }
        Some(match self.take_if(|_| true)? {
            'u' => self.numbered(4, 16)?,
            'U' => self.numbered(8, 16)?,
            'a' => '\x07',
            'b' => '\x08',
            'e' => '\x1b',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            's' => ' ',
            't' => '\t',
            'v' => '\x0b',
            other => other,
        })
    }

    fn numbered(&mut self, digits: usize, radix: u32) -> Option<char> {
        let number: Option<String> = (0..digits).map(|_| self.take_if(|digit| digit.is_digit(radix))).collect();
        char::from_u32(u32::from_str_radix(&number?, radix).ok()?)
    }

    /// Reads what follows a `$`.
    fn variable(&mut self) -> String {
        let has_braces = self.skip('{');
        let name = self.take_while(is_in_name);
        if has_braces && !self.skip('}') {
            self.fail("a variable's brace is never closed");
        }
        match self.variables.get(&name) {
            Some(value) => value.clone(),
            None if has_braces => format!("${{{name}}}"),
            None => format!("${name}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(commands: &[Command]) -> String {
        let word = |word: &Word| match word {
            Word::Text(text) => text.clone(),
            Word::Block(inner) => format!("<{}>", shown(inner)),
        };
        let command = |command: &Command| {
            let words: Vec<_> = command.words.iter().map(word).collect();
            let mark = if command.is_conditional { "?" } else { "" };
            format!("{}{mark}:{}", command.line, if command.mistake.is_some() { "!".into() } else { words.join("|") })
        };
        commands.iter().map(command).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn words_are_read_as_tmux_reads_them() {
        let cases = [
            ("a 'b c'\"d\"e '' # f\n\n g#h", "1:a|b cde| 3:g#h"),
            (r#"a '\n$X' "\"\s\101\u00e9" \#"#, r#"1:a|\n$X|" Aé|#"#),
            ("a \\\n  b\\\\\nc # d \\\ne\nf", "1:a|b\\ 3:c 5:f"),
            ("\u{feff}a \\\r\n b\r\nc\r\n", "1:a|b 3:c"),
            (r"a;b \; c\; ';'", "1:a 1:b|;|c;|;"),
            ("a {\n b ; c { d }\n # }\n} {e}\nf", "1:a|<2:b 2:c|<2:d>>|<4:e> 5:f"),
            ("X=1\n%hidden Y='2 3'\na $X${Y} $Z ${Z} ~/b c~ X=4", "3:a|12 3|$Z|${Z}|/home/b|c~|X=4"),
            ("%if #{==:#{host},a b}\na\n%elif 1\n%if 0\nb\n%endif\n%else\nc\n%endif\nd", "2?:a 5?:b 8?:c 10:d"),
            ("%if '#{x}' a %else b %endif\nc % %1", "1?:a 1?:b 2:c|%|%1"),
            ("a 'b\n   # c\n  #{d}'", "1:a|b\n\n#{d}"),
            ("a \\9 \\18\nb {\n c \\u1\n d\n}\n}\ne\nf 'g\nh", "1:! 2:! 6:! 7:e 8:!"),
        ];
        for (text, expected) in cases {
            let mut variables = Variables::from([("HOME".into(), "/home".into())]);
            assert_eq!(shown(&parse(text, &mut variables)), expected, "{text:?}");
        }
    }

    #[test]
    fn depth_and_doubling_are_mistakes_and_use_up_nothing() {
        for text in ["a {".repeat(100_000), format!("X=1\n{}", "X=$X$X\n".repeat(100))] {
            assert!(parse(&text, &mut Variables::new())[0].mistake.is_some());
        }
    }
}
