//! Work that waits its turn, workflows, and what came of them.

use std::collections::BTreeMap;

use ws_api::Paging;
use ws_api::queue::{
    AddTask, CancelTask, ListAway, ListTasks, ListWorkflows, MoveTask, RetryTask, TaskState, TaskView, Work,
    WorkflowView,
};
use ws_api::session::MarkSeen;

use super::{Action, command, in_workspace, server_command};
use crate::app::calls::Amount;
use crate::app::dialog::{Choice, Picker, Prompt};
use crate::app::{App, Focus};
use crate::look::mark::Mark;
use crate::{tasks, text};

pub const ACTIONS: &[Action] = &[
    server_command("queue", queue).when(in_workspace),
    command("away", "Show what happened while you were away", away).when(in_workspace),
    server_command("workflow", workflow).when(in_workspace),
];

/// On opening, this points at queued work that has ended or needs a person.
pub fn greet(app: &mut App) {
    app.ask_all_machines(ListAway::default(), Amount::FirstPage, |app, tasks| {
        let is_worth_telling =
            |task: &TaskView| task.id.is_some() && (task.is_news || task.state == TaskState::Waiting);
        if tasks.iter().any(is_worth_telling) && app.toast.is_none() {
            app.show_info(format!("While you were away: {}. /away has the rest", tasks::totals(&tasks)));
            app.missed_tasks = tasks.into_iter().filter(|task| task.is_news && task.id.is_some()).collect();
        }
    });
}

fn away(app: &mut App, _: &str) {
    app.ask_all_machines(ListAway::default(), Amount::AllPages, |app, mut tasks| {
        app.missed_tasks.retain(|missed| tasks.iter().all(|task| task.id != missed.id));
        tasks.extend(app.missed_tasks.clone());
        if tasks.is_empty() {
            return app.show_info("Nothing has happened since you last looked");
        }
        app.agree("While you were away. Mark it as seen?", tasks::report(&tasks), |app| {
            app.missed_tasks.clear();
            for machine in app.machines() {
                app.tell_quietly_on(machine, MarkSeen { session: None });
            }
        });
    });
    app.hold_input();
}

fn queue(app: &mut App, typed: &str) {
    if typed.is_empty() {
        return list(app);
    }
    let draft = format!("/queue {typed}");
    let refuse = move |app: &mut App, why: String| {
        app.edit(|editor| editor.restore(&draft));
        app.show_error(why);
    };
    let work = match Work::parse(typed) {
        Ok(work) => work,
        Err(why) => return refuse(app, why),
    };
    app.try_ask(AddTask { session: app.target(app.recipient_id()), work }, move |app, task| match task {
        Ok(task) => {
            app.forget_one_time_options();
            app.show_info(format!("Queued in {}", text::fit(&task.name, 60)));
        }
        Err(error) => refuse(app, error.message),
    });
}

fn list(app: &mut App) {
    app.ask_all_machines(ListTasks::default(), Amount::AllPages, |app, mut tasks| {
        if tasks.is_empty() {
            return app.show_info("The queue is empty; /queue TASK adds to it");
        }
        tasks.sort_by_key(|task| task.state.is_over());
        let choice = |_: &App, task: &TaskView| {
            let label = format!("{} {}", Mark::of_task(task).symbol(), text::fit(&task.text, 44));
            Choice::new(label, task.state.to_string()).with_aside(&task.source)
        };
        app.pick_from("Queue", tasks, choice, steer);
    });
    app.hold_input();
}

fn steer(app: &mut App, task: TaskView) {
    let mut choices = vec![Choice::new("open", "go to its session")];
    if task.state.is_over() {
        choices.push(Choice::new("details", "its result, files and cost"));
        choices.push(Choice::new("retry", "queue it again"));
    } else {
        if task.state == TaskState::Queued {
            choices.push(Choice::new("first", "make it the next"));
            choices.push(Choice::new("last", "move it to the end"));
        }
        choices.push(Choice::new("cancel", ""));
    }
    app.pick(Picker::new(&text::fit(&task.text, 60), choices, "", move |app, what| {
        let id = task.id.unwrap_or_default();
        match what.as_str() {
            "retry" => app.ask(RetryTask { task: id }, |app, _| list(app)),
            "first" => app.ask(MoveTask { task: id, place: 1 }, |app, _| list(app)),
            "last" => app.ask(MoveTask { task: id, place: u32::MAX }, |app, _| list(app)),
            "cancel" => app.ask(CancelTask { task: id }, |app, _| list(app)),
            "details" => return app.show_text(&task.name, tasks::describe(&task, usize::MAX)),
            _ => return open(app, &task),
        }
        app.hold_input();
    }));
}

fn open(app: &mut App, task: &TaskView) {
    let focus = if task.agent == task.session { Focus::Pane } else { Focus::Inspector(task.agent) };
    app.fetch_and_open(task.session, move |app| app.set_focus(focus));
}

fn workflow(app: &mut App, words: &str) {
    if !words.is_empty() {
        return app.run_command("workflow", words);
    }
    app.ask_list(ListWorkflows { location: app.location(), paging: Paging::default() }, |app, list| {
        let choice = |_: &App, workflow: &WorkflowView| Choice::new(&workflow.name, &workflow.description);
        app.pick_from("Workflows", list.items, choice, |app, workflow| ask_for_inputs(app, workflow, BTreeMap::new()));
        app.show_warnings(&list.warnings);
    });
    app.hold_input();
}

/// Asks for each input that has not been given, and then runs the workflow.
fn ask_for_inputs(app: &mut App, workflow: WorkflowView, mut given: BTreeMap<String, String>) {
    let Some(input) = workflow.inputs.iter().find(|input| !given.contains_key(*input)).cloned() else {
        return app.run_workflow(workflow.name, given);
    };
    app.prompt(Prompt::new(&format!("{}: {input}", workflow.name), "", move |app, value| {
        given.insert(input, value);
        ask_for_inputs(app, workflow, given);
    }));
}
