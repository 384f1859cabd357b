//! The sandbox's mounts on Linux, as options for bubblewrap.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::Result;
use ws_pty::sandbox::{Network, View};

use super::{Access, Confinement};
use crate::files;

/// Who mounts them.
#[derive(Clone, Copy, PartialEq)]
enum Mounter {
    Holder,
    /// Bubblewrap for one command, which has no layers and no resolver.
    Alone,
}

fn text(path: &Path) -> String {
    path.display().to_string()
}

/// A command line for one command, where no sandbox can be joined. Nothing is there to ask about a host, so only
/// `network = true` gives it a network.
pub fn arguments(confinement: &Confinement, cwd: &Path) -> Result<Vec<String>> {
    // No --new-session, which would cut the command off from its terminal, and no --die-with-parent,
    // which would take `cmd &` with it. The keeper ends what is left.
    let mut words = vec![confinement.find_program("bwrap")?];
    words.extend(["--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"].map(String::from));
    words.extend((confinement.network != Network::Open).then(|| "--unshare-net".into()));
    words.extend(mounts(confinement, Mounter::Alone)?.0);
    words.extend(["--chdir", &text(cwd), "--", "env", "--default-signal=INT,QUIT"].map(String::from));
    Ok(words)
}

/// The last view of a confinement and of its copies. Only its sockets and its stamp have to be looked at again.
#[derive(Debug)]
pub struct KnownView {
    paths: BTreeMap<PathBuf, Access>,
    sockets: Vec<PathBuf>,
    sources: Vec<PathBuf>,
    view: View,
}

fn stamp_of(sources: &[PathBuf]) -> u64 {
    let mut stamp = DefaultHasher::new();
    for source in sources {
        // The kernel gives a deleted file's number to the next, so the number alone would not show a replacement.
        source.symlink_metadata().ok().map(|found| (found.ino(), found.created().ok())).hash(&mut stamp);
    }
    stamp.finish()
}

pub fn view(confinement: &Confinement) -> Result<View> {
    let sockets: Vec<_> = visible_sockets(confinement).collect();
    let mut known = confinement.known_view.lock();
    let is_current = |known: &&KnownView| {
        known.paths == confinement.paths && known.sockets == sockets && known.view.stamp == stamp_of(&known.sources)
    };
    // A link in a private folder is made along with the words, and a command can have deleted it.
    let has_links_to_make = confinement
        .links
        .keys()
        .any(|link| confinement.is_out_of_sight(link) && confinement.access(link) != Access::Hidden);
    if let Some(known) = known.as_ref().filter(is_current).filter(|_| !has_links_to_make) {
        return Ok(known.view.clone());
    }
    let mut with_resolver = confinement.clone();
    if confinement.network == Network::Listed {
        // Every name has to come to the holder, those of the person's hosts file too.
        let own_name = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        let hosts = format!("127.0.0.1 localhost {}\n::1 localhost\n", own_name.trim());
        for (name, contents) in [("resolv.conf", "nameserver 127.0.0.1\n"), ("hosts", &hosts)] {
            if let Ok(real) = Path::new("/etc").join(name).canonicalize() {
                with_resolver.stand_in(real, confinement.generated_file(name, contents)?, Access::Read);
            }
        }
    }
    let (mounts, sources) = mounts(&with_resolver, Mounter::Holder)?;
    let view = View {
        mounts,
        stamp: stamp_of(&sources),
        layers: confinement.layers.values().cloned().collect(),
        guarded: None,
    };
    *known = Some(KnownView { paths: confinement.paths.clone(), sockets, sources, view: view.clone() });
    Ok(view)
}

