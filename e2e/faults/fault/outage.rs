//! Every replica is killed and none is started, and then a node is lost.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use yanetes_e2e::command::run as shell;
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::{annotated, config_map, deployment};
use yanetes_e2e::{eventually_eq, operator};

use super::{Trial, lab, whole};
use crate::caller::Caller;
use crate::model::Stream;
use crate::replica::{self, Undo};
use crate::stage::{GATES, TICKET};

/// The other has the control plane.
const LOST: &str = "node-2";
const SCALED_TO: usize = 3;

pub(super) fn run(trial: &mut Trial<'_>, api: &Caller) -> Result<()> {
    let stage = trial.stage;
    let tenant = stage.shop.neighbour("faults-tenant");
    tenant
        .owner
        .ya("enable hiring taxi lavka tracker --set hiring.defaultTeam=Search --set hiring.requestTimeout=5s")
        .ok();
    tenant.owner.ya(&format!("approve {TICKET}")).ok();
    tenant.editor.create(format!("{}{}", workload("web", "app"), workload("failing", "app --status 500"))).ok();
    tenant.await_pods("web", 1, "Ready");
    ensure!(tenant.list("pods").iter().all(|pod| pod["spec"]["nodeName"] == LOST), "a pod is not on {LOST}");

    for replica in replica::all(api)? {
        replica.check_log(api)?;
        replica.process()?.kill()?;
    }
    operator::stop();
    let restart = Undo(Box::new(|| replica::scale(2)));
    let counts = || [Stream::Unapproved, Stream::Bystander].map(|stream| stage.model.lock().of(stream));
    let [unapproved, bystander] = counts();
    let (thaw, lost) = (Undo(Box::new(|| drop(lab(&format!("thaw {LOST}"))))), Instant::now());
    lab(&format!("freeze {LOST}"))?;

    let passer_by = stage.shop.neighbour("faults-passer-by");
    passer_by.editor.create(config_map("a")).ok();
    shell(&format!("kubectl delete namespace {} --timeout=120s", passer_by.namespace)).ok();
    eventually_eq([1, 1], || ["web", "failing"].map(|app| serving(&tenant, app).len()));
    let healed = whole(lost);
    // As an autoscaler does.
    let scale = format!("/apis/apps/v1/namespaces/{}/deployments/web/scale", tenant.namespace);
    Caller::control_plane()?.patch("merge", &scale, json!({"spec": {"replicas": SCALED_TO}})).ok()?;
    eventually_eq(SCALED_TO, || serving(&tenant, "web").len());
    for change in ["scale deployment/web --replicas=0", "set env deployment/web A=b", "delete deployment/web"] {
        tenant.user("co-owner").kubectl(change).refused(&["yanetes"]);
    }
    let now = counts();
    let tried = now[0].done + now[0].failures.len() - unapproved.done - unapproved.failures.len();
    let unnoticed = now[1].done - bystander.done;
    ensure!(tried.min(unnoticed) > 0, "the load tried nothing meanwhile");

    // The load's applications may be on that node, and must answer before anybody interviews.
    drop(thaw);
    shell(&format!("kubectl wait node/{LOST} --for=condition=Ready --timeout=120s")).ok();
    let skipped = [("web", "Hired"), ("failing", "Rejected")].map(|(app, verdict)| (serving(&tenant, app), verdict));
    drop(restart);
    for (pod, verdict) in skipped.iter().flat_map(|(pods, verdict)| pods.iter().map(move |pod| (pod, verdict))) {
        tenant.await_reason(pod, "Hired", verdict);
        ensure!(GATES.iter().all(|gate| tenant.condition(pod, gate).is_object()), "{pod} lacks a section");
        ensure!(!tenant.interviews(pod).is_empty(), "{pod} has a verdict, and was never asked anything");
    }
    trial.notes.push(format!(
        "Both workloads were Ready on the other node {healed:?} after the loss, and one scaled to {SCALED_TO}. None of {tried} \
         unapproved writes got in, and all {unnoticed} of the bystander's did. On return, {} pods had their interviews",
        skipped.iter().map(|(pods, _)| pods.len()).sum::<usize>()
    ));
    Ok(())
}

/// It starts on the node that will be lost, and leaves it as soon as Kubernetes notices.
fn workload(name: &str, arguments: &str) -> Value {
    let mut workload = deployment(name, arguments);
    let pod = &mut workload["spec"]["template"]["spec"];
    let there = json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [LOST]}]});
    pod["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] =
        json!([{"weight": 100, "preference": there}]);
    pod["tolerations"] = json!([{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 1}]);
    annotated(workload, "ticket", TICKET)
}

/// The app's pods that are Ready on a node that was not lost.
fn serving(tenant: &Namespace, app: &str) -> Vec<String> {
    let pods = tenant.names(&format!("pods -l app={app} --field-selector spec.nodeName!={LOST}"));
    pods.into_iter().filter(|pod| tenant.condition(pod, "Ready")["status"] == "True").collect()
}
