//! Real prompts, servers and test runners under both kinds of agent. `tests/tools/real-programs` installs them, and runs
//! this as root and as an ordinary user.

use std::net::{TcpListener, TcpStream};
use std::process::Child;

use super::pauses::{Agent, Trial, trials};
use crate::harness::*;

/// Gives each trial a project that has the packages, with `test` as its test script.
fn projects(test: &str) -> impl Iterator<Item = Trial> {
    let programs = std::env::var("WS_TEST_PROGRAMS").unwrap();
    trials().map(move |mut trial| {
        let world = &mut trial.world;
        world.set("PATH", format!("{programs}/bin:{}", world.env["PATH"]));
        world.set("npm_config_update_notifier", "false");
        world.sh(&format!("cp -r {programs}/node_modules ."));
        world.write("package.json", json!({"name": "shop", "scripts": {"test": test, "dev": "vite"}}).to_string());
        world.write("check", "#!/bin/sh\nnpm test");
        world.write(".gitignore", "node_modules");
        world.sh("chmod +x check");
        world.init_git();
        trial
    })
}

fn write_test(world: &World, expected: u32) {
    world.write("sum.test.js", format!("test('sum', () => expect(1 + 1).toBe({expected}))"));
}

#[test]
#[ignore = "needs tests/tools/real-programs"]
fn vitest_ends_with_the_status_of_its_tests() {
    for trial in projects("vitest --globals") {
        for command in ["npm test", "./check"] {
            assert_eq!(trial.start(command).ends_unasked()["exit_code"], 1, "{command}, with no tests");
        }
        for (expected, status, summary) in [(2, 0, "Tests  1 passed (1)"), (3, 1, "Tests  1 failed (1)")] {
            write_test(&trial.world, expected);
            for command in ["npm test", "set -o pipefail; ./check 2>&1 | tail -40", "./check"] {
                let run = trial.start(command);
                assert_eq!(run.ends_unasked()["exit_code"], status, "{command}");
                let told = run.told();
                println!("$ {command}\n{told}");
                assert_has(&told, summary);
                assert_eq!(told.matches("Test Files").count(), 1);
            }
        }
        let wanted = trial.start("npx vitest --globals --watch");
        assert_eq!(wanted.shows("press q to quit").only_runs().press("q").exit_code(), 1);
    }
}

#[test]
#[ignore = "needs tests/tools/real-programs"]
fn jest_ends_also_where_the_script_watches() {
    for trial in projects("jest --watch") {
        write_test(&trial.world, 3);
        let once = trial.start("npx jest");
        assert_eq!(once.ends_unasked()["exit_code"], 1);
        for command in ["npm test", "./check"] {
            let run = trial.start(command);
            assert_ne!(run.ends_unasked()["exit_code"], 0);
            let told = run.told();
            println!("$ {command}\n{told}");
            assert_has(&told, "1 failed, 1 total");
            assert_has(&told, "--watchAll=false");
        }
        assert_eq!(trial.start("npx jest --watchAll").shows("Watch Usage").only_runs().press("q").exit_code(), 0);
    }
}

#[test]
#[ignore = "needs tests/tools/real-programs"]
fn vite_just_runs_and_takes_its_keys() {
    for trial in projects("true") {
        let run = trial.start("npm run dev");
        run.shows("to show help").only_runs().enter("h").shows("Shortcuts").only_runs();
        assert_eq!(run.enter("c").only_runs().enter("q").exit_code(), 0);
        assert_has(run.told(), "Local:");
    }
}

