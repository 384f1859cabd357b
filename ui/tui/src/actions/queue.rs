//! Work that waits its turn, workflows, and what came of them.

use ws_agent::task::State;
use ws_mux::protocol::{Request, TaskChange};
use ws_mux::view::{TaskView, WorkflowView};

use super::{Action, command, in_workspace};
use crate::app::dialog::{Choice, Dialog, Picker, Prompt};
use crate::app::{App, Focus};
use crate::look::mark::Mark;
use crate::{tasks, text};

pub const ACTIONS: &[Action] = &[
    command("queue", "Queue a task, or list the queue", queue).when(in_workspace),
    command("away", "Show what happened while you were away", away).when(in_workspace),
    command("workflow", "Run a workflow", workflow).when(in_workspace),
];

/// On opening, points at queued work that has ended or needs a person.
pub fn greet(app: &mut App) {
    app.ask_all(Request::Away, |app, rows: Vec<TaskView>| {
        if rows.iter().any(|row| row.id.is_some() && (row.is_news || row.state == State::Waiting))
            && app.toast.is_none()
        {
            app.inform(format!("While you were away: {}. /away has the rest", tasks::totals(&rows)));
            app.missed = rows.into_iter().filter(|row| row.is_news && row.id.is_some()).collect();
        }
    });
}

fn away(app: &mut App, _: &str) {
    app.ask_all(Request::Away, |app, mut rows: Vec<TaskView>| {
        app.missed.retain(|missed| rows.iter().all(|row| row.id != missed.id));
        rows.extend(app.missed.clone());
        if rows.is_empty() {
            return app.inform("Nothing has happened since you last looked");
        }
        let (question, text) = ("While you were away. Mark it as seen?".into(), tasks::report(&rows));
        let then = Box::new(|app: &mut App, _| {
            app.missed.clear();
            app.machines().for_each(|machine| app.mention_to(machine, Request::SeeAll));
        });
        app.dialog = Some(Dialog::Agree { question, text, scroll: 0, then });
    });
    app.hold_input();
}

fn queue(app: &mut App, task: &str) {
    if task.is_empty() {
        app.ask_all(Request::Tasks, list);
        return app.hold_input();
    }
    let (session, task) = (app.configured_session(), task.to_owned());
    app.ask_or(
        Request::Queue { target: app.target(session), text: task.clone() },
        move |app, queued: Result<TaskView, _>| match queued {
            Ok(queued) => {
                app.forget_one_time_options();
                app.inform(format!("Queued in {}", text::fit(&queued.name, 60)));
            }
            Err(refusal) => {
                app.edit(|editor| editor.restore(&format!("/queue {task}")));
                app.complain(refusal.message);
            }
        },
    );
}

fn list(app: &mut App, mut rows: Vec<TaskView>) {
    if rows.is_empty() {
        return app.inform("The queue is empty; /queue TASK adds to it");
    }
    rows.sort_by_key(|row| row.state.is_over());
    let choice = |_: &App, row: &TaskView| Choice {
        keys: row.source.clone(),
        ..Choice::new(format!("{} {}", Mark::of_task(row).symbol(), text::fit(&row.text, 44)), row.state.to_string())
    };
    app.pick_from("Queue", rows, choice, steer);
}

fn steer(app: &mut App, row: TaskView) {
    let is_queued = row.state == State::Queued;
    let offers = [
        (true, "open", "go to its session"),
        (row.state.is_over(), "details", "its result, files and cost"),
        (row.state.is_over(), "retry", "queue it again"),
        (is_queued, "first", "make it the next"),
        (is_queued, "last", "move it to the end"),
        (!row.state.is_over(), "cancel", ""),
    ];
    let choices =
        offers.into_iter().filter(|(is_offered, ..)| *is_offered).map(|(_, name, about)| Choice::new(name, about));
    app.pick(Picker::new(&text::fit(&row.text, 60), choices.collect(), "", move |app, what| {
        let change = match what.as_str() {
            "retry" => TaskChange::Retry,
            "first" => TaskChange::MoveTo(1),
            "last" => TaskChange::MoveTo(usize::MAX),
            "cancel" => TaskChange::Cancel,
            "details" => return app.show_pages(vec![(row.name.clone(), tasks::describe(&row, usize::MAX))]),
            _ => {
                app.open(Some(row.session));
                return app.set_focus(if row.agent == row.session { Focus::Pane } else { Focus::Inspector(row.agent) });
            }
        };
        app.ask(Request::ChangeTask(row.id.unwrap_or_default(), change), |app, ()| queue(app, ""));
        app.hold_input();
    }));
}

fn workflow(app: &mut App, words: &str) {
    if !words.is_empty() {
        return app.send(format!("/workflow {words}"));
    }
    let mut origin = app.origin.clone();
    origin.cwd = app.addressee().map_or(origin.cwd, |session| session.cwd.clone());
    app.ask(Request::Workflows(origin), |app, workflows: Vec<WorkflowView>| {
        let choice = |_: &App, it: &WorkflowView| Choice::new(&it.name, &it.description);
        app.pick_from("Workflows", workflows, choice, |app, it| ask_for_inputs(app, vec![it.name], it.inputs));
    });
    app.hold_input();
}

fn ask_for_inputs(app: &mut App, mut words: Vec<String>, mut inputs: Vec<String>) {
    if inputs.is_empty() {
        return workflow(app, &shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default());
    }
    let key = inputs.remove(0);
    app.prompt(Prompt::new(&format!("{}: {key}", words[0]), "", move |app, value| {
        words.push(format!("{key}={value}"));
        ask_for_inputs(app, words, inputs);
    }));
}
