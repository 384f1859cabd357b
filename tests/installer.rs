//! `packaging/install.sh`, on releases that are served on loopback. `tests/tools/installations.py` tries real ones.

use std::io::Write;
use std::net::TcpListener;
use std::process::Output;

use crate::harness::*;

const PACKAGING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging");
const PLATFORMS: [&str; 4] =
    ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu", "x86_64-apple-darwin", "aarch64-apple-darwin"];

#[derive(Clone, Copy, PartialEq)]
enum Archives {
    Whole,
    /// Half of the length that was promised.
    CutShort,
    /// Half, with no length promised, so that only the checksum tells.
    CutUnnoticed,
}

/// Serves the world's folder `release`, and gives its URL.
fn serve(world: &World, archives: Archives) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let folder = world.root.join("release");
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let visit = Visit::read(&stream).unwrap();
            let Ok(mut body) = std::fs::read(folder.join(&visit.path()[1..])) else {
                _ = write!(stream, "HTTP/1.1 404 Not Found\r\n\r\n");
                continue;
            };
            let mut length = format!("content-length: {}\r\n", body.len());
            if archives != Archives::Whole && visit.path().ends_with(".tar.gz") {
                body.truncate(body.len() / 2);
            }
            if archives == Archives::CutUnnoticed {
                length.clear();
            }
            _ = write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n{length}\r\n");
            _ = stream.write_all(&body);
        }
    });
    url
}

/// Makes `release` anew, with an archive of `program` for each platform that `uname` may name.
fn publish(world: &World, version: &str, program: &str, platforms: &[&str], url: &str) {
    world.sh("rm -rf ../release; mkdir ../release");
    for platform in platforms {
        world.sh(&format!(
            "cd ..; name=ws-{version}-{platform}; mkdir -p $name/bin $name/share/doc/ws
            ln -s '{program}' $name/bin/ws; echo page > $name/share/doc/ws/{version}.md
            tar -chf - $name | gzip -1 > release/$name.tar.gz; rm -r $name"
        ));
    }
    world.sh(&format!("'{PACKAGING}/finish' ../release {url}"));
}

/// The programs of these releases only say their version.
fn publish_small(world: &World, version: &str, url: &str) {
    world.write("../small", format!("#!/bin/sh\necho ws {version}\n"));
    world.sh("chmod +x ../small");
    publish(world, version, &format!("{}/small", world.root.display()), &PLATFORMS, url);
}

fn install(world: &World, arguments: &[&str]) -> Output {
    world.program("sh", &["../release/install.sh"]).args(arguments).output().unwrap()
}

/// A world that has version 1.0.0 installed, and 2.0.0 published.
fn world_with_an_update() -> World {
    let mut world = World::new();
    world.sh("mkdir ../scratch");
    world.set("TMPDIR", world.root.join("scratch"));
    publish_small(&world, "1.0.0", "");
    world.sh("sh ../release/install.sh");
    publish_small(&world, "2.0.0", "");
    world
}

#[track_caller]
fn assert_refused(world: &World, arguments: &[&str], cause: &str) {
    let output = install(world, arguments);
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    assert_has(String::from_utf8_lossy(&output.stderr), cause);
    assert_eq!(world.sh("~/.local/bin/ws"), "ws 1.0.0");
    let files = world.sh("cd ..; find home/.local scratch -type f | sort");
    assert_eq!(files, "home/.local/bin/ws\nhome/.local/share/doc/ws/1.0.0.md");
}

#[test]
fn a_terminal_and_a_turn_go_on_through_an_update() {
    let model = Model::replying([
        vec![shell("echo > started; until [ -e go ]; do sleep .05; done; echo first-$((6*7))")],
        vec![shell("echo second-$((6*7))")],
    ]);
    let world = World::with(&model);
    let url = serve(&world, Archives::Whole);
    let host = std::process::Command::new("rustc").args(["--print", "host-tuple"]).output().unwrap().stdout;
    publish(&world, ws_api::VERSION, env!("CARGO_BIN_EXE_ws"), &[str::from_utf8(&host).unwrap().trim()], &url);
    let piped = format!("curl -fsS {url}/install.sh | sh");
    assert_has(world.sh(&piped), &format!("Add {}/home/.local/bin to your PATH", world.root.display()));

    let terminal = world.sh("~/.local/bin/ws term new -- sh -c 'echo ready; read line; echo heard $line; read line'");
    let session = world.sh("~/.local/bin/ws new go");
    world.await_output(&terminal, "ready");
    world.await_file("started");
    let server = world.server_pid();
    let old_file = world.sh("ls -i ~/.local/bin");

    assert_has(world.sh(&piped), "ws server restart");
    assert_ne!(world.sh("ls -i ~/.local/bin"), old_file);
    assert_eq!(world.server_pid(), server);
    world.sh("~/.local/bin/ws server restart");
    assert_ne!(world.server_pid(), server);

    world.ws(&["term", "send", &terminal, "this", "--enter"]);
    world.await_output(&terminal, "heard this");
    world.write("go", "");
    assert_eq!(world.answer(&session), "Done.");
    assert_eq!(model.last().results(), ["first-42\n[exit 0]", "second-42\n[exit 0]"]);
}

