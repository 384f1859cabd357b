//! A repository's remotes: which one a branch is pushed to, which one has its pull requests, and where their pages are.

use anyhow::{Context, Result, ensure};
use url::Url;
use ws_agent::safety::secrets::without_url_logins;

use crate::repo::git::Git;

const PROTOCOLS: &str = "file:git:http:https:ssh";

#[derive(Clone, Debug, PartialEq)]
pub struct Remote {
    pub name: String,
    /// The URL as git's config spells it.
    url: String,
}

#[derive(Clone)]
pub struct Remotes {
    /// Branches are pushed here.
    pub own: Remote,
    /// Pull requests are made here. It differs from `own` for a fork.
    pub upstream: Remote,
}

/// A repository on a forge.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub host: String,
    /// As in `owner/name`.
    pub path: String,
}

impl Remotes {
    pub fn of(git: &Git) -> Result<Self> {
        let listing = git.text(&["remote"])?;
        let names: Vec<_> = listing.lines().filter(|name| !name.starts_with('-')).collect();
        let chosen = git.look_up(&["config", "remote.pushDefault"])?;
        let first_of = |wanted: &[&str]| wanted.iter().find(|name| names.contains(name)).map(|name| name.to_string());
        let own = first_of(&[chosen.as_deref().unwrap_or("origin"), "origin", names.first().unwrap_or(&"")]);
        let own = own.context("this repository has no remote; `git remote add origin URL` gives it one")?;
        let upstream = first_of(&["upstream", "origin"]).unwrap_or(own.clone());
        let remote =
            |name: String| anyhow::Ok(Remote { url: git.text(&["config", &format!("remote.{name}.url")])?, name });
        Ok(Self { own: remote(own)?, upstream: remote(upstream)? })
    }
}

impl Remote {
    /// It is `None` for a folder.
    pub fn address(&self) -> Option<Address> {
        let (host, path) = if self.url.contains("://") {
            let url = Url::parse(&self.url).ok()?;
            let port = url.port().filter(|_| url.scheme().starts_with("http"));
            let port = port.map(|port| format!(":{port}")).unwrap_or_default();
            (format!("{}{port}", url.host_str()?), url.path().to_owned())
        } else {
            let (login, path) = self.url.split_once(':').filter(|(login, _)| !login.contains('/'))?;
            (login.rsplit('@').next()?.to_owned(), path.to_owned())
        };
        let path = path.trim_matches('/').trim_end_matches(".git").to_owned();
        Some(Address { host: host.to_lowercase().replace("ssh.github.com", "github.com"), path })
    }

    pub fn folder(&self) -> Option<&str> {
        self.address().is_none().then(|| self.url.trim_start_matches("file://"))
    }

    /// What to call it before a person.
    pub fn label(&self) -> String {
        match self.address() {
            Some(Address { host, path }) => format!("{host}/{path}"),
            None => without_url_logins(&self.url).into(),
        }
    }

    /// The page on which a person can open a pull request by hand.
    pub fn page_for(&self, branch: &str, base: &str) -> Option<String> {
        let Address { host, path } = self.address()?;
        let mut page = Url::parse(&format!("https://{host}/{path}")).ok()?;
        if host.contains("gitlab") {
            page.path_segments_mut().ok()?.extend(["-", "merge_requests", "new"]);
            let query = [("merge_request[source_branch]", branch), ("merge_request[target_branch]", base)];
            page.query_pairs_mut().extend_pairs(query);
        } else if host.contains("bitbucket") {
            page.path_segments_mut().ok()?.extend(["pull-requests", "new"]);
            page.query_pairs_mut().extend_pairs([("source", branch), ("dest", base)]);
        } else {
            // GitHub, Gitea and Forgejo have this form.
            page.path_segments_mut().ok()?.push("compare").extend(format!("{base}...{branch}").split('/'));
        }
        Some(page.into())
    }

    /// Lets an inert git reach remotes, with the person's login. It still runs no hook.
    pub fn reaching(inert: &Git) -> Git {
        inert.clone().variable("GIT_ALLOW_PROTOCOL", PROTOCOLS)
    }

    /// The same, for when nobody could type a password.
    pub fn reaching_unattended(inert: &Git) -> Git {
        Self::reaching(inert)
            .variable("GIT_TERMINAL_PROMPT", "0")
            .variable("SSH_ASKPASS_REQUIRE", "force")
            .variable("SSH_ASKPASS", "false")
    }

    /// Brings the remote's ref `from` to the local ref `to`, and gives its commit.
    pub fn fetch(&self, inert: &Git, from: &str, to: &str) -> Result<String> {
        ensure!(inert.answers_yes(&["check-ref-format", from])?, "{from:?} is no ref's name");
        let quietly = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-prune"];
        let refspec = format!("+{from}:{to}");
        let fetching = [&quietly[..], &["--recurse-submodules=no", &self.name, &refspec]].concat();
        let fetched = Self::reaching_unattended(inert).run(&fetching);
        fetched.with_context(|| format!("cannot fetch from {}", self.label()))?;
        inert.commit_of(to)?.context("the fetch brought no commit")
    }

    /// Brings the remote's latest commit of a branch.
    pub fn fetch_branch(&self, inert: &Git, branch: &str) -> Result<String> {
        self.fetch(inert, &format!("refs/heads/{branch}"), &format!("refs/remotes/{}/{branch}", self.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_a_url_gives_its_page_without_a_login() {
        let github = Some("https://github.com/me/app/compare/main...ws/a%23b");
        for (url, page) in [
            ("git@github.com:me/app.git", github),
            ("https://me:secret@GitHub.com/me/app/", github),
            ("ssh://git@ssh.github.com:443/me/app.git", github),
            ("https://forge.test:3000/me/app", Some("https://forge.test:3000/me/app/compare/main...ws/a%23b")),
            (
                "git@bitbucket.org:me/app",
                Some("https://bitbucket.org/me/app/pull-requests/new?source=ws%2Fa%23b&dest=main"),
            ),
            ("/srv/git/a:b.git", None),
            ("file:///srv/git/app.git", None),
        ] {
            let remote = Remote { name: "origin".into(), url: url.into() };
            assert_eq!(remote.page_for("ws/a#b", "main").as_deref(), page, "{url}");
            assert!(!remote.label().contains("secret"));
        }
    }
}
