//! What a model is told of the errors that its change to files has brought.

use tracing::debug;

use super::{CallContext, clip};
use crate::diagnostics::Revision;

const MAX_SHOWN: usize = 10;
const MAX_MESSAGE_CHARS: usize = 400;

/// Gives the lines to put after the change's result. The change has been made, so nothing here may fail.
pub(super) async fn report(context: &CallContext<'_>, revisions: Vec<Revision>) -> Vec<String> {
    let policy = &context.policy;
    let checker = context.host.checker(policy).unwrap_or_else(|error| {
        debug!(%error, "a change is not checked");
        None
    });
    let Some(checker) = checker else { return Vec::new() };
    let errors =
        checker.new_errors(policy, revisions, |program| context.host.start_program(program, Some(policy))).await;
    if errors.is_empty() {
        return Vec::new();
    }
    let mut lines = vec!["New errors, by the language server:".to_owned()];
    for error in errors.iter().take(MAX_SHOWN) {
        let path = error.path.strip_prefix(&policy.place.cwd).unwrap_or(&error.path);
        lines.push(format!("{}:{}: {}", path.display(), error.line, clip(&error.message, MAX_MESSAGE_CHARS)));
    }
    if errors.len() > MAX_SHOWN {
        lines.push(format!("[And {} more.]", errors.len() - MAX_SHOWN));
    }
    lines
}
