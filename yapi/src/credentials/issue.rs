//! Decides which files each component gets. The chart's backend.yaml names the same ones.

use std::time::SystemTime;

use k8s_openapi::ByteString;
use rcgen::{Error, KeyPair};
use serde_json::json;

use super::authority::{Authority, LONG, Pair, YEAR};

/// The components share a pod.
const LOOPBACK: &str = "127.0.0.1";

pub(super) struct Keys {
    pub(super) authority: KeyPair,
    /// It signs service accounts' tokens.
    pub(super) accounts: KeyPair,
}

/// How the administrator reaches the API server.
pub(super) struct Address {
    pub(super) context: String,
    pub(super) url: String,
    pub(super) names: Vec<String>,
}

pub(super) struct Issued {
    pub(super) files: Vec<(&'static str, String)>,
    /// A kubeconfig.
    pub(super) admin: String,
}

pub(super) fn all(keys: &Keys, address: &Address, now: SystemTime) -> Result<Issued, Error> {
    let cluster = Authority::new("yanetes-backend", &keys.authority, now)?;
    // An authority of the store's own, so that no user of the cluster has a certificate that the store takes.
    let store_key = KeyPair::generate()?;
    let store = Authority::new("yapi", &store_key, now)?;

    let serving = cluster.server("kube-apiserver", &[&address.names[..], &[LOOPBACK.into()]].concat())?;
    let (yapi, yapis_client) = (store.server("yapi", &[LOOPBACK.into()])?, store.client("kube-apiserver", None, LONG)?);
    let component = |user: &str| {
        let url = format!("https://{LOOPBACK}:6443");
        cluster.client(user, None, LONG).map(|pair| kubeconfig(&address.context, &url, &cluster, pair))
    };
    let files = vec![
        ("yapi/ca.crt", store.certificate()),
        ("yapi/tls.crt", yapi.certificate),
        ("yapi/tls.key", yapi.key),
        ("kube-apiserver/store-ca.crt", store.certificate()),
        ("kube-apiserver/store.crt", yapis_client.certificate),
        ("kube-apiserver/store.key", yapis_client.key),
        ("kube-apiserver/ca.crt", cluster.certificate()),
        ("kube-apiserver/tls.crt", serving.certificate),
        ("kube-apiserver/tls.key", serving.key),
        ("kube-apiserver/service-accounts.key", keys.accounts.serialize_pem()),
        ("kube-apiserver/service-accounts.pub", keys.accounts.public_key_pem()),
        ("kube-controller-manager/ca.crt", cluster.certificate()),
        ("kube-controller-manager/ca.key", keys.authority.serialize_pem()),
        ("kube-controller-manager/service-accounts.key", keys.accounts.serialize_pem()),
        ("kube-controller-manager/kubeconfig", component("system:kube-controller-manager")?),
        ("kube-scheduler/kubeconfig", component("system:kube-scheduler")?),
    ];
    let admin = cluster.client("admin", Some("system:masters"), YEAR)?;
    Ok(Issued { files, admin: kubeconfig(&address.context, &address.url, &cluster, admin) })
}

fn kubeconfig(name: &str, url: &str, authority: &Authority<'_>, user: Pair) -> String {
    let data = |pem: String| ByteString(pem.into_bytes());
    let cluster = json!({"server": url, "certificate-authority-data": data(authority.certificate())});
    let user = json!({"client-certificate-data": data(user.certificate), "client-key-data": data(user.key)});
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    });
    config.to_string()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rustls::RootCertStore;
    use rustls::pki_types::pem::PemObject;
    use rustls::pki_types::{CertificateDer, UnixTime};
    use rustls::server::WebPkiClientVerifier;
    use serde_json::Value;

    use super::*;

    fn admits(server: &Issued, authority: &str, admin: &Issued, now: SystemTime) -> bool {
        let (_, authority) = server.files.iter().find(|(path, _)| *path == authority).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(authority.as_bytes()).unwrap()).unwrap();
        let verifier = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), serve::tls::provider());
        let mut config: Value = serde_json::from_str(&admin.admin).unwrap();
        let pem: ByteString =
            serde_json::from_value(config["users"][0]["user"]["client-certificate-data"].take()).unwrap();
        let now = UnixTime::since_unix_epoch(now.duration_since(SystemTime::UNIX_EPOCH).unwrap());
        verifier.build().unwrap().verify_client_cert(&CertificateDer::from_pem_slice(&pem.0).unwrap(), &[], now).is_ok()
    }

    #[test]
    fn a_kubeconfig_outlives_a_restart_for_a_year_and_never_opens_the_store() {
        let keys = Keys { authority: KeyPair::generate().unwrap(), accounts: KeyPair::generate().unwrap() };
        let address = Address { context: "backend".into(), url: "https://a.test".into(), names: vec!["a.test".into()] };
        let start = SystemTime::now();
        let (later, too_late) = (start + YEAR / 2, start + YEAR + YEAR / 4);
        let (first, second) = (all(&keys, &address, start).unwrap(), all(&keys, &address, later).unwrap());
        assert!(admits(&second, "kube-apiserver/ca.crt", &first, later));
        assert!(!admits(&second, "kube-apiserver/ca.crt", &first, too_late));
        assert!(admits(&second, "kube-apiserver/ca.crt", &second, too_late));
        assert!(!admits(&second, "yapi/ca.crt", &second, later));
    }
}
