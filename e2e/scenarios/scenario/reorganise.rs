use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::{Value, json};
use tempfile::NamedTempFile;
use yanetes_e2e::command::{AtEnd, Run, run, run_with};
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::{config_map, deployment, job, service};

const KINDS: &str = "serviceaccounts,secrets,configmaps,services,deployments";

/// A kubeconfig with the contexts `home`, which is the usual cluster, and `away`, which is a second API server.
pub(super) struct World(NamedTempFile);

impl World {
    pub(super) fn new(more: &[(&str, Value, Value)]) -> Self {
        let second = std::env::var("YANETES_E2E_SECOND_KUBECONFIG")
            .expect("YANETES_E2E_SECOND_KUBECONFIG names a second cluster");
        let read = |flag: &str| {
            let config = run(&format!("kubectl {flag} config view --raw --minify --flatten -o json")).json();
            (config["clusters"][0]["cluster"].clone(), config["users"][0]["user"].clone())
        };
        let (home, away) = (read(""), read(&format!("--kubeconfig {second}")));
        let all = [&[("home", home.0, home.1), ("away", away.0, away.1)], more].concat();
        let each = |make: fn(&(&str, Value, Value)) -> Value| all.iter().map(make).collect::<Value>();
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "home",
            "clusters": each(|(name, cluster, _)| json!({"name": name, "cluster": cluster})),
            "users": each(|(name, _, user)| json!({"name": name, "user": user})),
            "contexts": each(|(name, ..)| json!({"name": name, "context": {"cluster": name, "user": name}})),
        });
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, config.to_string()).unwrap();
        Self(file)
    }

    pub(super) fn flag(&self) -> String {
        format!("--kubeconfig {}", self.0.path().display())
    }

    fn away(&self, namespace: &str, line: &str, input: impl ToString) -> Run {
        run_with(&format!("kubectl {} --context away -n {namespace} {line}", self.flag()), input)
    }

    /// Each object by its kind and name, without those that a cluster makes for itself.
    fn holdings(&self, context: &str, namespace: &str) -> serde_json::Map<String, Value> {
        let list =
            run(&format!("kubectl {} --context {context} -n {namespace} get {KINDS} -o json", self.flag())).json();
        let named = list["items"].as_array().unwrap().iter().map(|item| {
            (format!("{}/{}", item["kind"].as_str().unwrap(), item["metadata"]["name"].as_str().unwrap()), item.clone())
        });
        named.filter(|(name, _)| name != "ServiceAccount/default" && name != "ConfigMap/kube-root-ca.crt").collect()
    }

    /// Starts a sale, and returns once it has said this many times that it has written something.
    fn sell_until(
        &self,
        shop: &Namespace,
        flags: &str,
        writes: usize,
    ) -> (Child, impl Iterator<Item = String> + use<>) {
        let mut sale = shop.ya_command(&format!("{} sell --to-context away {flags}", self.flag()));
        let mut child = sale.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        lines
            .by_ref()
            .filter(|line| line.starts_with("copied ") || line.starts_with("deleted "))
            .take(writes)
            .for_each(drop);
        (child, lines)
    }
}

fn notes(count: usize) -> String {
    let note = |number| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("note-{number:03}")}, "data": {"number": format!("{number}")}});
    (0..count).map(|number| note(number).to_string()).collect()
}

/// A business with one of everything, and nothing running.
fn found(shop: &Namespace) {
    let mut web = deployment("web", "app");
    (web["spec"]["replicas"], web["metadata"]["labels"]) = (0.into(), json!({"yanetes.io/market": "intl"}));
    let (mut open, mut headless) = (service("web", 80), service("web", 80));
    (open["spec"]["type"], headless["metadata"]["name"], headless["spec"]["clusterIP"]) =
        ("NodePort".into(), "peers".into(), "None".into());
    let mut settings = config_map("settings");
    (settings["data"], settings["binaryData"]) = (json!({"flag": "no", "text": "привет\n"}), json!({"blob": "/wAB"}));
    let secret = |name: &str, kind: &str| json!({"apiVersion": "v1", "kind": "Secret", "type": kind, "metadata": {"name": name, "annotations": {"kubernetes.io/service-account.name": "robot"}}, "stringData": {"password": "hunter-1922"}});
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": {"storageClassName": "none", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    shop.kubectl("create serviceaccount robot").ok();
    let secrets = [
        secret("key", "Opaque"),
        secret("token", "kubernetes.io/service-account-token"),
        secret("sh.helm.release.v1.web.v1", "helm.sh/release.v1"),
    ];
    shop.create(
        [web, open, headless, settings, claim].iter().chain(&secrets).map(Value::to_string).collect::<String>(),
    )
    .ok();
    shop.kubectl("rollout status deployment/web").ok();
}

