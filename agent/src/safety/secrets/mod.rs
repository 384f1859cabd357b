//! The one mask. It is laid over whatever is stored or sent, and lifted again from what an agent writes back to a file.

pub mod dotenv;
mod restore;
mod url_logins;
pub mod variables;

use std::borrow::Cow;
use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::{Result, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::url_logins::LOGIN_MARKER;
pub use self::url_logins::without_url_logins;
use ws_log::event::Event;

/// What stands for a provider's key. Any other secret becomes `[secret:NAME]`.
pub const KEY_MARKER: &str = "[key]";
const MARKER_START: &str = "[secret:";
/// What can stand between a variable's name and its value.
const ASSIGNMENTS: &[&str] = &["=", "=\"", "='"];

/// Secret texts, each with what is shown in its place.
#[derive(Clone, Default, PartialEq)]
pub struct Secrets(BTreeMap<String, String>);

#[derive(Default)]
pub struct Mask {
    /// These are in the order of the finder's patterns.
    secrets: Vec<Secret>,
    finder: Option<AhoCorasick>,
    /// These are texts such as `NAME=[key]`, which no ordinary code has.
    masked_keys: Vec<String>,
}

struct Secret {
    text: String,
    marker: String,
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
            for between in ASSIGNMENTS {
                self.0.insert(format!("{name}{between}{value}"), format!("{name}{between}{marker}"));
            }
        }
    }
}

impl Mask {
    /// `key_names` are the names that `.env` files give to providers' keys.
    pub fn new(secrets: &Secrets, key_names: &[String]) -> Result<Self> {
        let mut mask = Self::default();
        if !secrets.0.is_empty() {
            mask.finder = Some(AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(secrets.0.keys())?);
        }
        for (text, marker) in &secrets.0 {
            mask.secrets.push(Secret { text: text.clone(), marker: marker.clone() });
        }
        for name in key_names {
            for between in ASSIGNMENTS {
                mask.masked_keys.push(format!("{name}{between}{KEY_MARKER}"));
            }
        }
        Ok(mask)
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        if let Some(finder) = &self.finder
            && finder.is_match(&*text)
        {
            let markers: Vec<_> = self.secrets.iter().map(|secret| &secret.marker).collect();
            text = finder.replace_all(&text, &markers).into();
        }
        match url_logins::masked(&text) {
            Some(masked) => masked.into(),
            None => text,
        }
    }

    /// Masks every text in `value`, and tells whether that changed any.
    fn json(&self, value: &mut Value) -> bool {
        let mut has_changed = false;
        match value {
            Value::String(text) => {
                if let Cow::Owned(masked) = self.text(text) {
                    has_changed = masked != *text;
                    *text = masked;
                }
            }
            Value::Array(items) => {
                for item in items {
                    has_changed |= self.json(item);
                }
            }
            Value::Object(fields) => {
                for field in fields.values_mut() {
                    has_changed |= self.json(field);
                }
            }
            _ => {}
        }
        has_changed
    }

    /// Masks a value that leaves `ws` as JSON.
    pub fn to_json(&self, value: &impl Serialize) -> Result<Value> {
        let mut json = serde_json::to_value(value)?;
        self.json(&mut json);
        Ok(json)
    }

    /// Masks every text in `value`.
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
        let mut markers = Vec::new();
        for Secret { marker, .. } in &self.secrets {
            if let Some(start) = marker.find(MARKER_START) {
                markers.push(&marker[start..]);
            }
        }
        markers.push(LOGIN_MARKER);
        markers.extend(self.masked_keys.iter().map(String::as_str));
        match markers.into_iter().find(|marker| command.contains(marker)) {
            Some(marker) => bail!(
                "not run: {marker} only stands for a secret that you are not shown. Programs read the real value from its \
                 file, and the edit tool keeps it"
            ),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: [&str; 2] = ["sk-first-0123456789abc", "sk-second-0123456789abc"];

    fn mask() -> Mask {
        let mut secrets = Secrets::default();
        for key in KEYS {
            secrets.add_key(key);
        }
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
