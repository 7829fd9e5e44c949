//! The meter's database and yapi's, each on its volume, filled by the last release.

use anyhow::Result;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use yanetes_e2e::command::{Run, run, run_with};
use yanetes_e2e::eventually;
use yanetes_e2e::forward::Forward;
use yanetes_e2e::install::SYSTEM;
use yanetes_e2e::objects::config_map;

use super::is_whole;
use crate::stage::Stage;

const HOSTED_OBJECTS: usize = 50;

/// A report of the minutes that were collected.
pub(super) struct Meter(Value);

impl Meter {
    pub(super) fn fill(stage: &Stage) -> Self {
        Self(eventually("a minute is collected", || {
            let usage = stage.ya("usage --by namespace -o json").result()?;
            let report: Value = serde_json::from_str(&usage).map_err(|error| error.to_string())?;
            if report["total"]["used"].is_object() { Ok(report) } else { Err(usage) }
        }))
    }

    /// Returns how many lines it has.
    pub(super) fn check(self) -> Result<usize> {
        let [from, to] = ["from", "to"].map(|end| self.0[end].as_str().unwrap_or_default());
        let question = format!("ya usage --by namespace --from {from} --to {to} -o json");
        let after: Value = serde_json::from_str(&eventually("the meter answers", || run(&question).result()))?;
        is_whole("the meter's lines", &self.0["lines"], &after["lines"])?;
        Ok(self.0["lines"].as_array().map_or(0, Vec::len))
    }
}

/// Objects in the hosted control plane, and the kubeconfig that the last release gave for it.
pub(super) struct Backend {
    kubeconfig: NamedTempFile,
    objects: Value,
}

impl Backend {
    pub(super) fn fill(stage: &Stage) -> Result<Self> {
        let mut backend = Self { kubeconfig: NamedTempFile::new()?, objects: Value::Null };
        std::fs::write(&backend.kubeconfig, stage.ya("backend kubeconfig --server https://127.0.0.1").ok())?;
        let object = |number: usize| {
            let mut object = config_map(&format!("kept-{number}"));
            object["metadata"]["labels"] = json!({"kept": "yes"});
            object["data"] = json!({"text": number.to_string().repeat(1000)});
            object.to_string()
        };
        backend.kubectl("create -f -", (0..=HOSTED_OBJECTS).map(object).collect()).ok();
        backend.kubectl("delete configmap kept-0", String::new()).ok();
        backend.kubectl("annotate configmap kept-1 changed=yes", String::new()).ok();
        backend.objects = backend.list()?;
        Ok(backend)
    }

    fn kubectl(&self, line: &str, input: String) -> Run {
        let (forward, path) = (Forward::to("service/yanetes-backend", 443), self.kubeconfig.path().display());
        let server =
            format!("--server https://127.0.0.1:{} --tls-server-name yanetes-backend.{SYSTEM}.svc", forward.port);
        run_with(&format!("kubectl --kubeconfig {path} {server} -n default {line}"), input)
    }

    fn list(&self) -> Result<Value> {
        let list = || self.kubectl("get configmaps -l kept -o json", String::new()).result();
        Ok(serde_json::from_str::<Value>(&eventually("the backend answers", list))?["items"].take())
    }

    /// They have even their resource versions, and more can be written. Returns how many there are.
    pub(super) fn check(self) -> Result<usize> {
        is_whole("the backend's objects", &self.objects, &self.list()?)?;
        self.kubectl("create configmap after-the-upgrade", String::new()).ok();
        Ok(self.objects.as_array().map_or(0, Vec::len))
    }
}
