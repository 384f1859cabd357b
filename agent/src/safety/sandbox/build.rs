//! Working a confinement out: first all that is private is hidden, and then what the work needs is shown.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use ws_sys::System;
use ws_sys::files::private_folder;
use ws_sys::paths::Canonical;

use super::git_settings::GitSettings;
use super::writable::{Writable, trusted_path};
use super::{
    Access, Confinement, ConfinementInputs, Folders, Isolation, Remotes, SandboxConfig, base_folder, home, is_socket,
};
use crate::safety::locate::{expand, find_program, home_folder};
use ws_log::place::Place;

/// Other people's homes, and the folders where agents, desktops and container engines keep their sockets.
const HIDDEN: &[&str] = &["/home", "/root", "/Users", "/run", "/var/run", "/var/tmp", "/var/snap", "/var/folders"];

impl Confinement {
    pub(super) async fn new(premises: ConfinementInputs, git_settings: &GitSettings) -> Result<Self> {
        let ConfinementInputs { ref place, holding, is_read_only, env, ref config, folders } = premises;
        let Folders { hidden, skills, temp, caches, generated, private_git } = folders;
        private_folder(&generated)?;
        for folder in [&temp, &caches] {
            if !folder.is_dir() {
                fs::create_dir_all(folder)?;
            }
        }
        let trusted_path = trusted_path(place, &env, config);
        let mut confinement = Self {
            paths: BTreeMap::new(),
            sources: BTreeMap::new(),
            layers: BTreeMap::new(),
            links: BTreeMap::new(),
            open_sockets: BTreeSet::new(),
            doors: BTreeSet::new(),
            has_mounts: System::is_linux() && holding == Isolation::Sandbox,
            temp,
            caches,
            generated,
            ws_folders: hidden,
            project: place.project.clone(),
            writable: Writable::new(place, &env, config),
            network: config.network(),
            loopback_ports: config.ports.clone(),
            withheld: Vec::new(),
            withheld_logins: Vec::new(),
            git_filters: BTreeSet::new(),
            git_configs: Vec::new(),
            run_by_git: Vec::new(),
            remotes: Remotes::default(),
            git_sources: Vec::new(),
            bubblewrap: find_program("bwrap", &trusted_path).ok(),
            trusted_path,
            known_view: Arc::default(),
            env,
        };
        confinement.hide_what_is_private();
        let project_access = if is_read_only { Access::Read } else { Access::Write };
        confinement.show_what_is_configured(place, config, &skills, project_access);
        confinement.share_repository(place, project_access, private_git);
        if holding == Isolation::Sandbox {
            confinement.show_tools()?;
        }
        confinement.prepare_git_config(place, git_settings).await?;
        confinement.withhold_variables(config);
        if !confinement.has_mounts {
            confinement.redirect_caches();
        }
        Ok(confinement)
    }

    fn hide_what_is_private(&mut self) {
        self.grant("/", Access::Read);
        let mut private: Vec<_> = HIDDEN.iter().map(PathBuf::from).collect();
        private.extend(home_folder(&self.env));
        private.extend(self.env.get("XDG_RUNTIME_DIR").map(PathBuf::from));
        private.extend_from_slice(&self.ws_folders);
        for path in private {
            self.grant(path, Access::Hidden);
        }
        if System::is_macos() {
            self.grant("/tmp", Access::Hidden);
            self.grant(self.temp.clone(), Access::Write);
        } else {
            self.grant("/tmp", Access::Write);
        }
    }

    /// Shows the project, under any path that the person reached it by, and what the config adds.
    fn show_what_is_configured(
        &mut self,
        place: &Place,
        config: &SandboxConfig,
        skills: &[PathBuf],
        project_access: Access,
    ) {
        let home = home_folder(&self.env);
        for text in &config.readable {
            self.show_configured(&expand(text, home.as_deref(), base_folder(place)), Access::Read);
        }
        for folder in skills {
            self.show_configured(folder, Access::Read);
        }
        for folder in self.writable.folders.clone() {
            self.show_configured(&folder, project_access);
        }
        if let Some(project) = &place.project {
            self.grant(project, project_access);
        }
        for name in ["HOME", "PWD"] {
            if let Some(known_as) = self.env.get(name).map(PathBuf::from)
                && !self.writable.is_agent_controlled(&known_as)
            {
                self.show_links(&known_as);
            }
        }
    }

    fn show_configured(&mut self, path: &Path, access: Access) {
        if self.writable.is_agent_controlled(path) {
            return;
        }
        self.show_links(path);
        self.grant(path, access);
        if is_socket(path)
            && let Ok(real) = path.canonical()
        {
            self.open_sockets.insert(real);
        }
    }

    /// Shows the person's toolchains, caches, programs and package managers' settings.
    fn show_tools(&mut self) -> Result<()> {
        let mut read_only = home::read_only_tools(&self.env);
        if self.has_mounts {
            self.show_tool_folders()?;
        } else {
            read_only.extend(home::toolchains(&self.env));
        }
        for tool in read_only {
            self.show_tool(&tool);
        }
        self.show_path();
        self.show_tool_settings()
    }
}
