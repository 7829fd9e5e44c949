//! `yapi credentials`: what the chart's hosted control plane needs before it starts.
//!
//! Only two keys last, in a Secret. Every certificate is issued anew at each start, the authority's too: it keeps its
//! key and its name, so what an earlier start issued or trusted stays good until it expires.

mod authority;
mod issue;

use std::collections::BTreeMap;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use axum::http::Uri;
use clap::Args;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use rcgen::KeyPair;
use serde_json::json;

use self::issue::{Address, Keys};

const AUTHORITY_KEY: &str = "ca.key";
const ACCOUNTS_KEY: &str = "service-accounts.key";

#[derive(Args)]
pub struct Options {
    /// The namespace of the Service and the Secrets.
    #[arg(long)]
    namespace: String,
    /// The Service. The Secrets NAME-keys and NAME-kubeconfig must exist, and are filled in.
    #[arg(long, value_name = "NAME")]
    service: String,
    /// Where to write the components' files, in a folder for each.
    #[arg(long, value_name = "DIR")]
    folder: PathBuf,
    /// The address for the administrator's kubeconfig, in place of the Service's.
    #[arg(long, value_name = "URL", value_parser = https)]
    external_url: Option<Uri>,
    /// Another DNS name or IP address for the API server's certificate. It can be repeated.
    #[arg(long = "name", value_name = "NAME")]
    names: Vec<String>,
}

fn https(text: &str) -> Result<Uri, &'static str> {
    let is_usable = |url: &Uri| url.scheme_str() == Some("https") && url.host().is_some_and(|host| !host.is_empty());
    text.parse().ok().filter(is_usable).ok_or("it must look like https://api.example.com:6443")
}

impl Options {
    pub async fn run(self) -> Result<()> {
        let client = Client::try_default().await.context("cannot reach the cluster that holds the Secrets")?;
        let secrets = Api::<Secret>::namespaced(client, &self.namespace);
        let name = format!("{}-keys", self.service);
        let keys = obtain(&secrets, &name).await.with_context(|| format!("cannot use the Secret {name}"))?;
        let issued = issue::all(&keys, &self.address(), std::time::SystemTime::now()).context("cannot issue")?;
        for (path, text) in &issued.files {
            let path = self.folder.join(path);
            write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        }
        let name = format!("{}-kubeconfig", self.service);
        let patch = Patch::Merge(json!({"data": {"kubeconfig": ByteString(issued.admin.into_bytes())}}));
        let written = secrets.patch(&name, &PatchParams::default(), &patch).await;
        written.map(drop).with_context(|| format!("cannot write the Secret {name}"))
    }

    fn address(&self) -> Address {
        let Self { service, namespace, .. } = self;
        let own = format!("{service}.{namespace}.svc");
        let url = self.external_url.as_ref().map_or_else(|| format!("https://{own}"), Uri::to_string);
        let external = self.external_url.iter().filter_map(Uri::host).map(|host| host.trim_matches(['[', ']']).into());
        let usual = [format!("{own}.cluster.local"), format!("{service}.{namespace}"), service.clone(), own];
        Address {
            context: service.clone(),
            url: url.trim_end_matches('/').into(),
            names: usual.into_iter().chain(external).chain(self.names.clone()).collect(),
        }
    }
}

/// The Secret's keys, which are made if it is empty.
async fn obtain(secrets: &Api<Secret>, name: &str) -> Result<Keys> {
    let secret = secrets.get(name).await?;
    if let Some(keys) = read(&secret.data.unwrap_or_default())? {
        return Ok(keys);
    }
    let keys = Keys { authority: KeyPair::generate()?, accounts: KeyPair::generate()? };
    let pem = |key: &KeyPair| ByteString(key.serialize_pem().into_bytes());
    // With the version, this fails rather than replace keys that somebody has written meanwhile.
    let patch = json!({
        "metadata": {"resourceVersion": secret.metadata.resource_version},
        "data": {AUTHORITY_KEY: pem(&keys.authority), ACCOUNTS_KEY: pem(&keys.accounts)},
    });
    secrets.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?;
    Ok(keys)
}

/// Damaged keys are never replaced, since that would end every kubeconfig and token.
fn read(data: &BTreeMap<String, ByteString>) -> Result<Option<Keys>> {
    let key = |name: &str| match data.get(name).map(|pem| KeyPair::from_pem(&String::from_utf8_lossy(&pem.0))) {
        Some(Ok(key)) => Ok(key),
        _ => bail!("its {name} is missing or is not a PKCS #8 key. Put it back, or empty the Secret to get new keys"),
    };
    if data.is_empty() {
        return Ok(None);
    }
    Ok(Some(Keys { authority: key(AUTHORITY_KEY)?, accounts: key(ACCOUNTS_KEY)? }))
}

fn write(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    let mut file = std::fs::File::options().write(true).create(true).truncate(true).mode(0o640).open(path)?;
    std::io::Write::write_all(&mut file, text.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_empty_secret_gets_new_keys() {
        let good = || ByteString(KeyPair::generate().unwrap().serialize_pem().into_bytes());
        let mut data = BTreeMap::new();
        assert!(read(&data).unwrap().is_none());
        data.insert(AUTHORITY_KEY.into(), good());
        assert!(read(&data).err().unwrap().to_string().contains(ACCOUNTS_KEY));
        data.insert(ACCOUNTS_KEY.into(), good());
        assert!(read(&data).unwrap().is_some());
        data.insert(AUTHORITY_KEY.into(), ByteString(b"rubbish".into()));
        assert!(read(&data).err().unwrap().to_string().contains(AUTHORITY_KEY));
    }

    #[test]
    fn the_external_host_is_among_the_names() {
        for (url, host) in [("https://api.example.com", "api.example.com"), ("https://[fd00::1]:6443", "fd00::1")] {
            let (namespace, service, folder) = ("system".into(), "backend".into(), PathBuf::new());
            let external_url = Some(https(url).unwrap());
            let address = Options { namespace, service, folder, external_url, names: vec![] }.address();
            assert_eq!(address.url, url);
            assert!(address.names.contains(&host.into()) && address.names.contains(&"backend.system.svc".into()));
        }
        assert!(["http://a.test", "a.test:6443", "https://", ""].iter().all(|url| https(url).is_err()));
    }
}
