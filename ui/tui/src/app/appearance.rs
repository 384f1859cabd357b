//! How the screen looks on the person's terminal: its colours, its title and its use of the mouse.

use ratatui::style::Color;
use ws_pty::protocol::Palette;
use ws_pty::screen::MouseMode;

use super::App;
use crate::look::Look;
use crate::look::theme::Appearance;
use crate::outer::WindowState;

/// The colours of the person's terminal, once it has said what they are.
#[derive(Default)]
pub struct TerminalColors {
    pub foreground: Option<[u8; 3]>,
    pub background: Option<[u8; 3]>,
}

fn rgb(color: Option<Color>) -> Option<[u8; 3]> {
    match color? {
        Color::Rgb(red, green, blue) => Some([red, green, blue]),
        _ => None,
    }
}

impl App {
    pub fn appearance(&self) -> Option<Appearance> {
        self.colors.background.map(Appearance::of).or_else(|| Appearance::from_env(&self.origin.env))
    }

    pub(super) fn set_background(&mut self, color: [u8; 3]) {
        let before = self.appearance().unwrap_or(Appearance::Dark);
        self.colors.background = Some(color);
        if Appearance::of(color) != before {
            self.reload_look();
        }
    }

    /// A lone terminal puts this off until the first key.
    pub(super) fn load_keymap(&mut self) {
        if let Err(error) = self.look.load_keys(&self.paths, &self.origin.env) {
            self.exit_message = Some(Err(error));
        }
    }

    /// A file with a mistake in it is shown as an error, and leaves the look as it was.
    pub fn reload_look(&mut self) {
        match Look::load(&self.paths, &self.origin.env, self.appearance()) {
            Ok(look) => self.look = look,
            Err(error) => self.show_error(format!("{error:#}")),
        }
        self.restyle();
    }

    /// Reads the screen's own settings again, and has the server check the rest.
    pub fn reload_config(&mut self) {
        self.reload_look();
        self.ask_for_defaults();
    }

    pub fn restyle(&mut self) {
        for transcript in self.transcripts.values_mut() {
            transcript.forget_layout();
        }
        self.invalidate();
    }

    /// The colours that programs in panes are drawn on.
    pub fn palette(&self) -> Palette {
        let base = self.look.theme.base;
        let usual = Palette::default();
        Palette {
            foreground: rgb(base.fg).or(self.colors.foreground).unwrap_or(usual.foreground),
            background: rgb(base.bg).or(self.colors.background).unwrap_or(usual.background),
        }
    }

    pub fn window_state(&self) -> WindowState {
        let header = self.keyboard().and_then(|id| self.screens.get(&id)).map(|watched| &watched.screen.header);
        let program_title = header.map_or("", |header| &header.title);
        let session_name = self.session().map_or("", |session| &session.name);
        let mut parts = vec![program_title, session_name, "ws"];
        parts.retain(|part| !part.is_empty());
        let own_mouse = if self.look.config.mouse { MouseMode::Drags } else { MouseMode::Off };
        let mouse = header.map(|header| header.mouse).filter(|asked| *asked > own_mouse).unwrap_or(own_mouse);
        WindowState { title: parts.join(" · "), mouse }
    }
}
