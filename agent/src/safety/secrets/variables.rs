//! Telling secrets from other values, by their names and their shapes.

const SECRET_ENDINGS: &[&str] = &[
    "KEY",
    "KEYS",
    "TOKEN",
    "SECRET",
    "SECRETS",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "CREDENTIALS",
    "COOKIE",
    "AUTH",
];
const SECRET_WORDS: &[&str] =
    &["PASS", "PAT", "PW", "PWD", "SK", "DSN", "JWT", "PRIVATE", "WEBHOOK", "SALT", "NPMAUTHIDENT"];
/// How well-known services begin their keys.
const KEY_PREFIXES: &[&str] = &[
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "whsec_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "xapp-",
    "AKIA",
    "ASIA",
    "AIza",
    "hf_",
    "pypi-",
    "dop_v1_",
    "SG.",
    "eyJ",
    "-----BEGIN",
];
/// What marks a secret inside a longer value, such as a connection string or a header. These are in lower case.
const SECRET_PARTS: &[&str] = &[
    "password=",
    "pwd=",
    "passwd=",
    "secret=",
    "token=",
    "key=",
    "sig=",
    "signature=",
    "authorization:",
    "api-key:",
    "bearer ",
    "hooks.slack.com/",
    "/api/webhooks/",
    ".webhook.office.com/",
];
/// Ways to the desktop, to container engines and to `ws` itself. They are withheld, and are no secrets.
const CHANNELS: &[&str] = &[
    "CONTAINER_HOST",
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "DOCKER_HOST",
    "GPG_AGENT_INFO",
    "SESSION_MANAGER",
    "SSH_AUTH_SOCK",
    "WAYLAND_DISPLAY",
    "WS_HOME",
    "WS_STATE",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
];
/// Their names only look like those of secrets, or their values hold text of any kind.
const HARMLESS: &[&str] = &["PWD", "WS_SESSION", "GOAUTH", "LS_COLORS", "PS1", "FZF_DEFAULT_OPTS", "XDG_SESSION_TYPE"];

pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_uppercase();
    let words: Vec<_> = name.split(|character: char| !character.is_ascii_alphanumeric()).collect();
    let is_secret_word =
        |word: &&str| SECRET_WORDS.contains(word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending));
    // `BW_SESSION` and `OP_SESSION_work` hold logins, and the desktop's many sessions do not.
    let is_login_session = words.contains(&"SESSION") && !["XDG", "DESKTOP", "GNOME", "KDE"].contains(&words[0]);
    (words.iter().any(is_secret_word) || is_login_session) && !HARMLESS.contains(&name.as_str())
}

pub fn has_url_login(value: &str) -> bool {
    value.split("://").skip(1).any(|rest| rest.split(['/', ' ', ',']).next().is_some_and(|host| host.contains('@')))
}

fn has_secret_shape(value: &str) -> bool {
    let lower = value.to_lowercase();
    KEY_PREFIXES.iter().any(|start| value.starts_with(start)) || SECRET_PARTS.iter().any(|part| lower.contains(part))
}

/// Whether all of `value` is a secret. One with a login in a URL is not: only the login is.
pub fn is_secret(name: &str, value: &str) -> bool {
    !is_channel(name) && !HARMLESS.contains(&name) && (is_secret_name(name) || has_secret_shape(value))
}

pub fn is_channel(name: &str) -> bool {
    CHANNELS.contains(&name)
}

/// Whether a sandboxed command goes without it.
pub fn is_withheld(name: &str, value: &str) -> bool {
    is_secret(name, value) || has_url_login(value) || is_channel(name)
}

/// Whether a value is too unusual to turn up in a project by chance, so that it can be masked wherever it stands.
pub fn is_distinctive(value: &str) -> bool {
    let is_path = value.starts_with(['/', '~']) || value.starts_with("./");
    let has_digit = value.contains(|character: char| character.is_ascii_digit());
    let has_other = value.contains(|character: char| !character.is_ascii_digit() && character != '.');
    !is_path && (value.len() >= 16 || (value.len() >= 8 && has_digit && has_other))
}

/// Whether a value looks drawn at random, whatever it is called.
pub fn looks_random(value: &str) -> bool {
    let is_plain = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-".contains(&byte));
    let changes = value.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
    value.len() >= 24 && is_plain && !value.starts_with('/') && changes.count() >= 6
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_known_by_name_or_by_shape() {
        for name in [
            "AWS_SECRET_ACCESS_KEY",
            "PGPASSWORD",
            "npm_config__authToken",
            "SSH_AUTH_SOCK",
            "MYSQL_PWD",
            "DB_PW",
            "BW_SESSION",
        ] {
            assert!(is_withheld(name, "x"), "{name}");
        }
        for value in [
            "postgres://me:pw@db/x",
            "ghp_abc",
            "postgres://db/x?password=pw",
            "AccountName=a;AccountKey=b",
            "Authorization: Bearer b",
            "https://hooks.slack.com/services/T/B/x",
        ] {
            assert!(is_withheld("MINE", value), "{value}");
        }
        for name in
            ["PATH", "PWD", "GIT_AUTHOR_NAME", "KEYBOARD", "TOKENIZERS_PARALLELISM", "XDG_SESSION_DESKTOP", "GOPRIVATE"]
        {
            assert!(!is_withheld(name, "https://example.com/@scope"), "{name}");
        }
    }
}
