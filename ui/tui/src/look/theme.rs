//! Themes: a colour for each role, turned into the styles that views use.

use std::collections::HashMap;

use anyhow::Result;
use ratatui::style::{Color, Style};
use serde::Deserialize;
use toml::Spanned;
use ws_api::{Env, Mode};
use ws_client::Paths;

use super::{BuiltIn, FileKind};
use crate::outer::NAMED_COLORS;

pub const FILES: FileKind = FileKind {
    noun: "theme",
    built_in: &[
        BuiltIn { name: "dark", text: include_str!("../../../../themes/dark.toml") },
        BuiltIn { name: "light", text: include_str!("../../../../themes/light.toml") },
        BuiltIn { name: "high-contrast", text: include_str!("../../../../themes/high-contrast.toml") },
        BuiltIn { name: "terminal", text: include_str!("../../../../themes/terminal.toml") },
        BuiltIn { name: "catppuccin", text: include_str!("../../../../themes/catppuccin.toml") },
        BuiltIn { name: "gruvbox", text: include_str!("../../../../themes/gruvbox.toml") },
        BuiltIn { name: "nord", text: include_str!("../../../../themes/nord.toml") },
    ],
};

/// The name that picks `dark` or `light` to suit the terminal.
pub const AUTO: &str = "auto";
/// A theme that blends in leaves these to the terminal.
const BASE_ROLES: [&str; 2] = ["background", "text"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Appearance {
    Dark,
    Light,
}

impl Appearance {
    pub fn of([red, green, blue]: [u8; 3]) -> Self {
        let brightness = 299 * u32::from(red) + 587 * u32::from(green) + 114 * u32::from(blue);
        if brightness > 128_000 { Self::Light } else { Self::Dark }
    }

    /// Reads what some terminals say in `COLORFGBG`, before they can be asked.
    pub fn from_env(env: &Env) -> Option<Self> {
        let background: u8 = env.get("COLORFGBG")?.rsplit(';').next()?.parse().ok()?;
        Some(Self::of(ws_pty::style::xterm_rgb(background)))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "extends")]
    _extends: Option<String>,
    appearance: Option<Spanned<String>>,
    blends_in: Option<bool>,
    #[serde(default, alias = "colours")]
    colors: HashMap<Spanned<String>, String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Theme {
    pub base: Style,
    pub muted: Style,
    pub border: Style,
    pub accent: Style,
    /// These three take the place of the accent in their modes.
    researcher: Style,
    plan: Style,
    objective: Style,
    pub selection: Style,
    pub surface: Style,
    pub working: Style,
    pub attention: Style,
    pub success: Style,
    pub failure: Style,
    pub added: Style,
    pub removed: Style,
    pub keyword: Style,
    pub string: Style,
    pub comment: Style,
    pub number: Style,
    pub function: Style,
    pub type_name: Style,
}

fn parse_color(text: &str) -> Option<Color> {
    const NAMES: [&str; 8] = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];
    let text = text.trim().to_lowercase().replace(['_', ' '], "-");
    if let Some(digits) = text.strip_prefix('#') {
        let six_digits = match digits.len() {
            6 => digits.into(),
            3 => digits.chars().flat_map(|digit| [digit, digit]).collect::<String>(),
            _ => return None,
        };
        return u32::from_str_radix(&six_digits, 16).ok().map(Color::from_u32);
    }
    if let Some(index) = NAMES.iter().position(|name| *name == text) {
        return Some(NAMED_COLORS[index]);
    }
    if let Some(index) = NAMES.iter().position(|name| Some(*name) == text.strip_prefix("bright-")) {
        return Some(NAMED_COLORS[NAMES.len() + index]);
    }
    if text == "default" { Some(Color::Reset) } else { text.parse().ok().map(Color::Indexed) }
}

