//! Going back in a session: rewinding, snapshots and branches.

use ws_api::history::{Branch, Contested, ListHistory, Point, PointKind, Rewind, RollBack, Undo};
use ws_api::{Error, ErrorCode, Paging, Report, SessionId};

use super::{Action, has_own_loop, has_subject, server_command};
use crate::app::App;
use crate::app::dialog::{Choice, Picker};
use crate::text;

pub const ACTIONS: &[Action] = &[
    server_command("compact", |app, focus| app.run_command("compact", focus)).when(has_own_loop),
    server_command("rewind", rewind).when(has_own_loop),
    server_command("branch", branch).when(has_subject),
    server_command("snapshot", |app, label| app.run_command("snapshot", label)).when(has_subject),
    server_command("rollback", roll_back).when(has_subject),
    // In a keymap, `undo` is that of typing.
    Action { name: "undo-turn", ..server_command("undo", undo) }.also(&["undo"]).when(has_own_loop),
    server_command("clear", |app, _| app.run_command("clear", "")).when(has_own_loop),
];

/// A way back, while the person is still choosing how to go.
#[derive(Clone)]
enum GoingBack {
    Rewind {
        params: Rewind,
        /// The prompt that is rewound becomes the draft.
        prompt: Option<String>,
    },
    RollBack(RollBack),
}

impl GoingBack {
    /// It is `None` where the files stay as they are.
    fn undo(&mut self) -> Option<&mut Undo> {
        match self {
            Self::Rewind { params, .. } => params.files.as_mut(),
            Self::RollBack(params) => Some(&mut params.undo),
        }
    }

    fn with(mut self, change: impl FnOnce(&mut Undo)) -> Self {
        if let Some(undo) = self.undo() {
            change(undo);
        }
        self
    }

    fn call(self, app: &mut App, then: impl FnOnce(&mut App, Result<Report, Error>) + 'static) {
        match self {
            Self::Rewind { params, .. } => app.try_ask(params, then),
            Self::RollBack(params) => app.try_ask(params, then),
        }
        app.hold_input();
    }
}

/// Files are put back only after the person has seen what that would do.
fn start(app: &mut App, mut way: GoingBack) {
    if way.undo().is_some_and(|undo| !undo.preview) { preview(app, way) } else { go_back(app, way) }
}

/// On the way, this asks what to do about files that someone else changed, or that do not fit in the bin.
fn preview(app: &mut App, way: GoingBack) {
    way.clone().with(|undo| undo.preview = true).call(app, move |app, preview| {
        let error = match preview {
            Ok(report) => return app.agree("Put the files back?", report.text, move |app| go_back(app, way)),
            Err(error) => error,
        };
        match error.code {
            ErrorCode::OthersChanges => {
                let choices = vec![
                    Choice::new("keep", "leave those files as they left them"),
                    Choice::new("lines", "take out only this session's lines, where that can be done"),
                    Choice::new("all", "put them back too; the bin keeps their versions"),
                ];
                ask_how(app, "Someone else changed some of the files", choices, way);
            }
            ErrorCode::WouldLoseWork => {
                let choices =
                    vec![Choice::new("keep", "leave those files"), Choice::new("force", "keep no copy of them")];
                ask_how(app, "Some files do not fit in the bin", choices, way);
            }
            _ => {}
        }
        app.show_error(error.message);
    });
}

fn ask_how(app: &mut App, title: &str, choices: Vec<Choice>, way: GoingBack) {
    app.pick(Picker::new(title, choices, "", move |app, how| {
        let way = way.with(|undo| match how.as_str() {
            "force" => undo.force = true,
            "lines" => undo.contested = Some(Contested::Lines),
            "all" => undo.contested = Some(Contested::All),
            _ => undo.contested = Some(Contested::Keep),
        });
        preview(app, way);
    }));
}

fn go_back(app: &mut App, way: GoingBack) {
    let prompt = match &way {
        GoingBack::Rewind { prompt, .. } => prompt.clone(),
        GoingBack::RollBack(_) => None,
    };
    way.call(app, move |app, result| match result {
        Ok(report) => {
            app.show_report(report);
            if let Some(prompt) = prompt {
                app.edit(|editor| editor.restore(&prompt));
            }
        }
        Err(error) => app.show_error(error.message),
    });
}

/// Offers the points of those kinds, the latest first.
fn pick_point(
    app: &mut App,
    session: SessionId,
    title: &'static str,
    kinds: &'static [PointKind],
    then: impl FnOnce(&mut App, Point) + 'static,
) {
    app.ask_list(ListHistory { session: session.into(), paging: Paging::default() }, move |app, list| {
        let points: Vec<_> = list.items.into_iter().rev().filter(|point| kinds.contains(&point.kind)).collect();
        if points.is_empty() {
            return app.show_info("There is nothing to go back to yet");
        }
        let choice = |app: &App, point: &Point| {
            let note = if point.kind == PointKind::Tip { "and its answer" } else { "" };
            Choice::new(text::fit(&point.text, 56), note).with_aside(text::age(app.now - point.at))
        };
        app.pick_from(title, points, choice, then);
    });
    app.hold_input();
}

fn rewind(app: &mut App, words: &str) {
    let Some(session) = app.subject_id() else { return };
    if !words.is_empty() {
        return match Rewind::parse(session.into(), words) {
            Ok(params) => start(app, GoingBack::Rewind { params, prompt: None }),
            Err(error) => app.show_error(error),
        };
    }
    pick_point(app, session, "Rewind to before", &[PointKind::Prompt, PointKind::Tip], move |app, point| {
        let choices = vec![
            Choice::new("conversation", "the files stay as they are"),
            Choice::new("files", "and the conversation"),
        ];
        app.pick(Picker::new("What goes back", choices, "", move |app, what| {
            let files = (what == "files").then(Undo::default);
            let params = Rewind { session: session.into(), point: point.id, files };
            let prompt = (point.kind == PointKind::Prompt).then_some(point.text);
            start(app, GoingBack::Rewind { params, prompt });
        }));
    });
}

fn roll_back(app: &mut App, words: &str) {
    let Some(session) = app.subject_id() else { return };
    if !words.is_empty() {
        return match RollBack::parse(session.into(), words) {
            Ok(params) => start(app, GoingBack::RollBack(params)),
            Err(error) => app.show_error(error),
        };
    }
    pick_point(app, session, "Put the files back as they were", &[PointKind::Snapshot], move |app, point| {
        let params = RollBack { session: session.into(), snapshot: Some(point.id), undo: Undo::default() };
        start(app, GoingBack::RollBack(params));
    });
}

fn undo(app: &mut App, _: &str) {
    let Some(session) = app.subject_id() else { return };
    start(app, GoingBack::RollBack(RollBack { session: session.into(), snapshot: None, undo: Undo::default() }));
}

fn branch(app: &mut App, name: &str) {
    let Some(session) = app.subject_id() else { return };
    let name = (!name.is_empty()).then(|| name.to_owned());
    app.ask(Branch { session: session.into(), name }, App::open_fetched);
    app.hold_input();
}
