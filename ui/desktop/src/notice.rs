//! What the window shows in the place of the page.

use crate::text::escape_markup;

#[derive(Clone, PartialEq)]
pub enum Notice {
    Connecting,
    /// With the reason.
    NoServer(String),
    /// With the reason.
    NotPaired(String),
    PageIsOff,
    Revoked,
    Crashed,
}

impl Notice {
    pub fn html(&self) -> String {
        let body = match self {
            Self::Connecting => "<p class=\"waiting\" role=\"status\">Connecting…</p>".into(),
            Self::NoServer(why) => with_button("ws is not running", why, "Start ws"),
            Self::NotPaired(why) => with_button("The web page cannot be shown", why, "Try again"),
            Self::PageIsOff => with_button(
                "The web page is off",
                "This window needs it. It comes back with the options of your last ws web.",
                "Turn it on",
            ),
            Self::Revoked => with_button("This window was signed out", "Your agents carry on.", "Sign in again"),
            Self::Crashed => with_button("The window has crashed", "Your agents carry on.", "Load it again"),
        };
        include_str!("notice.html").replace("<!-- notice -->", &body)
    }
}

fn with_button(heading: &str, detail: &str, button: &str) -> String {
    let detail = escape_markup(detail);
    format!("<h1>{heading}</h1><p>{detail}</p><button autofocus onclick=\"ipc.postMessage('retry')\">{button}</button>")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_stays_text() {
        assert!(Notice::NoServer("<img src=x> &".into()).html().contains("<p>&lt;img src=x&gt; &amp;</p>"));
    }
}
