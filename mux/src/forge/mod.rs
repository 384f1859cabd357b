//! Where a repository is pushed to, and what GitHub says of its pull requests. All that a forge sends is a stranger's text.

mod feedback;
mod gh;
mod github;
mod remote;

pub use self::feedback::{Audience, Feedback};
pub use self::gh::Gh;
pub use self::github::{GitHub, NewPullRequest, Status};
pub use self::remote::{Remote, Remotes};
