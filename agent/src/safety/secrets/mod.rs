//! The one mask. It is laid over whatever is stored or sent, and lifted again from what an agent writes back to a file.

pub mod dotenv;
pub mod variables;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::{Result, bail, ensure};
use regex::{Captures, Regex};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::event::Event;

/// What stands for a provider's key. Any other secret becomes `[secret:NAME]`.
pub const KEY_MARKER: &str = "[key]";
const MARKER_START: &str = "[secret:";
const LOGIN_MARKER: &str = "[secret:login]";

/// A password after a user's name, or a long token in the place of both.
static URL_LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?-u)(://[\w.%+~-]*:)([!#-&(-.0-;=?-~]+)@|(://)([\w-]{20,})@"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Secret texts, each with what is shown in its place.
#[derive(Clone, Default, PartialEq)]
pub struct Secrets(BTreeMap<String, String>);

#[derive(Default)]
pub struct Mask {
    secrets: Vec<(String, String)>,
    finder: Option<AhoCorasick>,
    /// Such as `NAME=[key]`, which is no ordinary code.
    masked_keys: Vec<String>,
}

impl Secrets {
    /// Short keys are dummies for local servers.
    pub fn add_key(&mut self, key: &str) {
        if key.len() >= 16 {
            self.0.insert(key.into(), KEY_MARKER.into());
        }
    }

    /// A value that could turn up anywhere by chance is masked only where it follows its name.
    pub fn add(&mut self, name: &str, value: &str) {
        let marker = format!("{MARKER_START}{name}]");
        let is_switch =
            ["true", "false", "0", "1", "yes", "no", "on", "off", ""].contains(&value.to_lowercase().as_str());
        if variables::is_distinctive(value) {
            self.0.entry(value.into()).or_insert(marker);
        } else if !is_switch && !value.starts_with('/') {
            for between in ["=", "=\"", "='"] {
                self.0.insert(format!("{name}{between}{value}"), format!("{name}{between}{marker}"));
            }
        }
    }
}

/// As in `${PASSWORD}`, `{0}` or `%s`.
fn is_placeholder(login: &str) -> bool {
    login.starts_with(['$', '{', '[', '*']) || login.starts_with('%') && login.len() <= 2
}

/// The same URLs with no login in them.
pub fn without_url_logins(text: &str) -> Cow<'_, str> {
    static USER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?-u)://[!#-&(-+\--.0-;=?-~]+@"#).expect("the pattern is valid"));
    USER.replace_all(text, "://")
}

impl Mask {
    /// `key_names` are the names that `.env` files give to providers' keys.
    pub fn new(secrets: &Secrets, key_names: &[String]) -> Result<Self> {
        let secrets: Vec<_> = secrets.0.clone().into_iter().collect();
        let build =
            || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(secrets.iter().map(|it| &it.0));
        let assignments = |name| ["=", "=\"", "='"].map(|between| format!("{name}{between}{KEY_MARKER}"));
        let masked_keys = key_names.iter().flat_map(assignments).collect();
        Ok(Self { finder: (!secrets.is_empty()).then(build).transpose()?, secrets, masked_keys })
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        if let Some(finder) = self.finder.as_ref().filter(|finder| finder.is_match(&*text)) {
            let markers: Vec<_> = self.secrets.iter().map(|(_, marker)| marker).collect();
            text = finder.replace_all(&text, &markers).into();
        }
        if !text.contains('@') || !text.contains("://") {
            return text;
        }
        let masked = URL_LOGIN.replace_all(&text, |found: &Captures| {
            let [start, login] =
                [1, 2].map(|group| found.get(group).or(found.get(group + 2)).map_or("", |it| it.as_str()));
            format!("{start}{}@", if is_placeholder(login) { login } else { LOGIN_MARKER })
        });
        if masked == text { text } else { masked.into_owned().into() }
    }

    /// Tells whether anything was masked.
    fn json(&self, value: &mut Value) -> bool {
        match value {
            Value::String(text) => match self.text(text) {
                Cow::Owned(masked) => std::mem::replace(text, masked) != *text,
                Cow::Borrowed(_) => false,
            },
            Value::Array(items) => items.iter_mut().fold(false, |any, item| self.json(item) | any),
            Value::Object(fields) => fields.values_mut().fold(false, |any, field| self.json(field) | any),
            _ => false,
        }
    }

    /// For what leaves `ws` as JSON.
    pub fn to_json(&self, value: &impl Serialize) -> Result<Value> {
        let mut json = serde_json::to_value(value)?;
        self.json(&mut json);
        Ok(json)
    }

    /// Masks every text in it.
    pub fn apply<T: Serialize + DeserializeOwned>(&self, value: &mut T) -> Result<()> {
        let mut json = serde_json::to_value(&*value)?;
        if self.json(&mut json) {
            *value = serde_json::from_value(json)?;
        }
        Ok(())
    }

    /// What `ws` has to act on stays as it is. That includes the own agent's replies: a model knows no secret that it did
    /// not make up itself, and its signed thinking may not be changed.
    pub fn event(&self, event: &mut Event, is_outside: bool) -> Result<()> {
        match event {
            Event::Reply(_) if !is_outside => Ok(()),
            Event::Configured { .. } | Event::Scripted { .. } | Event::Cast { .. } => Ok(()),
            Event::Created { name: text, .. } | Event::Briefed { system: text, .. } => self.apply(text),
            _ => self.apply(event),
        }
    }

    /// Refuses a command that would put a marker where the agent means the real value.
    pub fn check_command(&self, command: &str) -> Result<()> {
        let markers = self.secrets.iter().filter_map(|(_, marker)| Some(&marker[marker.find(MARKER_START)?..]));
        let mut markers = markers.chain([LOGIN_MARKER]).chain(self.masked_keys.iter().map(String::as_str));
        match markers.find(|marker| command.contains(marker)) {
            Some(marker) => bail!(
                "not run: {marker} only stands for a secret that you are not shown. Programs read the real value from its \
                 file, and the edit tool keeps it"
            ),
            None => Ok(()),
        }
    }

