//! Finds the programs that a task needs, and installs those that are missing into a cache folder.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

pub(crate) const API_SERVER: Tool =
    Tool { program: "kube-apiserver", package: "kubernetes-server=1.34", folder: "api-server" };
pub(crate) const HELM: Tool = Tool { program: "helm", package: "kubernetes-helm=3", folder: "helm-3" };
pub(crate) const HELM_4: Tool = Tool { program: "helm", package: "kubernetes-helm=4", folder: "helm-4" };
pub(crate) const KIND: Tool = Tool { program: "kind", package: "kind", folder: "kind" };
pub(crate) const KUBECTL: Tool = Tool { program: "kubectl", package: "kubernetes-client", folder: "kubectl" };
pub(crate) const SHELLCHECK: Tool = Tool { program: "shellcheck", package: "shellcheck", folder: "shellcheck" };

pub(crate) struct Tool {
    program: &'static str,
    /// Its name on conda-forge.
    package: &'static str,
    folder: &'static str,
}

/// `e2e/lab` uses the same folder.
fn cache() -> Result<PathBuf> {
    let user_cache =
        || env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let chosen = env::var_os("YANETES_CACHE").map(PathBuf::from).or_else(|| Some(user_cache()?.join("yanetes")));
    chosen.context("there is no home folder; set YANETES_CACHE")
}

/// Puts a folder first on the PATH of the programs that the shell starts.
pub(crate) fn add_to_path(sh: &Shell, folder: PathBuf) -> Result<()> {
    let path = sh.var_os("PATH").unwrap_or_default();
    sh.set_var("PATH", env::join_paths([folder].into_iter().chain(env::split_paths(&path)))?);
    Ok(())
}

impl Tool {
    /// Sees to it that the shell can start the program.
    pub(crate) fn require(&self, sh: &Shell) -> Result<()> {
        let is_there = |folder: PathBuf| folder.join(self.program).is_file();
        if env::split_paths(&sh.var_os("PATH").unwrap_or_default()).any(is_there) {
            return Ok(());
        }
        add_to_path(sh, self.install(sh)?)
    }

    /// The folder of our own copy of the program.
    pub(crate) fn install(&self, sh: &Shell) -> Result<PathBuf> {
        let Self { program, package, folder } = self;
        let prefix = cache()?.join(folder);
        if !prefix.join("bin").join(program).is_file() {
            eprintln!("Installing {package} into {}", prefix.display());
            cmd!(sh, "micromamba create -y -q -p {prefix} -c conda-forge {package}")
                .quiet()
                .ignore_stdout()
                .run()
                .with_context(|| format!("cannot install {program} with micromamba"))?;
        }
        Ok(prefix.join("bin"))
    }
}
