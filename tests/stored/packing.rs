//! Packing a world's state as a sample, and unpacking it in another world, which has other folders and ports.

use crate::harness::*;

/// The samples of the formats that came with store 3.
const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/format-3");
/// These hold nothing that outlasts the server.
const LEFT_OUT: &str = "run server.* reserve program shell outside";

/// Every field of `old` is in `new`, unchanged.
pub fn assert_keeps(new: &Value, old: &Value, place: &str) {
    match old {
        Value::Object(fields) => {
            for (name, old) in fields {
                // The samples have a terminal's call in its `purpose`, where `ws ls` now has it as `item`.
                if name == "purpose" && new[name] == "tool" && old.is_object() {
                    let reply = new["item"].as_str().unwrap().split('.').next().unwrap();
                    assert_eq!(reply, old["tool"]["reply"], "{place}");
                } else {
                    assert_keeps(&new[name], old, &format!("{place}.{name}"));
                }
            }
        }
        Value::Array(items) => {
            assert_eq!(new.as_array().map(Vec::len), Some(items.len()), "{place}");
            items.iter().enumerate().for_each(|(at, old)| assert_keeps(&new[at], old, &format!("{place}[{at}]")));
        }
        _ => assert_eq!(new, old, "{place}"),
    }
}

/// The end of the names of a checkout's folders in the state folder.
pub fn fingerprint(checkout: &str) -> String {
    let fnv = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", checkout.bytes().fold(0xcbf2_9ce4_8422_2325, fnv))
}

/// Sessions name their folders, and those of a sample are long gone.
pub fn move_folders(world: &World, from: &str, to: &str) {
    let store = rusqlite::Connection::open(world.state.join("ws.db")).unwrap();
    let columns = [
        ("event", "body"),
        ("schedule", "body"),
        ("archive", "folder"),
        ("archive", "view"),
        ("archive_need", "checkout"),
        ("archive_task", "view"),
    ];
    for (table, column) in columns {
        if store.table_exists(None, table).unwrap() {
            store.execute(&format!("UPDATE {table} SET {column} = replace({column}, ?, ?)"), [from, to]).unwrap();
        }
    }
    store.execute_batch("UPDATE session SET checkpoint = NULL; VACUUM").unwrap();
}

/// What these command lines print, for [`assert_same_outputs`].
pub fn outputs(world: &World, lines: &[&str]) -> Value {
    lines.iter().map(|line| (*line, world.json(&Vec::from_iter(line.split(' '))))).collect()
}

pub fn assert_same_outputs(world: &World, outputs: &Value) {
    for (line, old) in outputs.as_object().unwrap() {
        assert!(old.as_array().is_none_or(|items| !items.is_empty()), "the sample has nothing for {line}");
        assert_keeps(&world.json(&Vec::from_iter(line.split(' '))), old, line);
    }
}

/// Packs `paths` into the folder in `WS_SAMPLE`. `notes` have what its test needs, and the `addresses` that it names.
pub fn pack(world: &World, name: &str, paths: &str, mut notes: Value) {
    if !world.processes("").is_empty() {
        world.ws(&["server", "stop"]);
        until("every process to end", || world.processes("").is_empty());
    }
    notes["root"] = json!(world.root);
    world.write("../notes.json", notes.to_string());
    world.sh(&format!("cd ../state; rm -rf {LEFT_OUT}; find . -type p -delete"));
    let git = world.sh("command -v git");
    let usual_places =
        [(&*world.env["PATH"], "/usr/bin:/bin"), (env!("CARGO_BIN_EXE_ws"), "/usr/bin/ws"), (&git, "/usr/bin/git")];
    replace_in_text_files(world, &usual_places);

    let sample = format!("{}/{name}.tar.gz", std::env::var("WS_SAMPLE").unwrap());
    world.sh(&format!("cd ..; tar --owner=0 --group=0 --numeric-owner -czf {sample} notes.json {paths}"));
    let contents = world.program("gzip", &["-dc", &sample]).output().unwrap().stdout;
    assert!(!String::from_utf8_lossy(&contents).contains(env!("CARGO_MANIFEST_DIR")), "{name} names this checkout");
}

/// Gives the notes. `addresses` are those that take the place of the sample's, in their order.
pub fn unpack(world: &World, name: &str, addresses: &[&str]) -> Value {
    world.sh(&format!("tar --no-same-owner -xpzf {FOLDER}/{name}.tar.gz -C .."));
    let notes = read_json(world, "../notes.json");
    let old_root = notes["root"].as_str().unwrap();
    let root = world.root.to_str().unwrap();
    if world.state.join("ws.db").exists() {
        move_folders(world, old_root, root);
    }

    // Some paths are stored as arrays of bytes.
    let [old_bytes, bytes] = [old_root, root].map(|root| json!(root.as_bytes()).to_string().replace(']', ","));
    let [old_name, name] = [old_root, root].map(|root| fingerprint(&format!("{root}/project")));
    let mut moves = vec![(old_root, root), (&old_bytes, &bytes), (&old_name, &name)];
    let old_addresses = notes["addresses"].as_array().unwrap().iter().map(|old| old.as_str().unwrap());
    moves.extend(old_addresses.zip(addresses.iter().copied()));
    replace_in_text_files(world, &moves);

    for entry in world.sh(&format!("find ../state -maxdepth 2 -name 'project-{old_name:.8}*'")).lines() {
        let renamed = entry.replace(&old_name, &name).replace(&old_name[..8], &name[..8]);
        std::fs::rename(world.project.join(entry), world.project.join(renamed)).unwrap();
    }
    for file in world.sh("find ../state -path '*/environments/*.json'").lines() {
        assert!(read_json(world, file)["HOME"].is_string());
        world.write(file, json!(world.env).to_string());
    }
    read_json(world, "../notes.json")
}

/// Each pair is an old text and a new one.
fn replace_in_text_files(world: &World, pairs: &[(&str, &str)]) {
    let names = "-name '*.json' -o -name '*.toml' -o -name .git -o -name gitdir -o -name alternates";
    for file in world.sh(&format!("find .. -type f '(' {names} ')'")).lines() {
        // In two steps, since one new address may be another's old one.
        let mut text = world.read(file);
        for (number, (old, _)) in pairs.iter().enumerate() {
            text = text.replace(old, &format!("\0{number}\0"));
        }
        for (number, (_, new)) in pairs.iter().enumerate() {
            text = text.replace(&format!("\0{number}\0"), new);
        }
        if text != world.read(file) {
            // A git job tells its own stale locks by their being newer than its files.
            let path = world.project.join(file);
            let modified = path.metadata().unwrap().modified().unwrap();
            world.write(file, text);
            std::fs::File::open(path).unwrap().set_modified(modified).unwrap();
        }
    }
}

fn read_json(world: &World, file: &str) -> Value {
    serde_json::from_str(&world.read(file)).unwrap()
}

/// For the times in a sample, which would otherwise make its test go differently as it ages.
pub fn edit_json(world: &World, file: &str, edit: impl FnOnce(&mut Value)) {
    let mut value = read_json(world, file);
    edit(&mut value);
    world.write(file, value.to_string());
}
