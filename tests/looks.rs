//! Keymaps and themes.

use vt100::Color;

use crate::harness::*;

#[test]
fn each_built_in_keymap_has_its_own_prefix_and_splits() {
    for (keymap, prefix, split, hint) in [
        ("vim", "\x02", "v", "^B v split"),
        ("emacs", "\x18", "3", "^X 3 split"),
        ("screen", "\x01", "|", "^A | split"),
    ] {
        let world = World::new();
        world.configure(&format!("keymap = \"{keymap}\""));
        let mut window = world.open(100, 30);
        window.press(prefix).press("c").sees(hint).press(prefix).press(split).sees("t2 sh").press(prefix).press("d");
        assert_eq!(window.exit_code(), 0, "{keymap}");
    }
}

#[test]
fn a_users_keymap_is_laid_over_the_default_and_reloads() {
    let world = World::new();
    let file = world.state.join("keymaps/tmux.toml");
    let window = world.open(160, 30);
    world.write(&file, "\u{feff}Prefix = \"Ctrl+A\"\r\n\r\n[Terminal]\r\nSplit_Right = [\"alt+s\"]\r\n");
    until("the file to be noticed", || window.press("\x0c").text().contains("^A ? keys"));
    window.press("\x01c").sees("t1 sh").press("\x1bs").sees("t2 sh");

    world.write(&file, "[copy]\ntop = \"x\"\nbottom = \"x\"\n");
    window
        .press("\x01r")
        .sees("tmux.toml:3: bottom: x conflicts with x of top on line 2")
        .press("\x01?")
        .sees("Common keys, after ^A");
    assert_has(world.refusal(&["keys"]), "tmux.toml:3");
}

#[test]
fn the_palette_finds_a_command_by_a_few_letters() {
    let world = World::new();
    world
        .open(100, 30)
        .prefixed(":")
        .press("spdn")
        .sees_row(&["split-down", "Open a shell below", "^B \""])
        .enter("")
        .sees("t1 sh");
}

fn accent(window: &Window, color: Color) -> &Window {
    window
        .until(&format!("the accent {color:?}"), |screen| screen.cell(0, 1).is_some_and(|cell| cell.fgcolor() == color))
}

#[test]
fn the_theme_follows_the_terminals_background() {
    let mut world = World::new();
    world.set("COLORTERM", "truecolor");
    let window = world.open(80, 24);
    accent(&window, Color::Rgb(0x7f, 0xb0, 0xf0)).receives("\x1b]11;?").press("\x1b]11;rgb:ffff/ffff/ffff\x1b\\");
    accent(&window, Color::Rgb(0x1f, 0x5f, 0xc4));
    assert_eq!(window.cell("New session").bgcolor(), Color::Default);
}

#[test]
fn the_picker_previews_a_theme_and_keeps_it_only_when_told() {
    let mut world = World::new();
    world.set("COLORTERM", "truecolor");
    world.write(world.state.join("themes/Mine.toml"), "extends = \"nord\"\n[colors]\naccent = \"#010203\"\n");
    let window = world.open(80, 24);
    accent(window.enter("/theme").press("gruv"), Color::Rgb(0x83, 0xa5, 0x98));
    accent(window.press(ESC), Color::Rgb(0x7f, 0xb0, 0xf0));
    accent(window.enter("/theme").enter("mine").loses("Theme"), Color::Rgb(1, 2, 3));
    assert_eq!(window.cell("New session").bgcolor(), Color::Rgb(0x2e, 0x34, 0x40));
    assert_eq!(world.read(world.state.join("config.toml")), "theme = \"mine\"\n");

    window.enter("/theme sepia").sees("no theme is called \"sepia\"");
    world.write(world.state.join("themes/Mine.toml"), "[colors]\n\nacent = \"red\"\n");
    assert_has(world.refusal(&[]), "Mine.toml:3: colors.acent: unknown role");
}

#[test]
fn no_color_uses_none_and_the_terminal_theme_only_sixteen() {
    let mut world = World::with(&Model::replying([vec![
        say("`code`\n```rust\nfn x() {}\n```"),
        call("write", json!({"path": "a.rs", "content": "fn y() {}"})),
    ]]));
    world.ws(&["run", "go"]);
    let colors = |world: &World| {
        let window = world.open(140, 30);
        window.sees("Done.");
        let output = window.output();
        let sequences = output
            .split("\x1b[")
            .filter_map(|rest| rest.split_once('m').filter(|(codes, _)| !codes.contains(|c| !matches!(c, '0'..=';'))));
        sequences
            .flat_map(|(codes, _)| codes.split(';').filter_map(|code| code.parse::<u8>().ok()))
            .filter(|code| *code >= 30)
            .collect::<Vec<_>>()
    };
    world.configure("theme = \"terminal\"");
    let named = colors(&world);
    assert!(!named.is_empty() && !named.contains(&38) && !named.contains(&48), "{named:?}");
    world.set("NO_COLOR", "1");
    assert_eq!(colors(&world), [0; 0]);
}

#[test]
fn a_mistake_in_the_servers_part_of_the_config_is_shown_with_its_line() {
    let world = World::new();
    world.write(world.state.join("config.toml"), "mouse = true\npermissions = 'sometimes'\n");
    let window = world.open(200, 30);
    window.sees("config.toml:2: permissions");
    world.write(world.state.join("config.toml"), "mouse = true\n\nmode = 'dreaming'\n");
    window.enter("/reload").sees("config.toml:3: mode");
}
