//! A store or a stock API server of one scenario's own, on loopback, with no controllers and no nodes.

use std::fs::File;
use std::path::Path;
use std::process::Child;

use serde_json::json;
use tempfile::TempDir;

use crate::command::{Run, command, run, run_with};
use crate::{eventually, free_address};

/// It is killed when it is dropped.
struct Daemon {
    child: Child,
    folder: TempDir,
}

impl Daemon {
    fn start(folder: TempDir, line: &str, probe: &str) -> Self {
        let path = folder.path().join("log");
        let log = File::create(&path).expect("a file can be made");
        let child = command(line).stdout(log.try_clone().expect("it is open")).stderr(log).spawn();
        let mut daemon = Self { child: child.unwrap_or_else(|error| panic!("cannot start `{line}`: {error}")), folder };
        eventually(&format!("`{line}` answers"), || {
            let has_ended = daemon.child.try_wait().expect("it is our child").is_some();
            assert!(!has_ended, "`{line}` ended:\n{}", std::fs::read_to_string(&path).unwrap_or_default());
            run(probe).result()
        });
        daemon
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
    }
}

fn folder() -> TempDir {
    tempfile::tempdir().expect("a folder can be made")
}

pub struct Store {
    pub url: String,
    _daemon: Daemon,
}

impl Store {
    pub fn etcd() -> Self {
        let programs = std::env::var("YANETES_E2E_ETCD").expect("YANETES_E2E_ETCD names the folder that has etcd");
        let (folder, url) = (folder(), format!("http://{}", free_address()));
        let line = format!(
            "{programs}/etcd --data-dir {}/data --listen-client-urls {url} --advertise-client-urls {url} --listen-peer-urls http://127.0.0.1:0",
            folder.path().display()
        );
        Self { _daemon: Daemon::start(folder, &line, &format!("curl -fsS --noproxy * {url}/health")), url }
    }

    pub fn yapi(data: &Path) -> Self {
        Self::yapi_with(data, "")
    }

    pub fn yapi_with(data: &Path, flags: &str) -> Self {
        let address = free_address();
        let url = format!("http://{address}");
        let line = format!("yapi serve --listen {address} --data-dir {} {flags}", data.display());
        Self { _daemon: Daemon::start(folder(), &line, &format!("curl -fsS --noproxy * {url}/version")), url }
    }
}

pub struct ApiServer(Daemon);

impl ApiServer {
    pub fn on(store: &str, flags: &str) -> Self {
        let (folder, address, token) = (folder(), free_address(), crate::api::secret());
        let (path, port) = (folder.path().display().to_string(), address.port());
        let key = rcgen::KeyPair::generate().expect("a key can be made");
        let cluster = json!({"server": format!("https://{address}"), "certificate-authority": "apiserver.crt"});
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "own",
            "clusters": [{"name": "own", "cluster": cluster}],
            "users": [{"name": "own", "user": {"token": token}}],
            "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
        });
        for (name, text) in [
            ("accounts.key", key.serialize_pem()),
            ("accounts.pub", key.public_key_pem()),
            ("tokens", format!("{token},admin,admin,system:masters")),
            ("kubeconfig", kubeconfig.to_string()),
        ] {
            std::fs::write(folder.path().join(name), text).expect("the file can be written");
        }
        let line = format!(
            "kube-apiserver --etcd-servers {store} --bind-address 127.0.0.1 --secure-port {port} --cert-dir {path} \
             --advertise-address 127.0.0.1 --endpoint-reconciler-type none --service-cluster-ip-range 10.96.0.0/16 \
             --authorization-mode RBAC --token-auth-file {path}/tokens --service-account-issuer https://own.test \
             --service-account-key-file {path}/accounts.pub --service-account-signing-key-file {path}/accounts.key {flags}"
        );
        Self(Daemon::start(folder, &line, &format!("kubectl --kubeconfig {path}/kubeconfig get --raw /readyz")))
    }

    pub fn kubectl(&self, line: &str, input: impl ToString) -> Run {
        let path = self.0.folder.path().display();
        run_with(&format!("kubectl --kubeconfig {path}/kubeconfig --cache-dir {path}/cache {line}"), input)
    }
}
