//! Work that a power cut has left half done: a git job with the files that it set aside, and a rollback's plan.

use super::packing::*;
use crate::git_jobs::{CHECKOUT, UNMERGED, half_merged};
use crate::harness::*;

const FILES_TO_ROLL_BACK: usize = 200;

#[test]
#[ignore = "writes a sample into WS_SAMPLE"]
fn write_a_sample_of_a_merge() {
    let (model, world, merge) = half_merged();
    world.reboot();
    merge.wait_with_output().unwrap();
    world.sh("rm .git/hooks/*; git config --unset filter.slow.smudge");
    pack(&world, "merge", "project state", json!({"addresses": [model.url]}));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "the stored job runs git under bubblewrap")]
fn the_sample_of_half_a_merge_is_taken_back_and_can_be_merged_again() {
    let model = Model::running();
    let world = World::new();
    world.init_git();
    world.sh("rm -r .git");
    unpack(&world, "merge", &[&model.url]);
    assert_eq!(world.read("a"), "new\n");

    until("the report", || world.ws(&["export", "s1"]).contains("is taken back"));
    assert_eq!(world.sh(CHECKOUT), UNMERGED);
    world.ws(&["review", "s1", "--merge"]);
    assert_eq!(world.sh("cat a slow"), "new\nnew");
}

#[test]
#[ignore = "writes a sample into WS_SAMPLE"]
fn write_a_sample_of_a_rollback() {
    let (model, world) = World::repository();
    for number in 0..FILES_TO_ROLL_BACK {
        world.write(format!("f{number:03}"), "good");
    }
    world.ws(&["run", "sed -i s/good/BAD/ f*"]);
    let server = world.server_pid();
    let mut client = world.spawn(&["send", "s1", "/rollback"]);
    let began = std::time::Instant::now();
    while world.read("f000") != "good" {
        assert!(began.elapsed() < patience(), "the rollback never began");
    }
    signal(server, rustix::process::Signal::STOP);
    client.kill().and_then(|()| client.wait()).unwrap();
    world.reboot();
    assert_eq!(world.read(format!("f{}", FILES_TO_ROLL_BACK - 1)), "BAD", "the rollback was too quick; try again");
    world.sh("rm .git/hooks/*");
    pack(&world, "rollback", "project state", json!({"addresses": [model.url]}));
}

#[test]
fn the_sample_of_half_a_rollback_is_finished() {
    let model = Model::running();
    let world = World::new();
    unpack(&world, "rollback", &[&model.url]);
    // The files now belong to whoever runs this, and a step passes over a file whose owner has changed.
    let plan = world.sh("find ../state/changes -path '*/unfinished/*'");
    let [user, group] = ["id -u", "id -g"].map(|line| world.sh(line).parse::<u32>().unwrap());
    edit_json(&world, &plan, |rollback| {
        for step in rollback["plan"]["steps"].as_array_mut().unwrap() {
            for side in ["from", "to"] {
                step[side]["user"] = user.into();
                step[side]["group"] = group.into();
            }
        }
    });
    let good_files = || world.sh("grep -l good f*").lines().count();
    assert!(good_files() < FILES_TO_ROLL_BACK);

    until("the report", || world.ws(&["export", "s1"]).contains("Put back f000"));
    assert_eq!(good_files(), FILES_TO_ROLL_BACK);
}
