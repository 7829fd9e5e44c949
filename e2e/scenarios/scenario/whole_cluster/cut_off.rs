//! A replica that runs on this machine, so that a scenario can take the API server away from it.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Child;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use yanetes_e2e::command::{Run, command, run, run_with};
use yanetes_e2e::install::SYSTEM;
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::{annotated, config_map};
use yanetes_e2e::{eventually, eventually_eq, operator};

/// The open connections, or nothing while the wire is cut.
type Wire = Arc<Mutex<Option<Vec<TcpStream>>>>;

struct Replica {
    process: Child,
    _folder: TempDir,
    wire: Wire,
    webhook_port: u16,
    admin_port: u16,
}

fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port is free");
    let port = listener.local_addr().expect("it has an address").port();
    (listener, port)
}

fn relay(listener: TcpListener, server: String, wire: Wire) -> std::io::Result<()> {
    for client in listener.incoming() {
        let (client, mut wire) = (client?, wire.lock());
        let Some(open) = wire.as_mut() else { continue };
        let server = TcpStream::connect(&server)?;
        for (from, to) in [(&client, &server), (&server, &client)] {
            let (mut from, mut to) = (from.try_clone()?, to.try_clone()?);
            std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
        }
        open.push(client);
    }
    Ok(())
}

impl Replica {
    fn start(folder: TempDir, arguments: &str) -> Self {
        let mut config = run("kubectl config view --minify --flatten -o json").json();
        let cluster = &mut config["clusters"][0]["cluster"];
        let server: http::Uri =
            cluster["server"].as_str().and_then(|url| url.parse().ok()).expect("the kubeconfig names a server");
        let host = server.host().expect("it has a host").to_owned();
        let ((listener, relay_port), (_, webhook_port), (_, admin_port)) = (listen(), listen(), listen());
        (cluster["server"], cluster["tls-server-name"]) =
            (json!(format!("https://127.0.0.1:{relay_port}")), json!(host));
        config["users"][0]["user"]["as"] = format!("system:serviceaccount:{SYSTEM}:superapp").into();
        let kubeconfig = folder.path().join("kubeconfig");
        std::fs::write(&kubeconfig, config.to_string()).expect("the folder is writable");

        let wire = Wire::new(Mutex::new(Some(Vec::new())));
        let (server, relayed) = (format!("{host}:{}", server.port_u16().unwrap_or(443)), wire.clone());
        std::thread::spawn(move || relay(listener, server, relayed));
        let ports = format!("--webhook-port {webhook_port} --admin-port {admin_port}");
        let mut superapp = command(&format!(
            "superapp --namespace {SYSTEM} --log-level error run --name local --image unused --api-port 0 --eligible-namespace * {ports} {arguments}"
        ));
        let process = superapp.env("KUBECONFIG", kubeconfig).spawn().expect("superapp is built");
        let replica = Self { process, _folder: folder, wire, webhook_port, admin_port };
        eventually_eq("ok", || replica.admin("readyz"));
        replica
    }

    fn admin(&self, path: &str) -> String {
        run(&format!("curl -s http://127.0.0.1:{}/{path}", self.admin_port)).stdout
    }

    fn leads(&self) -> bool {
        operator::sum(&self.admin("metrics"), "yanetes_leader", &[]) == 1.0
    }

    fn post(&self, path: &str, options: &str, body: impl ToString) -> Run {
        run_with(&format!("curl -sSk --data-binary @- {options} https://127.0.0.1:{}{path}", self.webhook_port), body)
    }

    fn cut(&self) {
        self.wire.lock().take().into_iter().flatten().for_each(|connection| drop(connection.shutdown(Shutdown::Both)));
    }

    fn mend(&self) {
        *self.wire.lock() = Some(Vec::new());
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        drop(self.process.kill().and_then(|()| self.process.wait()));
        drop(run(&format!("kubectl -n {SYSTEM} delete lease local superapp --ignore-not-found")));
    }
}

