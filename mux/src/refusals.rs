//! Failures that a client can offer a way out of, and that so have error codes of their own.

const SANDBOX_NEEDS: &str = if ws_sys::System::is_windows() {
    ""
} else {
    "It needs bubblewrap and user namespaces, which Ubuntu 24.04 allows only with an AppArmor profile. "
};

#[derive(Debug, thiserror::Error)]
#[error("the sandbox cannot start: {0}. {SANDBOX_NEEDS}With --env host, commands run unconfined and each asks first")]
pub struct NoSandbox(pub String);

#[derive(Debug, thiserror::Error)]
#[error("no model is set up: run ws and type /provider, or set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY")]
pub struct NoModel;

#[derive(Debug, thiserror::Error)]
#[error(
    "nothing was done, since someone else has changed {0}, or may have. Add `keep` to leave those alone, `lines` to \
     take out only this session's lines, or `all` to put them back too"
)]
pub struct OthersChanges(pub String);

#[derive(Debug, thiserror::Error)]
#[error(
    "nothing was done, since the bin has no room for {0}. Make room with `ws bin rm` or bin_mib, or force it and keep \
     no copy"
)]
pub struct BinIsFull(pub String);

#[derive(Debug, thiserror::Error)]
#[error("the session was stopped and not removed, since {0}. --force removes it anyway")]
pub struct WouldLoseWork(pub String);
