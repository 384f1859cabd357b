//! The files that people write: as they really save them, and past every limit.

use crate::harness::*;

/// Each with the command that reads it.
const FILES: &[(&str, &[&str])] = &[
    ("../state/config.toml", &["keys"]),
    ("../state/keymaps/tmux.toml", &["keys"]),
    ("../state/themes/dark.toml", &["keys"]),
    ("../state/agents/own.yaml", &["new", "--agent", "own"]),
    ("flow.yaml", &["workflow", "run", "flow.yaml"]),
];

#[test]
fn files_from_windows_with_other_letter_case_work_like_clean_ones() {
    let model = Model::new(Api::Chat, |request| vec![say(request.latest())]);
    let world = World::with(&model);
    let saved = |text: &str| format!("\u{feff}\r\n{}\r\n\r\n", text.replace('\n', "  \r\n\r\n"));
    world.write("../state/config.toml", saved(&format!("THEME = 'Mine'\n{}", world.read("../state/config.toml"))));
    world.write("../state/themes/Mine.TOML", saved("Extends = 'Light'\n[Colors]\nAccent = '#005F87'"));
    world.write("../state/keymaps/tmux.toml", saved("[After_Prefix]\nDetach = 'Ctrl+Q'"));
    world.write("../state/agents/Own.YML", saved("Description: Mine\nPrompt: Be brief.\nTools: [Read]"));
    world.write(".agents/skills/tidy/SKILL.md", saved("---\nName: tidy\nDescription: Tidies\n---\nSweep."));
    world.write("flow.yaml", saved("Steps:\n  - ID: One\n    Agent: OWN\n    Prompt: '{{trigger.payload.Word}}'"));
    assert_has(world.ws(&["keys"]), "`^Q` | `/detach`");
    assert_has(world.ws(&["skill"]), "Tidies");
    assert_eq!(world.ws(&["workflow", "run", "flow.yaml", "--input", "word=hello"]), "hello");
    assert_eq!(model.last().tools(), ["read"]);
}

#[test]
fn files_past_a_limit_are_refused_under_a_memory_cap() {
    let world = World::with(&Model::obeying());
    let capped = |arguments: &[&str]| {
        let script = [&["-c", "ulimit -d 400000; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_ws")], arguments].concat();
        world.program("sh", &script).output().unwrap()
    };
    let pid = capped(&["server", "restart", "--json"]).stdout;
    let laughs: String =
        (1..40).map(|level| format!("k{level}: &k{level} [{}]\n", format!("*k{}, ", level - 1).repeat(9))).collect();
    for (name, command) in FILES {
        let is_toml = name.ends_with("toml");
        let start = if is_toml { "a = " } else { "steps: " };
        let texts = [
            format!("{start}{}", "[".repeat(500_000)),
            format!("{start}{}", if is_toml { "{a=" } else { "{a: " }.repeat(200_000)),
            if is_toml { format!("{}a = 1", "a.".repeat(400_000)) } else { format!("k0: &k0 laugh\n{laughs}") },
        ];
        let before = world.read(name);
        for text in texts.into_iter().map(Some).chain([None]) {
            world.write(name, text.as_deref().unwrap_or_default());
            let huge = std::fs::File::options().write(true).open(world.project.join(name)).unwrap();
            if text.is_none() {
                huge.set_len(8 << 30).unwrap();
            }
            let output = capped(command);
            assert_eq!(output.status.code(), Some(1), "{name}: {output:?}");
            assert!(output.stderr.len() < 2000, "{name}");
            assert_has(String::from_utf8_lossy(&output.stderr), name.rsplit('/').next().unwrap());
        }
        world.write(name, before);
    }
    assert_eq!(capped(&["server", "status", "--json"]).stdout, pid);
}

#[test]
fn data_too_deep_to_read_back_is_never_stored() {
    let deep = (0..122).fold(json!(1), |inner, _| json!([inner]));
    let item = json!({"type": "response.output_item.done", "item": {"type": "reasoning", "extra": deep}});
    // Reasoning that nothing follows is dropped.
    let text = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]});
    let message = json!({"type": "response.output_item.done", "item": text});
    let world = World::with(&Model::replying_on(
        Api::Responses,
        [vec![Step::Raw(item), Step::Raw(message), Step::Raw(json!({"type": "response.completed"}))]],
    ));
    assert_has(world.refusal(&["run", "go"]), "nested over 110 levels deep");
    let steps =
        (0..30).fold("{id: z, check: x}".to_owned(), |inner, level| format!("{{id: a{level}, steps: [{inner}]}}"));
    world.write("flow.yaml", format!("steps: [{steps}]"));
    assert_has(world.refusal(&["workflow", "run", "flow.yaml"]), "nested over 110 levels deep");
    world.ws(&["server", "restart"]);
    assert_eq!(world.json(&["export", "s1"])["name"], "go");
}
