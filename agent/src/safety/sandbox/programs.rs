//! Making the person's `PATH` work in the sandbox: its folders, what lies beside them, and every link on the way.

use std::path::{Path, PathBuf};

use ws_sys::paths::Canonical;

use super::{Access, Confinement};
use crate::safety::locate::{expand, readable_entries};

const MAX_LINKS: usize = 40;
/// These are too large to list at every command, and their links stay within the system.
const SYSTEM_FOLDERS: &[&str] = &["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

impl Confinement {
    pub(super) fn show_path(&mut self) {
        for folder in self.trusted_path.clone() {
            if SYSTEM_FOLDERS.iter().any(|system| folder == Path::new(system)) {
                continue;
            }
            let Ok(real) = folder.canonical() else { continue };
            self.show_installation(&folder);
            if real != folder {
                self.show_installation(&real);
            }
            for entry in readable_entries(&real) {
                if entry.file_type().is_ok_and(|kind| kind.is_symlink())
                    && let Ok(target) = entry.path().read_link()
                    && self.is_out_of_sight(&expand(&target.to_string_lossy(), None, &real))
                {
                    self.show_program_at(&entry.path());
                }
            }
        }
    }

    /// Shows a folder of programs, with the libraries that they look for beside it.
    fn show_installation(&mut self, folder: &Path) {
        self.show_tool(folder);
        let beside: &[&str] = match folder.file_name().and_then(|name| name.to_str()) {
            Some("shims") => &["libexec", "versions"],
            // A hidden folder's own `share` may hold anything, as `~/.local/share` does.
            Some("bin") if folder.with_file_name("conda-meta").is_dir() => {
                &["lib", "include", "libexec", "share", "ssl", "etc"]
            }
            Some("bin") if folder.with_file_name("VERSION").is_file() => {
                &["lib", "include", "pkg", "src", "VERSION", "go.env"]
            }
            Some("bin") => &["lib", "lib64", "include", "libexec", "pyvenv.cfg"],
            _ => &[],
        };
        for name in beside {
            self.show_tool(&folder.with_file_name(name));
        }
    }

    /// Makes something of the person's readable, unless that would show too much, or an agent could have chosen it.
    pub(super) fn show_tool(&mut self, path: &Path) {
        let Ok(real) = path.canonical() else { return };
        let is_too_wide =
            self.paths.keys().any(|known| known.starts_with(&real) && *known != real) && self.hides_below(&real);
        if self.writable.is_agent_controlled(path)
            || !self.writable.is_trusted(&real)
            || is_too_wide
            || self.is_in_ws_folder(&real)
        {
            return;
        }
        if real != path {
            self.show_links(path);
        }
        if self.is_out_of_sight(&real) && !self.paths.contains_key(&real) {
            self.paths.insert(real, Access::Read);
        }
    }

    /// Whether showing all of `folder` would show what has to stay hidden, or stands in for something that does.
    fn hides_below(&self, folder: &Path) -> bool {
        let is_private = |(path, access): (&PathBuf, &Access)| *access != Access::Read && path.starts_with(folder);
        self.paths.iter().any(is_private)
    }

    /// Shows a program with the package or the installation that it belongs to.
    pub(super) fn show_program_at(&mut self, program: &Path) {
        let Ok(real) = program.canonical() else { return };
        if !real.is_file() || !self.writable.is_trusted(program) {
            return;
        }
        self.show_links(program);
        if let Some(packages) = real.ancestors().filter(|folder| folder.ends_with("node_modules")).last() {
            self.show_tool(packages);
        } else if let Some(folder) = real.parent()
            && folder.ends_with("bin")
        {
            self.show_installation(folder);
        } else {
            self.show_tool(&real);
        }
    }

    /// Shows a program that an outside agent needs, by its name or its path.
    pub(crate) fn show_program(&mut self, name: &str) {
        if let Ok(program) = self.find_program(name) {
            self.show_program_at(Path::new(&program));
        }
    }

    /// A script's own package comes with it, where it has one.
    pub(crate) fn show_program_or_script(&mut self, path: &Path) {
        self.show_program_at(path);
        let is_package =
            |folder: &&Path| ["package.json", "pyproject.toml"].iter().any(|name| folder.join(name).is_file());
        if let Some(package) = path.ancestors().skip(1).take(3).find(is_package) {
            self.show_tool(package);
        }
    }

    /// Makes each link on the way to `path` again, where the sandbox would hide it.
    pub(super) fn show_links(&mut self, path: &Path) {
        let mut path = path.to_owned();
        for _ in 0..MAX_LINKS {
            let mut from_the_top: Vec<_> = path.ancestors().collect();
            from_the_top.reverse();
            let first_link = from_the_top.into_iter().find_map(|part| Some((part, part.read_link().ok()?)));
            let Some((link, target)) = first_link else { return };
            let link = expand(&link.to_string_lossy(), None, Path::new("/")).components().collect::<PathBuf>();
            let rest: PathBuf = path.components().skip(link.components().count()).collect();
            let next = expand(&target.to_string_lossy(), None, link.parent().unwrap_or(&link));
            if self.is_out_of_sight(&link) {
                self.links.insert(link, next.clone());
            }
            path = next.components().chain(rest.components()).collect();
        }
    }
}
