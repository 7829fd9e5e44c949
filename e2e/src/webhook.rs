//! Somebody else's webhook, played by the actor.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::command::{run, run_with};
use crate::namespace::Namespace;
use crate::objects;

pub struct Webhook {
    namespace: String,
    pub host: String,
    pub certificate: String,
}

impl Webhook {
    /// Starts pods that give each path its fixed response.
    pub fn start(home: &Namespace, replicas: usize, answers: &Value) -> Self {
        let host = format!("webhook.{}.svc", home.namespace);
        let issued = rcgen::generate_simple_self_signed([host.clone()]).expect("a certificate can be made");
        let certificate = issued.cert.pem();
        let env = [
            ("CERTIFICATE", certificate.clone()),
            ("KEY", issued.signing_key.serialize_pem()),
            ("ANSWERS", answers.to_string()),
        ];
        let mut deployment = objects::deployment("webhook", "webhook");
        deployment["spec"]["replicas"] = replicas.into();
        let container = &mut deployment["spec"]["template"]["spec"]["containers"][0];
        container["env"] = env.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        // The same share of the cores as superapp asks for.
        container["resources"] = json!({"requests": {"cpu": "50m"}});
        home.create(deployment).ok();
        home.create(objects::service("webhook", 8443)).ok();
        home.await_pods("webhook", replicas, "Ready");
        Self { namespace: home.namespace.clone(), host, certificate }
    }

    pub fn client_config(&self, path: &Value) -> Value {
        let service = json!({"namespace": self.namespace, "name": "webhook", "port": 8443, "path": path});
        json!({"service": service, "caBundle": BASE64_STANDARD.encode(&self.certificate)})
    }

    /// Registers webhooks of a kind, `Mutating` or `Validating`, to be called after ours.
    pub fn register(&self, kind: &str, webhooks: Value) {
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": format!("{kind}WebhookConfiguration"),
            "metadata": {"name": format!("z-{}", self.namespace)}, "webhooks": webhooks,
        });
        run_with("kubectl create -f -", configuration).ok();
    }

    /// Has the path mutate the creation of one resource in one namespace.
    pub fn intercept(&self, namespace: &str, resource: &str, path: &str) {
        let webhook = json!({
            "name": "actor.example.test", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": self.client_config(&path.into()),
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": [resource]}],
        });
        self.register("Mutating", json!([webhook]));
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        let kinds = "mutatingwebhookconfiguration,validatingwebhookconfiguration";
        drop(run(&format!("kubectl delete {kinds} z-{} --ignore-not-found", self.namespace)));
    }
}
