//! Upgrades that put `ws` in another folder and delete the old one, as Homebrew, Nix and mise do.

use super::GEMINI;
use crate::harness::*;
use crate::outside::world;

/// Starts the server from an installation of its own, which stays while the test runs.
fn start_old_server(world: &World) {
    world.configure("idle_exit_seconds = 600");
    world.sh(&format!("mkdir ../v1; cp {} ../v1/ws; ../v1/ws new --name first", env!("CARGO_BIN_EXE_ws")));
}

#[test]
fn a_running_agent_keeps_its_shell_before_and_after_the_restart() {
    for agent in ["fake", "confined"] {
        let world = world();
        start_old_server(&world);
        let session = world.ws(&["new", "--agent", agent, "pid"]);
        let pid = world.answer(&session);
        let on_a_terminal = "run test -t 1 && echo ran";

        world.sh("rm -r ../v1");
        assert_eq!(world.ask(&session, on_a_terminal), r"status 0: 'ran\n'", "{agent}");
        assert_eq!(world.ws(&["run", "--agent", agent, on_a_terminal]), r"status 0: 'ran\n'", "a new {agent}");
        world.ws(&["server", "restart"]);
        assert_eq!(world.ask(&session, on_a_terminal), r"status 0: 'ran\n'", "{agent}");
        assert_eq!(world.ask(&session, "pid"), pid, "it is the same process");
        world.sh(&format!("cmp {} $WS_HOME/program/ws", env!("CARGO_BIN_EXE_ws")));
    }
}

#[test]
fn an_open_shell_still_brings_an_agent_to_the_rail() {
    let mut world = World::new();
    world.install("gemini", GEMINI);
    world.write("../home/.profile", format!("PATH={}; PS1='$ '", world.env["PATH"]));
    start_old_server(&world);
    let terminal = world.ws(&["term", "new"]);
    world.await_output(&terminal, "$");
    world.sh("rm -r ../v1");
    world.ws(&["term", "send", &terminal, "gemini", "--enter"]);
    world.await_output(&terminal, "task>");
}

#[test]
fn a_sandbox_keeps_the_stand_in_for_git() {
    let (_model, world) = World::repository();
    world.sh("git remote add origin ssh://git@example.test/project");
    start_old_server(&world);
    world.sh("rm -r ../v1");
    assert_has(world.ws(&["run", "git --version >/dev/null && command -v git"]), "/door/git/git\n[exit 0]");
}
