//! One of every kind of custom resource, as the last release stores it, in a namespace that the load leaves alone.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use yanetes_e2e::client::Client;
use yanetes_e2e::command::run;
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::{config_map, pod, policy};
use yanetes_e2e::{api, eventually, eventually_eq};

use super::is_whole;
use crate::stage::Stage;

pub(super) struct Resources {
    archive: Namespace,
    /// By the name that kubectl takes.
    stored: Vec<(String, Value)>,
    verdict: Value,
}

/// Every setting that has no default, and some that have.
fn settings() -> Value {
    json!({
        "hiring": {
            "enabled": true, "defaultTeam": "Search", "requestTimeout": "5s",
            "architecture": [{"name": "named", "expression": "has(object.metadata.name)", "message": "Name it."}],
        },
        "taxi": {"enabled": true, "base": "8", "floor": "2500m", "pendingAfter": "1h"},
        "plus": {"enabled": true},
        "search": {"enabled": true},
        "sizing": {"enabled": true},
        "captcha": {"enabled": true},
        "tracker": {"enabled": true, "fourEyes": true},
        "lavka": {
            "images": ["registry.example.com/web:1"], "nodeSelector": {"example.test/pool": "web"},
            "pullSecrets": ["registry"], "tolerate": ["example.test/spot"],
        },
        "exemptions": [{"name": "backups", "services": ["tracker"], "expression": "request.userInfo.username == 'backups'"}],
    })
}

fn add_ready_pods(archive: &Namespace, numbers: std::ops::Range<usize>) -> Result<()> {
    let client = Client::new()?;
    client.runtime.block_on(client.simulate_pods(&archive.namespace, numbers))
}

fn points(archive: &Namespace) -> Value {
    let ledger = archive.list("plusledgers").pop().unwrap_or_default();
    json!([ledger["status"]["earned"], ledger["status"]["balance"], ledger["status"]["conditions"][0]["status"]])
}

impl Resources {
    /// It leaves copies in the folder, from which the fixtures in `crds/tests/stored` come.
    pub(super) fn store(stage: &Stage, copies: &Path) -> Result<Self> {
        let archive = stage.shop.neighbour("archive");
        let ya = |line: &str| stage.ya(&format!("-n {} {line}", archive.namespace));
        ya("--as owner plus on").ok();
        add_ready_pods(&archive, 0..2)?;
        archive.owner.kubectl_with("apply -f -", policy(settings())).ok();
        ya("--as owner enable tracker").ok();
        ya("--as owner approve KEEP-1 --for 8h --assignee deployer").ok();
        ya("--as editor take KEEP-1").ok();
        ya("--as editor product ride Taxi --history airport").ok();
        archive.editor.create(pod("web", "app")).ok();
        ya("incident --reason 'checkout is down'").ok();
        ya("--as owner approve GONE-1").ok();
        ya("--as owner revoke GONE-1").ok();
        eventually_eq(json!([3, 3, "True"]), || points(&archive));
        ya("--as owner plus redeem --request-id launch 2").ok();
        ya("release Москва").ok();
        let budget =
            ya("budget request --unit payments --quarter 2999Q1 --rv 412.5 --reason 'the launch' -o json").json();
        let budget = budget["name"].as_str().context("a budget has no name")?;
        ya(&format!("budget approve {budget} --comment 'as planned'")).ok();
        let passport = api::passport(&archive.viewer, &api::secret());
        archive.viewer.create(&passport).ok();
        eventually("the uses are recorded", || match archive.get("approval keep-1")["status"].take() {
            status if status["uses"].as_u64() >= Some(2) => Ok(()),
            status => Err(status.to_string()),
        });

        // Other passports are the load's, and are pruned.
        let mut names =
            vec![format!("passport.yanetes.io/{}", passport["spec"]["secretHash"].as_str().unwrap_or_default())];
        let kinds = run("kubectl api-resources --api-group yanetes.io -o name").ok();
        for kind in kinds.lines().filter(|kind| !kind.starts_with("passports")) {
            let found = archive.kubectl(&format!("get {kind} -o name")).ok();
            ensure!(!found.is_empty(), "none of {kind} is stored");
            names.extend(found.lines().map(str::to_owned));
        }
        let stored: Vec<_> = names.into_iter().map(|name| (name.clone(), archive.get(&name))).collect();
        std::fs::create_dir_all(copies)?;
        let objects = Vec::from_iter(stored.iter().map(|(_, object)| object));
        std::fs::write(copies.join("resources.json"), serde_json::to_string_pretty(&objects)? + "\n")?;
        Ok(Self { verdict: archive.condition("web", "Hired"), archive, stored })
    }

    /// Each is whole, and still has its effect. Returns how many there are.
    pub(super) fn check(self) -> Result<usize> {
        let (archive, count) = (&self.archive, self.stored.len());
        for (name, mut before) in self.stored {
            // These may move with any write of the operator's.
            for (part, key) in [("metadata", "resourceVersion"), ("status", "conditions")] {
                before.get_mut(part).and_then(Value::as_object_mut).map(|part| part.remove(key));
            }
            is_whole(&name, &before, &archive.get(&name))?;
        }
        is_whole("the verdict on a running pod", &self.verdict, &archive.condition("web", "Hired"))?;
        archive.await_ready("web");
        archive.editor.create(config_map("under-the-old-hold")).ok();
        archive.owner.create(config_map("with-no-ticket")).refused(&["Tracker: "]);
        archive.viewer.kubectl("get products.v1alpha1.yanetes.io ride -o json").says(&["Taxi", "airport"]);
        archive.owner.ya("plus redeem --request-id launch 2").says(&["had already spent 2", "the quota is 8200m"]);
        // One more pod is one more point, so those that ran were not credited again.
        add_ready_pods(archive, 2..3)?;
        eventually_eq(json!([4, 2, "True"]), || points(archive));
        run("kubectl delete releases.yanetes.io,budgets.yanetes.io --all").ok();
        Ok(count)
    }
}
