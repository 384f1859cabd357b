//! The logins that are written into URLs, which are secrets wherever they stand.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

pub const LOGIN_MARKER: &str = "[secret:login]";

/// Matches a password after a user's name, or a long token in the place of both.
static URL_LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?-u)://[\w.%+~-]*:(?<password>[!#-&(-.0-;=?-~]+)@|://(?<token>[\w-]{20,})@"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Tells whether a login only stands for one, as `${PASSWORD}`, `{0}` and `%s` do.
fn is_placeholder(login: &str) -> bool {
    login.starts_with(['$', '{', '[', '*']) || (login.starts_with('%') && login.len() <= 2)
}

fn login_of<'a>(found: &Captures<'a>) -> &'a str {
    found.name("password").or(found.name("token")).map_or("", |login| login.as_str())
}

pub fn logins_in(text: &str) -> impl Iterator<Item = &str> {
    URL_LOGIN.captures_iter(text).map(|found| login_of(&found)).filter(|login| !is_placeholder(login))
}

/// Puts the marker in the place of each login. Returns `None` where that changes nothing.
pub fn masked(text: &str) -> Option<String> {
    // Nearly every text is ruled out by this, which is quicker than the pattern.
    if !text.contains('@') || !text.contains("://") {
        return None;
    }
    let masked = URL_LOGIN.replace_all(text, |found: &Captures| {
        let whole = &found[0];
        let login = login_of(found);
        if is_placeholder(login) {
            return whole.to_owned();
        }
        let before_login = &whole[..whole.len() - login.len() - "@".len()];
        format!("{before_login}{LOGIN_MARKER}@")
    });
    if masked == text { None } else { Some(masked.into_owned()) }
}

/// Takes the user's name and the password out of each URL in `text`.
pub fn without_url_logins(text: &str) -> Cow<'_, str> {
    static USER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?-u)://[!#-&(-+\--.0-;=?-~]+@"#).expect("the pattern is valid"));
    USER.replace_all(text, "://")
}
