//! The methods that read, check and save a workflow's file.

use anyhow::{Context as _, Result, bail};
use ws_agent::tools::blocking;
use ws_api::table::Handle;
use ws_api::workflow::{CheckWorkflow, GetWorkflow, SaveWorkflow, WorkflowCheck, WorkflowSource};
use ws_client::Origin;

use super::Context;
use crate::core::not_found;
use crate::rpc::errors::invalid;
use crate::sessions::library_at;

impl Context {
    async fn workflow_source(&self, origin: Origin, name: String) -> Result<WorkflowSource> {
        let library = library_at(&self.subjects.core, &origin)?;
        let wanted = name.clone();
        let found = blocking(move || library.written_workflow(&wanted)).await?;
        let found = found.with_context(|| not_found("no workflow is called that; workflow/list has them".into()))?;
        let error = self.subjects.queue.mistake_in_workflow(origin, name, found.text.clone()).await?;
        Ok(WorkflowSource { sha256: found.sha256(), text: found.text, path: found.path, error })
    }
}

impl Handle<GetWorkflow> for Context {
    async fn handle(&self, params: GetWorkflow) -> Result<WorkflowSource> {
        self.workflow_source(self.origin_at(params.location)?, params.name).await
    }
}

impl Handle<CheckWorkflow> for Context {
    async fn handle(&self, params: CheckWorkflow) -> Result<WorkflowCheck> {
        let origin = self.origin_at(params.location)?;
        let error = self.subjects.queue.mistake_in_workflow(origin, "the workflow".into(), params.text).await?;
        Ok(WorkflowCheck { error })
    }
}

impl Handle<SaveWorkflow> for Context {
    async fn handle(&self, params: SaveWorkflow) -> Result<WorkflowSource> {
        let SaveWorkflow { name, text, sha256, location } = params;
        let origin = self.origin_at(location)?;
        if let Some(mistake) =
            self.subjects.queue.mistake_in_workflow(origin.clone(), name.clone(), text.clone()).await?
        {
            bail!(invalid(mistake));
        }
        let library = library_at(&self.subjects.core, &origin)?;
        let saved_name = name.clone();
        // Of two callers who have read the same text, the second has to see that it has changed.
        let _alone = self.service.saving_workflow.lock().await;
        blocking(move || library.save_workflow(&saved_name, &text, sha256.as_deref())).await?;
        self.workflow_source(origin, name).await
    }
}