    /// Each marker in `revised` becomes the secret that it stood for in `original`.
    pub fn restore(&self, original: &str, revised: String) -> Result<String> {
        let mut real_lines = HashMap::<String, Vec<&str>>::new();
        let mut hidden = HashMap::<&str, Vec<&str>>::new();
        for line in original.lines() {
            if let Cow::Owned(masked) = self.text(line) {
                real_lines.entry(masked).or_default().push(line);
                for found in self.finder.iter().flat_map(|finder| finder.find_iter(line)) {
                    let (secret, marker) = &self.secrets[found.pattern()];
                    hidden.entry(marker).or_default().push(secret);
                }
                let logins =
                    URL_LOGIN.captures_iter(line).filter_map(|found| Some(found.get(2).or(found.get(4))?.as_str()));
                hidden.entry(LOGIN_MARKER).or_default().extend(logins.filter(|login| !is_placeholder(login)));
            }
        }
        hidden.retain(|_, secrets| !secrets.is_empty());
        if real_lines.is_empty() {
            return Ok(revised);
        }
        let mut restored = String::new();
        for whole_line in revised.split_inclusive('\n') {
            let line = whole_line.trim_end_matches(['\r', '\n']);
            let ending = &whole_line[line.len()..];
            // Lines that look the same under the mask come back in their order.
            if let Some(real) = real_lines.get_mut(line) {
                restored += if real.len() > 1 { real.remove(0) } else { real[0] };
            } else {
                restored += &restore_line(line, &hidden, original)?;
            }
            restored += ending;
        }
        Ok(restored)
    }
}

fn restore_line(line: &str, hidden: &HashMap<&str, Vec<&str>>, original: &str) -> Result<String> {
    let unclear = |marker: &str| {
        format!(
            "nothing was written: it is unclear which secret {marker} stands for in `{line}`. Leave that line as it is"
        )
    };
    // `object[key]` is code, and a key stands after a quote, a space or an equals sign.
    let is_code = |marker: &str| {
        let follows_name =
            |(at, _): (usize, &str)| line[..at].ends_with(|it: char| it.is_alphanumeric() || "_])".contains(it));
        marker == KEY_MARKER && line.match_indices(marker).all(follows_name)
    };
    if original.lines().any(|known| known == line) {
        return Ok(line.into());
    }
    let mut restored = line.to_owned();
    for (marker, secrets) in hidden.iter().filter(|(marker, _)| line.contains(**marker) && !is_code(marker)) {
        ensure!(secrets.iter().all(|secret| *secret == secrets[0]), unclear(marker));
        restored = restored.replace(marker, secrets[0]);
    }
    ensure!(!restored.contains(MARKER_START), unclear("the marker"));
    Ok(restored)
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: [&str; 2] = ["sk-first-0123456789abc", "sk-second-0123456789abc"];

    fn mask() -> Mask {
        let mut secrets = Secrets::default();
        KEYS.iter().for_each(|key| secrets.add_key(key));
        secrets.add("STRIPE", "live-\"é-4242");
        secrets.add("DB_PASSWORD", "postgres");
        Mask::new(&secrets, &["A".into()]).unwrap()
    }

    #[test]
    fn a_common_word_is_masked_only_after_its_name_and_a_placeholder_never() {
        let text = "DB_PASSWORD=postgres postgres://me:p%40ss@db/x?a=b@c https://${U}:${P}@h git@h:a ssh://git@h/a http://h:80/@s";
        let masked = text.replacen("=postgres", "=[secret:DB_PASSWORD]", 1).replace("p%40ss", LOGIN_MARKER);
        assert_eq!(mask().text(text), masked);
        assert_eq!(
            without_url_logins("https://me:pw@a/x,https://t@b https://c/@d"),
            "https://a/x,https://b https://c/@d"
        );
    }

    #[test]
    fn whatever_lines_are_kept_or_moved_come_back_real() {
        let lines = [
            format!("A={}", KEYS[0]),
            format!("B={}", KEYS[1]),
            "S='live-\"é-4242'".into(),
            "DB_PASSWORD=postgres".into(),
            "ONE=redis://:first@a".into(),
            "TWO=redis://:second@b".into(),
            "value = map[key]".into(),
        ];
        let mask = mask();
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let ending = if random.bool() { "\r\n" } else { "\n" };
            let mut kept: Vec<_> = lines.iter().filter(|_| random.bool()).cloned().collect();
            random.shuffle(&mut kept);
            let wanted = kept.join(ending) + ending + "other = list[key]";
            let shown = mask.text(&wanted).into_owned();
            assert!(!shown.contains("0123") && !shown.contains("4242") && !shown.contains(":first"), "{shown}");
            assert_eq!(mask.restore(&lines.join(ending), shown).unwrap(), wanted, "seed {seed}");
        }
    }

    #[test]
    fn a_changed_line_keeps_its_secret_or_is_refused() {
        let mask = mask();
        assert_eq!(
            mask.restore("U=db://a:pw@old", "URL=db://a:[secret:login]@new".into()).unwrap(),
            "URL=db://a:pw@new"
        );
        assert!(mask.restore(&KEYS.join("\n"), "C=[key]".into()).is_err());
        assert!(mask.restore("DB_PASSWORD=postgres", "PASS=[secret:DB_PASSWORD]".into()).is_err());
        assert!(mask.check_command("echo A=[key] > .env").is_err() && mask.check_command("grep 'a[key]' b").is_ok());
    }
}
