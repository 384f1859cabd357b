//! Stands between the parser and the terminal: catches rows as they scroll off, caps what could grow
//! without bound, and adds the few sequences that Alacritty lacks.

use alacritty_terminal::event::{Event, EventListener};
use alacritty_terminal::index::Line;
use alacritty_terminal::term::TermMode;
use alacritty_terminal::vte::ansi::{
    Attr, CharsetIndex, ClearMode, CursorShape, CursorStyle, Handler, Hyperlink, KeyboardModes,
    KeyboardModesApplyBehavior, LineClearMode, Mode, ModifyOtherKeys, NamedColor, NamedPrivateMode, PrivateMode, Rgb,
    StandardCharset, TabulationClearMode,
};

use super::grid::Grid;
use crate::style::xterm_rgb;

const MAX_TITLE_CHARS: usize = 256;
const MAX_LINK_BYTES: usize = 2048;
const MAX_KEYBOARD_DEPTH: usize = 64;

/// Hands calls to the terminal, after noting which rows they can change.
macro_rules! pass_on {
    ($note:ident: $($name:ident($($argument:ident: $type:ty),*);)*) => {
        $(fn $name(&mut self, $($argument: $type),*) {
            self.$note();
            self.term.$name($($argument),*)
        })*
    };
}

#[derive(Clone, Copy, PartialEq)]
enum Switch {
    On,
    Off,
}

/// Alacritty lacks these older ways to the alternate screen, and the mode that only saves the cursor.
const OLD_ALTERNATE_SCREEN: u16 = 47;
const ALTERNATE_SCREEN: u16 = 1047;
const SAVED_CURSOR: u16 = 1048;

impl Grid {
    fn touch_nothing(&self) {}

    fn reply(&self, text: String) {
        self.outbox.send_event(Event::PtyWrite(text));
    }

    /// Colours are most of what programs set, and are set here without a call.
    #[inline(always)]
    pub fn set_attribute(&mut self, attribute: Attr) {
        let pen = &mut self.term.grid_mut().cursor.template;
        match attribute {
            Attr::Foreground(color) => pen.fg = color,
            Attr::Background(color) => pen.bg = color,
            other => self.term.terminal_attribute(other),
        }
    }

    fn keyboard_depth(&mut self) -> &mut usize {
        if self.is_alternate() { &mut self.keyboard_depths.alternate } else { &mut self.keyboard_depths.main }
    }

    fn switch_mode(&mut self, mode: PrivateMode, switch: Switch) {
        match mode {
            PrivateMode::Unknown(OLD_ALTERNATE_SCREEN | ALTERNATE_SCREEN)
            | PrivateMode::Named(NamedPrivateMode::SwapScreenAndSetRestoreCursor) => match switch {
                Switch::On => self.enter_alternate_screen(),
                Switch::Off => self.leave_alternate_screen(),
            },
            PrivateMode::Unknown(SAVED_CURSOR) if switch == Switch::On => self.term.save_cursor_position(),
            PrivateMode::Unknown(SAVED_CURSOR) => self.term.restore_cursor_position(),
            PrivateMode::Named(NamedPrivateMode::SyncUpdate) => self.begins_update = switch == Switch::On,
            _ if switch == Switch::On => self.term.set_private_mode(mode),
            _ => self.term.unset_private_mode(mode),
        }
        if mode == NamedPrivateMode::ColumnMode.into() {
            self.touch_all();
            self.set_scrolling_region(1, None);
        }
    }
}

impl Handler for Grid {
    fn input(&mut self, character: char) {
        self.print(character);
    }

    fn put_tab(&mut self, count: u16) {
        // At the right margin xterm stays put, where Alacritty would wrap.
        if !self.term.grid().cursor.input_needs_wrap {
            self.touch_cursor_row();
            self.term.put_tab(count);
        }
    }

    fn linefeed(&mut self) {
        if self.prompts.due.is_some() {
            self.mark_prompt();
        }
        if self.term.grid().cursor.point.line.0 + 1 == self.region.end {
            self.touch_all();
            if self.region.start == 0 {
                self.keep(0..1);
            }
        }
        self.term.linefeed();
        if self.term.mode().contains(TermMode::LINE_FEED_NEW_LINE) {
            self.term.carriage_return();
        }
    }

    fn newline(&mut self) {
        self.linefeed();
    }

    fn scroll_up(&mut self, lines: usize) {
        self.touch_all();
        if self.region.start == 0 {
            self.keep(0..self.region.end.min(lines as i32));
        }
        self.term.scroll_up(lines);
    }

    fn clear_screen(&mut self, mode: ClearMode) {
        self.touch_all();
        match mode {
            ClearMode::All => {
                let used = (0..self.size.rows.into()).rfind(|row| !self.term.grid()[Line(*row)].is_clear());
                self.keep(0..used.map_or(0, |last| last + 1));
            }
            ClearMode::Saved => self.history.hide_so_far(),
            // Alacritty leaves the first row alone when the cursor is on the second.
            ClearMode::Above if self.term.grid().cursor.point.line == 1 => self.term.grid_mut().reset_region(..Line(1)),
            ClearMode::Above | ClearMode::Below => {}
        }
        self.term.clear_screen(mode);
    }

