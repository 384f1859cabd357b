//! The sandbox on Linux.

use std::collections::BTreeMap;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Access, Confinement};

pub fn arguments(confinement: &Confinement, cwd: &Path) -> Result<Vec<String>> {
    let text = |path: &Path| path.display().to_string();
    let mut words = vec![confinement.find_program("bwrap")?];
    let mut add = |more: &[&str]| words.extend(more.iter().map(|word| word.to_string()));
    // No --new-session, which would cut the command off from its terminal, and no --die-with-parent,
    // which would take `cmd &` with it. The keeper ends what is left.
    add(&["--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]);
    if !confinement.has_network {
        add(&["--unshare-net"]);
    }
    let mut mounts: BTreeMap<PathBuf, Access> =
        confinement.scaffolds().map(|folder| (folder, Access::Hidden)).collect();
    mounts.extend(confinement.paths.clone());
    mounts.extend(visible_sockets(confinement).map(|socket| (socket, Access::Hidden)));
    let mut emptied = Vec::new();
    for (path, access) in &mounts {
        let (inside, outside) = (text(path), text(&confinement.on_host(path)));
        let is_already_hidden = path.ancestors().skip(1).find_map(|folder| mounts.get(folder)) == Some(&Access::Hidden);
        match access {
            Access::Read if inside == "/" => add(&["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]),
            Access::Read => add(&["--ro-bind", &outside, &inside]),
            Access::Write => add(&["--bind", &outside, &inside]),
            Access::Hidden if is_already_hidden => add(&["--dir", &inside]),
            Access::Hidden if path.is_dir() => {
                add(&["--tmpfs", &inside]);
                emptied.push(inside);
            }
            Access::Hidden => add(&["--ro-bind", "/dev/null", &inside]),
        }
    }
    emptied.iter().for_each(|folder| add(&["--remount-ro", folder]));
    add(&["--chdir", &text(cwd), "--", "env", "--default-signal=INT,QUIT"]);
    Ok(words)
}

/// A read-only mount does not keep anyone from connecting to a socket on it.
fn visible_sockets(confinement: &Confinement) -> impl Iterator<Item = PathBuf> {
    let table = String::from_utf8_lossy(&std::fs::read("/proc/net/unix").unwrap_or_default()).into_owned();
    let mut paths: Vec<PathBuf> = table.lines().filter_map(|line| Some(line[line.find(" /")? + 1..].into())).collect();
    paths.sort();
    paths.dedup();
    let is_socket = |path: &PathBuf| path.metadata().is_ok_and(|metadata| metadata.file_type().is_socket());
    paths
        .into_iter()
        .filter_map(|path| path.canonicalize().ok())
        .filter(move |path| confinement.access(path) == Access::Read && is_socket(path))
}
