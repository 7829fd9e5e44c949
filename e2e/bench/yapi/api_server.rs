//! A `kube-apiserver` on loopback, with no controllers and no nodes.

use std::env::var_os;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::json;
use yanetes_e2e::client::Client;
use yanetes_e2e::free_address;

use super::servers::{Server, Store, on_path, output, runtime};

/// With it, the cache answers for past revisions too, and no list can be made to reach every store.
const SNAPSHOTS: &str = "ListFromCacheSnapshot";

fn program() -> Result<PathBuf> {
    let in_lab = || {
        let caches = || var_os("XDG_CACHE_HOME").map(PathBuf::from).or(std::env::home_dir().map(|h| h.join(".cache")));
        let cache = var_os("YANETES_CACHE").map(PathBuf::from).or_else(|| Some(caches()?.join("yanetes")))?;
        let version = std::env::var("LAB_K8S").unwrap_or("1.34".into());
        Some(cache.join(format!("kubernetes-{version}/bin/kube-apiserver"))).filter(|path| path.is_file())
    };
    on_path("kube-apiserver").or_else(in_lab).context("kube-apiserver is not on the PATH. `e2e/lab tools` installs one")
}

pub(crate) fn start(store: &Store) -> Result<(Server, Client)> {
    let (program, port, folder) = (program()?, free_address().port(), store.folder.path());
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".into()])?;
    let key = issued.signing_key.serialize_pem();
    let token = rules::text::digest(&key);
    std::fs::write(folder.join("tls.crt"), issued.cert.pem())?;
    std::fs::write(folder.join("tls.key"), key)?;
    std::fs::write(folder.join("tokens.csv"), format!("{token},bench,bench,system:masters\n"))?;

    let cluster = json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority": "tls.crt"});
    let kubeconfig = json!({
        "current-context": "bench", "contexts": [{"name": "bench", "context": {"cluster": "bench", "user": "bench"}}],
        "clusters": [{"name": "bench", "cluster": cluster}], "users": [{"name": "bench", "user": {"token": token}}],
    });
    std::fs::write(folder.join("kubeconfig"), kubeconfig.to_string())?;

    let mut arguments = format!(
        "--etcd-servers {} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {port} \
         --tls-cert-file tls.crt --tls-private-key-file tls.key --token-auth-file tokens.csv --authorization-mode RBAC \
         --service-account-issuer https://kubernetes.default.svc --service-account-key-file tls.crt \
         --service-account-signing-key-file tls.key --disable-admission-plugins ServiceAccount \
         --service-cluster-ip-range 10.96.0.0/24 --endpoint-reconciler-type none",
        store.url
    );
    if output(Command::new(&program).arg("--help"))?.contains(SNAPSHOTS) {
        arguments += &format!(" --feature-gates {SNAPSHOTS}=false");
    }
    let mut server = Server::start(&output(Command::new(&program).arg("--version"))?, &program, &arguments, folder)?;

    let mut config = kube::Config::new(format!("https://127.0.0.1:{port}").parse()?);
    config.root_cert = Some(vec![issued.cert.der().to_vec()]);
    config.auth_info.token = Some(token.into());
    (config.default_retry, config.disable_compression) = (false, true);
    let runtime = runtime()?;
    let client = runtime.block_on(async { kube::Client::try_from(config) })?;
    runtime.block_on(server.await_answer(async || {
        client.request_text(http::Request::get("/readyz").body(Vec::new())?).await?;
        Ok(())
    }))?;
    Ok((server, Client { runtime, client }))
}
