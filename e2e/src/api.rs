//! Calls one replica's API directly, as a program in the cluster would, with the certificate checked.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::command::{command, finish, run};
use crate::forward::Forward;
use crate::install::SYSTEM;
use crate::namespace::User;

pub struct Door {
    forward: Forward,
    trusted: NamedTempFile,
}

/// The header with which a service account of the user's namespace calls.
pub fn bearer(user: &User, account: &str) -> String {
    format!("Authorization: Bearer {}", user.kubectl(&format!("create token {account}")).ok())
}

/// The user's true passport for a secret.
pub fn passport(user: &User, secret: &str) -> Value {
    let mut spec = user.kubectl("auth whoami -o json").json()["status"]["userInfo"].take();
    spec["secretHash"] = rules::text::digest(secret).into();
    json!({"apiVersion": "yanetes.io/v1", "kind": "Passport", "metadata": {"name": spec["secretHash"]}, "spec": spec})
}

pub fn secret() -> String {
    rules::text::digest(&format!("{:?}", (std::time::SystemTime::now(), std::thread::current().id())))
}

/// The header with which the user calls, under a new passport.
pub fn with_passport(user: &User) -> String {
    let secret = secret();
    user.create(passport(user, &secret)).ok();
    format!("X-Yanetes-Passport: {secret}")
}

impl Door {
    pub fn open(replica: &str) -> Self {
        let bundle =
            "get crd products.yanetes.io -o jsonpath={.spec.conversion.webhook.clientConfig.caBundle} --as anybody";
        let trusted = NamedTempFile::new().expect("a file can be made");
        let bundle = BASE64_STANDARD.decode(run(&format!("kubectl {bundle}")).ok()).expect("it is base64");
        std::fs::write(&trusted, bundle).expect("the file can be written");
        Self { forward: Forward::to(&format!("pod/{replica}"), 8443), trusted }
    }

    /// The HTTP status and the answer. With no body it is a GET.
    pub fn call(&self, header: &str, path: &str, body: Option<&str>) -> (u16, Value) {
        let (host, port) = (format!("yanetes-api.{SYSTEM}.svc"), &self.forward.port);
        let mut curl =
            command(&format!("curl -sS --noproxy * --path-as-is --resolve {host}:{port}:127.0.0.1 -w %{{http_code}}"));
        curl.arg("--cacert").arg(self.trusted.path()).args(["-H", header, &format!("https://{host}:{port}{path}")]);
        curl.args(body.map(|_| "--data-binary").into_iter().chain(body.map(|_| "@-")));
        let text = finish(path, curl, body.unwrap_or_default()).ok();
        let (answer, code) = text.split_at(text.len() - 3);
        (code.parse().expect("curl prints the status"), serde_json::from_str(answer).unwrap_or_else(|_| answer.into()))
    }

    pub fn post(&self, header: &str, namespace: &str, route: &str, body: Value) -> (u16, Value) {
        self.call(header, &format!("/v1/namespaces/{namespace}/{route}"), Some(&body.to_string()))
    }
}
