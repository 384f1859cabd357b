//! The methods about plugins and marketplaces.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use ws_agent::library::plugins::{Fetched, Fetcher};
use ws_agent::library::{Plugin, PluginStore};
use ws_agent::safety::sandbox::{SandboxConfig, find_program, trusted_path};
use ws_agent::safety::secrets::without_url_logins;
use ws_agent::tools::blocking;
use ws_api::plugin::{
    FetchPlugin, FetchedPlugin, InstallPlugin, ListPlugins, PluginOffer, PluginView, RemovePlugin, SearchPlugins,
};
use ws_api::table::Handle;
use ws_api::{Done, Error, ErrorCode, Page};
use ws_log::place::Place;

use super::Context;
use crate::rpc::paging;
use crate::sessions::library_at;

fn view(plugin: &Plugin) -> PluginView {
    let summary = plugin.summary();
    PluginView {
        name: plugin.name.clone(),
        version: plugin.version.clone(),
        description: plugin.description.clone(),
        source: without_url_logins(&plugin.source).into(),
        sha256: plugin.sha256.clone(),
        skills: summary.skills,
        commands: summary.commands,
        agents: summary.agents,
        hooks: summary.hooks,
        shell_lines: summary.shell_lines,
        mcp_servers: summary.servers,
        unused: summary.unused,
        problem: None,
    }
}

fn view_of_installed(store: &PluginStore, plugin: &Plugin) -> PluginView {
    PluginView { problem: store.verify(plugin).err().map(|error| format!("{error:#}")), ..view(plugin) }
}

fn unknown(name: &str) -> Error {
    Error::new(ErrorCode::NotFound, format!("no plugin is called {name:?}; `ws plugin ls` lists them"))
}

/// Gives the values, and the errors in words.
fn sort_out<T>(results: impl IntoIterator<Item = Result<T>>) -> (Vec<T>, Vec<String>) {
    let mut values = Vec::new();
    let mut warnings = Vec::new();
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(error) => warnings.push(format!("{error:#}")),
        }
    }
    (values, warnings)
}

impl Handle<ListPlugins> for Context {
    async fn handle(&self, params: ListPlugins) -> Result<Page<PluginView>> {
        let store = self.subjects.core.paths.plugins();
        let listing = blocking(move || {
            Ok(sort_out(store.plugins().into_iter().map(|plugin| Ok(view_of_installed(&store, &plugin?)))))
        });
        let (views, warnings) = listing.await?;
        Ok(Page { warnings, ..paging::by_position(views, &params.paging)? })
    }
}

impl Handle<FetchPlugin> for Context {
    async fn handle(&self, params: FetchPlugin) -> Result<FetchedPlugin> {
        let origin = self.origin(params.cwd)?;
        let library = library_at(&self.subjects.core, &origin)?;
        let store = library.plugin_store.clone();
        let source = match params.source.trim() {
            name if params.update => store.plugin(name).ok_or_else(|| unknown(name))?.source,
            source => source.into(),
        };
        let folders = trusted_path(&library.place, &origin.env, &SandboxConfig::default());
        let git = find_program("git", &folders).ok().map(PathBuf::from);
        let fetched = Fetcher { library, git, env: origin.env }.fetch(&source).await;
        let explain = |error| anyhow::anyhow!("{}", without_url_logins(&format!("cannot add {source}: {error:#}")));
        match fetched.map_err(explain)? {
            Fetched::Marketplace(added) => Ok(FetchedPlugin { marketplace: Some(added.name), ..Default::default() }),
            Fetched::Plugin(plugin) => {
                blocking(move || {
                    let installed = store.plugin(&plugin.name).map(|earlier| view_of_installed(&store, &earlier));
                    Ok(FetchedPlugin { plugin: Some(view(&plugin)), installed, marketplace: None })
                })
                .await
            }
        }
    }
}

impl Handle<InstallPlugin> for Context {
    async fn handle(&self, params: InstallPlugin) -> Result<PluginView> {
        let store = self.subjects.core.paths.plugins();
        blocking(move || Ok(view(&store.install(&params.sha256)?))).await
    }
}

impl Handle<RemovePlugin> for Context {
    async fn handle(&self, RemovePlugin { name }: RemovePlugin) -> Result<Done> {
        let store = self.subjects.core.paths.plugins();
        blocking(move || {
            let plugin_name = name.split('@').next().unwrap_or_default();
            ensure!(store.remove(plugin_name)? || store.remove_marketplace(&name)?, unknown(&name));
            Ok(Done {})
        })
        .await
    }
}

impl Handle<SearchPlugins> for Context {
    async fn handle(&self, params: SearchPlugins) -> Result<Page<PluginOffer>> {
        let library = self.subjects.core.paths.library(Place::default(), &self.variables(None)?);
        let listing = blocking(move || Ok(sort_out(library.marketplaces().iter().map(|it| it.offers()))));
        let (offers, warnings) = listing.await?;
        let query = params.query.to_lowercase();
        let found = offers.into_iter().flatten().filter(|offer| {
            let text = format!("{} {}", offer.source, offer.description).to_lowercase();
            query.split_whitespace().all(|word| text.contains(word))
        });
        let views = found.map(|offer| PluginOffer { source: offer.source, description: offer.description });
        Ok(Page { warnings, ..paging::by_position(views, &params.paging)? })
    }
}
