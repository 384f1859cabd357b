//! A repository's remotes, as git's settings give them.

use std::path::Path;

use ws_sys::files::no_follow;

use super::Repository;
use super::git_settings::Setting;
use crate::safety::secrets::without_url_logins;

/// Where a repository fetches from and pushes to.
#[derive(Clone, Debug, Default)]
pub struct Remotes {
    pub all: Vec<Remote>,
    /// The branch that is checked out.
    pub branch: Option<String>,
    /// The remote that a push goes to when it names none.
    default_for_push: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Remote {
    pub name: String,
    /// The URL as the config has it.
    pub written_url: String,
    /// The URL after the person's `insteadOf`.
    pub url: String,
    pub is_for_pushing: bool,
}

/// Applies the `insteadOf` that matches the most of `url`, as git does.
fn rewritten(url: &str, settings: &[Setting]) -> String {
    let mut longest = 0;
    let mut rewritten = url.to_owned();
    for setting in settings {
        if let Some(base) = setting.key.strip_prefix("url.").and_then(|rest| rest.strip_suffix(".insteadof"))
            && let Some(rest) = url.strip_prefix(&setting.value)
            && setting.value.len() >= longest
        {
            longest = setting.value.len();
            rewritten = format!("{base}{rest}");
        }
    }
    rewritten
}

fn checked_out_branch(checkout: &Path) -> Option<String> {
    let head = no_follow::open(&Repository::of(checkout)?.own.join("HEAD")).ok()?;
    let value = std::io::read_to_string(head).ok()?;
    Some(value.trim().strip_prefix("ref: refs/heads/")?.into())
}

impl Remotes {
    pub(super) fn of(checkout: &Path, settings: &[Setting]) -> Self {
        let mut all = Vec::new();
        for Setting { key, value, .. } in settings {
            if let Some((name, kind @ ("url" | "pushurl"))) =
                key.strip_prefix("remote.").and_then(|rest| rest.rsplit_once('.'))
            {
                all.push(Remote {
                    name: name.into(),
                    written_url: value.clone(),
                    url: rewritten(value, settings),
                    is_for_pushing: kind == "pushurl",
                });
            }
        }
        let branch = if all.is_empty() { None } else { checked_out_branch(checkout) };
        let value =
            |key: &str| settings.iter().rfind(|setting| setting.key == key).map(|setting| setting.value.clone());
        let of_branch = |name: &str| value(&format!("branch.{}.{name}", branch.as_ref()?));
        let default_for_push = of_branch("pushremote").or(value("remote.pushdefault")).or(of_branch("remote"));
        Self { all, branch, default_for_push }
    }

    pub fn push_url(&self, name: Option<&str>) -> Option<String> {
        let name = name.or(self.default_for_push.as_deref()).unwrap_or("origin");
        let remote = self.all.iter().filter(|remote| remote.name == name).max_by_key(|remote| remote.is_for_pushing)?;
        Some(without_url_logins(&remote.url).into())
    }
}
