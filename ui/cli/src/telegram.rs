//! `ws telegram`: pairing a person with a bot, and ending that.

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use ws_api::ErrorCode;
use ws_api::telegram::{TelegramView, TurnTelegramOff, TurnTelegramOn};
use ws_client::{Paths, error_code};
use ws_tui::text;

use crate::rpc;
use crate::stdio::Format;

const TOKEN_VARIABLE: &str = "TELEGRAM_BOT_TOKEN";

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Telegram {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    format: Format,
}

#[derive(Subcommand)]
enum Command {
    /// Stop the bot, and forget its token and its person
    Off,
}

impl Telegram {
    pub async fn execute(self, paths: &Paths) -> Result<()> {
        if let Some(Command::Off) = self.command {
            return rpc::perform(paths, TurnTelegramOff {}).await;
        }
        let token = std::env::var(TOKEN_VARIABLE).ok().filter(|token| !token.trim().is_empty());
        let view = match rpc::call(paths, TurnTelegramOn { token }).await {
            Err(error) if error_code(&error) == Some(ErrorCode::NotFound) => {
                rpc::call(paths, TurnTelegramOn { token: Some(ask_for_token()?) }).await?
            }
            other => other?,
        };
        self.format.print(&view, || describe(&view))
    }
}

fn ask_for_token() -> Result<String> {
    let mut token = String::new();
    if std::io::stdin().is_terminal() {
        token = ws_sys::console::ask_for_secret("Send /newbot to @BotFather in Telegram, and paste its token: ")?;
    } else {
        std::io::stdin().read_line(&mut token)?;
    }
    ensure!(!token.trim().is_empty(), "a bot's token is needed; get one from @BotFather, and set {TOKEN_VARIABLE}");
    Ok(token)
}

fn describe(view: &TelegramView) -> String {
    let bot = &view.bot;
    let mut words = match view {
        TelegramView { code: Some(code), link: Some(link), expires_at: Some(expires_at), .. } => {
            let until = text::moment(*expires_at);
            format!("Open {link}\nor send @{bot} this code in a private chat: {code}\nIt works once, until {until}.")
        }
        _ => format!("@{bot} is paired with {}. `ws telegram off` ends that.", view.person.as_deref().unwrap_or("you")),
    };
    if !view.has_topics {
        words += "\nFor a topic for each session, turn on the bot's topics in @BotFather, and run this again.";
    }
    words
}
