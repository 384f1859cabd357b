//! The Telegram bot: one paired person writes to agents, reads their answers and answers their requests.
//!
//! Once `pairing` has found the person, three loops share a [`Chat`]. `inbox` acts on what the person sends, `watcher`
//! follows the sessions, and `sender` brings the chat up to date at the pace that the service allows.

mod bot;
mod buttons;
mod cards;
mod chat;
mod inbox;
mod markdown;
mod pairing;
mod presses;
mod sender;
mod state;
mod text;
mod updates;
mod watcher;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use ws_api::telegram::TelegramView;
use ws_api::{Env, Error, ErrorCode};

use self::bot::{Bot, Credentials};
use self::chat::Chat;
use self::pairing::Pairing;
use self::state::State;
use super::state_file::StateFile;
use super::{Gate, code, saved};
use crate::config::telegram::BOT_FILE;
use crate::logged::Logged;

const STATE_FILE: &str = "telegram.json";
/// After an error of ws's own, such as a full disk.
const RESTART_PAUSE: Duration = Duration::from_secs(5);

pub struct Telegram {
    gate: Arc<Gate>,
    task: Mutex<Option<JoinHandle<()>>>,
    /// It is held while the bot is turned on or off.
    state: tokio::sync::Mutex<Arc<StateFile<State>>>,
}

impl Telegram {
    pub fn new(gate: Arc<Gate>) -> Arc<Self> {
        let state = Arc::new(StateFile::new(&gate.core.paths, STATE_FILE, State::default()));
        Arc::new(Self { gate, task: Mutex::default(), state: state.into() })
    }

    /// Goes on if the last server had the bot on.
    pub fn start(self: &Arc<Self>) {
        let resume = || {
            let paths = &self.gate.core.paths;
            let Some(credentials) = saved::load(paths, BOT_FILE)? else { return Ok(()) };
            let state = self.state.try_lock()?;
            *state.lock() = saved::load(paths, STATE_FILE)?.unwrap_or_default();
            self.spawn(Bot::new(self.gate.clone(), credentials), state.clone());
            anyhow::Ok(())
        };
        resume().or_warn("the Telegram bot is not started; `ws telegram` starts it");
    }

    pub fn is_busy(&self) -> bool {
        self.task.lock().as_ref().is_some_and(|task| !task.is_finished())
    }

    /// `env` says which proxies and certificate authorities to use.
    pub async fn turn_on(self: &Arc<Self>, token: Option<String>, env: &Env) -> Result<TelegramView> {
        let state = self.state.lock().await;
        let paths = &self.gate.core.paths;
        self.gate.core.configs.without_mistakes(None)?;
        let before = saved::load::<Credentials>(paths, BOT_FILE).ok().flatten();
        let no_token = || Error::new(ErrorCode::NotFound, "no bot's token is known; set TELEGRAM_BOT_TOKEN");
        let token = token.or(before.as_ref().map(|before| before.token.clone())).ok_or_else(no_token)?;
        let credentials = Credentials::new(&token, env)?;
        let person = state.lock().person.clone();
        ensure!(
            person.is_none() || before.is_none_or(|before| before.bot_id() == credentials.bot_id()),
            "ws is paired through another bot; `ws telegram off` ends that"
        );
        let bot = Bot::new(self.gate.clone(), credentials.clone());
        let me = bot.describe().await.context("cannot use the bot")?;
        saved::save(paths, BOT_FILE, &credentials)?;
        self.stop_task().await;

        let mut view = TelegramView {
            bot: me.username,
            has_topics: me.has_topics_enabled,
            person: state.lock().person.as_ref().map(|person| person.name.clone()),
            code: None,
            link: None,
            expires_at: None,
        };
        if view.person.is_none() {
            let code = code::generate()?;
            let pairing = Pairing::new(&code);
            view.link = Some(format!("https://t.me/{}?start={code}", view.bot));
            view.code = Some(code);
            view.expires_at = Some(pairing.expires_at);
            *state.lock() = State::default();
            updates::skip_waiting(&bot, &state).await.context("cannot read the bot's messages")?;
            state.lock().pairing = Some(pairing);
        }
        self.spawn(bot, state.clone());
        state.save().await?;
        Ok(view)
    }

    pub async fn turn_off(&self) -> Result<()> {
        let state = self.state.lock().await;
        self.stop_task().await;
        saved::remove(&self.gate.core.paths, BOT_FILE)?;
        let person = std::mem::take(&mut *state.lock()).person;
        state.remove().await?;
        match person {
            Some(person) if self.gate.devices.get(person.device).is_some() => self.gate.devices.revoke(person.device),
            _ => Ok(()),
        }
    }

    async fn stop_task(&self) {
        let Some(task) = self.task.lock().take() else { return };
        task.abort();
        task.await.or_debug("the Telegram bot has stopped");
        self.gate.core.notify();
    }

    fn spawn(self: &Arc<Self>, bot: Bot, state: Arc<StateFile<State>>) {
        let telegram = self.clone();
        *self.task.lock() = Some(tokio::spawn(async move {
            while telegram.run(&bot, &state).await.or_warn("the Telegram bot starts over").is_none() {
                tokio::time::sleep(RESTART_PAUSE).await;
            }
            telegram.gate.core.notify();
        }));
        self.gate.core.notify();
    }

    /// Returns once the code has run out unused, or the person's device is revoked.
    async fn run(self: &Arc<Self>, bot: &Bot, state: &StateFile<State>) -> Result<()> {
        let Some(person) = pairing::await_person(&self.gate, bot, state).await? else { return Ok(()) };
        let device = person.device;
        let chat = Chat::new(&self.gate, bot, state, person);
        let serving = async {
            let me = bot.keep_trying(|| bot.describe()).await;
            chat.live.lock().has_topics = me.has_topics_enabled;
            tokio::try_join!(inbox::run(&chat), watcher::run(&chat), sender::run(&chat))
        };
        tokio::select! {
            biased;
            () = self.gate.devices.revoked(device) => {
                // Turning it off waits for this task.
                let telegram = self.clone();
                tokio::spawn(async move { telegram.turn_off().await.or_warn("the Telegram bot's files stay") });
                Ok(())
            }
            served = serving => served.map(drop),
        }
    }
}
