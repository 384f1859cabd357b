//! The sandbox's mounts on Linux, as options for bubblewrap.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tracing::{debug, warn};
use ws_pty::sandbox::{Network, View};
use ws_sys::files::{FileId, no_follow};
use ws_sys::paths::Canonical;
use ws_sys::{paths, processes, sockets};

use super::{Access, Confinement, is_socket};

/// Who makes the mounts.
#[derive(Clone, Copy, PartialEq)]
enum Mounter {
    Holder,
    /// Bubblewrap for one command, which has no layers and no resolver.
    Alone,
}

struct Mounts {
    /// These are bubblewrap's options.
    words: Vec<String>,
    /// The mounts show these paths of the host.
    sources: Vec<PathBuf>,
}

fn text(path: &Path) -> String {
    path.display().to_string()
}

/// A command line for one command, where no sandbox can be joined. Nothing is there to ask about a host, so only
/// `network = true` gives it a network.
pub fn arguments(confinement: &Confinement, cwd: &Path) -> Result<Vec<String>> {
    // No --new-session, which would cut the command off from its terminal, and no --die-with-parent,
    // which would take `cmd &` with it. The keeper ends what is left.
    let mut words = vec![confinement.bubblewrap.clone().context("bwrap is not installed")?];
    words.extend(["--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"].map(String::from));
    if confinement.network != Network::Open {
        words.push("--unshare-net".into());
    }
    words.extend(mounts(confinement, Mounter::Alone)?.words);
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
        source.symlink_metadata().ok().map(|found| (FileId::of(&found), found.created().ok())).hash(&mut stamp);
    }
    stamp.finish()
}

pub fn view(confinement: &Confinement) -> Result<View> {
    let sockets = visible_sockets(confinement);
    let mut known = confinement.known_view.lock();
    // A link in a private folder is made along with the words, and a command can have deleted it.
    let has_links_to_make = confinement
        .links
        .keys()
        .any(|link| confinement.is_out_of_sight(link) && confinement.access(link) != Access::Hidden);
    if let Some(known) = &*known
        && known.paths == confinement.paths
        && known.sockets == sockets
        && known.view.stamp == stamp_of(&known.sources)
        && !has_links_to_make
    {
        return Ok(known.view.clone());
    }
    let mut with_resolver = confinement.clone();
    if confinement.network == Network::Listed {
        // Every name has to come to the holder, those of the person's hosts file too.
        let hosts = format!("127.0.0.1 localhost {}\n::1 localhost\n", processes::host_name());
        replace_in_etc(&mut with_resolver, "resolv.conf", "nameserver 127.0.0.1\n")?;
        replace_in_etc(&mut with_resolver, "hosts", &hosts)?;
    }
    let Mounts { words, sources } = mounts(&with_resolver, Mounter::Holder)?;
    let view = View {
        mounts: words,
        stamp: stamp_of(&sources),
        layers: confinement.layers.values().cloned().collect(),
        guarded: None,
    };
    *known = Some(KnownView { paths: confinement.paths.clone(), sockets, sources, view: view.clone() });
    Ok(view)
}

fn replace_in_etc(confinement: &mut Confinement, name: &str, contents: &str) -> Result<()> {
    if let Ok(real) = Path::new("/etc").join(name).canonical() {
        let file = confinement.generated_file(name, contents)?;
        confinement.stand_in(real, file, Access::Read);
    }
    Ok(())
}

fn mounts(confinement: &Confinement, mounter: Mounter) -> Result<Mounts> {
    let mut entries: BTreeMap<PathBuf, Access> =
        confinement.scaffolds().map(|folder| (folder, Access::Hidden)).collect();
    entries.extend(confinement.paths.clone());
    entries.extend(visible_sockets(confinement).into_iter().map(|socket| (socket, Access::Hidden)));
    let mut words = Vec::new();
    let mut add = |more: &[&str]| words.extend(more.iter().map(|word| word.to_string()));
    let mut emptied = Vec::new();
    let mut sources = Vec::new();
    for (path, access) in &entries {
        let inside = text(path);
        let source = confinement.sources.get(path).cloned().unwrap_or_else(|| confinement.on_host(path));
        let outside = text(&source);
        sources.push(source);
        remove_links_to_mount_point(confinement, path)?;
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
            let made = no_follow::put_link(&in_private_folder, &no_follow::draft_name(), paths::as_bytes(target));
            // A command may have put a folder of its own there.
            if let Err(error) = made {
                debug!(%error, "a link cannot be made in the sandbox's private folder");
            }
        }
    }
    for folder in &emptied {
        add(&["--remount-ro", folder]);
    }
    Ok(Mounts { words, sources })
}

/// A mount point in a private folder is one that an earlier command could have made a link of, and bubblewrap would follow.
fn remove_links_to_mount_point(confinement: &Confinement, path: &Path) -> Result<()> {
    let Some(top) = path.parent().and_then(|folder| confinement.deciding_entry(folder)) else { return Ok(()) };
    let Some(private) = confinement.sources.get(top) else { return Ok(()) };
    let mut step = private.clone();
    for name in path.strip_prefix(top)? {
        step.push(name);
        if step.is_symlink() && confinement.paths[top] == Access::Write {
            no_follow::remove(&step)?;
        }
    }
    Ok(())
}

/// A read-only mount does not keep anyone from connecting to a socket on it.
fn visible_sockets(confinement: &Confinement) -> Vec<PathBuf> {
    let mut bound = sockets::bound_paths().unwrap_or_else(|error| {
        warn!(%error, "the machine's sockets cannot be listed, so those on read-only mounts are not hidden");
        Vec::new()
    });
    bound.retain(|path| !confinement.is_in_ws_folder(path));
    bound.sort();
    bound.dedup();
    let mut visible = Vec::new();
    for path in bound {
        let Ok(real) = path.canonical() else { continue };
        let is_visible = confinement.access(&real) == Access::Read && !confinement.is_out_of_sight(&real);
        if is_visible && is_socket(&real) && !confinement.open_sockets.contains(&real) {
            visible.push(real);
        }
    }
    visible
}
