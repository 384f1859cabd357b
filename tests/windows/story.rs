//! What a person does on Windows.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;

use libtest_mimic::Trial;

use crate::harness::{Model, Value, assert_has, assert_lacks, call, eventually, json, say, shell, until};
use crate::stand_ins::LINUX_HOST;
use crate::world::World;

/// These would be split, or run another program, if `cmd` read them as syntax.
const AWKWARD_WORDS: &[&str] = &["a b", "x&more", "(y)|z", "é漢"];

macro_rules! chapter {
    ($test:ident) => {
        Trial::test(stringify!($test), || {
            $test();
            Ok(())
        })
    };
}

pub fn chapters() -> Vec<Trial> {
    let is_wine = std::env::var_os("WINEPREFIX").is_some();
    let has_linux = std::env::var_os(LINUX_HOST).is_some();
    vec![
        chapter!(a_shell_is_typed_into_outlives_its_server_and_is_killed_with_its_children),
        chapter!(a_command_leaves_its_status_last_words_and_orphans_and_takes_ctrl_c),
        chapter!(a_cmd_file_is_found_by_its_name_and_gets_its_arguments_as_text),
        chapter!(the_own_agent_asks_runs_a_command_and_edits_a_file_which_is_rolled_back),
        chapter!(a_rule_allows_only_plain_words_and_what_windows_lacks_is_refused),
        chapter!(an_acp_agent_starts_through_a_cmd_file_and_outlives_the_server),
        chapter!(the_screen_draws_says_that_there_is_no_sandbox_and_takes_keys),
        chapter!(the_page_is_served),
        // Wine has no PowerShell, and cannot resize a console.
        chapter!(powershell_runs_the_agents_commands).with_ignored_flag(is_wine),
        chapter!(a_program_sees_its_terminal_resized).with_ignored_flag(is_wine),
        // Only under Wine is there a Linux at hand.
        chapter!(a_linux_host_is_reached_through_ssh_and_through_wsl).with_ignored_flag(!has_linux),
    ]
}

fn a_shell_is_typed_into_outlives_its_server_and_is_killed_with_its_children() {
    let world = World::new();
    world.install("sleeper");
    let shell = world.ws(&["term", "new"]);
    world.await_output(&shell, "project>");
    world.type_line(&shell, "set WORD=kept");
    world.type_line(&shell, "echo is-%WORD%");
    world.await_output(&shell, "is-kept");

    let server = || world.json(&["server", "status"])["pid"].to_string();
    let first = server();
    world.ws(&["server", "restart"]);
    let second = server();
    assert_ne!(first, second);
    assert!(world.run("taskkill", &["/f", "/pid", &second]).status.success());
    world.type_line(&shell, "echo still-%WORD%");
    world.await_output(&shell, "still-kept");
    assert_ne!(server(), second);

    world.type_line(&shell, "sleeper child grandchild");
    until("the family to start", || world.has_sleeper("child") && world.has_sleeper("grandchild"));
    world.ws(&["term", "kill", &shell]);
    assert!(!world.has_sleeper("child") && !world.has_sleeper("grandchild"));
    assert_eq!(world.await_exit(&shell)["signal"], 9);
    world.await_output(&shell, "is-kept");
}

fn a_command_leaves_its_status_last_words_and_orphans_and_takes_ctrl_c() {
    let world = World::new();
    world.install("sleeper");
    world.write("count.cmd", "@for /l %%n in (1,1,300) do @echo line %%n\r\n@exit 7\r\n");
    let counter = world.ws(&["term", "new", "--", r".\count"]);
    assert_eq!(world.await_exit(&counter)["exit_code"], 7);
    assert_has(world.ws(&["term", "screen", &counter]), "line 300");

    let parent = world.ws(&["term", "new", "--", "sleeper", "-", "orphan"]);
    assert_eq!(world.await_exit(&parent)["exit_code"], 0);
    until("the orphan to start", || world.has_sleeper("orphan"));
    world.ws(&["term", "kill", &parent]);
    assert!(!world.has_sleeper("orphan"));

    // Not in a shell, since Wine's `cmd` would end too.
    let sleeper = world.ws(&["term", "new", "--", "sleeper", "interrupted"]);
    until("the command to start", || world.has_sleeper("interrupted"));
    world.ws(&["term", "interrupt", &sleeper]);
    world.await_exit(&sleeper);
    assert!(!world.has_sleeper("interrupted"));
    assert_has(world.refusal(&["term", "new", "--", "missing"]), "missing: command not found");
}

