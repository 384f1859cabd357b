//! The methods about providers and their models.

use anyhow::Result;
use ws_agent::provider::chatgpt::Account;
use ws_api::model::{
    AddProvider, BeginSignIn, ChooseModel, FinishSignIn, ListModels, ListProviders, ModelView, Preset, SignIn,
};
use ws_api::table::Handle;
use ws_api::{Done, Env, Page, Paging};

use super::Context;
use crate::commands;
use crate::models::ModelList;
use crate::models::ProviderSetup;
use crate::models::presets;
use crate::rpc::paging;

fn page_of(list: ModelList, paging: &Paging) -> Result<Page<ModelView>> {
    let models = list.models.into_iter().map(|name| ModelView { name });
    Ok(Page { warnings: list.errors, ..paging::by_position(models, paging)? })
}

/// For a method that cannot be asked for more.
fn first_page_of(list: ModelList) -> Result<Page<ModelView>> {
    Ok(Page { next: None, ..page_of(list, &Paging::first(Paging::MAX_LIMIT))? })
}

impl Context {
    /// The variables in which to look for keys and proxies.
    async fn provider_variables(&self) -> Result<Env> {
        // Host names are looked up on a thread, and tokio panics when it cannot start one.
        ws_pty::shortage::on_thread(|| ()).await?;
        self.variables(self.caller.cwd.as_deref())
    }
}

impl Handle<ListModels> for Context {
    async fn handle(&self, params: ListModels) -> Result<Page<ModelView>> {
        page_of(self.subjects.models.list(&self.provider_variables().await?).await?, &params.paging)
    }
}

impl Handle<ChooseModel> for Context {
    async fn handle(&self, params: ChooseModel) -> Result<Done> {
        let agent = params.session.as_ref().map(|name| self.agent(name)).transpose()?;
        commands::choose_model(&self.subjects, &self.variables(self.caller.cwd.as_deref())?, agent, params.model)?;
        Ok(Done {})
    }
}

impl Handle<ListProviders> for Context {
    async fn handle(&self, params: ListProviders) -> Result<Page<Preset>> {
        paging::by_position(presets::all(self.subjects.models.has_account()), &params.paging)
    }
}

impl Handle<AddProvider> for Context {
    async fn handle(&self, params: AddProvider) -> Result<Page<ModelView>> {
        let AddProvider { name, api, base_url, key } = params;
        let setup = ProviderSetup { name, api, base_url, key };
        first_page_of(self.subjects.models.add_provider(&self.provider_variables().await?, setup).await?)
    }
}

impl Handle<BeginSignIn> for Context {
    async fn handle(&self, params: BeginSignIn) -> Result<SignIn> {
        let account = if params.another_account { Account::Another } else { Account::Same };
        Ok(SignIn { url: self.subjects.models.begin_sign_in(&self.provider_variables().await?, account).await? })
    }
}

impl Handle<FinishSignIn> for Context {
    async fn handle(&self, _: FinishSignIn) -> Result<Page<ModelView>> {
        first_page_of(self.subjects.models.finish_sign_in(&self.provider_variables().await?).await?)
    }
}
