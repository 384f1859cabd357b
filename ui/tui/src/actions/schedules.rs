//! `/cron`: adding, listing and removing schedules.

use anyhow::Result;
use ws_agent::SessionId;
use ws_agent::event::Millis;
use ws_mux::protocol::{Request, Target};
use ws_mux::timing::Timing;
use ws_mux::view::ScheduleView;

use super::{Action, command, in_workspace};
use crate::app::App;
use crate::app::dialog::{Choice, Dialog, Picker, Prompt};
use crate::text;

pub const ACTIONS: &[Action] =
    &[command("cron", "Schedule a task, or list the schedules", cron).also("schedule").when(in_workspace)];

fn cron(app: &mut App, task: &str) {
    if !task.trim().is_empty() {
        return ask_when(app, task.into(), "");
    }
    app.ask_all(Request::Schedules, |app, schedules: Vec<ScheduleView>| {
        let choice = |_: &App, schedule: &Option<ScheduleView>| match schedule {
            None => Choice::new("New schedule…", ""),
            Some(it) => Choice::new(
                text::fit(&it.text, 32),
                it.failure.as_ref().map_or(it.when.clone(), |why| format!("✗ {why}")),
            ),
        };
        let items = [None].into_iter().chain(schedules.into_iter().map(Some)).collect();
        app.pick_from("Schedules", items, choice, |app, schedule| match schedule {
            None => app.prompt(Prompt::new("The task", "", |app, task| cron(app, &task))),
            Some(ScheduleView { id, text, when, .. }) => app
                .confirm(format!("Remove “{}”, {when}?", text::fit(&text, 40)), move |app| {
                    app.tell(Request::Unschedule(id))
                }),
        });
    });
    app.hold_input();
}

/// A cron line or one time, and then perhaps a zone.
fn read_when(words: &str, now: Millis) -> Result<Timing> {
    let is_zone =
        |word: &str| word.eq_ignore_ascii_case("utc") || word.contains('/') && word.starts_with(char::is_alphabetic);
    let (when, zone) = match words.trim().rsplit_once(' ') {
        Some((when, zone)) if is_zone(zone) => (when, Some(zone)),
        _ => (words.trim(), None),
    };
    let is_cron = when.contains(['*', '@']) || !when.starts_with("in ") && when.split_whitespace().count() >= 5;
    if is_cron { Timing::cron(when, zone, now) } else { Timing::at(when, zone, now) }
}

fn ask_when(app: &mut App, task: String, typed: &str) {
    let mut prompt =
        Prompt::new("When", typed, move |app, words| match (read_when(&words, app.now), app.configured_session()) {
            (Err(error), _) => {
                ask_when(app, task, &words);
                app.complain(format!("{error:#}"));
            }
            (Ok(timing), None) => confirm(app, timing, None, task),
            (Ok(timing), session) => {
                let choices =
                    vec![Choice::new("new", "a new session for each run"), Choice::new("this", "this conversation")];
                app.pick(Picker::new("Into which session", choices, "", move |app, which| {
                    confirm(app, timing, session.filter(|_| which == "this"), task);
                }));
            }
        });
    prompt.note = "A cron line such as 0 9 * * MON-FRI, a time such as 18:30 or 2030-01-31 09:00, or in 2h. \
                   A zone such as Europe/Paris may follow."
        .into();
    app.prompt(prompt);
}

fn confirm(app: &mut App, timing: Timing, session: Option<SessionId>, task: String) {
    let mut target = app.target(session);
    if let (Target::New(origin, _), Some(open)) = (&mut target, app.addressee()) {
        origin.cwd = open.project.clone().unwrap_or(open.cwd.clone());
    }
    let text = format!("{task}\n\nIt runs next on:\n{}", timing.preview(app.now).join("\n"));
    let then = Box::new(move |app: &mut App, _| {
        app.ask(Request::Schedule { timing, target, text: task }, |app, saved: ScheduleView| {
            app.inform(format!("Scheduled as {}; /cron lists it", saved.id));
        });
    });
    app.dialog = Some(Dialog::Agree { question: "Save this schedule?".into(), text, scroll: 0, then });
}
