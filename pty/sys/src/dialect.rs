//! The languages of shells: how each is started, and how text is kept from being read as syntax.

use std::io;

/// PowerShell takes each of these for a single quote.
const POWERSHELL_QUOTES: [char; 5] = ['\'', '\u{2018}', '\u{2019}', '\u{201a}', '\u{201b}'];
/// PowerShell by itself turns every program's failure into status 1. The empty line ends a continued one.
const PASS_STATUS_ON: &str = "\n\nif (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE }; exit 1 }";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Posix,
    PowerShell,
    Cmd,
}

impl Dialect {
    /// `shell` is a program's name or path. Only on Windows is any taken for something other than a POSIX shell.
    pub fn of(shell: &str) -> Self {
        if !crate::System::is_windows() {
            return Self::Posix;
        }
        match crate::paths::program_name(shell).to_ascii_lowercase().as_str() {
            "pwsh" | "powershell" => Self::PowerShell,
            "cmd" => Self::Cmd,
            _ => Self::Posix,
        }
    }

    /// The words that start `shell` for a person to type into.
    pub fn interactive(shell: &str) -> Vec<String> {
        let option = match Self::of(shell) {
            Self::Posix => "-l",
            Self::PowerShell => "-NoLogo",
            Self::Cmd => "/k",
        };
        vec![shell.into(), option.into()]
    }

    /// The words that have `shell` run `line`. They are for [`processes::command`](crate::processes::command).
    pub fn running(shell: &str, line: &str) -> Vec<String> {
        let mut words = vec![shell.to_owned()];
        words.extend(Self::of(shell).arguments(line));
        words
    }

    fn arguments(self, line: &str) -> Vec<String> {
        match self {
            Self::Posix => vec!["-c".into(), line.into()],
            // The policy that Windows comes with would refuse `npm`, which is a script.
            Self::PowerShell => {
                let options = ["-NoLogo", "-NoProfile", "-ExecutionPolicy", "RemoteSigned", "-Command"];
                options.map(String::from).into_iter().chain([format!("{line}{PASS_STATUS_ON}")]).collect()
            }
            // With /s, cmd takes off the outer quotes and leaves the rest as it is.
            Self::Cmd => vec!["/d".into(), "/s".into(), "/c".into(), format!("\"{line}\"")],
        }
    }

    /// A line that runs a program with exactly these words.
    pub fn join(self, words: &[&str]) -> io::Result<String> {
        let quoted: Vec<_> = words.iter().map(|word| self.quote(word)).collect::<io::Result<_>>()?;
        let line = quoted.join(" ");
        Ok(if self == Self::PowerShell { format!("& {line}") } else { line })
    }

    /// What goes before a line for its programs to have this variable.
    pub fn export(self, name: &str, value: &str) -> io::Result<String> {
        let assignment = format!("{name}={value}");
        Ok(match self {
            Self::Posix => format!("export {}; ", self.quote(&assignment)?),
            Self::PowerShell => {
                format!("[Environment]::SetEnvironmentVariable({}, {}); ", self.quote(name)?, self.quote(value)?)
            }
            Self::Cmd => format!("set {} & ", quote_for_cmd(&assignment)?),
        })
    }

    fn quote(self, word: &str) -> io::Result<String> {
        match self {
            Self::Posix => Ok(shlex::try_quote(word).map_err(io::Error::other)?.into()),
            Self::PowerShell => {
                let mut quoted = String::from('\'');
                for character in word.chars() {
                    quoted.push(character);
                    if POWERSHELL_QUOTES.contains(&character) {
                        quoted.push(character);
                    }
                }
                Ok(quoted + "'")
            }
            // In quotes, a command of cmd's own would not be found.
            Self::Cmd if !word.is_empty() && word.chars().all(|it| it.is_alphanumeric() || "-_./:\\".contains(it)) => {
                Ok(word.into())
            }
            // A backslash before the closing quote would escape it for the program.
            Self::Cmd => quote_for_cmd(&format!("{word}{}", &word[word.trim_end_matches('\\').len()..])),
        }
    }
}

fn quote_for_cmd(text: &str) -> io::Result<String> {
    if text.contains(['"', '%', '\r', '\n']) {
        return Err(io::Error::other("cmd cannot take a quote, a % or a line break as text"));
    }
    Ok(format!("\"{text}\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_stay_text_in_each_dialect() {
        let words = ["echo", "it's; $x", "a\u{2019}b & c\\"];
        assert_eq!(shlex::split(&Dialect::Posix.join(&words).unwrap()).unwrap(), words);
        assert_eq!(Dialect::PowerShell.join(&words).unwrap(), "& 'echo' 'it''s; $x' 'a\u{2019}\u{2019}b & c\\'");
        assert_eq!(Dialect::Cmd.join(&words).unwrap(), "echo \"it's; $x\" \"a\u{2019}b & c\\\\\"");
        for word in ["%PATH%", "\" & calc", "a\nb"] {
            assert!(Dialect::Cmd.join(&[word]).is_err() && Dialect::Cmd.export("A", word).is_err(), "{word}");
        }
    }
}
