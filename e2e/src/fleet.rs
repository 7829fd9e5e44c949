//! A fleet of three labs, whose contexts are named for their stages.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicU8, Ordering};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::command::{AtEnd, Run, command, finish, repository, run};
use crate::install::image;

pub const CONTEXTS: [&str; 3] = ["test", "canary", "prod"];

static LINKS: AtomicU8 = AtomicU8::new(1);

/// Each has links of its own to the other labs, so one scenario can cut a cluster off while the others go on.
pub struct Fleet {
    pub namespace: String,
    folder: TempDir,
    /// By context. The first lab is the one that we run in.
    links: [u8; 3],
}

impl Fleet {
    pub fn new(name: &str) -> Self {
        let labs =
            std::env::var("YANETES_E2E_FLEET").expect("`cargo xtask e2e fleet::` starts three labs, and names them");
        let (folder, links) =
            (TempDir::new().expect("there is room"), CONTEXTS.map(|_| LINKS.fetch_add(1, Ordering::SeqCst)));
        let (mut clusters, mut users, mut contexts) = (Vec::new(), Vec::new(), Vec::new());
        for ((lab, link), name) in labs.split(' ').zip(links).zip(CONTEXTS) {
            let file = run(&format!("e2e/lab link {lab} {link}")).ok();
            let config = run(&format!("kubectl config view --raw -o json --kubeconfig {file}")).json();
            clusters.push(json!({"name": name, "cluster": config["clusters"][0]["cluster"]}));
            users.push(json!({"name": name, "user": config["users"][0]["user"]}));
            contexts.push(json!({"name": name, "context": {"cluster": name, "user": name}}));
        }
        let fleet = Self { namespace: format!("{name}-{:x}", fastrand::u16(..)), folder, links };
        fleet.file(
            "kubeconfig",
            json!({"apiVersion": "v1", "kind": "Config", "clusters": clusters, "users": users, "contexts": contexts}),
        );

        let (repository, tag) = image("yanetes");
        let prices =
            std::fs::read_to_string(self::repository().join("examples/prices.csv")).expect("the example is there");
        let values = json!({
            "replicas": 1, "image": {"repository": repository, "tag": tag},
            "podAnnotations": {"image": std::env::var("YANETES_E2E_IMAGE_ID").unwrap_or_default()},
            "meter": {"enabled": true, "volume": {"enabled": false}, "prices": prices},
        });
        fleet.file("values.yaml", values);
        let spec = json!({"namespaceSelector": {"matchLabels": {"env": "fleet"}}, "hiring": {"enabled": true, "defaultTeam": "Search"}, "tracker": {"enabled": true}});
        fleet.file(
            "floor.yaml",
            json!({"apiVersion": "yanetes.io/v1", "kind": "Floor", "metadata": {"name": "fleet"}, "spec": spec}),
        );
        fleet.file(
            "fleet.yaml",
            format!(
                "chart: {}/helm/yanetes\nvalues: [values.yaml]\nfloors: floor.yaml\n",
                self::repository().display()
            ),
        );
        for context in CONTEXTS.iter().rev() {
            fleet.run(&format!("ya fleet add {context} --label stage={context}")).ok();
        }
        fleet
    }

    /// In the folder in which its commands run.
    pub fn file(&self, name: &str, text: impl ToString) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, text.to_string()).expect("there is room");
        path
    }

    fn command(&self, line: &str) -> std::process::Command {
        let mut command = command(line);
        command.current_dir(self.folder.path()).env("KUBECONFIG", self.folder.path().join("kubeconfig"));
        command.env("KUBECACHEDIR", self.folder.path()).env("XDG_CACHE_HOME", self.folder.path());
        command
    }

    pub fn run(&self, line: &str) -> Run {
        finish(line, self.command(line), "")
    }

    pub fn ya(&self, line: &str) -> Run {
        self.ya_with(line, "")
    }

    pub fn ya_with(&self, line: &str, input: &str) -> Run {
        let line = format!("ya -n {} {line}", self.namespace);
        finish(&line, self.command(&line), input)
    }

    pub fn kubectl(&self, context: &str, line: &str) -> Run {
        self.run(&format!("kubectl --context {context} -n {} {line}", self.namespace))
    }

    /// Null if it is not there.
    pub fn get(&self, context: &str, what: &str) -> Value {
        serde_json::from_str(&self.kubectl(context, &format!("get {what} --ignore-not-found -o json")).ok())
            .unwrap_or_default()
    }

    /// A `ya` that goes on while the scenario does, and is killed when this is dropped.
    pub fn start(&self, line: &str) -> AtEnd {
        let mut command = self.command(&format!("ya -n {} {line}", self.namespace));
        AtEnd::Kill(command.stdin(Stdio::null()).spawn().expect("ya starts"))
    }

    /// Packets to the cluster vanish, until this is dropped.
    pub fn cut_off(&self, context: &str) -> AtEnd {
        let link = self.links[CONTEXTS.iter().position(|name| *name == context).expect("it is a context")];
        run(&format!("e2e/lab cut {link}")).ok();
        AtEnd::Run(format!("e2e/lab mend {link}"))
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        for context in CONTEXTS {
            drop(
                self.kubectl(
                    context,
                    &format!("delete namespace {} --wait=false --request-timeout=5s", self.namespace),
                ),
            );
        }
    }
}
