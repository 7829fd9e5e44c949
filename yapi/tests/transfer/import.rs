//! Importing from etcd.

use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use clap::{Args, FromArgMatches};
use etcd_client::{Client, PutOptions};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::tempdir;
use tokio::runtime::Runtime;
use yapi::embedded::Embedded;
use yapi::transfer::{Error, Import, Summary};
use yapi_engine::{Engine, Head, Result, Revision, Transaction, View};

use crate::server::{Server, etcd_program, free_address};
use crate::{LEASE, carries_on, connect, everything, exits, fill, head, refuses, yapi};

#[tokio::test]
async fn an_import_serves_the_same_as_etcd() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    let etcd = Server::etcd(&folder.join("etcd"), &[]);
    let mut source = connect(&etcd).await;
    fill(&mut source).await;
    // Together they are more than the import takes in one page.
    for key in 0..24 {
        source.put(format!("large/{key}"), vec![key; 1_500_000], None).await.unwrap();
    }
    let import = format!("import --from-etcd {} --data-dir data", etcd.url());
    assert!(exits(0, &mut yapi(folder, &import)).contains("Imported 2128 objects"));
    refuses(folder, &import, "in use");

    let imported = Server::yapi(&folder.join("data"), &[]);
    let mut copy = connect(&imported).await;
    let (revision, objects) = everything(&source, 0).await;
    assert!(everything(&copy, 0).await == (revision + 1_000_000_000, objects));
    carries_on(&mut copy, revision).await;
}

/// Runs something when the import first writes, which is after it has chosen its revision, and reports a conflict.
struct Interrupted(Embedded, AtomicBool, Box<dyn Fn() + Send + Sync>);

impl Engine for Interrupted {
    fn write(&self) -> Result<Box<dyn Transaction + '_>> {
        if self.1.swap(true, Ordering::Relaxed) {
            return self.0.write();
        }
        self.2();
        Err(yapi_engine::Error::Conflict)
    }

    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn read(&self) -> Result<Box<dyn View + '_>> {
        self.0.read()
    }

    fn batch_bytes(&self) -> usize {
        self.0.batch_bytes()
    }

    fn prune(&self, below: Revision, events: usize) -> Result<usize> {
        self.0.prune(below, events)
    }

    fn clear(&self) -> Result<()> {
        self.0.clear()
    }

    fn space(&self) -> Result<yapi_engine::Space> {
        self.0.space()
    }
}

fn ask(url: &str, request: impl AsyncFnOnce(Client)) {
    Runtime::new().unwrap().block_on(async { request(Client::connect([url], None).await.unwrap()).await });
}

fn import_during(
    url: &str,
    data: &Path,
    flags: &[&str],
    change: impl AsyncFn(Client) + Send + Sync + 'static,
) -> std::result::Result<Summary, Error> {
    let arguments = [&["import", "--from-etcd", url, "--bump-revision", "1"], flags].concat();
    let import = Import::from_arg_matches(&Import::augment_args(clap::Command::new("")).get_matches_from(arguments));
    let url = url.to_owned();
    let change = Box::new(move || ask(&url, &change));
    import.unwrap().run(&Interrupted(Embedded::open(data).unwrap(), AtomicBool::new(false), change))
}

#[test]
fn writes_during_an_import_fail_it_but_expiries_do_not() {
    let folder = tempdir().unwrap();
    let etcd = Server::etcd(&folder.path().join("etcd"), &[]);
    let (url, data) = (etcd.url(), folder.path().join("data"));
    let put = async |mut client: Client| drop(client.put("late", "1", None).await.unwrap());
    assert!(matches!(import_during(&url, &data, &[], put), Err(Error::Written(1, 2))));
    assert!(head(&data).loading);

    import_during(&url, &data, &["--allow-writes"], put).unwrap();
    assert_eq!(head(&data), Head { revision: 4, compacted: 4, loading: false });
    let late = Embedded::open(&data).unwrap().read().unwrap().get(&[b"late"]).unwrap().remove(0);
    assert_eq!(late.unwrap().mod_revision, 2);

    let lease = async |mut client: Client| {
        client.lease_grant(600, Some(etcd_client::LeaseGrantOptions::new().with_id(LEASE))).await.unwrap();
        client.put("event", "1", Some(PutOptions::new().with_lease(LEASE))).await.unwrap();
    };
    let expire = async |mut client: Client| _ = client.lease_revoke(LEASE).await.unwrap();
    let expire_and_delete = async |mut client: Client| {
        client.lease_revoke(LEASE).await.unwrap();
        client.delete("late", None).await.unwrap();
    };
    let data = folder.path().join("second");
    ask(&url, lease);
    assert!(matches!(import_during(&url, &data, &[], expire_and_delete), Err(Error::Written(4, 6))));
    ask(&url, lease);
    import_during(&url, &data, &[], expire).unwrap();
    let engine = Embedded::open(&data).unwrap();
    let mut view = engine.read().unwrap();
    assert_eq!(view.leases(0).unwrap()[0].id, LEASE);
    assert_eq!(view.leased(LEASE).unwrap(), [b"event"]);
}

struct Killed(Child);

impl Drop for Killed {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn it_speaks_mutual_tls_and_says_what_is_wrong() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
    for (name, pem) in [("ca", authority.pem()), ("cert", certificate.pem()), ("key", key.serialize_pem())] {
        fs::write(folder.join(name), pem).unwrap();
    }
    let (address, peer) = (free_address(), free_address());
    let secure = format!("https://{address}");
    let flags = format!(
        "--data-dir etcd --listen-client-urls {secure} --advertise-client-urls {secure} \
         --listen-peer-urls http://{peer} --initial-advertise-peer-urls http://{peer} \
         --initial-cluster default=http://{peer} \
         --client-cert-auth --trusted-ca-file ca --cert-file cert --key-file key"
    );
    let mut etcd = Command::new(etcd_program("etcd"));
    if cfg!(target_arch = "aarch64") {
        etcd.env("ETCD_UNSUPPORTED_ARCH", "arm64");
    }
    let mut etcd = Killed(etcd.current_dir(folder).args(flags.split(' ')).stderr(Stdio::null()).spawn().unwrap());
    while TcpStream::connect(address).is_err() {
        assert_eq!(etcd.0.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(10));
    }

    let import = |flags| format!("import --from-etcd {secure} --data-dir data{flags}");
    refuses(folder, &import(""), "needs --etcd-ca-file");
    refuses(folder, &import(" --etcd-ca-file missing"), "cannot read missing");
    refuses(folder, &import(" --etcd-ca-file cert"), "invalid peer certificate");
    refuses(folder, &import(" --etcd-ca-file ca"), "cannot import from");
    assert_eq!(head(&folder.join("data")), Head::NEW);
    let whole = import(" --etcd-ca-file ca --etcd-cert-file cert --etcd-key-file key");
    assert!(exits(0, &mut yapi(folder, &whole)).contains("Imported 0 objects"));

    drop(etcd);
    refuses(folder, &whole, "Connection refused");
    refuses(folder, "restore etcd/member/snap/db --data-dir new", "an etcd snapshot");
    refuses(folder, &format!("import --from-etcd {secure} --data-dir etcd"), "holds etcd's data");
}
