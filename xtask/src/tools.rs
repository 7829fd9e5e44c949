//! Finds the programs that a task needs, and has `xtask/conda` install those that are missing.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

const CONDA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/conda");

macro_rules! tools {
    ($($constant:ident: $name:literal has $program:literal;)*) => {
        $(pub(crate) const $constant: Tool = Tool { name: $name, program: $program };)*
        #[cfg(test)]
        const ALL: &[Tool] = &[$($constant),*];
    };
}

tools! {
    API_SERVER: "api-server" has "kube-apiserver";
    BIOME: "biome" has "biome";
    GO: "go" has "go";
    HELM: "helm-3" has "helm";
    HELM_4: "helm-4" has "helm";
    KIND: "kind" has "kind";
    KUBECTL: "kubectl" has "kubectl";
    SHELLCHECK: "shellcheck" has "shellcheck";
}

pub(crate) struct Tool {
    /// In the list of `xtask/conda`.
    name: &'static str,
    program: &'static str,
}

/// Puts a folder first on the PATH of the programs that the shell starts.
pub(crate) fn add_to_path(sh: &Shell, folder: PathBuf) -> Result<()> {
    let path = sh.var_os("PATH").unwrap_or_default();
    sh.set_var("PATH", env::join_paths([folder].into_iter().chain(env::split_paths(&path)))?);
    Ok(())
}

/// A shell in the Go module. A Go that is older than the module needs fetches a newer one.
pub(crate) fn go(sh: &Shell) -> Result<Shell> {
    let sh = sh.clone();
    GO.require(&sh)?;
    sh.set_var("GOTOOLCHAIN", "auto");
    // As `e2e/go/peers` builds flux, so that they share what is compiled.
    sh.set_var("GOFLAGS", "-buildvcs=false '-gcflags=all=-N -l -dwarf=false'");
    sh.change_dir("e2e/go");
    Ok(sh)
}

/// Builds a program that `e2e/go/peers` knows, and puts it first on the PATH.
pub(crate) fn require_peer(sh: &Shell, name: &str) -> Result<()> {
    add_to_path(sh, cmd!(sh, "e2e/go/peers {name}").read()?.into())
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
        let Self { name, program } = self;
        let folder = cmd!(sh, "{CONDA} install {name}").quiet().read();
        Ok(folder.with_context(|| format!("cannot install {program}"))?.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conda_forge_resolves_every_tool() {
        let sh = Shell::new().unwrap();
        let resolved = cmd!(sh, "{CONDA} resolve").read().unwrap();
        for Tool { name, program } in ALL {
            assert!(resolved.lines().any(|line| line == format!("{name} {program}")), "{name} is not in:\n{resolved}");
        }
    }

    #[test]
    fn nothing_is_installed_past_the_list() {
        let (sh, pattern) = (Shell::new().unwrap(), "micromamba +(create|install) ");
        sh.change_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
        let callers = cmd!(sh, "grep -rIlE --exclude-dir=target --exclude-dir=.git {pattern} .").read().unwrap();
        assert_eq!(callers, "./xtask/conda");
    }
}
