//! Many candidates at once. They are API objects whose status we write, with the address of one real application.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::{Pod, PodCondition};
use kube::api::{Patch, PatchParams, WatchEvent, WatchParams};
use kube::core::Request;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use yanetes_e2e::client::Client;
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects;

use crate::requests::{post, write_each};
use crate::results::{Results, Samples, Target};
use crate::{pods, wait};

const CANDIDATES: usize = 1000;
const MOST_ROUNDS: usize = 5;
const REQUESTS: usize = 9;
/// From the first request to the last, at three a second.
const EXERCISE_SECONDS: f64 = (REQUESTS - 1) as f64 / 3.0;
const PATIENCE: Duration = Duration::from_secs(180);

struct Office {
    api: Client,
    /// The status of a pod whose containers have started.
    started: Value,
}

struct Intake {
    seconds: f64,
    /// The conditions of each candidate that was hired.
    hired: Vec<Vec<PodCondition>>,
}

pub(crate) fn run(results: &mut Results, rounds: usize) -> Result<()> {
    let ours = Namespace::new("hiring");
    let [plain, home] = ["hiring-plain", "hiring-actor"].map(|purpose| ours.neighbour(purpose));
    ours.owner.ya("enable hiring --set hiring.defaultTeam=Search").ok();
    let mut actor = objects::pod("actor", "app");
    // It stands for a thousand applications, and must not lose the cores to every other pod.
    actor["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "500m"}});
    home.create(actor).ok();
    home.await_ready("actor");
    let address = home.get("pod actor")["status"]["podIP"].take();
    let conditions = json!([{"type": "ContainersReady", "status": "True"}]);
    let started = json!({"phase": "Running", "podIP": address, "podIPs": [{"ip": address}], "conditions": conditions});
    let office = Office { api: Client::new()?, started };

    // The first warms the connections up. The baseline writes its record, in a domain that is not guarded.
    let first = office.take_in(&ours, 1, None)?;
    let record = first.hired.first().context("a lone good candidate was rejected")?;
    let record: Vec<_> = record.iter().filter(|condition| condition.type_.starts_with("yanetes.io/")).collect();
    let record: Value =
        serde_json::from_str(&json!({"conditions": record}).to_string().replace("yanetes.io/", "example.io/"))?;

    let (mut times, mut lone, mut hired) = (<[Samples; 2]>::default(), Samples::default(), 1);
    let rounds = rounds.min(MOST_ROUNDS);
    for round in 0..rounds {
        for turn in [round % 2, 1 - round % 2] {
            if turn == 0 {
                let (one, many) = (office.take_in(&ours, 1, None)?, office.take_in(&ours, CANDIDATES, None)?);
                lone.0.push((one.seconds - EXERCISE_SECONDS) * 1000.0);
                times[0].0.push(many.seconds);
                hired += one.hired.len() + many.hired.len();
            } else {
                times[1].0.push(EXERCISE_SECONDS + office.take_in(&plain, CANDIDATES, Some(&record))?.seconds);
            }
        }
        eprintln!("hiring: {:.1?} s against {:.1?}, and {hired} hired", times[0].0, times[1].0);
    }
    // A candidate that was waved through would look fast.
    let asked = home.interviews("actor").len();
    ensure!(asked >= hired * REQUESTS, "{hired} candidates were hired after only {asked} requests");

    let what = format!("hiring: seconds for {CANDIDATES} candidates, against the exercise and the same status writes");
    results.add(&what, &times[0], Some(&times[1]), Target::RatioAtMost(1.5));
    let failed = Samples(vec![(1 + rounds * (1 + CANDIDATES) - hired) as f64]);
    results.add("hiring: good candidates that failed, in all", &failed, None, Target::Under(1.0));
    results.add("hiring: ms beyond the exercise for a lone candidate", &lone, None, Target::Under(500.0));
    Ok(())
}

impl Office {
    /// Times pods from the start of their containers to the last verdict. Given a record, we write that ourselves.
    fn take_in(&self, namespace: &Namespace, count: usize, record: Option<&Value>) -> Result<Intake> {
        let (api, path) = (&self.api, format!("/api/v1/namespaces/{}/pods", namespace.namespace));
        let (sample, name) = (pods::sample(10), |number: usize| format!("candidate-{number}"));
        let create = |number| {
            let mut pod = sample.clone();
            pod["metadata"]["name"] = name(number).into();
            post(&path, &pod)
        };
        let version = api.runtime.block_on(write_each(api, 0..count, create))?;
        wait::for_quiet()?;

        let write = async {
            for status in [&self.started].into_iter().chain(record) {
                let (patch, options) = (Patch::Strategic(json!({"status": status})), PatchParams::default());
                let request = |n| Ok(Request::new(&path).patch_subresource("status", &name(n), &options, &patch)?);
                write_each(api, 0..count, request).await?;
            }
            anyhow::Ok(())
        };
        let pods = Api::namespaced(api.client.clone(), &namespace.namespace);
        let started = Instant::now();
        let both = async { tokio::try_join!(verdicts(&pods, version, count), write) };
        let outcome = api.runtime.block_on(async { tokio::time::timeout(PATIENCE, both).await });
        let seconds = started.elapsed().as_secs_f64();
        let (hired, ()) = outcome.with_context(|| format!("some of {count} candidates got no verdict"))??;
        pods::delete_all(namespace);
        Ok(Intake { seconds, hired })
    }
}

/// Watches until so many pods are hired or rejected, and returns the conditions of those that were hired.
async fn verdicts(pods: &Api<Pod>, since: u64, count: usize) -> Result<Vec<Vec<PodCondition>>> {
    let (mut version, mut decided) = (since.to_string(), HashMap::new());
    // The API server ends a watch that falls behind.
    loop {
        let mut events = Box::pin(pods.watch(&WatchParams::default(), &version).await?);
        while let Some(event) = events.try_next().await? {
            let pod = match event {
                WatchEvent::Modified(pod) => pod,
                WatchEvent::Error(error) => bail!("the watch of the candidates failed: {error:?}"),
                _ => continue,
            };
            version = pod.resource_version().context("a pod has no version")?;
            let (name, conditions) = (pod.name_any(), pod.status.and_then(|s| s.conditions).unwrap_or_default());
            let Some(verdict) = conditions.iter().find(|condition| condition.type_.ends_with("/Hired")) else {
                continue;
            };
            match verdict.reason.as_deref() {
                Some("Hired") => drop(decided.insert(name, Some(conditions))),
                Some("Rejected") => {
                    eprintln!("hiring: {name}: {}", verdict.message.as_deref().unwrap_or_default());
                    decided.insert(name, None);
                }
                _ => {}
            }
            if decided.len() == count {
                return Ok(decided.into_values().flatten().collect());
            }
        }
    }
}