const GOODS: [&str; 6] =
    ["ConfigMap/settings", "Deployment/web", "Secret/key", "Service/peers", "Service/web", "ServiceAccount/robot"];

#[test]
fn a_namespace_is_sold_out_of_tracker_and_back_into_it() {
    let (shop, world) = (Namespace::new("sell"), World::new(&[]));
    let (name, sell) = (&shop.namespace, format!("{} sell --to-context away", world.flag()));
    found(&shop);
    shop.owner.ya("enable tracker").ok();
    let before = world.holdings("home", name);
    shop.ya("sell").refused(&["--to-context"]);
    shop.ya(&format!("{sell} --dry-run")).says(&[
        "persistentvolumeclaim/data",
        "the target chooses its own people",
        "secret/token",
        "Helm's record",
        "dry run",
    ]);
    shop.ya(&format!("{sell} --move")).refused(&["Tracker: to delete"]);
    shop.ya(&format!("{sell} --move --ticket DEAL-1")).refused(&["DEAL-1 is not approved"]);
    shop.owner.ya(&sell).refused(&["forbidden"]);
    world.away(name, &format!("get namespace {name}"), "").refused(&["not found"]);

    shop.owner.ya("approve DEAL-1").ok();
    let deed = shop.ya(&format!("{sell} --move --ticket DEAL-1"));
    assert!(!format!("{deed:?}").contains("hunter") && !format!("{deed:?}").contains("aHVudGVy"));
    deed.says(&["DEED OF SALE", "Mandatory discount: 50%"]);
    let sold = world.holdings("away", name);
    assert_eq!(sold.keys().collect::<Vec<_>>(), GOODS);
    let left = world.holdings("home", name);
    assert_eq!(world.away(name, "get pvc -o name", "").ok(), "persistentvolumeclaim/data");
    assert!(
        left.contains_key("Secret/sh.helm.release.v1.web.v1") && !GOODS.iter().any(|label| left.contains_key(*label))
    );
    for (label, copy) in &sold {
        let fields = |object: &Value| {
            json!([
                object["data"],
                object["binaryData"],
                object["type"],
                object["spec"]["template"],
                object["spec"]["selector"]
            ])
        };
        assert_eq!(fields(copy), fields(&before[label]), "{label}");
        assert_ne!(copy["metadata"]["uid"], before[label]["metadata"]["uid"]);
    }
    assert_eq!(sold["Service/peers"]["spec"]["clusterIP"], "None");
    assert_ne!(sold["Service/web"]["spec"]["clusterIP"], before["Service/web"]["spec"]["clusterIP"]);

    let buyer = shop.neighbour("sell-buyer");
    buyer.owner.ya("enable tracker").ok();
    buyer.owner.ya("approve BUY-1").ok();
    let back =
        format!("{} --context away sell --to-context home --to-namespace {} --move", world.flag(), buyer.namespace);
    shop.ya(&back).refused(&["Tracker: to create"]);
    assert_eq!(world.holdings("home", &buyer.namespace).len(), 0);
    shop.ya(&format!("{back} --to-ticket BUY-1")).ok();
    assert_eq!(
        (world.holdings("home", &buyer.namespace).keys().collect::<Vec<_>>(), world.holdings("away", name).len()),
        (sold.keys().collect(), 0)
    );
    assert_eq!(buyer.get("deployment web")["metadata"]["annotations"]["yanetes.io/pod-ticket"], "BUY-1");
}