impl Theme {
    pub fn load(paths: &Paths, name: &str, env: &Env, terminal: Option<Appearance>) -> Result<Self> {
        let suited = if terminal == Some(Appearance::Light) { "light" } else { "dark" };
        let name = if name.trim().eq_ignore_ascii_case(AUTO) { suited } else { name };
        let mut colors = HashMap::new();
        let mut appearance = Appearance::Dark;
        let mut blends_in = true;
        for (depth, layer) in FILES.layers(paths, name)?.iter().enumerate() {
            let file: File = layer.parse()?;
            // Someone who chooses a background wants to see it.
            let sets_base = file.colors.keys().any(|role| BASE_ROLES.contains(&role.get_ref().as_str()));
            blends_in = file.blends_in.unwrap_or(blends_in && !sets_base);
            if let Some(word) = file.appearance {
                appearance = match word.get_ref().to_lowercase().as_str() {
                    "dark" => Appearance::Dark,
                    "light" => Appearance::Light,
                    _ => return Err(layer.error(word.span(), "appearance: expected dark or light")),
                };
            }
            for (role, text) in file.colors {
                let fail = |message: String| layer.error(role.span(), format!("colors.{role}: {message}"));
                let color = parse_color(&text)
                    .ok_or_else(|| fail(format!("{text:?} is not #rrggbb, a colour's name or 0 to 255")))?;
                // The lowest layer is the default theme, which has every role.
                if depth > 0 && !colors.contains_key(role.get_ref()) {
                    return Err(fail("unknown role".into()));
                }
                colors.insert(role.get_ref().clone(), color);
            }
        }
        if env.get("NO_COLOR").is_some_and(|value| !value.is_empty()) {
            colors.clear();
        } else if blends_in && terminal.unwrap_or(Appearance::Dark) == appearance {
            colors.retain(|role, _| !BASE_ROLES.contains(&role.as_str()));
        }
        Ok(Self::from_colors(&colors))
    }

    pub fn accent_of(&self, mode: Mode) -> Style {
        match mode {
            Mode::Code => self.accent,
            Mode::Researcher => self.researcher,
            Mode::Plan => self.plan,
            Mode::Objective => self.objective,
        }
    }

    /// Where a role has no colour, an attribute stands in for it.
    fn from_colors(colors: &HashMap<String, Color>) -> Self {
        let plain = Style::new();
        let color = |role: &str| colors.get(role).copied().filter(|color| *color != Color::Reset);
        let fg = |role, otherwise| color(role).map_or(otherwise, |color| plain.fg(color));
        let bg = |role, otherwise| color(role).map_or(otherwise, |color| plain.bg(color));
        Self {
            base: fg("text", plain).patch(bg("background", plain)),
            muted: fg("muted", plain.dim()),
            border: fg("border", plain.dim()),
            accent: fg("accent", plain.bold()),
            researcher: fg("researcher", plain.bold()),
            plan: fg("plan", plain.bold()),
            objective: fg("objective", plain.bold()),
            selection: bg("selection", plain.reversed()),
            surface: bg("surface", plain),
            working: fg("working", plain),
            attention: fg("attention", plain.bold()),
            success: fg("success", plain),
            failure: fg("failure", plain.bold()),
            added: bg("added", plain),
            removed: bg("removed", plain),
            keyword: fg("keyword", plain),
            string: fg("string", plain),
            comment: fg("comment", plain.dim()),
            number: fg("number", plain),
            function: fg("function", plain),
            type_name: fg("type", plain),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contrast(one: Option<Color>, other: Option<Color>) -> f64 {
        let luminance = |color| {
            let Some(Color::Rgb(r, g, b)) = color else { panic!("{color:?}") };
            let linear = |value: u8| ((f64::from(value) / 255.0 + 0.055) / 1.055).powf(2.4);
            0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05
        };
        (luminance(one) / luminance(other)).max(luminance(other) / luminance(one))
    }

    #[test]
    fn our_own_themes_are_legible() {
        let empty = tempfile::tempdir().unwrap();
        let paths = Paths::new(empty.path().into(), empty.path().into());
        for (name, opposite, least) in [
            ("dark", Appearance::Light, 4.5),
            ("light", Appearance::Dark, 4.5),
            ("high-contrast", Appearance::Dark, 7.0),
        ] {
            let it = Theme::load(&paths, name, &Env::new(), Some(opposite)).unwrap();
            for style in [it.base, it.muted, it.accent, it.working, it.attention, it.success, it.failure, it.comment] {
                assert!(contrast(style.fg, it.base.bg) >= least, "{name}: {style:?}");
            }
        }
    }

    #[test]
    fn colours_are_read_in_their_usual_forms() {
        let forms = ["#FF8800", "#f80", "Bright Red", "208", "default", "#12", "mauve"].map(parse_color);
        let orange = Some(Color::Rgb(255, 136, 0));
        assert_eq!(
            forms,
            [orange, orange, Some(Color::LightRed), Some(Color::Indexed(208)), Some(Color::Reset), None, None]
        );
    }
}
