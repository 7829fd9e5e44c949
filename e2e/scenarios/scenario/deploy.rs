use serde_json::{Value, json};
use yanetes_e2e::command::{Run, run, run_with};
use yanetes_e2e::install;
use yanetes_e2e::namespace::Namespace;

use crate::scenario::reorganise::World;

const SAMPLE: &str = include_str!("../../../examples/app.toml");
const CRON: &str = "importer-import-services-consumption";

/// The sample's clusters. East is the usual one. West and north are two namespaces of a second API server, which has
/// no Яnetes.
struct Clusters(World);

impl Clusters {
    fn new(shop: &Namespace) -> Self {
        let clusters = Self(World::new(&[("dead", json!({"server": "https://127.0.0.1:1"}), json!({}))]));
        clusters.point("east", "home", &shop.namespace);
        // The image does not exist, so nothing is to be gained by starting its pods.
        shop.kubectl("create quota no-pods --hard pods=0").ok();
        for context in ["west", "north"] {
            let namespace = format!("{}-{context}", shop.namespace);
            clusters.point(context, "away", &namespace);
            clusters.kubectl(context, &format!("create namespace {namespace}")).ok();
        }
        clusters
    }

    fn point(&self, context: &str, cluster: &str, namespace: &str) {
        let flag = self.0.flag();
        run(&format!(
            "kubectl {flag} config set-context {context} --cluster {cluster} --user {cluster} --namespace {namespace}"
        ))
        .ok();
    }

    fn kubectl(&self, context: &str, line: &str) -> Run {
        run(&format!("kubectl {} --context {context} {line}", self.0.flag()))
    }

    /// The sample's pods never start, so it does not wait for them.
    fn ya(&self, line: &str, app: &str) -> Run {
        self.patient_ya(&line.replace("deploy", "deploy --no-wait"), app)
    }

    fn patient_ya(&self, line: &str, app: &str) -> Run {
        run_with(&format!("ya {} {line} -f - --env prod", self.0.flag()), app)
    }

    /// Each workload's replicas, or its schedule.
    fn holdings(&self, context: &str) -> Value {
        let list = self.kubectl(context, "get deployments,cronjobs -o json").json();
        let brief = |item: &Value| {
            let detail = item["spec"].get("replicas").unwrap_or(&item["spec"]["schedule"]);
            (item["metadata"]["name"].as_str().unwrap().to_owned(), detail.clone())
        };
        list["items"].as_array().unwrap().iter().map(brief).collect()
    }
}

