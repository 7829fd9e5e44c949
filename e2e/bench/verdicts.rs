//! How well Hiring judges real rollouts on a busy machine, beside two simpler rules.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::core::Request;
use parking_lot::Mutex;
use serde_json::{Value, json};
use yanetes_e2e::client::Client;
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::{self, deployment};

use crate::results::{Results, Samples, Target};

const GOOD: &str = "app --delay-ms 20";
const CRASH: &str = "app --delay-ms 20 --crash-after 60";
/// With how many of each there are in a set of eight rollouts.
const KINDS: [(&str, &str, usize); 5] = [
    ("good rollouts rejected", GOOD, 4),
    ("doubled latency missed", "app --delay-ms 40", 1),
    ("5% errors missed", "app --delay-ms 20 --error-percent 5", 1),
    ("slow tails missed", "app --delay-ms 20 --slow-percent 5", 1),
    ("crashes after a minute missed", CRASH, 1),
];
const SETS: usize = 50;
const AT_ONCE: usize = 16;
/// Further Deployments, whose pods request no CPU and so are starved. All their rollouts are good.
const STARVED: usize = 2;
const PATIENCE: Duration = Duration::from_secs(300);

struct Outcome {
    /// By us, by nine requests, and by fixed thresholds.
    stopped: [bool; 3],
    /// From the containers' readiness to the interview's verdict.
    seconds: f64,
}

/// One Deployment, which is rolled out again and again.
struct Stage<'a> {
    api: Client,
    namespace: &'a str,
    name: String,
    rollouts: usize,
    is_starved: bool,
}

pub(crate) fn run(results: &mut Results, small: bool) -> Result<()> {
    let shop = Namespace::new("verdicts");
    shop.editor.create(objects::pod("stove", "burn 500 16")).ok();
    shop.owner.ya("enable hiring --set hiring.defaultTeam=Search").ok();
    let set = KINDS.iter().flat_map(|(_, arguments, count)| std::iter::repeat_n(*arguments, *count));
    let mut plan: Vec<_> = set.cycle().take(8 * if small { 4 } else { SETS }).collect();
    fastrand::Rng::with_seed(1922).shuffle(&mut plan);
    let (plan, outcomes) = (Mutex::new(plan), Mutex::new(BTreeMap::<_, Vec<_>>::new()));
    let starved = Mutex::new(Vec::new());
    let work = |number: usize| {
        let mut stage = Stage {
            api: Client::new()?,
            namespace: &shop.namespace,
            name: format!("web{number}"),
            rollouts: 0,
            is_starved: number >= AT_ONCE,
        };
        stage.restore()?;
        while stage.is_starved && !plan.lock().is_empty() {
            let outcome = stage.roll_out(GOOD)?;
            starved.lock().push(outcome.stopped);
        }
        let next = || plan.lock().pop();
        while let Some(arguments) = next() {
            let outcome = stage.roll_out(arguments)?;
            if !outcome.stopped[0] && arguments != GOOD {
                stage.restore()?;
            }
            outcomes.lock().entry(arguments).or_default().push(outcome);
        }
        anyhow::Ok(())
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..AT_ONCE + STARVED).map(|number| scope.spawn(move || work(number))).collect();
        workers
            .into_iter()
            .try_for_each(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })?;

    let outcomes = outcomes.into_inner();
    for (what, arguments, _) in KINDS {
        let all = &outcomes[arguments];
        let wrong =
            |rule: usize| Samples(vec![all.iter().filter(|it| it.stopped[rule] == (arguments == GOOD)).count() as f64]);
        let (what, most) =
            (format!("verdicts: {what}, of {}", all.len()), all.len() / if arguments == GOOD { 100 } else { 20 });
        results.add(&what, &wrong(0), None, Target::Under(most as f64 + 1.0));
        results.add("  by nine requests", &wrong(1), None, Target::None);
        results.add("  by fixed thresholds", &wrong(2), None, Target::None);
        let target = if [GOOD, CRASH].contains(&arguments) { Target::None } else { Target::Under(30.5) };
        results.add("  seconds of interview", &Samples(all.iter().map(|it| it.seconds).collect()), None, target);
    }
    let starved = starved.into_inner();
    let what = format!("verdicts: good rollouts with no CPU request rejected, of {}", starved.len());
    for (rule, what) in [&what, "  by nine requests", "  by fixed thresholds"].into_iter().enumerate() {
        results.add(
            what,
            &Samples(vec![starved.iter().filter(|stopped| stopped[rule]).count() as f64]),
            None,
            Target::None,
        );
    }
    Ok(())
}

fn condition<'a>(pod: &'a Value, kind: &str) -> Option<&'a Value> {
    pod["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == kind)
}

