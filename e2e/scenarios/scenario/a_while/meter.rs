use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use yanetes_e2e::api::{Door, bearer, with_passport};
use yanetes_e2e::command::run;
use yanetes_e2e::install::SYSTEM;
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::{burner, pod};
use yanetes_e2e::{eventually, operator};

const ROUTES: [&str; 8] = ["usage", "anomalies", "forecast", "budgets", "profiles", "sources", "prices", "charges"];

fn names(usage: &Value, dimension: &str) -> Vec<String> {
    usage["lines"].as_array().unwrap().iter().map(|line| line["place"][dimension].as_str().unwrap().into()).collect()
}

#[test]
fn a_known_load_is_measured_and_shown_only_to_those_who_may_see_it() {
    let shop = Namespace::patient("meter");
    let other = shop.neighbour("meter-other");
    let unit = format!("unit-{}", std::process::id());
    shop.kubectl(&format!("label namespace {} yanetes.io/unit={unit}", shop.namespace)).ok();
    shop.editor.create(burner("stove", 100, 200)).ok();
    other.editor.create(pod("secret-plan", "idle")).ok();
    shop.await_ready("stove");
    other.await_ready("secret-plan");

    let start = (Timestamp::now().as_second() + 5) / 60 * 60 + 60;
    let [from, to] = [start, start + 60].map(|second| Timestamp::from_second(second).unwrap());
    std::thread::sleep(Duration::try_from(Timestamp::now().duration_until(to)).unwrap());
    let line = eventually("the minute is collected", || {
        let usage = shop.viewer.ya(&format!("usage --by container --from {from} --to {to} -o json")).json();
        Some(usage["lines"][0].clone()).filter(|line| !line.is_null()).ok_or(usage.to_string())
    });
    eprintln!("from the kubelet: {line}");
    let is_near = |figure: &Value, truth: f64| (figure.as_f64().unwrap() / truth - 1.0).abs() < 0.1;
    assert!(is_near(&line["used"]["cores"], 0.1) && is_near(&line["used"]["memoryGib"], 200.0 / 1024.0), "{line}");
    assert!((line["requested"]["rv"].as_f64().unwrap() - (0.2 + 400.0 / 1024.0 / 3.0)).abs() < 1e-6, "{line}");
    shop.viewer.ya("usage").says(&[&unit]);

    // Its own account, since `viewer` may see every scenario's namespace.
    shop.account("reader", "view");
    let reader = format!("system:serviceaccount:{}:reader", shop.namespace);
    let usage = |line: &str| run(&format!("ya --as {reader} usage {line} -o json"));
    let own = usage("--by namespace").json();
    assert_eq!(names(&own, "namespace"), [&*shop.namespace]);
    assert_eq!((&own["partial"], &own["total"]["used"]), (&json!(true), &own["lines"][0]["used"]));
    assert_eq!(usage("--by cluster").json()["lines"][0]["allocatable"], Value::Null);
    assert_eq!(usage("--by pod --workload secret-plan").json()["lines"], json!([]));
    usage(&format!("-n {}", other.namespace)).refused(&["Meter: ", "may not list pods"]);

    let binding = format!("{}-meter", shop.namespace);
    run(&format!("kubectl create clusterrolebinding {binding} --clusterrole yanetes:meter-viewer --user {reader}"))
        .ok();
    let everything = eventually("the role counts", || {
        Some(usage("--by namespace").json()).filter(|usage| usage["partial"] == false).ok_or("partial".into())
    });
    assert!([SYSTEM, &other.namespace].iter().all(|name| names(&everything, "namespace").contains(&name.to_string())));
    assert!(usage("--by cluster").json()["lines"][0]["allocatable"]["cores"].as_f64().unwrap() >= 2.0);
    run(&format!("kubectl delete clusterrolebinding {binding}")).ok();
}

#[test]
fn every_question_needs_the_right_to_list_pods() {
    let shop = Namespace::new("meter-api");
    let other = shop.neighbour("meter-api-other");
    let mut callers = vec!["X-Nobody: here".to_owned()];
    let roles =
        [(&shop, "viewer", "view"), (&shop, "editor", "edit"), (&shop, "owner", "admin"), (&other, "owner", "admin")];
    for (home, name, role) in roles {
        home.account(name, role);
        callers.push(bearer(home, name));
    }
    callers.push(with_passport(&shop.user("stranger")));

    let door = Door::open(&operator::replicas()[0]);
    let ask = |caller: &str, route: &str, body: &str| door.call(caller, &format!("/v1/meter/{route}"), Some(body));
    for route in ROUTES {
        // nobody, viewer, editor, owner, another namespace's owner, somebody with no rights
        let (body, expected) = match route {
            "budgets" | "sources" | "prices" => (json!({}), [401, 200, 200, 200, 200, 403]),
            "charges" => (
                json!({"month": Timestamp::now(), "filter": {"namespace": shop.namespace}}),
                [401, 200, 200, 200, 403, 403],
            ),
            _ => (json!({"filter": {"namespace": shop.namespace}}), [401, 200, 200, 200, 403, 403]),
        };
        let answers: Vec<_> = callers.iter().map(|caller| ask(caller, route, &body.to_string())).collect();
        assert_eq!(answers.iter().map(|(code, _)| *code).collect::<Vec<_>>(), expected, "{route}: {answers:#?}");
    }
    for (body, code, cause) in [
        (json!({"scope": "everything"}).to_string(), 400, "unknown field `scope`"),
        (json!({"filter": {"namespace": "../x"}}).to_string(), 400, "not a namespace's name"),
        (json!({"limit": 1_000_000}).to_string(), 400, "10000 lines at most"),
        (
            json!({"from": "2027-01-02T00:00:00Z", "to": "2027-01-01T00:00:00Z"}).to_string(),
            400,
            "start before it ends",
        ),
        (" ".repeat(20_000), 413, "over 16 KiB"),
    ] {
        let (answered, status) = ask(&callers[1], "usage", &body);
        assert!(answered == code && status["message"].as_str().unwrap().contains(cause), "{status}");
    }

    // The meter itself answers superapp alone.
    let meter = run(&format!(
        "kubectl -n {SYSTEM} get pods -l app.kubernetes.io/name=yanetes-meter -o jsonpath={{.items[0].metadata.name}}"
    ))
    .ok();
    let direct = format!("create --raw /api/v1/namespaces/{SYSTEM}/pods/https:{meter}:8480/proxy/v1/scoped/usage -f -");
    shop.kubectl_with(&direct, json!({"scope": "everything", "question": {}})).refused(&["token is missing or wrong"]);
}
