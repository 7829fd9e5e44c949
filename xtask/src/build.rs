//! The one build of the workspace that the tests and the images share.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Cmd, Shell};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Profile {
    Dev,
    Release,
}

pub(crate) struct Build {
    programs: HashMap<String, PathBuf>,
    /// Every test program, the unit tests' too.
    pub(crate) tests: Vec<PathBuf>,
}

/// Cargo, without the variables that `cargo run` gave this program. ring's build script watches them, so with them
/// each switch between `cargo xtask` and plain `cargo` would rebuild half the dependencies.
pub(crate) fn cargo(sh: &Shell) -> Cmd<'_> {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let inherited = names.filter(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"));
    inherited.fold(sh.cmd("cargo"), Cmd::env_remove)
}

/// The folder that holds a profile's programs, which is beside this program's own.
pub(crate) fn folder(profile: Profile) -> Result<PathBuf> {
    let own = std::env::current_exe()?;
    let target = own.ancestors().nth(2).context("xtask is not in a target folder")?;
    Ok(target.join(if profile == Profile::Release { "release" } else { "debug" }))
}

impl Build {
    pub(crate) fn run(sh: &Shell, profile: Profile) -> Result<Self> {
        let selection = if profile == Profile::Release { "--release" } else { "--all-targets" };
        let messages = cargo(sh)
            .args(["build", "--locked", "--workspace", selection, "--message-format=json-render-diagnostics"])
            .read()?;
        let messages: Vec<Value> = messages.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        let program = |message: &Value| {
            let is_unit_test = message["profile"]["test"] == true && message["target"]["kind"][0] != "test";
            let path = message["executable"].as_str().filter(|_| !is_unit_test)?;
            Some((message["target"]["name"].as_str()?.to_owned(), PathBuf::from(path)))
        };
        let tests = messages.iter().filter(|message| message["profile"]["test"] == true);
        Ok(Self {
            programs: messages.iter().filter_map(program).collect(),
            tests: tests.filter_map(|message| message["executable"].as_str().map(PathBuf::from)).collect(),
        })
    }

    pub(crate) fn program(&self, name: &str) -> Result<&PathBuf> {
        self.programs.get(name).with_context(|| format!("the build made no program {name}"))
    }
}
