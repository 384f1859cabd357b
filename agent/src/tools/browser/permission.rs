//! What the policy is asked about a call to the browser, and which pages and files that may then load.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, bail, ensure};
use url::Url;
use ws_log::event::Question;
use ws_pty::sandbox::{LOOPBACK, Network};

use super::{Action, BrowserCall, given};
use crate::browser::Gate;
use crate::host::Host;
use crate::safety::network::target_of;
use crate::safety::policy::{Need, Policy, Verdict};

fn is_loopback(url: &str) -> bool {
    target_of(url).is_some_and(|target| target.host == LOOPBACK)
}

/// A sandbox with no network still has its own servers, which `fetch` cannot reach and the browser can.
fn is_inside_closed_network(policy: &Policy, url: &Url) -> bool {
    policy.confinement.as_ref().is_some_and(|it| it.network == Network::Closed) && is_loopback(url.as_str())
}

fn file_of(policy: &Policy, url: &Url) -> Result<std::path::PathBuf> {
    policy.resolve(&url.to_file_path().ok().context("that is not a file of this machine")?)
}

/// A page can link to or embed any other. `opened` has been judged already, and may have been approved.
pub(super) fn gate(policy: Arc<Policy>, opened: Option<Url>, is_attached: bool) -> Gate {
    Box::new(move |url| {
        if url.scheme() != "file" {
            let is_open = is_inside_closed_network(&policy, url) || (is_attached && opened.as_ref() == Some(url));
            return match policy.judge(Need::Fetch(url.to_string())) {
                Verdict::Refuse(why) if !is_open => Some(why),
                _ => None,
            };
        }
        let Ok(path) = file_of(&policy, url) else { return Some("it cannot be followed".into()) };
        // The person's browser would find the host's file where commands see another.
        if is_attached && policy.on_host(&path) != path {
            return Some("only the sandbox has that file".into());
        }
        let is_opened = !is_attached && opened.as_ref().is_some_and(|opened| opened.path() == url.path());
        match policy.judge(Need::Read(path)) {
            Verdict::Allow(_) => None,
            Verdict::Ask(_) if is_opened => None,
            Verdict::Ask(_) => Some("you may not read that file unasked".into()),
            Verdict::Refuse(why) => Some(why),
        }
    })
}

impl BrowserCall {
    /// Takes an address as a person would type it.
    pub(super) fn page_url(&self, policy: &Policy) -> Result<Url> {
        let text = given(&self.url).context("give the url to open")?.trim();
        let first_part = text.split('/').next().unwrap_or_default();
        let is_page_file = [".html", ".htm", ".svg"].iter().any(|end| text.ends_with(end))
            && !text.contains(':')
            && (first_part == text || !first_part.contains('.'))
            && first_part != "localhost";
        if text.starts_with(['/', '.']) || is_page_file {
            return Url::from_file_path(policy.resolve(text.as_ref())?).ok().context("that is not a path");
        }
        let whole = match format!("http://{text}") {
            _ if text.contains("://") => text.into(),
            plain if is_loopback(&plain) => plain,
            _ => format!("https://{text}"),
        };
        let url = Url::parse(&whole).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "file"));
        let url = url.filter(|url| url.username().is_empty() && url.password().is_none());
        url.context("that is not a plain http, https or file URL")
    }

    pub(super) fn debugging_address(&self) -> Result<Url> {
        let text = given(&self.url).context("give the url that the user has named")?.trim();
        let url = Url::parse(&if text.contains("://") { text.into() } else { format!("http://{text}") }).ok();
        url.filter(|url| matches!(url.scheme(), "http" | "ws"))
            .context("a debugging address starts with http:// or ws://")
    }

    /// What acts on a page is judged as the command `browser ACTION …`, so that rules can name it.
    pub(super) async fn what_it_needs(&self, host: &dyn Host, policy: &Policy) -> Result<Need> {
        if matches!(self.action, Action::Help | Action::Close) {
            return Ok(Need::Nothing);
        }
        let words = self.words();
        host.mask()?.check_command(&words.join(" "))?;
        let command = format!("browser {}", shlex::try_join(words.iter().map(String::as_str))?);
        let cwd = policy.place.cwd.clone();
        if self.action == Action::Attach {
            let reason =
                format!("to drive the browser at {}, with its logins and its network", self.debugging_address()?);
            return Ok(Need::RunOutside { command, cwd, reason });
        }
        let attached_to =
            host.browser(policy)?.lease().await.as_ref().and_then(|it| it.attached_to().map(String::from));
        self.is_judged_as_attached.store(attached_to.is_some(), Ordering::Relaxed);
        let only_looks = matches!(
            self.action,
            Action::Read | Action::Screenshot | Action::Console | Action::Requests | Action::Wait | Action::Scroll
        );
        if only_looks {
            return Ok(Need::Nothing);
        }
        if let Some(address) = attached_to {
            return Ok(Need::RunOutside { command, cwd, reason: format!("this acts in the browser at {address}") });
        }
        match self.action {
            Action::Resize | Action::Tabs => Ok(Need::Nothing),
            Action::Open => match self.page_url(policy)? {
                url if url.scheme() == "file" => Ok(Need::Read(file_of(policy, &url)?)),
                url if is_inside_closed_network(policy, &url) => Ok(Need::Run { command, cwd }),
                url => Ok(Need::Fetch(url.into())),
            },
            _ => Ok(Need::Run { command, cwd }),
        }
    }

    /// Judges an outside agent's call. Gives what a person has to agree to first, if anything.
    pub async fn question(&self, host: &dyn Host) -> Result<Option<Question>> {
        ensure!(host.ledger().borrow().role.has_tool(super::BROWSER.name), "your role has no browser");
        let policy = host.policy().await?;
        match policy.judge(self.what_it_needs(host, &policy).await?) {
            Verdict::Allow(_) => Ok(None),
            Verdict::Ask(question) => Ok(Some(question)),
            Verdict::Refuse(why) => bail!("Denied: {why}. Do not try to get around it."),
        }
    }
}
