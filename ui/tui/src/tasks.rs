//! Tasks in words, for the screen and the command line.

use ws_agent::task::State;
use ws_mux::view::TaskView;

use crate::look::mark::Mark;
use crate::text;

const GIST_LINES: usize = 4;

pub fn source(task: &TaskView) -> String {
    task.schedule.map_or(task.source.clone(), |id| format!("schedule {id}"))
}

pub fn totals(tasks: &[TaskView]) -> String {
    let states = [State::Waiting, State::Failed, State::Done, State::Working, State::Queued, State::Cancelled];
    let count = |state| Some(tasks.iter().filter(|task| task.state == state).count()).filter(|count| *count > 0);
    let words = |state: State| if state == State::Waiting { "waiting for you".into() } else { state.to_string() };
    let parts = states.into_iter().filter_map(|state| Some(format!("{} {}", count(state)?, words(state))));
    let cost = tasks.iter().map(|task| task.cost_usd).sum::<Option<f64>>().filter(|cost| *cost > 0.0);
    parts.chain(cost.map(|cost| text::dollars(Some(cost)))).collect::<Vec<_>>().join(", ")
}

pub fn describe(task: &TaskView, max_lines: usize) -> String {
    let facts = [
        Some([task.id.map(|id| format!("{id} in ")).unwrap_or_default(), task.agent.to_string()].concat()),
        Some(format!("from {}", source(task))),
        task.ended_at.map(|at| format!("{} {}", task.state, text::moment(at))),
        task.began_at.zip(task.ended_at).map(|(began, ended)| text::duration(ended - began)),
        (task.attempts > 1).then(|| text::count(task.attempts as usize, "attempt")),
        task.cost_usd.filter(|cost| *cost > 0.0).map(|cost| text::dollars(Some(cost))),
    ];
    let mut lines = vec![facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")];
    let mut result = task.result.lines().filter(|line| !line.trim().is_empty() && task.state != State::Queued);
    lines.extend(result.by_ref().take(max_lines).map(String::from));
    lines.extend(result.next().map(|_| "…".into()));
    lines.extend((!task.files.is_empty()).then(|| format!("changed {}", task.files.join(", "))));
    format!("{} {}\n  {}", Mark::of_task(task).symbol(), text::fit(&task.text, 200), lines.join("\n  "))
}

pub fn report(tasks: &[TaskView]) -> String {
    [totals(tasks)]
        .into_iter()
        .chain(tasks.iter().map(|task| describe(task, GIST_LINES)))
        .collect::<Vec<_>>()
        .join("\n\n")
}