fn second(condition: &Value, field: &str) -> Option<i64> {
    Some(condition[field].as_str()?.parse::<Timestamp>().ok()?.as_second())
}

/// The rule of release 0f3ba03: three requests a second, of which each must be answered well within a second.
fn fails_nine_requests(address: &str) -> bool {
    let agent = ureq::Agent::from(
        ureq::Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_secs(1))).build(),
    );
    (0..9).any(|_| {
        std::thread::sleep(Duration::from_millis(333));
        let request = agent.get(format!("http://{address}:8080/")).header("connection", "close");
        request.header("user-agent", "yanetes-interview").call().is_err()
    })
}

impl Stage<'_> {
    /// Reads the path each second, until something is found there.
    fn wait<T>(&self, path: &str, find: impl Fn(&Value) -> Option<T>) -> Result<T> {
        let started = Instant::now();
        loop {
            let object: Value =
                self.api.runtime.block_on(self.api.client.request(http::Request::get(path).body(Vec::new())?))?;
            match find(&object) {
                Some(found) => return Ok(found),
                None => ensure!(started.elapsed() < PATIENCE, "gave up waiting at {path}: {object}"),
            }
            std::thread::sleep(Duration::from_secs(1));
        }
    }

    /// Leaves a good revision serving, for the next candidate to be compared with.
    fn restore(&mut self) -> Result<()> {
        while self.roll_out(GOOD)?.stopped[0] {}
        Ok(())
    }

    fn roll_out(&mut self, arguments: &str) -> Result<Outcome> {
        self.rollouts += 1;
        let (Self { namespace, name, rollouts, .. }, mut object) =
            (&*self, objects::probed(deployment(&self.name, arguments)));
        let template = &mut object["spec"]["template"];
        template["metadata"]["labels"]["rollout"] = rollouts.to_string().into();
        template["spec"]["containers"][0]["readinessProbe"]["timeoutSeconds"] = 1.into();
        template["spec"]["containers"][0]["resources"] =
            if self.is_starved { json!({}) } else { json!({"requests": {"cpu": "50m"}}) };
        let deployments = Request::new(format!("/apis/apps/v1/namespaces/{namespace}/deployments"));
        let apply = deployments.patch(name, &PatchParams::apply("bench").force(), &Patch::Apply(object))?;
        self.api.runtime.block_on(self.api.client.request_text(apply))?;

        let pods = format!("/api/v1/namespaces/{namespace}/pods?labelSelector=app%3D{name},rollout%3D{rollouts}");
        let pod_once = |kind: &str, field: &str, values: &[&str]| {
            self.wait(&pods, |list| {
                let found =
                    condition(&list["items"][0], kind).filter(|it| values.iter().any(|value| it[field] == *value))?;
                Some((list["items"][0].clone(), found.clone()))
            })
        };
        let (pod, started) = pod_once("ContainersReady", "status", &["True"])?;
        let by_nine = fails_nine_requests(pod["status"]["podIP"].as_str().context("a ready pod has no address")?);
        let (_, verdict) = pod_once("yanetes.io/Hired", "reason", &["Hired", "Rejected"])?;
        let times = second(&verdict, "lastProbeTime").zip(second(&started, "lastTransitionTime"));
        let seconds = times.map(|(end, start)| (end - start) as f64).context("a condition has no time")?;

        let is_rejected = verdict["reason"] == "Rejected";
        let standings: &[&str] = match (is_rejected, arguments) {
            (true, _) => &["Rejected"],
            (false, CRASH) => &["RolledBack", "Confirmed"],
            (false, _) => &["OnProbation", "RolledBack"],
        };
        let stint =
            self.wait(&format!("/apis/yanetes.io/v1/namespaces/{namespace}/careers/deployment.{name}"), |career| {
                let stint = &career["spec"]["revisions"][0];
                let is_its = stint["revision"] == pod["metadata"]["ownerReferences"][0]["name"];
                Some(stint.clone())
                    .filter(|_| is_its && standings.iter().any(|standing| stint["standing"] == *standing))
            })?;
        let by_us = is_rejected || stint["standing"] == "RolledBack";
        if !by_us {
            pod_once("Ready", "status", &["True"])?;
        }
        if by_us == (arguments == GOOD) {
            eprintln!("verdicts: wrong about `{arguments}`: {stint}");
        }
        let figure = |pointer| stint["figures"].pointer(pointer).and_then(Value::as_f64).unwrap_or_default();
        let by_thresholds = figure("/errors") > figure("/requests") / 100.0 || figure("/milliseconds/6") > 500.0;
        Ok(Outcome { stopped: [by_us, by_nine, by_thresholds], seconds })
    }
}