#[test]
fn every_kind_is_carried_or_named_and_nothing_runs_twice() {
    let (shop, world) = (Namespace::new("sell-kinds"), World::new(&[]));
    let (name, store) = (&shop.namespace, format!("{}-store", shop.namespace));
    let group = format!("{name}.example.test");
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("wares.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Ware", "plural": "wares"}, "versions": [{
            "name": "v1", "served": true, "storage": true,
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        }]},
    });
    let define = |context: &str| {
        let kubectl = format!("kubectl {} --context {context}", world.flag());
        run_with(&format!("{kubectl} create -f -"), &definition).ok();
        yanetes_e2e::eventually("the kind is served", || run(&format!("{kubectl} get wares.{group}")).result());
        AtEnd::Run(format!("{kubectl} delete crd wares.{group} --wait=false"))
    };
    let _here = define("home");
    let ware = json!({"apiVersion": format!("{group}/v1"), "kind": "Ware", "metadata": {"name": "tea"}, "price": 1922});
    let owner = shop.create(ware).json()["metadata"]["uid"].take();
    let (mut made, mut waiting) = (config_map("made"), job("waiting"));
    made["metadata"]["ownerReferences"] =
        json!([{"apiVersion": format!("{group}/v1"), "kind": "Ware", "name": "tea", "uid": owner, "controller": true}]);
    waiting["spec"]["suspend"] = true.into();
    shop.create([made, waiting, job("done")].map(|object| object.to_string()).concat()).ok();
    for line in [
        "create serviceaccount robot",
        "create role reader --verb get --resource pods",
        &format!("create rolebinding reader --role reader --serviceaccount {name}:robot"),
        "create cronjob yearly --image none --schedule '0 0 29 2 *'",
        "create ingress front --rule shop.example.test/=web:80",
        "wait --for condition=Complete job/done --timeout 2m",
    ] {
        shop.kubectl(line).ok();
    }
    let sell = format!("{} sell --to-context away --to-namespace {store}", world.flag());
    let left = |flags: &str, resource: &str| {
        let deed = shop.ya(&format!("{sell} {flags} -o json")).json();
        let mut left = deed["leftBehind"].as_array().unwrap().iter();
        left.find(|left| left["resource"] == resource).map(|left| left["reason"].as_str().unwrap().to_owned())
    };
    assert_eq!(left("--dry-run", &format!("ware.{group}/tea")).unwrap(), "the target does not serve its kind");
    shop.ya(&format!("{sell} --except wears")).refused(&["no resource type"]);

    let _there = define("away");
    assert_eq!(left("", "configmap/made").unwrap(), "its controller makes it again");
    let sold = |what: &str| world.away(&store, &format!("get {what} -o json"), "").json();
    assert_eq!(sold(&format!("wares.{group} tea"))["price"], 1922);
    assert_eq!(sold("rolebinding reader")["subjects"][0]["namespace"], store);
    assert_eq!(sold("cronjob yearly")["spec"]["suspend"], true);
    assert_eq!(shop.get("cronjob yearly")["spec"]["suspend"], false);

    assert!(left("--move --resume", "job.batch/done").unwrap().contains("would run again"));
    assert_eq!(sold("cronjob yearly")["spec"]["suspend"], false);
    let kinds = format!("wares.{group},jobs,cronjobs,ingresses,roles,rolebindings");
    assert_eq!(shop.names(&kinds), ["done", "admin", "edit", "view"]);
    let names = world.away(&store, &format!("get {kinds} -o jsonpath={{.items[*].metadata.name}}"), "").ok();
    assert_eq!(names, "tea waiting yearly front reader reader");
}

#[test]
fn a_split_keeps_groups_together_and_an_existing_target_stops_it() {
    let (shop, world) = (Namespace::new("split"), World::new(&[]));
    found(&shop);
    let mut local = deployment("local", "idle");
    (local["spec"]["replicas"], local["metadata"]["labels"]) = (0.into(), json!({"yanetes.io/market": "ru"}));
    shop.create(local).ok();
    let (ru, intl) = (format!("{}-ru", shop.namespace), format!("{}-intl", shop.namespace));
    let split = format!("split --to-context away --to-kubeconfig {}", world.0.path().display());

    world.away(&intl, &format!("create namespace {intl}"), "").ok();
    world.away(&intl, "create -f -", service("web", 1)).ok();
    for flags in ["", "--resume"] {
        shop.ya(&format!("{split} {flags}")).refused(&["nothing was written", &format!("service/web in {intl}")]);
    }
    world.away(&ru, &format!("get namespace {ru}"), "").refused(&["not found"]);
    assert_eq!(world.holdings("away", &intl).len(), 1);

    world.away(&intl, "delete service web", "").ok();
    shop.ya(&split).says(&["two independent businesses"]);
    assert_eq!(world.holdings("away", &intl).keys().collect::<Vec<_>>(), GOODS);
    assert_eq!(
        world.holdings("away", &ru).keys().collect::<Vec<_>>(),
        ["ConfigMap/settings", "Deployment/local", "Secret/key", "ServiceAccount/robot"]
    );
    assert_eq!(shop.names("deployments"), ["local", "web"]);
    shop.ya(&split).refused(&["--resume finishes"]);
    shop.ya(&format!("{} sell --to-context home --move --resume", world.flag())).refused(&["nothing was written"]);
}

