//! An error on its way to a client.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub message: String,
    #[serde(default)]
    pub remedy: Option<Remedy>,
}

/// A refusal that a client can offer a way out of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Remedy {
    SetUpModel,
    DoWithoutSandbox,
    ChooseFiles,
    /// Do it although no copy can be kept.
    Force,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the sandbox cannot start: {0}. It needs bubblewrap and user namespaces, which Ubuntu 24.04 allows only with an \
     AppArmor profile. With --env host, commands run unconfined and each asks first"
)]
pub(crate) struct NoSandbox(pub String);

#[derive(Debug, thiserror::Error)]
#[error("no model is set up: run ws and type /provider, or set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY")]
pub(crate) struct NoModel;

#[derive(Debug, thiserror::Error)]
#[error(
    "nothing was done, since someone else has changed {0}, or may have. Add `keep` to leave those alone, `lines` to \
     take out only this session's lines, or `all` to put them back too"
)]
pub(crate) struct OthersChanges(pub String);

#[derive(Debug, thiserror::Error)]
#[error(
    "nothing was done, since the bin has no room for {0}. Make room with `ws bin rm` or bin_mib, or force it and keep \
     no copy"
)]
pub(crate) struct BinIsFull(pub String);

#[derive(Debug, thiserror::Error)]
#[error("the session was stopped and not removed, since {0}. --force removes it anyway")]
pub(crate) struct WouldLoseWork(pub String);

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        let remedy = error
            .is::<NoModel>()
            .then_some(Remedy::SetUpModel)
            .or(error.is::<NoSandbox>().then_some(Remedy::DoWithoutSandbox))
            .or(error.is::<OthersChanges>().then_some(Remedy::ChooseFiles))
            .or((error.is::<BinIsFull>() || error.is::<WouldLoseWork>()).then_some(Remedy::Force));
        Self { message: format!("{error:#}"), remedy }
    }
}