#[test]
#[ignore = "needs tests/tools/real-programs"]
fn npm_init_and_menus_ask() {
    for trial in projects("true") {
        let init = trial.start("mkdir fresh; cd fresh; npm init");
        init.asks("package name:").enter("cart");
        for field in
            ["version:", "description:", "entry point:", "test command:", "git repository:", "keywords:", "author:"]
        {
            init.asks(field).enter("");
        }
        init.asks("license:").enter("").asks("type:").enter("").asks("Is this OK?").enter("yes");
        assert_eq!(init.exit_code(), 0);
        assert_has(trial.world.read("fresh/package.json"), r#""name": "cart""#);
        println!("{}", init.told());
        assert_eq!(init.told().matches("package name:").count(), 1);

        let inquirer = "import { select } from '@inquirer/prompts'
            console.log('picked', await select({ message: 'Fruit', choices: ['apple', 'pear'] }))";
        let clack = "import { select } from '@clack/prompts'
            console.log('picked', await select({ message: 'Fruit', options: [{ value: 'apple' }, { value: 'pear' }] }))";
        for script in [inquirer, clack] {
            trial.world.write("menu.mjs", script);
            let menu = trial.start("node menu.mjs");
            menu.asks("pear").press("\x1b[B").asks("pear").enter("").shows("picked pear");
            println!("{}", menu.told());
        }
    }
}

#[test]
#[ignore = "needs tests/tools/real-programs"]
fn git_add_and_a_python_repl_ask() {
    for trial in trials() {
        let world = &trial.world;
        world.init_git();
        world.sh("echo one > a; git add a; git commit -qm one; echo two >> a");
        assert_eq!(trial.start("git add -p").asks("Stage this hunk").enter("y").exit_code(), 0);
        assert_has(world.sh("git diff --cached"), "+two");

        let repl = trial.start("python3 -q");
        repl.asks(">>>").enter("6 * 7").asks("42").enter("exit()");
        assert_eq!(repl.exit_code(), 0);
        if trial.agent == Agent::Outside {
            assert_has(repl.told(), ">>> 6 * 7\n42\n>>> exit()\n");
        }
    }
}

struct Sshd(Child);

impl Drop for Sshd {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
#[ignore = "needs tests/tools/real-programs"]
fn ssh_asks_and_then_just_runs() {
    for trial in trials() {
        let world = &trial.world;
        world.configure("environment = 'host'");
        world.sh("ssh-keygen -qt ed25519 -N '' -f host; ssh-keygen -qt ed25519 -N dummy-phrase -f key");
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let folder = world.project.display();
        let settings = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\n\
             AuthorizedKeysFile {folder}/key.pub {folder}/host.pub\nStrictModes no\nPidFile none"
        );
        world.write("sshd_config", settings);
        let _sshd = Sshd(world.program("/usr/sbin/sshd", &["-D", "-f", "sshd_config"]).spawn().unwrap());
        until("sshd to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        let ssh = format!("ssh -F none -o UserKnownHostsFile=known -o IdentitiesOnly=yes -p {port} 127.0.0.1");

        let first = trial.start(&format!("{ssh} -i key echo 'arrived-$((1 + 1))'"));
        first.asks("(yes/no").enter("yes").asks("passphrase").enter("dummy-phrase").shows("arrived-2");
        for option in ["-T", "-t"] {
            let working = trial.start(&format!("{ssh} -i host {option} 'echo building; sleep 3; exit 5'"));
            assert_eq!(working.ends_unasked()["exit_code"], 5);
        }
        let asking = trial.start(&format!("{ssh} -i host -t 'printf name:; read name; echo hello $name'"));
        asking.asks("name:").enter("ada").shows("hello ada");
    }
}

#[test]
#[ignore = "needs tests/tools/real-programs"]
fn sudo_asks_and_then_just_runs() {
    for trial in trials() {
        trial.world.configure("environment = 'host'");
        let run = trial.start("sudo sh -c 'echo working; sleep 3; printf \"Go on? \"; read word; echo $word $(id -u)'");
        if !rustix::process::geteuid().is_root() {
            run.asks("password for").enter("dummy-password");
        }
        run.asks("Go on?").enter("yes").shows("yes 0");

        // This one is allowed without a password.
        assert_eq!(trial.start("echo working; sudo sleep 3").ends_unasked()["exit_code"], 0);
    }
}