#[test]
fn a_move_deletes_nothing_that_what_stays_needs_and_nothing_for_a_dying_target() {
    let (shop, world) = (Namespace::new("move-needs"), World::new(&[]));
    let name = &shop.namespace;
    shop.create(notes(3)).ok();
    let mut database = deployment("db", "idle");
    (database["kind"], database["spec"]["replicas"], database["spec"]["serviceName"]) =
        ("StatefulSet".into(), 0.into(), "db".into());
    database["spec"]["template"]["spec"]["volumes"] = json!([{"name": "v", "configMap": {"name": "note-000"}}]);
    let owner = shop.get("configmap note-001")["metadata"]["uid"].take();
    database["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "note-001", "uid": owner}]);
    shop.create(database).ok();
    let sell = format!("{} sell --to-context away", world.flag());

    shop.ya(&format!("{sell} --to-namespace {name}-doomed")).ok();
    world.away(name, &format!("delete namespace {name}-doomed --wait=false"), "").ok();
    shop.ya(&format!("{sell} --to-namespace {name}-doomed --move --resume")).refused(&["is being"]);
    assert_eq!(world.holdings("home", name).len(), 3);

    shop.ya(&format!("{sell} --move --except sts/db")).says(&["db stays, and uses it", "db would be deleted with it"]);
    assert_eq!(world.holdings("home", name).keys().collect::<Vec<_>>(), ["ConfigMap/note-000", "ConfigMap/note-001"]);
    assert_eq!(world.holdings("away", name).len(), 3);
}

#[test]
fn a_move_deletes_the_source_only_once_the_target_is_ready() {
    let (shop, world) = (Namespace::new("move-ready"), World::new(&[]));
    let buyer = shop.neighbour("move-ready-buyer");
    let mut web = deployment("web", "app");
    web["spec"]["template"]["spec"]["containers"][0]["envFrom"] = json!([{"configMapRef": {"name": "settings"}}]);
    shop.create([config_map("settings"), web, service("web", 80)].map(|object| object.to_string()).concat()).ok();
    shop.kubectl("rollout status deployment/web").ok();
    buyer.kubectl("create quota no-pods --hard pods=0").ok();
    // A quota refuses nothing until its controller has written its status.
    yanetes_e2e::eventually_eq(true, || buyer.get("quota no-pods")["status"]["used"].is_object());
    let sell = format!("{} sell --to-context home --to-namespace {} --move", world.flag(), buyer.namespace);
    shop.ya(&format!("{sell} --timeout 5s")).refused(&["nothing was deleted", "deployment/web is not ready"]);
    assert_eq!(world.holdings("home", &shop.namespace).len(), 3);

    // While it waits, the source's status changes, which is no reason to keep it.
    let mut sale =
        shop.ya_command(&format!("{sell} --resume")).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(sale.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("waiting for deployment/web") && line.contains("no-pods")));
    shop.kubectl("delete pods -l app=web").ok();
    shop.await_pods("web", 1, "Ready");
    buyer.kubectl("delete quota no-pods").ok();
    assert!(lines.any(|line| line == "deleted deployment/web"));
    assert_eq!(buyer.get("deployment web")["status"]["availableReplicas"], 1);
    let rest: Vec<String> = lines.collect();
    assert!(sale.wait().unwrap().success(), "{rest:?}");
    assert_eq!(world.holdings("home", &shop.namespace).len(), 0);
}

