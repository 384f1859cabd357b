//! The ways in other than the server's socket: the page with its HTTP API, and the pushes that go out to browsers.
//!
//! Each is a client of the API, and gets its connection from the [`Gate`]. So no gateway has logic of its own about
//! sessions, and scopes are checked where they always are. While one is off, it has no task and no descriptor.

pub mod code;
mod devices;
mod gate;
mod push;
pub mod saved;
mod web;

use std::sync::{Arc, Weak};

use ws_agent::provider::Clients;

pub use self::devices::Device;
pub use self::gate::{ApiServer, Gate, Visitor};
use self::push::Push;
pub use self::web::PageFiles;
use self::web::Web;
use crate::core::Core;

pub struct Gateways {
    pub gate: Arc<Gate>,
    pub web: Arc<Web>,
    pub push: Arc<Push>,
}

impl Gateways {
    pub fn new(core: Arc<Core>, http: Arc<Clients>, api: Weak<dyn ApiServer>, page: PageFiles) -> Self {
        let gate = Gate::new(core, http, api);
        let push = Push::new(gate.clone());
        let web = Web::new(gate.clone(), push.clone(), page);
        Self { gate, web, push }
    }

    /// Takes up those that were on when the last server left.
    pub fn start(&self) {
        self.web.start();
    }

    /// Somebody may come by one at any time, and nothing there could start a server.
    pub fn is_busy(&self) -> bool {
        self.web.is_on()
    }
}