fn a_cmd_file_is_found_by_its_name_and_gets_its_arguments_as_text() {
    let world = World::new();
    world.install("arguments");
    // As npm does, with a script for other systems beside it.
    world.write(world.bin.join("tool"), "#!/bin/sh\n");
    world.write(world.bin.join("tool.cmd"), "@\"%~dp0arguments.exe\" %*\r\n");
    let arguments_of = |program: &str, words: &[&str]| -> Value {
        let terminal = world.ws(&[&["term", "new", "--", program], words].concat());
        assert_eq!(world.await_exit(&terminal)["exit_code"], 0, "{}", world.ws(&["term", "screen", &terminal]));
        serde_json::from_str(&world.read("arguments.json")).unwrap()
    };
    assert_eq!(arguments_of("tool", AWKWARD_WORDS), json!(AWKWARD_WORDS));
    let words = ["", r#"say \"hi""#, r"C:\a b\", "%PATH%", "two\nlines"];
    assert_eq!(arguments_of("arguments", &words), json!(words));

    let refused = world.ws(&["term", "new", "--", "tool", "a\nmore"]);
    assert_eq!(world.await_exit(&refused)["exit_code"], 127);
    world.await_output(&refused, "ws: cannot start");
}

fn the_own_agent_asks_runs_a_command_and_edits_a_file_which_is_rolled_back() {
    let command = r#"echo "a & b"> made.txt & type src\price.txt"#;
    let edit = call("edit", json!({"path": "src/price.txt", "old": "3", "new": "4"}));
    let read = call("read", json!({"path": r"src\price.txt"}));
    let model = Model::replying([vec![shell(command)], vec![read], vec![edit], vec![say("Raised.")]]);
    let world = World::with(&model);
    world.write("src/price.txt", "price: 3\r\n");

    let session = world.ws(&["new", "raise the price"]);
    assert_eq!(world.await_rest(&session)["subject"], command);
    assert!(!world.has("made.txt"));
    assert_has(model.last().text(), "Commands run in cmd.exe");
    world.ws(&["approve", &session]);
    assert_eq!(world.await_rest(&session), Value::Null);
    assert_has(&model.last().results()[0], "price: 3");
    assert_eq!(world.read("made.txt").trim_end(), "\"a & b\"");
    assert_eq!(world.read("src/price.txt"), "price: 4\r\n");

    world.ws(&["send", &session, "/rollback"]);
    assert_eq!(world.read("src/price.txt"), "price: 3\r\n");
    assert!(!world.has("made.txt"));
}

fn a_rule_allows_only_plain_words_and_what_windows_lacks_is_refused() {
    let write = |path: &str| call("write", json!({"path": path, "content": "x"}));
    let calls = vec![
        shell("echo plain words"),
        // To a POSIX shell, this is one `echo`.
        shell("echo 'a & mkdir escaped'"),
        shell("MKDIR.exe denied"),
        write(r".VSCode\tasks.json"),
        write(".envrc."),
        write(".envrc::$DATA"),
    ];
    let model = Model::replying([calls]);
    let world = World::with(&model);
    world.configure("[rules]\nallow = ['echo *']\ndeny = ['mkdir denied']");
    world.ws(&["run", "go"]);
    let results = model.last().results();
    let wanted = ["plain words", "approval", "denies it", "approval", "Windows reserves", "Windows reserves"];
    assert_eq!(results.len(), wanted.len());
    for (result, wanted) in results.iter().zip(wanted) {
        assert_has(result, wanted);
    }
    assert_eq!(std::fs::read_dir(&world.project).unwrap().count(), 0);

    world.ws(&["run", "--mode", "researcher", "--permissions", "accept-all", "go"]);
    assert_has(&model.last().results()[0], "a read-only session runs no commands");
    assert_has(world.refusal(&["run", "--env", "sandbox", "go"]), "Windows has none");
    assert_has(world.refusal(&["server", "install"]), "not available on Windows");
    assert_has(String::from_utf8(world.run(&world.ws, &["doctor"]).stdout).unwrap(), "each command asks first");
}

fn an_acp_agent_starts_through_a_cmd_file_and_outlives_the_server() {
    let world = World::new();
    world.install("agent-main");
    world.write(world.bin.join("agent.cmd"), "@\"%~dp0agent-main.exe\" %*\r\n");
    world.configure(&format!("[agents.fake]\nacp = {}", json!([&["agent"], AWKWARD_WORDS].concat())));
    let session = world.ws(&["new", "--agent", "fake", "build it"]);
    assert_eq!(world.await_rest(&session)["subject"], "make");
    world.ws(&["server", "restart"]);
    world.ws(&["approve", &session]);
    until("its own command to get a terminal", || world.json(&["term", "ls"])[0].is_object());
    world.write("may-finish", "");
    assert_eq!(world.await_rest(&session), Value::Null);

    let shown = world.json(&["show", &session]);
    let answer = shown["agents"][0]["status"].as_str().unwrap();
    assert_has(answer, &json!(AWKWARD_WORDS).to_string());
    assert_has(answer, "GREETING=a & b");
    assert_eq!(world.await_exit("t1")["exit_code"], 3);
    world.await_output("t1", "made it myself");
}

fn the_screen_draws_says_that_there_is_no_sandbox_and_takes_keys() {
    let model = Model::replying([vec![say("Good-morning.")]]);
    let world = World::with(&model);
    // The window is a terminal of another server's.
    let desk = World::new();
    let line = format!("set WS_HOME={}& \"{}\" && exit 5", world.state.display(), world.ws.display());
    let window = desk.ws(&["term", "new"]);
    desk.await_output(&window, "project>");
    desk.type_line(&window, &line);
    desk.await_output(&window, "no sandbox");
    desk.ws(&["term", "send", &window, "héllo"]);
    desk.await_output(&window, "llo");
    desk.ws(&["term", "keys", &window, "enter"]);
    // Wine types the terminal's answers to the screen's queries before it.
    assert!(model.await_request(0).task().ends_with("héllo"));
    desk.await_output(&window, "Good-morning.");

    // Within a terminal of another `ws`, the prefix is Ctrl+].
    let press_after_prefix = |key: &str| desk.ws(&["term", "send", &window, &format!("\x1d{key}")]);
    press_after_prefix("c");
    until("a shell to open", || world.json(&["term", "ls"])[0].is_object());
    world.await_output("t1", ">");
    desk.await_output(&window, "typing");
    desk.type_line(&window, "echo in-%WS_TERMINAL%");
    world.await_output("t1", "in-t1");
    press_after_prefix("d");
    assert_eq!(desk.await_exit(&window)["exit_code"], 5);
    assert_eq!(world.json(&["term", "ls"])[0]["state"], "running");
}

fn the_page_is_served() {
    let world = World::new();
    let page = world.json(&["web", "--listen", "0"]);
    let address = page["listen"].as_str().unwrap();
    let get = |path: &str| {
        let mut stream = TcpStream::connect(address).unwrap();
        write!(stream, "GET {path} HTTP/1.1\r\nhost: {address}\r\nconnection: close\r\n\r\n").unwrap();
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply).unwrap();
        String::from_utf8_lossy(&reply).into_owned()
    };
    let index = get("/");
    assert_has(&index, "200 OK");
    let script = index.split('"').find(|part| part.ends_with(".js")).unwrap();
    assert_has(get(&format!("/{}", script.trim_start_matches(['.', '/']))), "200 OK");
    world.ws(&["server", "restart"]);
    until("the page to be back", || TcpStream::connect(address).is_ok());
    assert_has(get("/"), "200 OK");
}

