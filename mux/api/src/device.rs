//! The browsers, programs and chats that reach the server from outside its socket, and the page that lets them in.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Millis, Paging, Scope};

/// Where the page listens, unless a person chooses or it is taken.
pub const DEFAULT_PORT: u16 = 7727;

/// The id of a device, such as `d4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
#[schemars(inline, with = "String")]
pub struct DeviceId(pub u64);

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("d{}", self.0))
    }
}

impl FromStr for DeviceId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.strip_prefix(['d', 'D']).and_then(|digits| digits.parse().ok());
        number.map(Self).ok_or_else(|| format!("no device is called {text:?}; ids look like d4"))
    }
}

impl From<DeviceId> for String {
    fn from(id: DeviceId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for DeviceId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// Lists the devices, oldest first. Without the `admin` scope, it gives only the caller's own.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListDevices {
    #[serde(flatten)]
    pub paging: Paging,
}

/// A browser, a program or a chat that has been let in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Device")]
pub struct DeviceView {
    pub id: DeviceId,
    pub name: String,
    pub kind: DeviceKind,
    pub scopes: Vec<Scope>,
    pub created_at: Millis,
    /// When it last connected or made a request. It is null until then.
    pub last_seen_at: Option<Millis>,
    /// It is sent a push when an agent needs a person.
    pub has_push: bool,
    /// It is the one that is calling.
    pub is_current: bool,
}

/// How a device was let in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeviceKind {
    /// It was paired by a code.
    Browser,
    /// `ws web token` made it.
    Token,
    /// It is a person in Telegram.
    Telegram,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Shuts a device out, and ends its connections. For any but the caller's own, this needs the `admin` scope.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RevokeDevice {
    pub device: DeviceId,
}

/// Makes a code that pairs one browser, within ten minutes. The page has to be on.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PairDevice {
    /// What the browser may do, which is no more than the caller may. Without it, the caller's scopes but `admin`.
    pub scopes: Option<Vec<Scope>>,
}

/// A way in for one browser.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Pairing {
    /// The page's address, with the code in its fragment.
    pub link: String,
    /// The code alone, for typing. Letter case, dashes and spaces do not matter.
    pub code: String,
    pub expires_at: Millis,
}

/// Gives the key that a browser needs in order to subscribe to pushes.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetPushKey {}

/// The key with which the server signs its pushes.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PushKey {
    /// The public VAPID key, in base64url.
    pub key: String,
}

/// Has the calling device sent a Web Push whenever an agent needs a person. It replaces the device's earlier subscription.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SubscribeToPush {
    /// An address at a browser's push service.
    pub endpoint: String,
    /// The browser's public key, in base64url.
    pub p256dh: String,
    /// The browser's secret, in base64url.
    pub auth: String,
}

/// Ends the calling device's subscription to pushes.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UnsubscribeFromPush {}

/// Lists the other machines that the config names.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListHosts {
    #[serde(flatten)]
    pub paging: Paging,
}

/// Another machine, which `/api?host=NAME` reaches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Host")]
pub struct HostView {
    pub name: String,
}

/// With nothing given, the page is served as it was last time. Otherwise only its address carries over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TurnOnWeb {
    pub listen: Option<SocketAddr>,
    /// Where browsers reach it, if that is not where it listens.
    pub url: Option<String>,
    pub tls: Option<TlsFiles>,
    /// The origins that pushes may go to, beside the browsers' own services.
    pub push_services: Vec<String>,
    /// Leave the page off if it would be open to other machines, since nobody has asked for that.
    #[serde(default)]
    pub unless_public: bool,
}

/// A certificate with its chain, and its private key, both in PEM form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WebView {
    pub url: String,
    pub listen: SocketAddr,
}

/// Devices stay paired, for when it is turned on again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TurnOffWeb {}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CreateToken {
    pub name: String,
    pub scopes: Vec<Scope>,
}

/// This is the only time that the token is seen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IssuedToken {
    pub token: String,
    pub device: DeviceView,
    /// It is null while the page is off.
    pub url: Option<String>,
    /// The page's address for a program on the server's machine. It is null while the server is not listening there.
    pub local_url: Option<String>,
}