/// Gives what they show of the host too.
fn mounts(confinement: &Confinement, mounter: Mounter) -> Result<(Vec<String>, Vec<PathBuf>)> {
    let mut entries: BTreeMap<PathBuf, Access> =
        confinement.scaffolds().map(|folder| (folder, Access::Hidden)).collect();
    entries.extend(confinement.paths.clone());
    entries.extend(visible_sockets(confinement).map(|socket| (socket, Access::Hidden)));
    let mut words = Vec::new();
    let mut add = |more: &[&str]| words.extend(more.iter().map(|word| word.to_string()));
    let mut emptied = Vec::new();
    let mut sources = Vec::new();
    for (path, access) in &entries {
        let inside = text(path);
        let source = confinement.sources.get(path).cloned().unwrap_or_else(|| confinement.on_host(path));
        let outside = text(&source);
        sources.push(source);
        clear_the_way(confinement, path)?;
        let is_already_hidden =
            path.ancestors().skip(1).find_map(|folder| entries.get(folder)) == Some(&Access::Hidden);
        match (access, confinement.layers.get(path)) {
            (_, Some(layer)) if mounter == Mounter::Holder => add(&["--bind", &text(&layer.merged), &inside]),
            (_, Some(layer)) if !layer.is_toolchain => {
                std::fs::create_dir_all(&layer.changes)?;
                add(&["--bind", &text(&layer.changes), &inside]);
            }
            (Access::Read, _) if inside == "/" => add(&["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]),
            (Access::Read, _) => add(&["--ro-bind", &outside, &inside]),
            (Access::Write, _) => add(&["--bind", &outside, &inside]),
            (Access::Hidden, _) if is_already_hidden => add(&["--dir", &inside]),
            (Access::Hidden, _) if path.is_dir() => {
                add(&["--tmpfs", &inside]);
                emptied.push(inside);
            }
            (Access::Hidden, _) => add(&["--ro-bind", "/dev/null", &inside]),
        }
    }
    // A later entry may have brought a link into sight.
    for (link, target) in confinement.links.iter().filter(|(link, _)| confinement.is_out_of_sight(link)) {
        let in_private_folder = confinement.on_host(link);
        if confinement.access(link) == Access::Hidden {
            add(&["--symlink", &text(target), &text(link)]);
        } else if in_private_folder.read_link().ok().as_ref() != Some(target) {
            // A command may have put a folder of its own there.
            _ = files::put_link(&in_private_folder, &files::draft_name(), target.as_os_str().as_bytes());
        }
    }
    for folder in &emptied {
        add(&["--remount-ro", folder]);
    }
    Ok((words, sources))
}

/// A mount point in a private folder is one that an earlier command could have made a link of, and bubblewrap would follow.
fn clear_the_way(confinement: &Confinement, path: &Path) -> Result<()> {
    let Some((top, private)) = path
        .parent()
        .and_then(|folder| confinement.entry(folder))
        .and_then(|(top, _)| confinement.sources.get_key_value(top))
    else {
        return Ok(());
    };
    let mut step = private.clone();
    for name in path.strip_prefix(top)? {
        step.push(name);
        if step.is_symlink() && confinement.paths[top] == Access::Write {
            files::remove(&step)?;
        }
    }
    Ok(())
}

/// A read-only mount does not keep anyone from connecting to a socket on it.
fn visible_sockets(confinement: &Confinement) -> impl Iterator<Item = PathBuf> {
    let table = String::from_utf8_lossy(&std::fs::read("/proc/net/unix").unwrap_or_default()).into_owned();
    let mut paths: Vec<PathBuf> = table.lines().filter_map(|line| Some(line[line.find(" /")? + 1..].into())).collect();
    paths.retain(|path| !confinement.is_ours(path));
    paths.sort();
    paths.dedup();
    let is_socket = |path: &PathBuf| path.metadata().is_ok_and(|metadata| metadata.file_type().is_socket());
    let is_visible = |path: &PathBuf| confinement.access(path) == Access::Read && !confinement.is_out_of_sight(path);
    let real = paths.into_iter().filter_map(|path| path.canonicalize().ok());
    real.filter(move |path| is_visible(path) && is_socket(path) && !confinement.open_sockets.contains(path))
}
