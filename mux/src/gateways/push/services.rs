//! Where a push may go. A device names the address, so it could otherwise have the server post to anything that this
//! machine reaches. A list of names holds whatever they resolve to, and behind a proxy too.

use anyhow::{Context, Result, ensure};
use url::Url;

const MAX_ENDPOINT_BYTES: usize = 4096;
/// Those of Chrome and its kin, Safari, Firefox and Edge. One with a dot in front stands for the names below it.
const BROWSERS_SERVICES: &[&str] =
    &["fcm.googleapis.com", "jmt17.google.com", ".push.apple.com", ".push.services.mozilla.com", ".notify.windows.com"];

/// `more_services` are the origins that the person has allowed.
pub fn allowed_endpoint(endpoint: &str, more_services: &[String]) -> Result<Url> {
    ensure!(endpoint.len() <= MAX_ENDPOINT_BYTES, "endpoint has at most {MAX_ENDPOINT_BYTES} bytes");
    let url = Url::parse(endpoint).ok().filter(|url| url.username().is_empty() && url.password().is_none());
    let url = url.context("endpoint has to be a URL")?;
    let name = url.domain().unwrap_or_default();
    let is_it = |service: &&str| name == *service || (service.starts_with('.') && name.ends_with(service));
    let is_browsers = url.scheme() == "https" && url.port().is_none() && BROWSERS_SERVICES.iter().any(is_it);
    let origin = url.origin().ascii_serialization();
    ensure!(
        is_browsers || more_services.contains(&origin),
        "{origin} is no push service that ws knows; `ws web --push-service` allows another"
    );
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_browsers_services_and_the_persons_own_are_allowed() {
        let is_allowed = |endpoint| allowed_endpoint(endpoint, &["https://push.example.com".into()]).is_ok();
        for endpoint in [
            "https://fcm.googleapis.com/fcm/send/a",
            "https://web.push.apple.com/a",
            "https://updates.push.services.mozilla.com/wpush/v2/a",
            "https://wns2-par02p.notify.windows.com/w/?token=a",
            "https://push.example.com/a",
        ] {
            assert!(is_allowed(endpoint), "{endpoint}");
        }
        for endpoint in [
            "http://fcm.googleapis.com/a",
            "https://fcm.googleapis.com:8443/a",
            "https://fcm.googleapis.com.example.com/a",
            "https://fcm.googleapis.com@example.com/a",
            "https://notpush.apple.com/a",
            "https://push.example.com:8443/a",
            "https://localhost/a",
            "https://192.0.2.1/a",
            "file:///a",
            "",
        ] {
            assert!(!is_allowed(endpoint), "{endpoint}");
        }
    }
}
