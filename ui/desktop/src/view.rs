//! A web view with the page or a notice in it. The one with the token can go to no other address.

use anyhow::{Context, Result};
use serde_json::json;
use tao::window::{Theme, Window};
use url::Url;
use wry::{NewWindowResponse, RGBA, WebContext, WebView, WebViewBuilder};

use crate::event::{Event, Events, Round};
use crate::notice::Notice;
use crate::pairing::Page;
use crate::system;

/// The backgrounds of the page's automatic theme, which show until it has loaded.
const DARK: RGBA = (0x16, 0x18, 0x1d, 0xff);
const LIGHT: RGBA = (0xfc, 0xfc, 0xfa, 0xff);

/// What a view tells the app. The page's side is `ui/web/src/desktop.ts`.
#[derive(Clone, Copy)]
pub enum Message {
    /// The page's link to this machine has gone down.
    Lost,
    Revoked,
    AskStartAtLogin,
    ToggleStartAtLogin,
    /// A notice's button was pressed.
    Retry,
    Crashed,
}

impl Message {
    fn parse(text: &str) -> Option<Self> {
        match text {
            "lost" => Some(Self::Lost),
            "revoked" => Some(Self::Revoked),
            "ask_start_at_login" => Some(Self::AskStartAtLogin),
            "toggle_start_at_login" => Some(Self::ToggleStartAtLogin),
            "retry" => Some(Self::Retry),
            _ => None,
        }
    }
}

/// Where a view is put, and whom it tells.
pub struct Frame<'a> {
    pub window: &'a Window,
    pub storage: &'a mut WebContext,
    pub events: &'a Events,
    pub round: Round,
}

impl Frame<'_> {
    pub fn show_notice(self, notice: &Notice) -> Result<WebView> {
        // A notice has no address, or on Windows one that holds its text.
        let view = self.build(String::new(), |address| address == "about:blank" || address.starts_with("data:"))?;
        view.load_html(&notice.html())?;
        Ok(view)
    }

    pub fn show_page(self, page: &Page, route: &str) -> Result<WebView> {
        let origin = json!(page.url.origin().ascii_serialization());
        let app = json!({"token": page.token});
        let script = format!("if (location.origin === {origin}) window.desktopApp = {app};");
        let mut url = page.url.clone();
        url.set_fragment(Some(route));
        let own = page.url.clone();
        let view = self.build(script, move |address| {
            let may_stay = is_page(&own, address);
            if !may_stay {
                open_in_browser(address);
            }
            may_stay
        })?;
        view.load_url(url.as_str())?;
        Ok(view)
    }

    fn build(self, script: String, may_go_to: impl Fn(&str) -> bool + 'static) -> Result<WebView> {
        let Self { window, storage, events, round } = self;
        let for_messages = events.clone();
        let for_titles = events.clone();
        let builder = WebViewBuilder::new_with_web_context(storage)
            .with_background_color(if window.theme() == Theme::Dark { DARK } else { LIGHT })
            .with_devtools(false)
            .with_hotkeys_zoom(true)
            .with_initialization_script(script)
            .with_navigation_handler(move |address| may_go_to(&address))
            .with_download_started_handler(|_, _| false)
            .with_new_window_req_handler(|address, _| {
                open_in_browser(&address);
                NewWindowResponse::Deny
            })
            .with_document_title_changed_handler(move |title| for_titles.send(Event::Title(round, title)))
            .with_ipc_handler(move |request| {
                if let Some(message) = Message::parse(request.body()) {
                    for_messages.send(Event::FromView(round, message));
                }
            });
        let for_crash = events.clone();
        let on_crash = move || for_crash.send(Event::FromView(round, Message::Crashed));
        system::build_view(builder, window, on_crash).context("cannot make a web view")
    }
}

/// The server's other files do not count, since the window has no way back from them.
fn is_page(own: &Url, address: &str) -> bool {
    Url::parse(address).is_ok_and(|url| url.origin() == own.origin() && url.path() == "/")
}

/// An agent chooses the links, and any other scheme could start a program or open a file.
fn web_address(address: &str) -> Option<Url> {
    Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

fn open_in_browser(address: &str) {
    if let Some(url) = web_address(address)
        && let Err(error) = open::that_detached(url.as_str())
    {
        crate::warn(&anyhow::Error::new(error).context("cannot open a browser"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_page_itself_stays_in_the_window() {
        let own = Url::parse("http://127.0.0.1:7727").unwrap();
        assert!(is_page(&own, "http://127.0.0.1:7727/#/settings"));
        let others = [
            "http://127.0.0.1:7727/licences.txt",
            "http://127.0.0.1:3000/",
            "http://127.0.0.1:7727@example.com/",
            "https://127.0.0.1:7727/",
            "blob:http://127.0.0.1:7727/",
            "file:///",
        ];
        for other in others {
            assert!(!is_page(&own, other), "{other}");
        }
    }

    #[test]
    fn only_web_addresses_reach_the_browser() {
        assert_eq!(web_address("HTTPS://example.com/a b").unwrap().as_str(), "https://example.com/a%20b");
        for other in ["file:///etc/passwd", "javascript:alert(1)", "ssh://example.com", "--help", ""] {
            assert_eq!(web_address(other), None, "{other}");
        }
    }
}
