//! `superapp` as the cluster grows: idle, at a tenth of the full size, and at the full size.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use kube::api::{DeleteParams, GetParams, ListParams};
use kube::core::Request;
use serde_json::{Value, json};
use yanetes_e2e::client::Client;
use yanetes_e2e::namespace::{Namespace, User};
use yanetes_e2e::{objects, operator};

use crate::memory::{controller_manager, ours};
use crate::pods::{self, Creator};
use crate::process::Process;
use crate::requests::{NODES, grow_cluster, post, write_each};
use crate::results::{Results, Samples, Target};
use crate::wait;

const NAMESPACES: usize = 1000;
const PODS_IN_EACH: usize = 10;
/// Long enough for every timer and watch to have come round once.
const IDLING: Duration = Duration::from_secs(65);
/// Taxi's default base, with ten of ten pods pending, and with ten of eleven.
const CALM: &str = "4";
const JAMMED: &str = "1481m";
const EASED: &str = "1571m";
const TIMED_QUOTAS: usize = 20;
const PATIENCE: Duration = Duration::from_secs(60);

struct Company {
    api: Client,
    /// What the names of its namespaces start with.
    prefix: String,
    admin: User,
}

/// The nodes stay. So do the namespaces, which take minutes to delete, unless another benchmark follows.
pub(crate) fn run(results: &mut Results, is_last: bool) -> Result<()> {
    let first = Namespace::new("scale");
    // New replicas, whose peak owes nothing to earlier benchmarks.
    operator::kill();
    first.owner.ya("enable").ok();
    std::thread::sleep(IDLING);
    let idle = ours("process_resident_memory_bytes");
    let what = "scale: MiB when idle, against the controller manager";
    results.add(what, &idle, Some(&controller_manager(Process::resident_mib)?), Target::Under(25.0));

    let company = Company {
        api: Client::new()?,
        prefix: format!("{}-", first.namespace),
        admin: first.user("system:apiserver --as-group system:masters"),
    };
    let mut grow = |namespaces: Range<usize>, nodes: usize| {
        let (count, started) = (namespaces.end, Instant::now());
        grow_cluster(&company.api, nodes)?;
        company.fill(namespaces)?;
        let peak = ours("process_resident_memory_peak_bytes");
        let what =
            format!("scale: peak MiB with {nodes} nodes and {} pods in {count} namespaces", count * PODS_IN_EACH);
        eprintln!("{what}: {peak}, after {:.0?}", started.elapsed());
        results.add(&what, &peak, Some(&controller_manager(Process::peak_mib)?), Target::Under(100.0));
        anyhow::Ok(Samples(vec![peak.0[0] - idle.0[0]]))
    };
    let (tenth, full) = (grow(0..NAMESPACES / 10, NODES / 10)?, grow(NAMESPACES / 10..NAMESPACES, NODES)?);
    results.add(
        "scale: peak MiB above idle, against a tenth of the size",
        &full,
        Some(&tenth),
        Target::RatioAtMost(10.0),
    );
    let (resting, theirs) = (ours("process_resident_memory_bytes"), controller_manager(Process::resident_mib)?);
    results.add("scale: MiB at rest at the full size", &resting, Some(&theirs), Target::None);

    let timed = (0..NAMESPACES).step_by(NAMESPACES / TIMED_QUOTAS);
    let delays = timed.map(|number| company.api.runtime.block_on(company.ease(number))).collect::<Result<Vec<_>>>()?;
    let slowest = Samples(vec![delays.iter().copied().fold(0.0, f64::max)]);
    results.add("scale: ms for a quota to follow demand", &Samples(delays), None, Target::None);
    results.add(&format!("scale: ms for the slowest of those {TIMED_QUOTAS}"), &slowest, None, Target::Under(1000.0));
    if is_last { Ok(()) } else { company.close() }
}

impl Company {
    fn name(&self, number: usize) -> String {
        format!("{}{number}", self.prefix)
    }