    fn reset_state(&mut self) {
        self.leave_alternate_screen();
        self.clear_screen(ClearMode::All);
        self.term.reset_state();
        self.term.set_title(None);
        self.forget_modes();
    }

    fn set_scrolling_region(&mut self, top: usize, bottom: Option<usize>) {
        let rows = usize::from(self.size.rows);
        let bottom = bottom.unwrap_or(rows).min(rows);
        if top < bottom {
            self.region = top as i32 - 1..bottom as i32;
            self.term.set_scrolling_region(top, Some(bottom));
        }
    }

    fn set_private_mode(&mut self, mode: PrivateMode) {
        self.switch_mode(mode, Switch::On);
    }

    fn unset_private_mode(&mut self, mode: PrivateMode) {
        self.switch_mode(mode, Switch::Off);
    }

    fn set_title(&mut self, title: Option<String>) {
        if let Some(report) = &mut self.report
            && let Some(title) = &title
            && report.hear(title)
        {
            return;
        }
        let printable = |title: String| title.chars().filter(|c| !c.is_control()).take(MAX_TITLE_CHARS).collect();
        self.term.set_title(title.map(printable));
    }

    fn set_hyperlink(&mut self, link: Option<Hyperlink>) {
        let is_sane = |link: &Hyperlink| link.uri.len() <= MAX_LINK_BYTES && !link.uri.contains(char::is_control);
        self.term.set_hyperlink(link.filter(is_sane).map(|link| Hyperlink { id: Some(String::new()), ..link }));
    }

    fn push_keyboard_mode(&mut self, mode: KeyboardModes) {
        if *self.keyboard_depth() == MAX_KEYBOARD_DEPTH {
            self.pop_keyboard_modes(1);
        }
        *self.keyboard_depth() += 1;
        self.term.push_keyboard_mode(mode);
    }

    fn pop_keyboard_modes(&mut self, count: u16) {
        *self.keyboard_depth() = self.keyboard_depth().saturating_sub(count.into());
        self.term.pop_keyboard_modes(count);
    }

    fn report_keyboard_mode(&mut self) {
        // Key releases are never sent, so a program must not count on them.
        self.reply(format!("\x1b[?{}u", (self.keyboard_modes() - KeyboardModes::REPORT_EVENT_TYPES).bits()));
    }

    fn set_modify_other_keys(&mut self, mode: ModifyOtherKeys) {
        self.other_keys = mode as u8;
    }

    fn report_modify_other_keys(&mut self) {
        self.reply(format!("\x1b[>4;{}m", self.other_keys));
    }

    fn dynamic_color_sequence(&mut self, prefix: String, index: usize, terminator: &str) {
        let [r, g, b] = match (self.term.colors()[index], u8::try_from(index)) {
            (Some(Rgb { r, g, b }), _) => [r, g, b],
            (None, Ok(index)) => xterm_rgb(index),
            (None, _) if index == NamedColor::Background as usize => self.palette.background,
            (None, _) => self.palette.foreground,
        };
        self.reply(format!("\x1b]{prefix};rgb:{r:02x}{r:02x}/{g:02x}{g:02x}/{b:02x}{b:02x}{terminator}"));
    }

    // `clipboard_load` is left out on purpose: no program reads the person's clipboard.
    pass_on! { touch_nothing:
        set_cursor_style(style: Option<CursorStyle>);
        set_cursor_shape(shape: CursorShape);
        goto(line: i32, column: usize);
        goto_line(line: i32);
        goto_col(column: usize);
        move_up(count: usize);
        move_down(count: usize);
        identify_terminal(intermediate: Option<char>);
        device_status(kind: usize);
        move_forward(count: usize);
        move_backward(count: usize);
        move_down_and_cr(count: usize);
        move_up_and_cr(count: usize);
        backspace();
        carriage_return();
        bell();
        set_horizontal_tabstop();
        move_backward_tabs(count: u16);
        move_forward_tabs(count: u16);
        save_cursor_position();
        restore_cursor_position();
        clear_tabs(mode: TabulationClearMode);
        set_tabs(interval: u16);
        terminal_attribute(attribute: Attr);
        set_mode(mode: Mode);
        unset_mode(mode: Mode);
        report_mode(mode: Mode);
        report_private_mode(mode: PrivateMode);
        set_keypad_application_mode();
        unset_keypad_application_mode();
        set_active_charset(index: CharsetIndex);
        configure_charset(index: CharsetIndex, charset: StandardCharset);
        set_color(index: usize, color: Rgb);
        reset_color(index: usize);
        clipboard_store(clipboard: u8, base64: &[u8]);
        push_title();
        pop_title();
        text_area_size_chars();
        set_keyboard_mode(mode: KeyboardModes, behaviour: KeyboardModesApplyBehavior);
    }

    pass_on! { touch_cursor_row:
        insert_blank(count: usize);
        erase_chars(count: usize);
        delete_chars(count: usize);
        clear_line(mode: LineClearMode);
    }

    pass_on! { touch_all:
        scroll_down(count: usize);
        insert_blank_lines(count: usize);
        delete_lines(count: usize);
        reverse_index();
        decaln();
    }
}
