//! A Helm chart, fixed for the length of a command, and its releases.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::Permissions;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use clap::Args;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::process::Command;

use crate::connection::Connection;
use crate::manifest::{self, Manifest};
use crate::services::tracker::helm::program;
use crate::{Error, Result, rollout};

#[derive(Args)]
pub(super) struct ChartFlags {
    /// The chart: a folder, an archive, or a reference that your Helm can pull.
    #[arg(long)]
    pub(super) chart: Option<String>,
    /// The version to pull. The default is the latest.
    #[arg(long, value_name = "VERSION")]
    chart_version: Option<String>,
    /// A file of the chart's values. It can be repeated.
    #[arg(long, value_name = "FILE")]
    pub(super) values: Vec<PathBuf>,
    /// A value, as for Helm. It can be repeated.
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub(super) settings: Vec<String>,
}

/// Our own copy, since the waves of a rollout are hours apart, and a folder or a tag may change meanwhile.
pub(super) struct Chart {
    folder: TempDir,
    archive: PathBuf,
    /// Of its files, without their times.
    digest: Sha256,
    settings: Vec<String>,
    /// The files of values. A pipe can be read only once.
    texts: RefCell<HashMap<PathBuf, String>>,
}

/// The chart with its values, as one cluster is to have it.
pub(super) struct Release {
    pub(super) name: String,
    pub(super) digest: String,
    /// For `helm upgrade`.
    arguments: Vec<OsString>,
    /// With the release's namespace.
    pub(super) connection: Connection,
}

#[derive(Deserialize)]
pub(super) struct Revision {
    pub(super) revision: u64,
    pub(super) status: String,
    pub(super) description: String,
}

/// What the program prints, or its last words as the error.
pub(super) async fn output(command: &mut Command) -> Result<String> {
    let done = command.stdin(Stdio::null()).output().await.map_err(program::missing)?;
    let said = String::from_utf8_lossy(&done.stderr);
    let cause = said.split_once("Error: ").or(said.split_once("error: ")).map_or(&*said, |(_, cause)| cause);
    match done.status.success() {
        true => Ok(String::from_utf8_lossy(&done.stdout).into()),
        false => Err(Error::Input(format!("Helm: {}", rules::text::line(cause.trim(), 2000)))),
    }
}

pub(super) fn timeout(connection: &Connection) -> String {
    format!("--timeout={}s", rollout::patience(connection).as_secs())
}

impl Chart {
    pub(super) async fn fetch(reference: &str, flags: &ChartFlags, connection: &Connection) -> Result<Self> {
        // Values may be secret.
        let folder = tempfile::Builder::new().prefix("ya-chart-").permissions(Permissions::from_mode(0o700)).tempdir();
        let (folder, path) = (folder.map_err(Error::input)?, Path::new(reference));
        let unreadable = |error: std::io::Error| Error::Input(format!("{reference}: {error}"));
        if path.exists() && flags.chart_version.is_some() {
            return Err(Error::Input(format!(
                "{reference} is a file or a folder, so it has no versions to choose from"
            )));
        } else if path.is_file() {
            std::fs::copy(path, folder.path().join("chart.tgz")).map_err(unreadable)?;
        } else {
            let mut helm = program::command(if path.is_dir() { "package" } else { "pull" }, connection);
            helm.args(flags.chart_version.iter().map(|version| format!("--version={version}")));
            output(helm.arg("--destination").arg(folder.path()).args(["--", reference])).await?;
        }
        let archive = folder.path().read_dir().map_err(unreadable)?.flatten().next().map(|entry| entry.path());
        let archive = archive.ok_or_else(|| Error::Input(format!("Helm made no archive of {reference}")))?;
        Ok(Self {
            digest: digest(&archive).map_err(unreadable)?,
            folder,
            archive,
            settings: flags.settings.clone(),
            texts: RefCell::default(),
        })
    }

    /// Makes a file of these values.
    pub(super) fn keep(&self, values: &str) -> Result<PathBuf> {
        let file = self.folder.path().join(format!("{}.yaml", rules::text::digest(values)));
        std::fs::write(&file, values).map(|()| file).map_err(Error::input)
    }