/// Promise 2.
#[test]
fn a_cut_off_leader_steps_down_stops_allowing_and_forgets_what_was_deleted() {
    let shop = Namespace::alone("cut-off");
    shop.owner.ya("enable tracker").ok();
    for ticket in ["DELETED-1", "REVOKED-1", "KEPT-1"] {
        shop.owner.ya(&format!("approve {ticket}")).ok();
    }
    operator::stop();
    let replica = Replica::start(tempfile::tempdir().unwrap(), "");
    eventually_eq(true, || replica.leads());
    run(&format!("kubectl -n {SYSTEM} scale deployment/superapp --replicas=2")).ok();
    run(&format!("kubectl -n {SYSTEM} rollout status deployment/superapp --timeout=120s")).ok();
    let verdict = |ticket: &str| {
        let review = operator::review(&shop.namespace, "configmaps", &annotated(config_map("a"), "ticket", ticket));
        let answer = replica.post("/validate", "", review).json()["response"].take();
        answer["status"]["message"].as_str().unwrap_or("allowed").to_owned()
    };
    assert_eq!(verdict("REVOKED-1"), "allowed");

    replica.cut();
    shop.owner.kubectl("delete approval deleted-1").ok();
    shop.owner.ya("revoke REVOKED-1").ok();
    assert!(operator::leader() != "local" && !replica.leads());
    assert!(verdict("REVOKED-1").contains("lost the API server"));
    assert_eq!((replica.admin("readyz"), replica.admin("healthz")), ("the caches are not current".into(), "ok".into()));

    let review = operator::review(&shop.namespace, "configmaps", &config_map("a"));
    replica.post("/validate", "--include", review).says(&["connection: close"]);

    replica.mend();
    eventually_eq("allowed", || verdict("KEPT-1"));
    assert!(verdict("DELETED-1").contains("is not approved") && verdict("REVOKED-1").contains("was revoked"));

    // Now it is a follower. The leader could report at once, and outwaits the replica that it cannot reach.
    replica.cut();
    shop.owner.ya("revoke KEPT-1").ok();
    assert!(verdict("KEPT-1").contains("lost the API server"));
}

#[test]
fn a_certificate_from_elsewhere_is_served_and_a_client_certificate_can_be_required() {
    let shop = Namespace::alone("certificates");
    operator::stop();
    let folder = tempfile::tempdir().unwrap();
    let issue = |name: &str, host: &str| {
        let issued = rcgen::generate_simple_self_signed([host.to_owned()]).unwrap();
        let (certificate, key) = (issued.cert.pem(), issued.signing_key.serialize_pem());
        let path = folder.path().join(name).display().to_string();
        std::fs::write(&path, format!("{certificate}{key}")).unwrap();
        (
            path,
            json!({"data": {"tls.crt": BASE64_STANDARD.encode(certificate), "tls.key": BASE64_STANDARD.encode(key)}}),
        )
    };
    let ((client, _), (stranger, _)) = (issue("client", "apiserver"), issue("stranger", "apiserver"));
    let servers = [issue("first", "127.0.0.1"), issue("second", "127.0.0.1")];
    let store = |secret: &Value| run(&format!("kubectl -n {SYSTEM} patch secret yanetes-tls -p '{secret}'")).ok();
    let replica = Replica::start(folder, &format!("--external-certificate --client-ca {client}"));
    for (ca, secret) in &servers {
        store(secret);
        let url = format!("https://127.0.0.1:{}/", replica.webhook_port);
        eventually("the certificate is served", || run(&format!("curl -sS --cacert {ca} {url}")).result());
    }

    let review = operator::review(&shop.namespace, "configmaps", &config_map("a"));
    assert_eq!(replica.post("/validate", &format!("--cert {client}"), &review).json()["response"]["allowed"], true);
    replica.post("/validate", "", &review).says(&["needs the API server's client certificate"]);
    assert!(!replica.post("/validate", &format!("--cert {stranger}"), &review).stdout.contains("allowed"));
    replica.post("/convert", "", "{}").says(&["the review is malformed"]);
    replica.post("/validate", &format!("--cert {client}"), " ".repeat(9 << 20)).says(&["over 8 MiB"]);
}
