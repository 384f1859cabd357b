//! The import on the screen: the offer that is made once, and the command.

use std::path::PathBuf;

use super::{Import, usual_files};
use crate::app::App;

/// The first window that finds something to take offers it. It notes that, so that no later one does.
pub fn offer_once(app: &mut App) {
    let note = app.paths.tmux_offered();
    if note.exists() || usual_files(&app.origin.env).is_empty() {
        return;
    }
    match std::fs::create_dir_all(&app.paths.state).and_then(|()| std::fs::write(note, "")) {
        Ok(()) => {
            app.offers_tmux = Import::plan(&app.paths, &app.origin.env, None).is_ok_and(|plan| plan.taken_lines > 0);
        }
        Err(error) => tracing::warn!(%error, "cannot note the offer of tmux's keys"),
    }
}

/// Shows what would be taken from `file`, or from the usual files, and asks.
pub fn import(app: &mut App, file: &str) {
    app.offers_tmux = false;
    let file = match (file.strip_prefix("~/"), app.origin.env.get("HOME")) {
        (Some(rest), Some(home)) => Some(PathBuf::from(home).join(rest)),
        _ => (!file.is_empty()).then(|| file.into()),
    };
    match Import::plan(&app.paths, &app.origin.env, file) {
        Err(error) => app.show_error(format!("{error:#}")),
        Ok(import) if import.taken_lines == 0 => app.show_text("Nothing to take from tmux", import.report),
        Ok(import) => app.agree("Take these from tmux?", import.report.clone(), |app| {
            match import.save(&app.paths, &app.origin.env) {
                Ok(written) => app.show_info(written),
                Err(error) => app.show_error(format!("{error:#}")),
            }
            app.reload_config();
        }),
    }
}
