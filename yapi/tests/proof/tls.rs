//! Mutual TLS.

use std::fs;
use std::path::Path;
use std::process::Command;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair};
use tempfile::TempDir;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};

use crate::Fresh;
use crate::client::{Client, get};
use crate::etcdctl::etcdctl;
use crate::server::Server;

struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, in PEM.
type Pem = [String; 2];

impl Authority {
    fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    fn sign(&self, purpose: ExtendedKeyUsagePurpose, last_year: i32) -> Pem {
        let (mut params, key) = (CertificateParams::new(["127.0.0.1".into()]).unwrap(), KeyPair::generate().unwrap());
        (params.extended_key_usages, params.not_after) = (vec![purpose], rcgen::date_time_ymd(last_year, 1, 1));
        [params.signed_by(&key, &self.0).unwrap().pem(), key.serialize_pem()]
    }

    fn client(&self) -> Pem {
        self.sign(ExtendedKeyUsagePurpose::ClientAuth, 3000)
    }

    fn server(&self) -> Pem {
        self.sign(ExtendedKeyUsagePurpose::ServerAuth, 3000)
    }

    /// Writes the server's three files, and returns the flags that name them.
    fn install(&self, folder: &Path) -> [String; 3] {
        let [certificate, key] = self.server();
        [("cert-file", certificate), ("key-file", key), ("client-ca-file", self.0.pem())].map(|(flag, pem)| {
            fs::write(folder.join(flag), pem).unwrap();
            format!("--{flag}={}", folder.join(flag).display())
        })
    }

    /// A new connection from a client that trusts this authority.
    fn connect(&self, server: &Server, identity: Option<Pem>) -> Client {
        let mut tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(self.0.pem()));
        if let Some([certificate, key]) = identity {
            tls = tls.identity(Identity::from_pem(certificate, key));
        }
        Client::to(&Endpoint::from_shared(format!("https://{}", server.address())).unwrap().tls_config(tls).unwrap())
    }
}

async fn is_served(client: &Client) -> bool {
    client.call(get("key")).await.is_ok()
}

#[tokio::test]
async fn only_clients_of_the_authority_are_served() {
    let (ours, files) = (Authority::new("ours"), TempDir::new().unwrap());
    let Fresh { client: plain, server, .. } = &Fresh::yapi(&ours.install(files.path()).each_ref().map(String::as_str));
    // A connection that never speaks holds up no other.
    let _silent = std::net::TcpStream::connect(server.address()).unwrap();
    assert!(!is_served(plain).await);
    for (what, identity) in [
        ("no certificate", None),
        ("a foreign authority's", Some(Authority::new("foreign").client())),
        ("a namesake's", Some(Authority::new("ours").client())),
        ("an expired one", Some(ours.sign(ExtendedKeyUsagePurpose::ClientAuth, 2020))),
        ("a server's", Some(ours.server())),
    ] {
        assert!(!is_served(&ours.connect(server, identity)).await, "{what}");
    }
    ours.connect(server, Some(ours.client())).put("key", "value").await;

    let (folder, [certificate, key]) = (files.path().display(), ours.client());
    fs::write(files.path().join("client"), certificate + &key).unwrap();
    let arguments = format!("--cacert {folder}/client-ca-file --cert {folder}/client --key {folder}/client get key");
    assert_eq!(etcdctl(&format!("https://{}", server.address()), &arguments, ""), "key value");
}

#[tokio::test]
async fn the_files_are_replaced_without_a_restart() {
    let (old, new, files) = (Authority::new("old"), Authority::new("new"), TempDir::new().unwrap());
    let Fresh { server, .. } = &Fresh::yapi(&old.install(files.path()).each_ref().map(String::as_str));
    let connected = old.connect(server, Some(old.client()));
    assert!(is_served(&connected).await);

    // Halfway through, the certificate and the key do not go together.
    fs::write(files.path().join("cert-file"), &new.server()[0]).unwrap();
    assert!(is_served(&old.connect(server, Some(old.client()))).await);

    new.install(files.path());
    assert!(is_served(&new.connect(server, Some(new.client()))).await);
    assert!(!is_served(&new.connect(server, Some(old.client()))).await);
    assert!(is_served(&connected).await);
}

#[test]
fn without_all_of_tls_only_loopback_is_served() {
    let folder = TempDir::new().unwrap();
    let [certificate, key, _] = Authority::new("ours").install(folder.path());
    for (flags, reason) in [
        (&["--listen=0.0.0.0:2379"][..], "loopback only"),
        (&["--listen=[::]:2379"], "loopback only"),
        (&["--listen=0.0.0.0:2379", &certificate, &key], "--client-ca-file"),
        (&["--listen=0.0.0.0:2379", &certificate, &key, "--client-ca-file=key-file"], "holds no certificate"),
    ] {
        // It has a network of its own, so that a failure of this test opens no port of the machine.
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--net", "timeout", "60", env!("CARGO_BIN_EXE_yapi"), "serve"]);
        command.arg("--data-dir=data").args(flags).current_dir(folder.path()).env_remove("YDB_CONNECTION_STRING");
        let output = command.output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && errors.contains(reason), "{flags:?}: {errors}");
        assert!(!folder.path().join("data").exists());
    }
}