    /// Later values win: the files in their order, then `needed`, then the command's own.
    pub(super) fn release(&self, name: &str, files: &[PathBuf], needed: &[&str], to: Connection) -> Result<Release> {
        let (mut digest, mut arguments) = (self.digest.clone().chain_update(name), Vec::new());
        for file in files {
            let known = self.texts.borrow().get(file).cloned();
            let text = known.map_or_else(|| manifest::text(file), Ok)?;
            self.texts.borrow_mut().insert(file.clone(), text.clone());
            manifest::yaml::documents(&text).map_err(|cause| Error::Input(format!("{}: {cause}", file.display())))?;
            digest.update(Sha256::digest(&text));
            arguments.extend(["--values".into(), self.keep(&text)?.into()]);
        }
        for setting in needed.iter().copied().chain(self.settings.iter().map(String::as_str)) {
            digest.update(Sha256::digest(setting));
            arguments.push(format!("--set={setting}").into());
        }
        arguments.extend(["--install".into(), "--".into(), name.into(), self.archive.clone().into()]);
        Ok(Release { name: name.into(), digest: format!("{:x}", digest.finalize()), arguments, connection: to })
    }
}

fn digest(archive: &Path) -> std::io::Result<Sha256> {
    let (mut archive, mut files) =
        (tar::Archive::new(flate2::read::GzDecoder::new(std::fs::File::open(archive)?)), BTreeMap::new());
    for entry in archive.entries()? {
        let (mut entry, mut digest) = (entry?, Sha256::new());
        std::io::copy(&mut entry.by_ref(), &mut digest)?;
        files.insert(entry.path_bytes().into_owned(), digest.finalize());
    }
    Ok(files.iter().fold(Sha256::new(), |all, (name, digest)| all.chain_update(name).chain_update(digest)))
}

fn objects(text: &str) -> Result<Vec<Manifest>> {
    manifest::parse(text.as_bytes()).map_err(|cause| Error::Input(format!("the chart's manifests: {cause}")))
}

/// Oldest first. Nothing, if there is no such release.
pub(super) async fn history(name: &str, connection: &Connection) -> Result<Vec<Revision>> {
    match output(program::command("history", connection).args(["--output=json", "--", name])).await {
        Err(error) if error.to_string().contains("release: not found") => Ok(Vec::new()),
        text => serde_json::from_str(&text?).map_err(Error::input),
    }
}

pub(super) async fn installed(name: &str, revision: u64, connection: &Connection) -> Result<Vec<Manifest>> {
    let mut helm = program::command("get", connection);
    objects(&output(helm.args(["manifest", &format!("--revision={revision}"), "--", name])).await?)
}

impl Release {
    /// Adds the rest of `helm upgrade` to a command that ends with that verb.
    pub(super) async fn upgrade(&self, mut command: Command, flags: &[&str]) -> Result<String> {
        output(command.args(flags).args(&self.arguments)).await
    }

    /// The objects that an upgrade with these flags would leave.
    pub(super) async fn rehearse(&self, flags: &[&str]) -> Result<Vec<Manifest>> {
        let flags = [flags, &["--dry-run=server", "--output=json"]].concat();
        let release = self.upgrade(program::command("upgrade", &self.connection), &flags).await?;
        objects(serde_json::from_str::<Value>(&release).map_err(Error::input)?["manifest"].as_str().unwrap_or_default())
    }
}

/// Which objects come, change and go. Their contents may be secret.
pub(super) fn changes(old: &[Manifest], new: &[Manifest]) -> Vec<String> {
    let labels = |all: &[Manifest]| all.iter().map(Manifest::label).collect::<BTreeSet<_>>();
    let (had, has) = (labels(old), labels(new));
    let differing = new.iter().filter(|one| !old.contains(one)).map(Manifest::label);
    let (changed, added): (BTreeSet<_>, BTreeSet<_>) = differing.partition(|label| had.contains(label));
    let all = [("adds", added), ("changes", changed), ("removes", &had - &has)];
    let some = all.into_iter().filter(|(_, labels)| !labels.is_empty());
    some.map(|(verb, labels)| format!("{verb} {}", rules::text::some_of(labels))).collect()
}
