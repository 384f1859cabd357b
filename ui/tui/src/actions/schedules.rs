//! `/cron`: adding, listing and removing schedules.

use ws_api::queue::{AddSchedule, ListSchedules, PreviewSchedule, RemoveSchedule, ScheduleView, When, Work};
use ws_api::{NewSession, SessionId, Target};

use super::{Action, command, in_workspace};
use crate::app::App;
use crate::app::calls::Amount;
use crate::app::dialog::{Choice, Picker, Prompt};
use crate::text;

pub const ACTIONS: &[Action] =
    &[command("cron", "Schedule a task, or list the schedules", cron).also(&["schedule"]).when(in_workspace)];

/// A schedule whose time the server has checked.
struct Proposal {
    work: Work,
    when: When,
    /// Its next runs, in words.
    runs: Vec<String>,
}

fn cron(app: &mut App, task: &str) {
    if task.trim().is_empty() {
        return list(app);
    }
    match Work::parse(task) {
        Ok(work) => ask_when(app, work, ""),
        Err(why) => app.show_error(why),
    }
}

fn list(app: &mut App) {
    app.ask_all_machines(ListSchedules::default(), Amount::AllPages, |app, schedules| {
        let choice = |_: &App, row: &Option<ScheduleView>| match row {
            None => Choice::new("New schedule…", ""),
            Some(ScheduleView { text, failure: Some(why), .. }) => Choice::new(text::fit(text, 32), format!("✗ {why}")),
            Some(ScheduleView { text, when, .. }) => Choice::new(text::fit(text, 32), when),
        };
        let mut rows = vec![None];
        rows.extend(schedules.into_iter().map(Some));
        app.pick_from("Schedules", rows, choice, |app, row| match row {
            None => app.prompt(Prompt::new("The task", "", |app, task| cron(app, &task))),
            Some(schedule) => remove(app, &schedule),
        });
    });
    app.hold_input();
}

fn remove(app: &mut App, schedule: &ScheduleView) {
    let params = RemoveSchedule { schedule: schedule.id };
    app.confirm(format!("Remove “{}”, {}?", text::fit(&schedule.text, 40), schedule.when), |app| app.tell(params));
}

fn is_zone(word: &str) -> bool {
    word.eq_ignore_ascii_case("utc") || word.contains('/') && word.starts_with(char::is_alphabetic)
}

/// Reads a cron line or one time, and then perhaps a zone. Without one, the person means their own and not a host's.
fn parse_when(words: &str) -> When {
    let own_zone = || jiff::tz::TimeZone::system().iana_name().map(String::from);
    let (time, zone) = match words.trim().rsplit_once(' ') {
        Some((time, zone)) if is_zone(zone) => (time, Some(zone.into())),
        _ => (words.trim(), own_zone()),
    };
    let is_cron = time.contains(['*', '@']) || !time.starts_with("in ") && time.split_whitespace().count() >= 5;
    if is_cron {
        When { cron: Some(time.into()), at: None, zone }
    } else {
        When { cron: None, at: Some(time.into()), zone }
    }
}

fn ask_when(app: &mut App, work: Work, typed: &str) {
    let mut prompt = Prompt::new("When", typed, move |app, words| {
        let when = parse_when(&words);
        app.try_ask(PreviewSchedule { when: when.clone() }, move |app, preview| match preview {
            Ok(preview) => ask_where(app, Proposal { work, when, runs: preview.runs }),
            Err(error) => {
                ask_when(app, work, &words);
                app.show_error(error.message);
            }
        });
        app.hold_input();
    });
    prompt.note = "A cron line such as 0 9 * * MON-FRI, a time such as 18:30 or 2030-01-31 09:00, or in 2h. \
                   A zone such as Europe/Paris may follow."
        .into();
    app.prompt(prompt);
}

fn ask_where(app: &mut App, proposal: Proposal) {
    let Some(session) = app.recipient_id() else { return confirm(app, proposal, None) };
    let choices = vec![Choice::new("new", "a new session for each run"), Choice::new("this", "this conversation")];
    app.pick(Picker::new("Into which session", choices, "", move |app, which| {
        confirm(app, proposal, (which == "this").then_some(session));
    }));
}

/// New sessions start in the project of the one that is open.
fn confirm(app: &mut App, Proposal { work, when, runs }: Proposal, session: Option<SessionId>) {
    let session = match session {
        Some(id) => id.into(),
        None => {
            let cwd = app.recipient().map(|open| open.project.as_ref().unwrap_or(&open.cwd).clone());
            Target::New(NewSession { cwd, options: app.options.clone() })
        }
    };
    let text = format!("{}\n\nIt runs next on:\n{}", work.as_typed(), runs.join("\n"));
    app.agree("Save this schedule?", text, |app| {
        app.ask(AddSchedule { session, work, when }, |app, saved| {
            app.show_info(format!("Scheduled as {}; /cron lists it", saved.id));
        });
    });
}
