//! Sizes that reach running pods.

use serde_json::json;
use yanetes_e2e::command::run;
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::{FIRST_FIGURES, eventually, within};

use super::sizing::sizes;
use crate::scenario::sizing::{go, rolled_out};

#[test]
fn running_pods_follow_their_use_within_disruption_budgets_and_a_limit_that_kills_is_raised() {
    let shop = Namespace::patient("resize");
    shop.owner.ya("sizing on").ok();
    // The preset's limit is 256Mi.
    let workloads = [("web", 2, "idle"), ("db", 1, "idle"), ("hog", 1, "burn 10 300 --after 30")];
    workloads
        .iter()
        .for_each(|(name, replicas, arguments)| drop(shop.editor.create(go(name, *replicas, arguments)).ok()));
    shop.editor.kubectl("create poddisruptionbudget db --selector app=db --min-available 1").ok();
    let web = rolled_out(&shop, "web", 2);
    assert_eq!(sizes(&web[0]), "100m 1 64Mi 256Mi");
    let of = |app: &str| shop.list(&format!("pods -l app={app}"));
    // `resize` came with Kubernetes 1.33.
    if !run("kubectl get --raw /api/v1").ok().contains("pods/resize") {
        let is_killed = || of("hog")[0]["status"]["containerStatuses"][0]["restartCount"].as_u64() > Some(1);
        eventually("it is killed again", || is_killed().then_some(()).ok_or_else(String::new));
        return assert_eq!(sizes(&of("hog")[0]), "100m 1 64Mi 256Mi");
    }
    let hog = || of("hog")[0]["status"]["containerStatuses"][0].take();
    within(FIRST_FIGURES, "the limit is raised", || {
        Some(hog()).filter(|hog| hog["resources"]["limits"]["memory"] == "512Mi").ok_or_else(String::new)
    });
    let restarts = hog()["restartCount"].take();

    within(FIRST_FIGURES * 2, "the use is measured", || {
        let report = shop.viewer.ya("size -o json").json();
        let is_measured = |one: &serde_json::Value| one["values"]["requests.cpu"]["usage"] != "100m";
        report["containers"].as_array().unwrap().iter().all(is_measured).then_some(()).ok_or(report.to_string())
    });
    // Otherwise the meter publishes the figures only after ten minutes.
    shop.owner.ya("sizing off").ok();
    eventually("the figures go", || {
        match run(&format!("kubectl get -A configmaps -l yanetes.io/figures={} -o name", shop.namespace)).ok() {
            left if left.is_empty() => Ok(()),
            left => Err(left),
        }
    });
    shop.owner.ya("sizing on").ok();
    let resized = |count: usize| {
        within(FIRST_FIGURES, "pods are resized", || {
            let pods = of("web");
            let in_force = |pod: &&serde_json::Value| {
                let requests = &pod["spec"]["containers"][0]["resources"]["requests"];
                requests["cpu"] != "100m" && *requests == pod["status"]["containerStatuses"][0]["resources"]["requests"]
            };
            (pods.iter().filter(in_force).count() == count)
                .then(|| pods.clone())
                .ok_or(format!("{:?}", Vec::from_iter(pods.iter().map(sizes))))
        })
    };
    resized(1);
    for (before, after) in web.iter().zip(resized(2)) {
        let container = |pod: &serde_json::Value| pod["status"]["containerStatuses"][0]["containerID"].clone();
        let resources = &after["spec"]["containers"][0]["resources"];
        // What an idle container's start costs depends on how busy the machine is.
        let millicores = resources["requests"]["cpu"].as_str().unwrap().trim_end_matches('m').parse().unwrap();
        assert!((10..=80).contains(&millicores), "{resources}");
        let limits = json!({"cpu": "1", "memory": "256Mi"});
        assert_eq!((&resources["limits"], container(&after)), (&limits, container(before)));
    }
    assert_eq!((sizes(&of("db")[0]), hog()["restartCount"].take()), ("100m 1 64Mi 256Mi".into(), restarts));
    shop.kubectl("get events --field-selector reason=Resized")
        .says(&["requests.cpu of main from 100m to ", "since it was killed"]);
}