#[test]
fn a_download_that_is_wrong_changes_nothing() {
    let world = world_with_an_update();
    assert_refused(&world, &["--from", &serve(&world, Archives::CutShort)], "tar.gz failed or was cut short");
    assert_refused(&world, &["--from", &serve(&world, Archives::CutUnnoticed)], "does not match its checksum");
    let url = serve(&world, Archives::Whole);
    assert_refused(&world, &["--from", &format!("{url}/elsewhere")], "elsewhere/SHA256SUMS failed");
    assert_refused(&world, &["--from", "."], "there is no SHA256SUMS in .");

    world.sh("for archive in ../release/*.tar.gz; do echo >> $archive; done");
    assert_refused(&world, &["--from", &url], "does not match its checksum");
    world.sh("cd ../release; cat SHA256SUMS SHA256SUMS > twice; mv twice SHA256SUMS");
    assert_refused(&world, &[], "more than one archive");
    world.write("../release/SHA256SUMS", "<html>Please sign in</html>");
    assert_refused(&world, &["--from", &url], "lists no archive for");

    world.write("../small", "#!/bin/sh\nexit 127\n");
    publish(&world, "2.0.0", &format!("{}/small", world.root.display()), &PLATFORMS, "");
    assert_refused(&world, &[], "does not start here");
}

#[test]
fn an_installer_that_is_cut_short_does_nothing() {
    let world = world_with_an_update();
    let script = world.read("../release/install.sh");
    let last_line = script.trim_end().rfind('\n').unwrap();
    for length in (0..last_line).step_by(499).chain(last_line..script.trim_end().len()) {
        world.write("../release/install.sh", &script[..length]);
        install(&world, &[]);
        assert_eq!(world.sh("~/.local/bin/ws"), "ws 1.0.0", "after {length} bytes");
    }
}

#[test]
fn each_platform_gets_its_archive_and_an_unknown_one_is_named() {
    let mut world = world_with_an_update();
    world.install("uname", "#!/bin/sh\nif [ $1 = -s ]; then echo ${MACHINE%/*}; else echo ${MACHINE#*/}; fi\n");
    world.install("sysctl", "#!/bin/sh\nexit 1\n");
    for (machine, cause) in [
        ("Linux/riscv64", "no release for Linux on riscv64"),
        ("FreeBSD/amd64", "no release for FreeBSD on amd64"),
        ("MINGW64_NT-10.0/x86_64", "run install.ps1"),
    ] {
        world.set("MACHINE", machine);
        assert_refused(&world, &[], cause);
    }
    world.sh("rm ../release/*.tar.gz");
    for (machine, platform) in ["Linux/x86_64", "Linux/aarch64", "Darwin/x86_64", "Darwin/arm64"].iter().zip(PLATFORMS)
    {
        world.set("MACHINE", machine);
        assert_refused(&world, &[], &format!("there is no ws-2.0.0-{platform}.tar.gz"));
    }
}

#[test]
fn an_update_takes_sums_as_windows_saves_them_and_leaves_no_old_page() {
    let world = world_with_an_update();
    let mut sums = String::new();
    for line in world.read("../release/SHA256SUMS").lines() {
        let (sum, name) = line.split_once("  ").unwrap();
        sums += &format!("{} *{name}\r\n\r\n", sum.to_uppercase());
    }
    world.write("../release/SHA256SUMS", sums);
    assert_has(world.sh("sh ../release/install.sh"), "Installed ws 2.0.0");
    assert_eq!(world.sh("ls ~/.local/share/doc/ws"), "2.0.0.md");
}

#[test]
fn a_prefix_may_have_any_name_and_another_program_called_ws_stays() {
    let world = world_with_an_update();
    assert!(install(&world, &["--prefix=~/my $tools/"]).status.success());
    assert_eq!(world.sh("~/'my $tools'/bin/ws"), "ws 2.0.0");

    world.write("other/bin/ws", "a web server");
    assert_refused(&world, &["--prefix", "other"], "other/bin/ws is another program");
    assert_eq!(world.read("other/bin/ws"), "a web server");
    assert_refused(&world, &["--prefix", "other/bin/ws"], "cannot write to");
    assert_refused(&world, &["--prefix"], "--prefix needs a value");
}
