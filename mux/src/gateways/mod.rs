//! The ways in other than the server's socket: the page with its HTTP API and its OpenAI-compatible endpoint, the
//! pushes that go out to browsers, and the Telegram bot.
//!
//! Each is a client of the API, and gets its connection from the [`Gate`]. So no gateway has logic of its own about
//! sessions, and scopes are checked where they always are. While one is off, it has no task and no descriptor.

pub mod code;
mod devices;
mod gate;
mod lost_message;
mod openai;
mod push;
pub mod saved;
mod state_file;
mod telegram;
mod web;

use std::sync::{Arc, Weak};

use ws_agent::provider::Clients;

pub use self::devices::Device;
pub use self::gate::{ApiServer, Gate, Visitor};
use self::push::Push;
use self::telegram::Telegram;
pub use self::web::PageFiles;
use self::web::Web;
use crate::core::Core;

pub struct Gateways {
    pub gate: Arc<Gate>,
    pub web: Arc<Web>,
    pub push: Arc<Push>,
    pub telegram: Arc<Telegram>,
}

impl Gateways {
    pub fn new(core: Arc<Core>, http: Arc<Clients>, api: Weak<dyn ApiServer>, page: PageFiles) -> Self {
        let gate = Gate::new(core, http, api);
        let push = Push::new(gate.clone());
        let web = Web::new(gate.clone(), push.clone(), page);
        let telegram = Telegram::new(gate.clone());
        Self { gate, web, push, telegram }
    }

    /// Takes up those that were on when the last server left.
    pub fn start(&self) {
        self.web.start();
        self.telegram.start();
    }

    /// Somebody may come by one at any time, and nothing there could start a server.
    pub fn is_busy(&self) -> bool {
        self.web.is_on() || self.telegram.is_busy()
    }
}
