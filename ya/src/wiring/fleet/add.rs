//! `ya fleet add`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use clap::{ArgGroup, Args};
use rules::text::{quoted, some_of};
use serde::Serialize;

use crate::connection::Connection;
use crate::fleet::{CONTEXT, STAGE, file};
use crate::output::Report;
use crate::{Error, Result, manifest, switch, yandex_cloud};

/// Add clusters to the fleet file, which is made if there is none.
#[derive(Args)]
#[command(group(ArgGroup::new("clusters").args(["contexts", "yc_folder"]).required(true)))]
#[command(after_help = "Examples:\n  ya fleet add east-1 east-2 --label stage=prod,region=east\n  \
                        ya fleet add --yc-folder shop --label stage=test")]
pub(super) struct Add {
    /// Contexts of the kubeconfig.
    #[arg(value_name = "CONTEXT")]
    contexts: Vec<String>,
    /// Every cluster of this Yandex Cloud folder. Your `yc` lists them, and adds them to the kubeconfig.
    #[arg(long, value_name = "FOLDER")]
    yc_folder: Option<String>,
    /// Reach the folder's clusters at their internal addresses.
    #[arg(long, requires = "yc_folder")]
    internal: bool,
    /// Their labels, such as stage=prod. It can be repeated.
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = switch::labels)]
    labels: Vec<BTreeMap<String, String>>,
}

#[derive(Default, Serialize)]
pub(super) struct Added {
    added: Vec<String>,
    /// Those that the fleet had already.
    kept: Vec<String>,
    #[serde(skip)]
    unstaged: Vec<String>,
}

impl Add {
    pub(super) async fn run(self, path: &Path, connection: &Connection) -> Result<Added> {
        let in_file = |cause| Error::Input(format!("{}: {cause}", path.display()));
        let mut text = if path.exists() { manifest::text(path)? } else { String::new() };
        let (fleet, given) = (file::parse(&text, path).map_err(in_file)?, self.labels.iter().flatten());
        let given: BTreeMap<String, String> = given.map(|(key, value)| (key.clone(), value.clone())).collect();

        let mut report = Added::default();
        for (context, mut labels) in self.clusters(connection).await? {
            // A cloud allows labels that a fleet does not.
            labels.retain(|key, value| key != CONTEXT && !value.is_empty());
            labels.extend(given.clone());
            match fleet.members.iter().find(|member| member.context == context) {
                Some(member) if given.iter().any(|(key, value)| member.label(key) != Some(value)) => {
                    return Err(in_file(format!("it has {context} already, with other labels. Edit them there.")));
                }
                Some(_) => report.kept.push(context),
                None if report.added.contains(&context) => {}
                None => {
                    text = file::with(&text, path, &context, &labels).map_err(in_file)?;
                    report.unstaged.extend((!labels.contains_key(STAGE)).then(|| context.clone()));
                    report.added.push(context);
                }
            }
        }
        if !report.added.is_empty() {
            replace(path, &text).map_err(|error| in_file(error.to_string()))?;
        }
        Ok(report)
    }

    async fn clusters(&self, connection: &Connection) -> Result<Vec<(String, BTreeMap<String, String>)>> {
        if let Some(folder) = &self.yc_folder {
            let imported = yandex_cloud::import(folder, connection.kubeconfig.as_deref(), self.internal).await?;
            return Ok(imported.into_iter().map(|cluster| (cluster.context, cluster.labels)).collect());
        }
        let known: Vec<String> = connection.context_names()?;
        if let Some(unknown) = self.contexts.iter().find(|context| !known.contains(context)) {
            return Err(Error::Kubeconfig(format!("it has no context {}, only {}", quoted(unknown), some_of(known))));
        }
        Ok(self.contexts.iter().map(|context| (context.clone(), BTreeMap::new())).collect())
    }
}

/// In one step, so that a full disk leaves the old file whole.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let Ok(path) = path.canonicalize() else { return std::fs::write(path, text) };
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(text.as_bytes())?;
    new.as_file().set_permissions(path.metadata()?.permissions())?;
    Ok(new.persist(&path).map(drop)?)
}

impl Report for Added {
    fn text(&self) -> String {
        let added = self.added.iter().map(|context| format!("{context} is added to the fleet.\n"));
        added.chain(self.kept.iter().map(|context| format!("{context} is in the fleet already.\n"))).collect()
    }

    fn warnings(&self) -> Vec<String> {
        let warning =
            || format!("A rollout needs the label {STAGE}, and these have none: {}.", some_of(&self.unstaged));
        Vec::from_iter((!self.unstaged.is_empty()).then(warning))
    }
}
