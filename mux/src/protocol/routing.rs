//! What a client has to know of a request in order to carry it: where it goes, and whether it may go twice.

use ws_agent::Machine;

use super::{Origin, Request, Target};

impl Request {
    pub fn is_in_every_version(&self) -> bool {
        matches!(self, Self::Sessions | Self::Stop | Self::Restart)
    }

    pub fn is_answered(&self) -> bool {
        !matches!(self, Self::Tell(..) | Self::Unwatch(_))
    }

    /// A person has to know whether these happened, and they must not happen twice.
    pub fn has_lasting_effect(&self) -> bool {
        use Request::*;
        matches!(self, Send { .. } | Queue { .. } | Schedule { .. } | Answer { .. } | Decide { .. } | Control { .. })
            || matches!(self, NewTerminal(_) | ChangeTask(..) | Branch { .. })
    }

    /// The machine of the session, terminal, task or schedule that it is about.
    pub fn machine(&self) -> Option<Machine> {
        use Request::*;
        Some(match self {
            Send { target, .. }
            | Queue { target, .. }
            | Schedule { target, .. }
            | NewTerminal(super::NewTerminal { target, .. }) => {
                let Target::Existing(name) = target else { return None };
                name.machine
            }
            Adopt { session, .. }
            | Show { session }
            | Interrupt { session }
            | Halt { session }
            | Remove { session, .. }
            | Answer { session, .. }
            | Changes { session, .. }
            | Decide { session, .. } => session.machine,
            Audit { session } | Terminals { session } => session.as_ref()?.machine,
            Configure { session: id, .. }
            | Visit { session: id, .. }
            | TypeFrom { session: id, .. }
            | Arrange { session: id, .. }
            | Follow { session: id, .. }
            | Unfollow { session: id }
            | Earlier { session: id, .. }
            | History { agent: id, .. }
            | Points(id)
            | Watch(id)
            | Rival(id)
            | Branch { session: id, .. }
            | Offer(id)
            | Observe { agent: id, .. } => id.machine(),
            ChooseModel { session, .. } | View(session) => session.as_ref()?.machine(),
            Screen { terminal, .. }
            | Control { terminal, .. }
            | RenameTerminal { terminal, .. }
            | Seat { terminal, .. }
            | Tell(terminal, _)
            | Unwatch(terminal)
            | Scrollback(terminal) => terminal.machine(),
            ChangeTask(task, _) => task.machine(),
            Unschedule(schedule) => schedule.machine(),
            Sessions
            | Stop
            | Restart
            | Usage
            | WatchFleet
            | Search(_)
            | BeginSignIn { .. }
            | FinishSignIn { .. }
            | Defaults { .. }
            | Models { .. }
            | AddProvider { .. }
            | Tasks
            | Away
            | SeeAll
            | Schedules
            | Workflows(_)
            | Examine(_) => return None,
        })
    }

    /// With another machine's folder and environment, so that ours, and our keys, never leave this one.
    pub fn moved_to(mut self, far: &Origin) -> Self {
        use Request::*;
        match &mut self {
            Send { target, .. }
            | Queue { target, .. }
            | Schedule { target, .. }
            | NewTerminal(super::NewTerminal { target, .. }) => {
                if let Target::New(origin, _) = target {
                    origin.clone_from(far);
                }
            }
            Defaults { origin, .. } | Workflows(origin) | Examine(origin) => origin.clone_from(far),
            Adopt { env, .. }
            | BeginSignIn { env }
            | FinishSignIn { env }
            | Models { env }
            | AddProvider { env, .. }
            | ChooseModel { env, .. } => env.clone_from(&far.env),
            Visit { ssh_agent, .. } => *ssh_agent = far.env.get("SSH_AUTH_SOCK").map(Into::into),
            _ => {}
        }
        self
    }
}
