//! The API's objects, by the paths that the server and the screen still use.

pub use ws_api::bin::BinItem;
pub use ws_api::history::{Point, PointKind};
pub use ws_api::queue::{ScheduleView, TaskView, WorkflowView};
pub use ws_api::report::{AuditEntry, UsageRow};
pub use ws_api::request::RequestView;
pub use ws_api::server::{Finding, Health};
pub use ws_api::session::{Activity, AgentView, Alert, AlertKind, OutsideView, PortView, SessionView};
pub use ws_api::terminal::{TerminalState, TerminalView, VIEW_ONLY};
pub use ws_api::transcript::Hit;