fn powershell_runs_the_agents_commands() {
    let model = Model::replying([vec![shell("Write-Output \"it's $(6 * 7)\"\ncmd /c exit 7")]]);
    let mut world = World::with(&model);
    let folder = Path::new(&world.env["SYSTEMROOT"]).join(r"System32\WindowsPowerShell\v1.0");
    world.add_to_path(&folder);
    world.ws(&["run", "--permissions", "accept-all", "go"]);
    assert_has(model.last().text(), "Commands run in PowerShell");
    assert_has(&model.last().results()[0], "it's 42");
    assert_eq!(world.await_exit("t1")["exit_code"], 7);
}

fn a_program_sees_its_terminal_resized() {
    let world = World::new();
    let shell = world.ws(&["term", "new"]);
    world.await_output(&shell, "project>");
    world.ws(&["term", "resize", &shell, "137x31"]);
    eventually("the new width", || {
        world.type_line(&shell, "mode con");
        let screen = world.ws(&["term", "screen", &shell]);
        if screen.contains(" 137") { Ok(()) } else { Err(screen) }
    });
}

fn a_linux_host_is_reached_through_ssh_and_through_wsl() {
    let mut world = World::new();
    world.env.insert(LINUX_HOST.into(), std::env::var(LINUX_HOST).unwrap());
    world.install("ssh");
    world.install("wsl");
    let terminal = world.ws(&["--host", "box", "term", "new", "--", "sh", "-c", "uname; read word; echo got-$word"]);
    world.ws(&["--host", "box", "term", "wait", &terminal, "--text", "Linux"]);
    assert_has(world.read("ssh.txt"), "BatchMode=yes -- box");

    world.ws(&["--host", "wsl.Debian", "term", "send", &terminal, "through", "--enter"]);
    world.ws(&["--host", "wsl.Debian", "term", "wait", &terminal, "--text", "got-through"]);
    assert_eq!(world.read("wsl.txt"), "--distribution Debian --cd ~ --exec sh -c");
    assert_lacks(world.ws(&["term", "ls"]), "uname");
}