    /// Adds enabled namespaces full of waiting pods, and waits until `superapp` has dealt with them all.
    fn fill(&self, numbers: Range<usize>) -> Result<()> {
        let (api, total) = (&self.api, numbers.end);
        let namespace = |number| post("/api/v1/namespaces", &json!({"metadata": {"name": self.name(number)}}));
        api.runtime.block_on(write_each(api, numbers.clone(), namespace))?;
        let policy = objects::policy(json!({"hiring": {"enabled": true}, "taxi": {"enabled": true}}));
        let enable = |n| post(&format!("/apis/yanetes.io/v1/namespaces/{}/namespacepolicies", self.name(n)), &policy);
        api.runtime.block_on(write_each(api, numbers.clone(), enable))?;

        let await_all = |what: &str, expected: usize, path: &str, field: &str, value: &str| {
            wait::for_count(what, expected, || self.count(path, |object| object.pointer(field) == Some(&json!(value))))
        };
        let (policies, quotas) = ("/apis/yanetes.io/v1/namespacepolicies", "/api/v1/resourcequotas");
        await_all("ready policies", total, policies, "/status/conditions/0/status", "True")?;
        // The API server refuses a pod until its account exists and its quota has a status.
        await_all("accounts", total, "/api/v1/serviceaccounts", "/metadata/name", "default")?;
        await_all("new quotas", numbers.len(), quotas, "/status/hard/requests.cpu", CALM)?;

        let names: Vec<String> = numbers.map(|number| self.name(number)).collect();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        Creator::new()?.create(&pods::sample(10), &names, names.len() * PODS_IN_EACH)?;
        await_all("quotas at full surge", total, quotas, "/status/hard/requests.cpu", JAMMED)?;
        let held = || Ok(operator::total_by_namespace(&self.admin, "yanetes_hiring_held_pods", &[]) as usize);
        wait::for_count("held pods over all replicas", operator::replicas().len() * total * PODS_IN_EACH, held)?;
        wait::for_quiet()
    }

    /// Among our namespaces and their objects. From the API server's cache, or looking would slow the work.
    fn count(&self, path: &str, is_wanted: impl Fn(&Value) -> bool) -> Result<usize> {
        let request = Request::new(path).list(&ListParams::default().match_any())?;
        let list: Value = self.api.runtime.block_on(self.api.client.request(request))?;
        let is_ours = |object: &Value| {
            let metadata = &object["metadata"];
            metadata["namespace"].as_str().or(metadata["name"].as_str()).is_some_and(|n| n.starts_with(&self.prefix))
        };
        Ok(list["items"].as_array().into_iter().flatten().filter(|object| is_ours(object) && is_wanted(object)).count())
    }

    /// Milliseconds from sending a pod that lowers the share of pending ones until the quota in force shows it.
    async fn ease(&self, number: usize) -> Result<f64> {
        let (client, path) = (&self.api.client, format!("/api/v1/namespaces/{}", self.name(number)));
        let mut gated = objects::parked_pod("gated", "10m");
        gated["spec"]["schedulingGates"] = json!([{"name": "example.test/later"}]);
        let (quotas, sent) = (Request::new(format!("{path}/resourcequotas")), Instant::now());
        client.request_text(post(&format!("{path}/pods"), &gated)?).await?;
        loop {
            let quota: Value = client.request(quotas.get("yanetes-taxi", &GetParams::default())?).await?;
            let cpu = &quota["status"]["hard"]["requests.cpu"];
            if cpu == EASED {
                return Ok(sent.elapsed().as_secs_f64() * 1000.0);
            }
            ensure!(sent.elapsed() < PATIENCE, "the quota of {} is {cpu}, and not {EASED}", self.name(number));
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    fn close(&self) -> Result<()> {
        let delete =
            |number| Ok(Request::new("/api/v1/namespaces").delete(&self.name(number), &DeleteParams::default())?);
        self.api.runtime.block_on(write_each(&self.api, 0..NAMESPACES, delete))?;
        wait::for_count("namespaces left", 0, || self.count("/api/v1/namespaces", |_| true))
    }
}
