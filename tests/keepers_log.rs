//! What keepers write to the server's log.

use crate::harness::*;

/// Kills a command that ignores SIGTERM, and gives its terminal's id and the keepers' lines.
fn log_of_a_hard_kill(world: &World) -> (String, String) {
    let terminal = world.start(STUBBORN_FAMILY);
    world.kill_the_stubborn_family(&terminal);
    let log = world.read("../state/server.log");
    assert_lacks(&log, "stubborn");
    let lines: Vec<&str> = log.lines().filter(|line| line.contains(" keeper[")).collect();
    (terminal, lines.join("\n"))
}

#[test]
fn a_keeper_logs_only_a_kill_that_needed_sigkill() {
    let (terminal, lines) = log_of_a_hard_kill(&World::new());
    assert_eq!(lines.lines().count(), 1, "{lines}");
    assert_has(&lines, " WARN ");
    assert_has(&lines, &format!("terminal{{id={terminal}}}: processes did not end on SIGTERM"));
}

#[test]
fn a_keeper_logs_at_the_servers_level_whatever_its_commands_environment_says() {
    let mut world = World::new();
    world.set("WS_LOG", "Debug");
    world.ws(&["term", "kill", &world.start("sleep 600")]);
    world.set("WS_LOG", "error");
    let (terminal, lines) = log_of_a_hard_kill(&world);
    assert_has(&lines, &format!("terminal{{id={terminal}}}: started"));
}
