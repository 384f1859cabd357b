//! The methods about the page, the devices that it lets in, and their pushes.

use anyhow::{Context as _, Result, ensure};
use ws_api::device::{
    CreateToken, DeviceId, DeviceKind, DeviceView, GetPushKey, HostView, IssuedToken, ListDevices, ListHosts,
    PairDevice, Pairing, PushKey, RevokeDevice, SubscribeToPush, TurnOffWeb, TurnOnWeb, UnsubscribeFromPush, WebView,
};
use ws_api::table::Handle;
use ws_api::{Done, Env, Page, Scope};
use ws_log::event::Purpose;

use super::Context;
use crate::rpc::errors::invalid;
use crate::rpc::paging;

impl Context {
    fn own_device(&self) -> Result<DeviceId> {
        Ok(self
            .caller
            .device
            .ok_or_else(|| invalid("only a device gets pushes, so call this with a device's token"))?)
    }

    /// Nobody can let in a device that may do more than they may.
    fn require_to_grant(&self, scopes: &[Scope]) -> Result<()> {
        ensure!(!scopes.is_empty(), invalid("a device needs at least one scope"));
        for scope in scopes {
            self.caller.require(*scope, "giving a device that scope")?;
        }
        self.ensure_no_agent_reads_the_reply()
    }

    /// Refuses to give a secret to a command whose output goes to an agent, as that of `!cmd` does.
    pub(super) fn ensure_no_agent_reads_the_reply(&self) -> Result<()> {
        let core = &self.subjects.core;
        let variable = |name| self.caller.variables.as_ref().and_then(|variables| variables.get(name));
        let is_our_terminal = variable("WS_STATE").is_some_and(|state| core.paths.state.as_os_str() == state.as_str());
        let terminal = variable("WS_TERMINAL").and_then(|id| core.open_terminal(id.parse().ok()?));
        let is_shared = terminal.is_some_and(|entry| entry.row.purpose == Purpose::Command { shared: true });
        ensure!(
            !(is_our_terminal && is_shared),
            "the agent would read the secret that this prints; run it with !! in front, or in a shell"
        );
        Ok(())
    }
}

impl Handle<TurnOnWeb> for Context {
    async fn handle(&self, params: TurnOnWeb) -> Result<WebView> {
        self.ensure_no_agent_reads_the_reply()?;
        let variables = self.caller.variables.as_deref().context("initialize gave no variables")?;
        self.subjects.gateways.web.turn_on(params, Env::clone(variables)).await
    }
}

impl Handle<TurnOffWeb> for Context {
    async fn handle(&self, _: TurnOffWeb) -> Result<Done> {
        self.subjects.gateways.web.turn_off().await?;
        Ok(Done {})
    }
}

impl Handle<CreateToken> for Context {
    async fn handle(&self, params: CreateToken) -> Result<IssuedToken> {
        self.require_to_grant(&params.scopes)?;
        let gateways = &self.subjects.gateways;
        let (device, token) = gateways.gate.devices.add(&params.name, DeviceKind::Token, &params.scopes)?;
        let web = &gateways.web;
        Ok(IssuedToken { token, device: device.view(None), url: web.url(), local_url: web.local_url() })
    }
}

impl Handle<PairDevice> for Context {
    async fn handle(&self, params: PairDevice) -> Result<Pairing> {
        let usual = || self.caller.scopes().into_iter().filter(|scope| *scope != Scope::Admin).collect();
        let scopes = params.scopes.unwrap_or_else(usual);
        self.require_to_grant(&scopes)?;
        self.subjects.gateways.web.pair(scopes, self.caller.device)
    }
}

impl Handle<ListDevices> for Context {
    async fn handle(&self, params: ListDevices) -> Result<Page<DeviceView>> {
        let mut views: Vec<_> =
            self.subjects.gateways.gate.devices.all().iter().map(|device| device.view(self.caller.device)).collect();
        views.retain(|view| view.is_current || self.caller.has(Scope::Admin));
        paging::by_position(views, &params.paging)
    }
}

impl Handle<RevokeDevice> for Context {
    async fn handle(&self, params: RevokeDevice) -> Result<Done> {
        if self.caller.device != Some(params.device) {
            self.caller.require(Scope::Admin, "revoking another device")?;
        }
        self.subjects.gateways.gate.devices.revoke(params.device)?;
        self.subjects.gateways.web.forget_codes_of(params.device);
        tracing::info!("{} was revoked", params.device);
        Ok(Done {})
    }
}

impl Handle<GetPushKey> for Context {
    async fn handle(&self, _: GetPushKey) -> Result<PushKey> {
        Ok(PushKey { key: self.subjects.gateways.push.public_key()? })
    }
}

impl Handle<SubscribeToPush> for Context {
    async fn handle(&self, params: SubscribeToPush) -> Result<Done> {
        self.subjects.gateways.push.subscribe(self.own_device()?, params)?;
        Ok(Done {})
    }
}

impl Handle<UnsubscribeFromPush> for Context {
    async fn handle(&self, _: UnsubscribeFromPush) -> Result<Done> {
        self.subjects.gateways.push.unsubscribe(self.own_device()?)?;
        Ok(Done {})
    }
}

impl Handle<ListHosts> for Context {
    async fn handle(&self, params: ListHosts) -> Result<Page<HostView>> {
        let hosts = self.subjects.gateways.gate.hosts()?;
        paging::by_position(hosts.into_iter().map(|host| HostView { name: host.name }), &params.paging)
    }
}
