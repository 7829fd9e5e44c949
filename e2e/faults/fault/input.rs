//! Malformed, huge and deeply nested input: reviews straight to each replica, and objects through the API server.

use anyhow::{Result, anyhow, ensure};
use fastrand::Rng;
use serde_json::{Value, json};
use yanetes_e2e::command::run_with;
use yanetes_e2e::forward::Forward;
use yanetes_e2e::objects::{annotated, config_map, parked_pod};
use yanetes_e2e::operator;

use super::{Trial, tests, with_the_same_replicas};
use crate::caller::Caller;
use crate::replica::{self, Replica};
use crate::stage::{Stage, TICKET};

/// Half of the chart's limit.
const MOST_MIB: f64 = 256.0;
/// More than a replica reads at once.
const SENDERS: usize = 6;
/// Near the 8 MiB that a review may have.
const HUGE: usize = 7 << 20;

pub(super) fn run(trial: &mut Trial<'_>, api: &Caller) -> Result<()> {
    let (stage, replicas, damaged) = (trial.stage, replica::all(api)?, trial.times(50, 500));
    let peak = || {
        let peaks = replicas.iter().map(|replica| replica.metric(api, "process_resident_memory_peak_bytes"));
        anyhow::Ok(peaks.collect::<Result<Vec<_>>>()?.into_iter().fold(0.0, f64::max) / f64::from(1 << 20))
    };
    let before = peak()?;
    with_the_same_replicas(api, || {
        let mut huge = 0;
        for replica in &replicas {
            (0..damaged).try_for_each(|_| damaged_review(stage, api, replica, &mut trial.rng))?;
            huge += huge_reviews(stage, replica)?;
            oversized_review(replica);
        }
        let (damaged, objects) = (damaged * replicas.len(), objects(stage)?);
        trial.notes.push(format!(
            "{damaged} damaged reviews, {huge} huge or deep ones and {objects} such objects each got a clear answer"
        ));
        if trial.short { Ok(()) } else { tests::run(trial, tests::INPUT) }
    })?;
    let after = peak()?;
    trial.notes.push(format!("No replica restarted. Their peak memory went from {before:.0} to {after:.0} MiB"));
    ensure!(after < MOST_MIB, "a replica took {after:.0} MiB");
    Ok(())
}

fn nested(open: &str, inner: &str, close: &str, depth: usize) -> String {
    [open.repeat(depth), inner.into(), close.repeat(depth)].concat()
}

/// The JSON, with text that is too deep for a `Value` in place of the string `HOLE`.
fn filled(json: &Value, text: &str) -> String {
    json.to_string().replace("\"HOLE\"", text)
}

/// Whatever is left of it, the answer is a review, or says that there was none.
fn damaged_review(stage: &Stage, api: &Caller, replica: &Replica, rng: &mut Rng) -> Result<()> {
    let pod = annotated(parked_pod("damaged", "10m"), "ticket", TICKET);
    let mut body = operator::review(&stage.shop.namespace, "pods", &pod).to_string().into_bytes();
    let at = rng.usize(..body.len());
    match rng.u8(..4) {
        0 => body.truncate(at),
        1 => body[at] = rng.u8(..),
        2 => drop(body.drain(at..rng.usize(at..body.len()).min(at + 40))),
        _ => body.insert(at, b"{}[]\",:\\0e-"[rng.usize(..11)]),
    }
    let path = ["/mutate", "/validate", "/convert"][rng.usize(..3)];
    let reply = replica.review(api, path, body.clone());
    let is_clear = reply.says(400, "the review is malformed: ") || reply.says(200, "\"response\":{\"uid\":");
    ensure!(is_clear, "{path} answered {reply} to {}", String::from_utf8_lossy(&body));
    Ok(())
}

