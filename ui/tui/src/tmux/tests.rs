//! From the text of a tmux config to the keymap that the screen then loads.

use super::*;
use crate::look::keymap::{Context, Keymap};

struct Home {
    folder: tempfile::TempDir,
    paths: Paths,
    env: Env,
}

impl Home {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let paths = Paths::new(folder.path().into(), folder.path().into());
        let env = [("HOME".to_owned(), folder.path().display().to_string()), ("TOKEN".into(), "secret".into())];
        Self { folder, paths, env: env.into_iter().collect() }
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    /// Gives the report.
    fn import(&self, config: &str) -> String {
        self.write(".tmux.conf", config);
        let import = Import::plan(&self.paths, &self.env, None).unwrap();
        let report = import.report.clone();
        import.save(&self.paths, &self.env).unwrap();
        report
    }

    fn action(&self, context: Context, key: &str) -> String {
        let keymap = Keymap::load(&self.paths, "tmux").unwrap();
        let found = keymap.bindings(context).iter().find(|binding| binding.keys == [key.parse().unwrap()]);
        found.map_or(String::new(), |binding| format!("{} {}", binding.action.name, binding.words).trim().into())
    }
}

#[test]
fn a_binding_becomes_the_action_that_does_the_same() {
    use Context::{AfterPrefix, Copy, Global, Terminal};
    let vim = "is_vim='ps | grep vim'\nbind -n C-h if \"$is_vim\" { send C-h } { selectp -L }";
    let cases = [
        ("bind | split-window -hc '#{pane_current_path}'", AfterPrefix, "|", "split-right"),
        ("bind-k -r -N 'a note' - sp", AfterPrefix, "-", "split-down"),
        (r"bind \; last", AfterPrefix, ";", "last-layout"),
        (r"bind R source ~/.tmux.conf \; display done", AfterPrefix, "R", "reload"),
        ("bind BSpace confirm -p sure? kill-window", AfterPrefix, "backspace", "close-layout"),
        ("bind b 'select-window -t :-'", AfterPrefix, "b", "previous-layout"),
        ("bind b command-prompt -I '#W' { rename-window '%%' }", AfterPrefix, "b", "rename"),
        ("bind g popup -E -w 80% \"lazygit $TOKEN\"", AfterPrefix, "g", "popup lazygit $TOKEN"),
        ("bind b neww less 'My File'", AfterPrefix, "b", "shell less \"My File\""),
        ("bind b run 'tmux next'", AfterPrefix, "b", ""),
        ("bind b next\nbind b clock-mode", AfterPrefix, "b", ""),
        ("bind b next\nunbind b", AfterPrefix, "b", ""),
        ("unbind %", AfterPrefix, "%", ""),
        ("unbind m", AfterPrefix, "m", "chat"),
        ("%if 0\nbind b next\n%endif", AfterPrefix, "b", ""),
        ("bind -n M-3 selectw -t 3", Terminal, "alt+3", "layout-number"),
        ("bind -n M-3 selectw -t 4", Terminal, "alt+3", ""),
        ("bind -Troot S-Left prev", Global, "shift+left", "previous-layout"),
        ("bind -n b next", Terminal, "b", ""),
        (vim, Terminal, "ctrl+h", "navigate-left"),
        ("bind -T copy-mode-vi C-v send -X rectangle-toggle", Copy, "ctrl+v", "select-block"),
        ("bind -t vi-copy Y copy-selection", Copy, "Y", "copy"),
        ("bind -T copy-mode Y send -X cancel\nsetw -g mode-keys vi", Copy, "Y", ""),
    ];
    for (config, context, key, action) in cases {
        let home = Home::new();
        home.import(config);
        assert_eq!(home.action(context, key), action, "{config}");
    }
}

#[test]
fn what_the_person_has_set_stays_with_its_comments() {
    let home = Home::new();
    home.write("config.toml", "# mine\nMouse = true\n\n[notify]\nterminal = false\n");
    home.write("keymaps/Tmux.toml", "# keys\nPrefix = 'C-x'\n[After-Prefix]\nSplit_Right = 'v' # vim\n'!make' = 'b'\n");
    let report =
        home.import("set -g prefix C-a; set mouse off; set -s esc 25\nbind b next\nbind | sp -h\nbind B run make");
    assert!(report.contains("6 commands: 3 to take, 0 that would change nothing, 3 not taken"), "{report}");
    assert_eq!(home.read("config.toml"), "# mine\nMouse = true\nescape_ms = 50\n\n[notify]\nterminal = false\n");
    assert_eq!(
        home.read("keymaps/Tmux.toml"),
        "# keys\nPrefix = 'C-x'\n[After-Prefix]\nSplit_Right = [\"v\", \"|\"] # vim\n'!make' = [\"b\", \"B\"]\n"
    );
}

#[test]
fn the_keymap_in_use_gets_the_keys_however_its_file_was_saved() {
    let home = Home::new();
    home.write("config.toml", "\u{feff}keymap = 'Vim'\r\n");
    home.write("keymaps/vim.toml", "\u{feff}# mine\r\nafter_prefix = { zoom = 'Z' }\r\n");
    home.import("bind | sp -h; set -g prefix C-a; set -g mouse off");
    let keymap = Keymap::load(&home.paths, "vim").unwrap();
    assert_eq!(keymap.hint("split-right", &[]).as_deref(), Some("^A |"));
    assert_eq!(keymap.hint("zoom", &[]).as_deref(), Some("^A Z"));
    assert!(home.read("keymaps/vim.toml").contains("# mine"));
    assert!(!ClientConfig::load(&home.paths).unwrap().mouse);
}

#[test]
fn sourced_files_are_read_once_each() {
    let home = Home::new();
    home.write("parts/a.conf", "bind b next\nsource ~/.tmux.conf\nclock-mode");
    home.write(".config/tmux/tmux.conf", "bind B prev");
    let report = home.import("source ~/parts/*.conf\nsource -q gone\nsource gone\nsource parts");
    assert!(report.contains("5 commands: 2 to take"), "{report}");
    assert!(report.contains("a.conf:3    clock-mode") && report.contains("not a regular file"), "{report}");
}

#[test]
fn any_text_gives_a_keymap_that_loads_and_leaves_nothing_to_take_again() {
    let starts = ["bind", "bind -n", "bind -T copy-mode-vi", "unbind", "set -g prefix", "set prefix2", "%if", "X=$X"];
    let keys = ["g", "e", "C-b", "M--", "'+'", "'^'", "%", "'\"'", "BTab", "\\u00a0", "é", "S-1", "v", "C-@", "c"];
    let commands = ["sp -h", "next", "neww 'a b'", "run A", "run a", "send -X cancel", "popup", "send-prefix", ""];
    let noise = ["'", "\"", "\\", "{", "}", ";", "\\;", "#", "$", "${", "~", "%", "\r", "\n", "\\\n", "漢", "-", " "];
    for seed in 0..150 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut config = String::new();
        for _ in 0..20 {
            for words in [&starts[..if seed % 3 == 0 { 8 } else { 6 }], &keys, &commands] {
                config.extend([words[rng.usize(..words.len())], " "]);
                while rng.u64(..30) < seed % 4 * 4 {
                    config += noise[rng.usize(..noise.len())];
                }
            }
            config.push('\n');
        }
        let home = Home::new();
        home.import(&config);
        let again = Import::plan(&home.paths, &home.env, None).unwrap_or_else(|error| panic!("{error:#}: {config}"));
        assert_eq!(again.taken_lines, 0, "seed {seed}: {config}\n{}", again.report);
    }
}
