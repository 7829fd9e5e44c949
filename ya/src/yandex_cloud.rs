//! Brings the Managed Kubernetes clusters of a Yandex Cloud folder into the kubeconfig, through the user's own `yc`.

mod draft;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use kube::config::Kubeconfig;
use rules::text::{is_label_key, is_label_value, is_token, line, quoted};
use serde::Deserialize;
use serde_json::Value;
use tokio::process::Command;

use self::draft::Draft;
use crate::connection::kubeconfig_files;
use crate::{Error, Result, output};

/// `yc` itself retries for up to two minutes.
const PATIENCE: Duration = Duration::from_secs(180);

#[derive(Debug, PartialEq)]
pub(crate) struct Imported {
    pub context: String,
    pub labels: BTreeMap<String, String>,
}

/// A cluster as `yc` lists it. Whatever is empty is left out there.
#[derive(Deserialize)]
struct Listed {
    id: String,
    #[serde(default)]
    name: String,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    #[serde(default)]
    master: Value,
}

/// `folder` is an id or a name. A cluster with no endpoint of the chosen kind is left out, with a warning. After an
/// error the kubeconfig is as it was.
pub(crate) async fn import(folder: &str, kubeconfig: Option<&Path>, internal: bool) -> Result<Vec<Imported>> {
    let files = kubeconfig_files(kubeconfig);
    import_with(&Yc(&|| Command::new("yc")), folder, &files, internal, output::warn).await
}

async fn import_with(
    yc: &Yc<'_>,
    folder: &str,
    files: &[PathBuf],
    internal: bool,
    mut warn: impl FnMut(&str),
) -> Result<Vec<Imported>> {
    let clusters = yc.list(folder).await?;
    let draft = Draft::of(files)?;
    let (side, advice) =
        if internal { ("internal", "") } else { ("external", " From inside its cloud network, pass --internal.") };
    let mut imported = Vec::new();
    for cluster in &clusters {
        let title = format!("the cluster {} ({})", quoted(&cluster.name), line(&cluster.id, 64));
        let endpoint = cluster.master["endpoints"][format!("{side}_v4_endpoint")].as_str();
        let Some(endpoint) = endpoint.filter(|endpoint| !endpoint.is_empty()) else {
            warn(&format!("{title} is left out, as it has no {side} endpoint.{advice}"));
            continue;
        };
        let taken = || Error::Input(format!("other clusters have the contexts that {title} could take. Rename one."));
        let context = cluster.context_in(&draft.before).ok_or_else(taken)?;
        // To write it again would lose what the user has set in it, such as a namespace.
        if !cluster.is_reached(&draft.before, &context, endpoint) {
            let mut file = OsString::from("--kubeconfig=");
            file.push(draft.path());
            let flags = [format!("--id={}", cluster.id), format!("--context-name={context}"), format!("--{side}")];
            let flags = flags.into_iter().map(OsString::from).chain([file, "--force".into()]);
            yc.run("get-credentials", flags, &format!("get the credentials of {title}")).await?;
        }
        imported.push(Imported { context, labels: cluster.fleet_labels() });
    }
    if imported.is_empty() {
        let which = if clusters.is_empty() { String::new() } else { format!(" with an {side} endpoint") };
        return Err(Error::Input(format!("the folder {folder} has no Managed Kubernetes cluster{which}")));
    }
    draft.save()?;
    Ok(imported)
}

impl Listed {
    /// What `yc` calls the cluster in a kubeconfig.
    fn entry(&self) -> String {
        format!("yc-managed-k8s-{}", self.id)
    }

    fn owns(&self, kubeconfig: &Kubeconfig, context: &str) -> bool {
        let named = kubeconfig.contexts.iter().find(|named| named.name == context);
        named.and_then(|named| named.context.as_ref()).is_some_and(|context| context.cluster == self.entry())
    }

    /// `yc`'s usual name, unless another cluster has it: a name is unique only within a folder.
    fn context_in(&self, kubeconfig: &Kubeconfig) -> Option<String> {
        let names = match self.name.as_str() {
            "" => vec![self.entry()],
            name => vec![format!("yc-{name}"), format!("yc-{name}-{}", self.id)],
        };
        let is_free = |name: &&String| kubeconfig.contexts.iter().all(|named| named.name != **name);
        names.iter().find(|name| self.owns(kubeconfig, name)).or_else(|| names.iter().find(is_free)).cloned()
    }

    fn is_reached(&self, kubeconfig: &Kubeconfig, context: &str, endpoint: &str) -> bool {
        let named = kubeconfig.clusters.iter().find(|named| named.name == self.entry());
        let server = named.and_then(|named| named.cluster.as_ref()?.server.as_deref());
        self.owns(kubeconfig, context)
            && server.is_some_and(|server| server.trim_end_matches('/') == endpoint.trim_end_matches('/'))
    }

    fn region(&self) -> Option<&str> {
        let text = |path| self.master.pointer(path)?.as_str();
        let zone = || text("/zonal_master/zone_id").or_else(|| text("/locations/0/zone_id"));
        text("/regional_master/region_id").or_else(|| Some(zone()?.rsplit_once('-')?.0))
    }

    /// Ours come last, so that they mean the same on every cluster.
    fn fleet_labels(&self) -> BTreeMap<String, String> {
        let own = self.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let all = own.chain([("provider", "yandex-cloud")]).chain(self.region().map(|region| ("region", region)));
        let valid = all.filter(|(key, value)| is_label_key(key) && is_label_value(value));
        valid.map(|(key, value)| (key.into(), value.into())).collect()
    }
}

/// Every value is joined to its flag by `=`, so none can be taken for a flag.
struct Yc<'a>(&'a (dyn Fn() -> Command + Sync));

impl Yc<'_> {
    async fn list(&self, folder: &str) -> Result<Vec<Listed>> {
        // Given an empty one, `yc` would list its profile's folder.
        if !is_token(folder, 63) {
            return Err(Error::Input(format!("{} is neither the id nor the name of a folder", quoted(folder))));
        }
        let purpose = format!("list the clusters of the folder {folder}");
        let by = |key| self.run("list", [format!("--folder-{key}={folder}").into(), "--format=json".into()], &purpose);
        // A name may look like an id as well.
        let json = match folder.len() == 20 && folder.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            true => match by("id").await {
                Err(error) => by("name").await.map_err(|_| error)?,
                Ok(json) => json,
            },
            false => by("name").await?,
        };
        serde_json::from_slice(&json)
            .map_err(|error| Error::Input(format!("cannot read yc's list of clusters: {error}")))
    }

    async fn run(&self, verb: &str, flags: impl IntoIterator<Item = OsString>, purpose: &str) -> Result<Vec<u8>> {
        let mut command = self.0();
        command.args(["managed-kubernetes", "cluster", verb]).args(flags).stdin(Stdio::null()).kill_on_drop(true);
        let failure = |cause: &str| Error::Input(format!("yc could not {purpose}: {cause}"));
        let silent = |_| failure("it did not finish. If it waits for you to sign in, run `yc init` first.");
        let output = tokio::time::timeout(PATIENCE, command.output()).await.map_err(silent)?.map_err(|error| {
            Error::Input(format!("cannot run yc: {error}. Put Yandex Cloud's CLI on the PATH, and run `yc init`."))
        })?;
        match String::from_utf8_lossy(&output.stderr).trim() {
            _ if output.status.success() => Ok(output.stdout),
            "" => Err(failure(&output.status.to_string())),
            said => Err(failure(&line(said, 600))),
        }
    }
}
