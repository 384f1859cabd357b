//! Which folders a build or an install makes again, so that they need not be recorded, guarded or kept.

use std::path::Path;

/// Folders that hold only what a tool downloads or derives.
const ALWAYS_REBUILT: &[&str] = &[
    ".gradle",
    ".mypy_cache",
    ".next",
    ".nuxt",
    ".parcel-cache",
    ".pytest_cache",
    ".ruff_cache",
    ".svelte-kit",
    ".tox",
    ".turbo",
    "__pycache__",
    "node_modules",
];

/// A file that marks the folder it is in as a cache, a virtual environment or a build tree.
const MARKS_INSIDE: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"];

/// A tool's output folder whose name people use for results too. It counts only beside the tool's own file.
struct BuildFolder {
    name: &'static str,
    beside: &'static str,
}

const BUILD_FOLDERS: &[BuildFolder] = &[
    BuildFolder { name: "target", beside: "Cargo.toml" },
    BuildFolder { name: "target", beside: "pom.xml" },
    BuildFolder { name: "build", beside: "build.gradle" },
    BuildFolder { name: "build", beside: "build.gradle.kts" },
    BuildFolder { name: "_build", beside: "mix.exs" },
];

/// Whether a folder holds only what a build or an install makes again. A name such as `out` or `dist` is no proof.
pub fn is_rebuilt(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default();
    ALWAYS_REBUILT.iter().any(|known| name == *known)
        || BUILD_FOLDERS.iter().any(|known| name == known.name && folder.with_file_name(known.beside).is_file())
        || MARKS_INSIDE.iter().any(|mark| folder.join(mark).is_file())
}
