//! Where the tools, the built binaries and the repository's files are.

use std::env;
use std::path::{Path, PathBuf};

/// A path inside the repository.
pub fn repo_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(relative)
}

/// A pinned tool, such as `kubectl`. PATH is never searched, because it may hold any version.
pub fn tool(name: &str) -> PathBuf {
    let (folder, advice) = match env::var_os("JOBSET_TOOLS").filter(|folder| !folder.is_empty()) {
        Some(folder) => (PathBuf::from(folder), "put it there, or unset JOBSET_TOOLS and run hack/tools"),
        None => (repo_path(".tools/bin"), "run hack/tools"),
    };
    let path = folder.join(name);
    assert!(path.is_file(), "{name} is not in {}: {advice}", folder.display());
    path
}

/// A binary of this workspace, from the build that made the running executable.
pub fn binary(name: &str) -> PathBuf {
    let running = env::current_exe().unwrap();
    // Tests run from `deps`, one level below the binaries.
    let found = running.ancestors().skip(1).take(2).map(|dir| dir.join(name)).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{name} is not built: run `cargo build --bin {name}`"))
}