#[test]
fn the_sample_goes_to_three_clusters_under_a_ticket() {
    let shop = Namespace::new("deploy");
    let clusters = Clusters::new(&shop);
    shop.owner.ya("enable tracker").ok();
    shop.owner.ya("approve DEPLOY-1").ok();

    let rendered = clusters.ya("deploy --ticket DEPLOY-1 --dry-run -o yaml --context east", SAMPLE).ok();
    shop.kubectl_with("create --dry-run=server -f -", rendered).says(&[&format!("cronjob.batch/{CRON} created")]);
    assert_eq!(clusters.holdings("east"), json!({}));

    clusters.ya("deploy", SAMPLE).refused(&[
        "1 of 3 clusters failed",
        "east: Deployment/importer: Tracker: ",
        "applied",
    ]);
    assert_eq!(clusters.holdings("east"), json!({}));
    clusters.ya("deploy --ticket DEPLOY-1", &format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"))).ok();
    assert_eq!(clusters.holdings("east"), json!({"importer": 4, "importer-queue": 1, CRON: "*/5 * * * *"}));
    assert_eq!(clusters.holdings("west"), json!({"importer": 3, "importer-queue": 1}));
    assert_eq!(clusters.holdings("north"), json!({"importer": 3, "importer-queue": 0}));
    let generation = || clusters.kubectl("west", "get deployment importer -o jsonpath={.metadata.generation}").ok();
    let before = generation();
    clusters.ya("deploy --ticket DEPLOY-1", SAMPLE).ok();
    assert_eq!(generation(), before);

    // The scenarios' installation changes this preset, and a cluster without one follows it.
    let report = clusters.ya("size -o json", &SAMPLE.replace("\"go\"", "\"swift\"")).json();
    let service = &report["containers"][0];
    assert_eq!(json!([service["pods"], service["values"]["requests.cpu"]["result"]]), json!([10, "70m"]));
    let saved = 10.0 * (0.030 - 32.0 / 1024.0 / 3.0);
    assert!((service["savedRv"].as_f64().unwrap() - saved).abs() < 1e-9, "{report}");

    let changed = SAMPLE.replace("\"queue\"", "\"mail\"").replace("enabled = true", "cluster = \"north\"");
    clusters
        .ya("deploy --ticket DEPLOY-1", &changed)
        .says(&["east: Deployment/importer-queue is no longer in the file"]);
    assert_eq!(clusters.holdings("east"), json!({"importer": 4, "importer-mail": 1, "importer-queue": 1}));
    clusters.ya("deploy --ticket DEPLOY-1 --prune", &changed).ok();
    assert_eq!(clusters.holdings("east"), json!({"importer": 4, "importer-mail": 1}));
    assert_eq!(clusters.holdings("north"), json!({"importer": 3, "importer-mail": 0, CRON: "*/5 * * * *"}));
}

#[test]
fn one_clusters_failure_hides_no_others_result() {
    let shop = Namespace::new("deploy-faults");
    let clusters = Clusters::new(&shop);
    let mistaken = SAMPLE.replace("resources.requests.cpu", "resources/requests.cpu");
    clusters.ya("deploy", &mistaken).refused(&["line 25, column 10", "Write `resources.requests.cpu`"]);
    clusters.ya("deploy -n default", SAMPLE).refused(&["west and north lead to one namespace"]);
    assert_eq!(clusters.holdings("west"), json!({}));

    clusters.point("east", "dead", "default");
    let failed = clusters.ya("deploy -o json", &SAMPLE.replace("north", "nowhere")).fails(&["2 of 3 clusters failed"]);
    let report: Value = serde_json::from_str(&failed.stdout).unwrap();
    let outcome = |index: usize| {
        let cluster = &report["clusters"][index];
        json!([cluster["context"], cluster["writes"].as_array().unwrap().len(), cluster["error"].is_string()])
    };
    assert_eq!(
        json!([outcome(0), outcome(1), outcome(2)]),
        json!([["east", 0, true], ["west", 2, false], ["nowhere", 0, true]])
    );
    assert_eq!(clusters.holdings("west"), json!({"importer": 3, "importer-queue": 1}));
}

#[test]
fn a_cron_leaves_its_cluster_only_once_the_next_has_it() {
    let shop = Namespace::new("deploy-cron");
    let clusters = Clusters::new(&shop);
    clusters.ya("deploy", SAMPLE).ok();
    let moved = SAMPLE.replace("enabled = true", "cluster = \"north\"");
    let holders = || ["east", "north"].map(|context| clusters.holdings(context)[CRON].is_string());

    clusters.ya("deploy --context east", &moved).says(&["stays here until north has it"]);
    clusters.point("north", "away", "no-such-namespace");
    clusters.ya("deploy", &moved).refused(&["1 of 3 clusters failed", "stays here until north has it"]);
    clusters.point("north", "away", &format!("{}-north", shop.namespace));
    assert_eq!(holders(), [true, false]);

    clusters.ya("deploy --context north", &moved).says(&["runs both here and in north"]);
    clusters.ya("deploy --context east", &moved).ok();
    assert_eq!(holders(), [false, true]);
}

#[test]
fn it_waits_for_its_pods_and_retires_nothing_until_they_are_ready() {
    let shop = Namespace::new("deploy-ready");
    let (other, clusters) = (shop.neighbour("deploy-ready-west"), Clusters(World::new(&[])));
    clusters.point("east", "home", &shop.namespace);
    clusters.point("west", "home", &other.namespace);
    let (repository, tag) = install::image("actor");
    let app = |order: [&str; 2], workers: &[(&str, &str)]| {
        let worker = |(name, part)| format!("[[envs.prod.workers]]\nname = '{name}'\ncommand = '/actor {part}'\n");
        format!(
            "name = 'app'\nlanguage = 'go'\nsize = 'small'\nimage = '{repository}:{tag}'\n\
             [envs.prod]\nreplicas = 0\nclusters = {order:?}\n{}",
            workers.iter().copied().map(worker).collect::<String>()
        )
    };
    clusters
        .patient_ya("deploy", &app(["east", "west"], &[("queue", "idle"), ("old", "idle")]))
        .says(&["applied, ready"]);
    assert_eq!(shop.get("deployment app-queue")["status"]["availableReplicas"], 1);

    // The one replica of `queue` goes west, and `new` takes the place of `old`, but ends as soon as it starts.
    let next = |part| app(["west", "east"], &[("queue", "idle"), ("new", part)]);
    clusters.patient_ya("deploy --prune --timeout 8s", &next("finish")).refused(&[
        "deployment.apps/app-new is not ready",
        "east: Deployment/app-old is no longer in the file. It stays",
        "east: Deployment/app-queue: it keeps 1 replicas",
    ]);
    assert_eq!(clusters.holdings("east"), json!({"app": 0, "app-new": 0, "app-old": 1, "app-queue": 1}));

    let report = clusters.patient_ya("deploy --prune -o json", &next("idle")).json();
    assert_eq!(report["clusters"][0]["rollouts"].as_array().unwrap().len(), 3, "{report}");
    assert_eq!(clusters.holdings("east"), json!({"app": 0, "app-new": 0, "app-queue": 0}));
    assert_eq!(clusters.holdings("west"), json!({"app": 0, "app-new": 1, "app-queue": 1}));
}
