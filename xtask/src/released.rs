//! The last release, which the fault `release` upgrades from. It is built once, from the repository's history.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::build::cargo;
use crate::cluster::Cluster;
use crate::image;

const COMMIT: &str = "0f3ba03972fb67aff66f0ab6df25d406ee161560";
const PACKAGES: [&str; 4] = ["superapp", "ya", "yanetes-meter", "yapi"];
const IMAGES: [image::Image; 2] = [image::PRODUCT, image::YAPI];

/// Puts its images on the nodes, tagged `released`, and returns the folder that has its `source` and its `programs`.
pub(crate) fn prepare(sh: &Shell, cluster: &Cluster<'_>) -> Result<PathBuf> {
    let folder = sh.create_dir(format!("target/released/{COMMIT}"))?;
    let programs = folder.join("programs");
    if !programs.exists() {
        build(sh, &folder, &programs)?;
    }
    for image in IMAGES {
        cluster.load(&image.write_as(sh, "released", &folder, |name| Ok(programs.join(name)))?.archive)?;
    }
    Ok(folder)
}

/// In a target folder of its own: Cargo would take the two commits' crates for the same, and mix them up.
fn build(sh: &Shell, folder: &Path, programs: &Path) -> Result<()> {
    eprintln!("Building the last release into {}, which takes some minutes the first time", folder.display());
    let archive = cmd!(sh, "git archive {COMMIT}").quiet().output().with_context(|| {
        format!("the release {COMMIT} is not in this clone's history. If it is shallow, run `git fetch --unshallow`")
    })?;
    let (source, target, unfinished) = (folder.join("source"), folder.join("target"), folder.join("unfinished"));
    tar::Archive::new(&archive.stdout[..]).unpack(&source)?;

    let _inside = sh.push_dir(&source);
    let packages = PACKAGES.map(|package| format!("--package={package}"));
    let command = cargo(sh).args(["build", "--locked", "--config=profile.dev.debug=false"]).args(packages);
    command.arg("--target-dir").arg(&target).env("CARGO_INCREMENTAL", "0").env_remove("PROTOC").run()?;
    let built = target.join(cmd!(sh, "rustc --print host-tuple").quiet().read()?).join("debug");
    sh.create_dir(&unfinished)?;
    for program in IMAGES.iter().flat_map(|image| image.programs) {
        sh.copy_file(built.join(program), &unfinished)?;
    }
    std::fs::rename(unfinished, programs)?;
    Ok(sh.remove_path(target)?)
}