/// Each is sent by several clients at once. Returns how many were sent.
fn huge_reviews(stage: &Stage, replica: &Replica) -> Result<usize> {
    let review = |resource: &str, object: &str| {
        filled(&operator::review(&stage.shop.namespace, resource, &json!("HOLE")), object)
    };
    let containers = |containers: &str| review("pods", &format!(r#"{{"spec": {{"containers": {containers}}}}}"#));
    let mut long = config_map("long");
    long["data"] = json!({"a": "x".repeat(HUGE)});
    let cases = [
        ("/validate", "[".repeat(HUGE), 400, "the review is malformed: "),
        ("/convert", "{\"request\":".repeat(HUGE / 11), 400, "the review is malformed: "),
        ("/validate", review("configmaps", &long.to_string()), 200, "Tracker: "),
        ("/mutate", containers(&nested("[", "", "]", 500_000)), 200, "the object cannot be read"),
        ("/mutate", containers(&format!("[{}{{}}]", "{},".repeat(300_000))), 200, "more than 40000 parts"),
    ];
    for (path, body, code, cause) in &cases {
        let send = || {
            let reply = replica.review(&Caller::administrator()?, path, body.clone().into());
            ensure!(reply.says(*code, cause), "{path} answered {reply}, and not {code} {cause}");
            Ok(())
        };
        std::thread::scope(|scope| {
            let senders: Vec<_> = (0..SENDERS).map(|_| scope.spawn(send)).collect();
            senders.into_iter().try_for_each(|sender| sender.join().map_err(|_| anyhow!("a sender panicked"))?)
        })?;
    }
    Ok(cases.len() * SENDERS + 1)
}

/// It is refused unread. curl waits to be asked for the body, and the API server's proxy does not.
fn oversized_review(replica: &Replica) {
    let forward = Forward::to(&format!("pod/{}", replica.name), 10250);
    let curl = format!("curl -sSk --noproxy * --data-binary @- https://127.0.0.1:{}/validate", forward.port);
    run_with(&format!("{curl} --expect100-timeout 30"), " ".repeat(64 << 20)).says(&["over 8 MiB"]);
}

/// Returns how many were sent.
fn objects(stage: &Stage) -> Result<usize> {
    let api = Caller::administrator()?;
    let approved = |object: &Value| annotated(object.clone(), "ticket", TICKET);
    let mut long = config_map("long");
    long["data"] = json!({"a": "x".repeat(1_000_000)});
    let deep = json!({
        "apiVersion": "apps/v1", "kind": "ControllerRevision", "metadata": {"name": "deep"}, "revision": 1, "data": "HOLE",
    });
    let depths = nested("{\"a\":", "1", "}", 2000);
    let mut teeming = parked_pod("teeming", "10m");
    teeming["spec"]["tolerations"] = vec![json!({"operator": "Exists"}); 41_000].into();
    // Nothing guards the bystander's pods, and every replica's watch has to read them.
    let mut stored = parked_pod("deep", "10m");
    stored["metadata"]["managedFields"] = json!([{
        "manager": "deep", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": "HOLE",
    }]);
    stored["spec"]["containers"][0]["env"] = json!([{"name": "LONG", "value": "x".repeat(1_000_000)}]);
    let fields = nested("{\"f:a\":", "{}", "}", 1000);

    let (config_maps, pods) = (stage.core("configmaps?dryRun=All"), stage.core("pods?dryRun=All"));
    let revisions = format!("/apis/apps/v1/namespaces/{}/controllerrevisions?dryRun=All", stage.shop.namespace);
    let bystanders = format!("/api/v1/namespaces/{}/pods", stage.bystander.namespace);
    let cases = [
        (&config_maps, long.to_string(), 403, "Tracker: "),
        (&config_maps, approved(&long).to_string(), 201, TICKET),
        (&revisions, filled(&deep, &depths), 403, "Tracker: "),
        (&revisions, filled(&approved(&deep), &depths), 201, TICKET),
        (&pods, approved(&teeming).to_string(), 403, "more than 40000 parts"),
        (&bystanders, filled(&stored, &fields), 201, &"{\"f:a\":".repeat(1000)),
    ];
    for (path, body, code, words) in &cases {
        let reply = api.post(path, body);
        ensure!(reply.says(*code, words), "{path} answered {reply}, and not {code} {words:.40}");
    }
    api.delete(&format!("{bystanders}/deep")).ok()?;
    Ok(cases.len())
}