#[test]
fn a_source_that_changes_during_a_move_is_kept() {
    let (shop, world) = (Namespace::new("move-race"), World::new(&[]));
    shop.create(notes(100)).ok();
    let (mut sale, lines) = world.sell_until(&shop, "--move", 1);
    run(&format!("kill -STOP {}", sale.id())).ok();
    let changed = shop.kubectl(r#"patch configmap note-000 -p '{"data": {"number": "new"}}'"#);
    run(&format!("kill -CONT {}", sale.id())).ok();
    changed.ok();
    assert!(lines.last().unwrap().contains("these stay in the source") && !sale.wait().unwrap().success());
    assert_eq!(world.holdings("home", &shop.namespace).keys().collect::<Vec<_>>(), ["ConfigMap/note-000"]);

    let resume = format!("{} sell --to-context away --move --resume", world.flag());
    shop.ya(&resume).refused(&["changed since they were copied", "configmap/note-000"]);
    world.away(&shop.namespace, "delete configmap note-000", "").ok();
    shop.ya(&resume).ok();
    let sold = world.holdings("away", &shop.namespace);
    assert_eq!((sold.len(), &sold["ConfigMap/note-000"]["data"]["number"]), (100, &json!("new")));
}

#[test]
fn a_move_that_is_killed_after_each_write_loses_nothing_and_resumes() {
    let (shop, world) = (Namespace::new("move-kill"), World::new(&[]));
    found(&shop);
    shop.create(notes(4)).ok();
    let before = world.holdings("home", &shop.namespace);
    let goods = || before.iter().filter(|(label, _)| GOODS.contains(&label.as_str()) || label.contains("note-"));
    let mut kills = 0;
    while world.holdings("home", &shop.namespace).keys().any(|left| goods().any(|(label, _)| label == left)) {
        let (mut sale, _lines) = world.sell_until(&shop, "--move --resume", 1);
        sale.kill().unwrap();
        sale.wait().unwrap();
        kills += 1;
        let (home, away) = (world.holdings("home", &shop.namespace), world.holdings("away", &shop.namespace));
        for (label, object) in goods() {
            assert_eq!(
                home.get(label).or(away.get(label)).map(|found| &found["data"]),
                Some(&object["data"]),
                "{label} after {kills} kills"
            );
        }
        // A copy and a deletion for each, and for the claim.
        assert!(kills <= 2 * (goods().count() + 1), "a run made no progress");
    }
    assert!(kills >= 5, "{kills}");
    shop.ya(&format!("{} sell --to-context away --move --resume", world.flag())).ok();
    assert_eq!(world.holdings("away", &shop.namespace).len(), goods().count());
}

#[test]
fn an_unreachable_cluster_is_reported_and_holds_up_no_other() {
    let shop = Namespace::new("fleet");
    shop.owner.ya("enable search").ok();
    // It takes connections and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let server =
        json!({"server": format!("https://{}", silent.local_addr().unwrap()), "insecure-skip-tls-verify": true});
    let plugin = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", "exec sleep 30 2>&-"], "interactiveMode": "Never"}});
    let world = World::new(&[("silent", server.clone(), json!({"token": "none"})), ("stuck", server, plugin)]);
    let ask = |line: &str, failed: &str| {
        let run = shop.ya(&format!("{} {line} -o json", world.flag())).fails(&[&format!("gave no result: {failed}")]);
        serde_json::from_str::<Value>(&run.stdout).unwrap()["contexts"].take()
    };
    let clusters = ask("clusters", "silent, stuck");
    let summary = |each: &Value| {
        json!([each["result"]["health"], each["result"]["yanetes"].is_string(), each["result"]["services"]])
    };
    assert_eq!(
        [summary(&clusters[0]), summary(&clusters[1])],
        [json!(["ok", true, ["search"]]), json!(["ok", false, []])]
    );
    assert_eq!(
        ask("status --all-contexts --timeout 8s", "away, silent, stuck")[0]["result"]["services"],
        json!(["search"])
    );
    let found = ask("get pods --all-contexts --timeout 8s", "away, silent, stuck");
    assert!(found[0]["result"]["wizard"].is_string() && found[1]["error"].as_str().unwrap().contains("not installed"));
}
