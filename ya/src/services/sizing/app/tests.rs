use api::meter::{Place, Profile};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use sizing::MIB;

use super::plan::{Found, Plan};
use super::site::Site;
use super::*;
use crate::contexts::InContext;

const SAMPLE: &str = include_str!("../../../../../examples/app.toml");

fn parse(text: &str) -> Result<App, String> {
    App::parse(text.as_bytes(), "app.toml")
}

fn plan(text: &str, found: [Found; 3]) -> Plan {
    let app = parse(text).unwrap();
    let found = ["east", "west", "north"].into_iter().zip(found).map(|(context, (site, workloads))| InContext {
        context: context.into(),
        result: Some((Site { server: context.into(), ..site }, workloads)),
        error: None,
    });
    Plan::new(&app, "prod", &app.environments["prod"], &found.collect::<Vec<_>>()).unwrap()
}

/// The clusters as they are after the plan, with no meter.
fn deployed(plan: &Plan) -> [Found; 3] {
    [0, 1, 2]
        .map(|index| (Site::default(), plan.shares[index].items.iter().map(|item| item.manifest.clone()).collect()))
}

fn service(plan: &Plan, cluster: usize) -> &Value {
    &plan.shares[cluster].items[0].manifest.0["spec"]["template"]["spec"]["containers"][0]
}

#[test]
fn the_sample_reads_the_same_however_it_is_saved() {
    let clean = parse(SAMPLE).unwrap();
    let quoted = SAMPLE.replace("= 1000\n", "= \"1\"\n").replace("5000", "'5000m'").replace("30000", "\"30000Mi\"");
    for text in [SAMPLE.replace('\n', "\r\n"), format!("\u{feff}{SAMPLE}"), quoted, SAMPLE.replace("10000", "10_000")] {
        assert_eq!(parse(&text).unwrap(), clean);
    }
    assert_eq!(parse(&SAMPLE.replace("import services", "import\u{a0}services")).unwrap(), clean);
    let wide: Vec<u8> = format!("\u{feff}{SAMPLE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(App::parse(&wide, "").unwrap(), clean);
    assert!(App::parse(b"team = '\xe9'", "a").unwrap_err().starts_with("a, line 1, column 9: this is not UTF-8"));
    assert_eq!(parse(&"#".repeat(MAX_FILE_BYTES + 1)).unwrap_err(), "app.toml: it is larger than 256 KiB");
}

#[test]
fn a_mistake_gets_its_place_and_the_likely_fix() {
    for (right, wrong, place, fix) in [
        ("resources.requests.cpu", "resources/requests.cpu", "25, column 10", "Write `resources.requests.cpu`"),
        ("resources.requests.cpu", "\"resources/requests.cpu\"", "25, column 1", "Write `resources.requests.cpu`"),
        ("resources.limits.cpu", "resources.limit.cpu", "27, column 11", "Write `limits`"),
        ("replicas = 10", "replica = 10", "11, column 1", "Write `replicas`"),
        ("replicas = 10", "replicas = -1", "11, column 12", "from 0 to 100000"),
        ("replicas = 10", "replicas: 10", "11, column", "Write `replicas = 10`"),
        ("replicas = 10", "", "10, column", "Add `replicas = 2`"),
        ("replicas = 10", "port = 10", "11, column 1", "above the first heading"),
        ("\"small\"", "\"smal\"", "4, column 8", "Write `small`"),
        ("\"go\"", "“go”", "3, column 12", "straight quotes"),
        ("\"importer\"", "\"My Importer\"", "2, column 8", "Write `my-importer`"),
        ("port = 8080", "", "8, column 10", "Add `port = 8080`"),
        ("\"north\"", "\"east\"", "12, column 29", "named twice"),
        ("[[envs.prod.workers]]", "[envs.prod.workers]", "15, column", "`[[envs.prod.workers]]`"),
        ("import services consumption", "Queue", "21, column 8", "named importer-queue too"),
        ("import services consumption", "cafe\u{301}", "21, column 8", "stored in parts"),
        ("port = 8080", "```", "7, column", "Remove the lines of backticks"),
        ("enabled = true", "cluster = \"wets\"", "22, column 11", "Write `west`"),
        ("*/5 * * * *", "0 */5 * * * *", "23, column 12", "has 6 fields"),
        ("*/5 * * * *", "0 24 * * *", "23, column 12", "\"24\" is no hour"),
        ("worker --queue=main", "a && b", "17, column 11", "sh -c"),
        ("worker --queue=main", "a\u{a0}b", "17, column 11", "no-break space"),
        ("cpu = 1000", "cpu = 500m", "25, column", "Write `resources.requests.cpu = \"500m\"`"),
        ("cpu = 1000", "cpu = 0.5", "25, column 26", "Write millicores as 500"),
        ("cpu = 1000", "cpu = \"1000\"", "25, column 26", "means 1000 cores"),
        ("memory = 10000", "memory = \"512m\"", "26, column 29", "\"512Mi\""),
        ("cpu = 5000", "cpu = 500", "27, column 24", "the cpu request of 1 is above the limit of 500m"),
    ] {
        let text = SAMPLE.replace(right, wrong);
        let error = parse(&text).expect_err(wrong);
        assert!(error.starts_with(&format!("app.toml, line {place}")) && error.contains(fix), "{wrong}: {error}");
        assert_eq!(parse(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), Err(error));
    }
}

#[test]
fn deep_and_self_multiplying_input_is_refused() {
    let (nest, path) = (|open: &str| format!("a = {}", open.repeat(50_000)), "a.".repeat(50_000));
    for text in [nest("["), nest("{a="), format!("{path}a = 1"), format!("[{path}a]"), format!("a = {{{path}a = 1}}")] {
        let error = parse(&text).unwrap_err();
        assert!(error.starts_with("app.toml, line 1") && error.contains("recurs"), "{error:.200}");
    }
    let with_workers = |count| {
        let workers = (0..count).map(|n| format!("[[envs.prod.workers]]\nname = 'w{n}'\ncommand = 'w'\n"));
        parse(&(SAMPLE.replace("info", &"x".repeat(50_000)) + &workers.collect::<String>()))
    };
    assert_eq!(with_workers(100).unwrap().environments["prod"].processes.len(), 103);
    assert!(with_workers(200).unwrap_err().contains("the manifests come to over 16 MiB"));
}

#[test]
fn the_sample_is_spread_and_its_cron_runs_once() {
    let plan = plan(&SAMPLE.replace("\"info\"", "'$(HOME)'"), Default::default());
    let pods = |index: usize| plan.shares[index].items.iter().map(|item| item.pods).collect::<Vec<_>>();
    assert_eq!([pods(0), pods(1), pods(2)], [vec![4, 1, 1], vec![3, 1], vec![3, 0]]);
    assert_eq!(service(&plan, 0)["resources"]["requests"], json!({"cpu": "100m", "memory": "64Mi"}));
    assert_eq!(service(&plan, 0)["env"], json!([{"name": "LOG_LEVEL", "value": "$$(HOME)"}]));
    let cron = &plan.shares[0].items[2].manifest;
    let container = &cron.0["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(cron.label(), "CronJob/importer-import-services-consumption");
    assert_eq!(container["command"], json!(["etl", "-type=consumption", "-duration=1h"]));
    assert_eq!(container["resources"]["limits"], json!({"cpu": "5", "memory": "30000Mi"}));
}

#[test]
fn each_cluster_goes_by_its_own_use_which_outlasts_the_meter() {
    let profile = |cluster: &str, cores| {
        let name = || Some("importer".to_owned());
        let place = Place { cluster: Some(cluster.into()), workload: name(), container: name(), ..Place::default() };
        let bytes = 100.0 * MIB as f64;
        Profile {
            place,
            minutes: 4320,
            cores,
            memory_bytes: bytes,
            peak_cores: cores,
            peak_memory_bytes: bytes,
            killed_at_bytes: None,
        }
    };
    let site = |profiles| (Site { profiles: Some(profiles), ..Site::default() }, Vec::new());
    let first = plan(SAMPLE, [site(vec![profile("east", 0.4)]), site(vec![profile("west", 0.6)]), Found::default()]);
    let requests = |plan: &Plan| [0, 1, 2].map(|index| service(plan, index)["resources"]["requests"]["cpu"].clone());
    assert_eq!(requests(&first), ["800m", "1200m", "100m"]);
    assert_eq!(requests(&plan(SAMPLE, deployed(&first))), requests(&first));
}

const PAIR: &str = "name = 'web'\nlanguage = 'go'\nsize = 'small'\nimage = 'web:1'\n\
                    [envs.prod]\nclusters = ['east', 'west', 'north']\nreplicas = 6\n";

#[test]
fn replicas_and_their_surge_fit_a_quota_and_keep_that_size() {
    let under_quota = |mut found: [Found; 3]| {
        let quota = serde_json::from_value(json!({"hard": {"limits.memory": "200Mi"}})).unwrap();
        found[0].0.quotas.insert("memory".into(), quota);
        plan(PAIR, found)
    };
    let limits = |plan: &Plan| [0, 1].map(|index| service(plan, index)["resources"]["limits"]["memory"].clone());
    let first = under_quota(Default::default());
    assert_eq!(limits(&first), ["66Mi", "256Mi"]);
    assert_eq!(limits(&under_quota(deployed(&first))), limits(&first));
}

#[test]
fn no_preset_lowers_a_limit_until_the_file_asks_for_another() {
    let limits = |text: &str| {
        let mut found = deployed(&plan(PAIR, Default::default()));
        found[0].1[0].0["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({"limits": {"cpu": "8"}});
        service(&plan(text, found), 0)["resources"]["limits"].clone()
    };
    assert_eq!(limits(PAIR), json!({"cpu": "8"}));
    assert_eq!(limits(&PAIR.replace("small", "medium")), json!({"cpu": "4", "memory": "1Gi"}));
}

#[test]
fn an_autoscaler_keeps_its_replicas_and_its_request() {
    let mut found = deployed(&plan(SAMPLE, Default::default()));
    let metric = json!({"resource": {"name": "cpu", "target": {"type": "Utilization"}}});
    let autoscaler = json!({"spec": {"scaleTargetRef": {"name": "importer"}, "metrics": [metric]}});
    found[0].0.autoscalers.push(serde_json::from_value(autoscaler).unwrap());
    found[0].1[0].0["spec"]["replicas"] = 9.into();
    let plan = plan(&SAMPLE.replace("small", "large"), found);
    let outcome =
        |index: usize| json!([plan.shares[index].items[0].pods, service(&plan, index)["resources"]["requests"]["cpu"]]);
    assert_eq!([outcome(0), outcome(1)], [json!([9, "100m"]), json!([3, "800m"])]);
}

#[test]
fn an_autoscaler_that_cannot_be_seen_is_allowed_for_and_a_strangers_workload_is_noticed() {
    let mut found = deployed(&plan(SAMPLE, Default::default()));
    for (cluster, replicas) in [(0, 40), (1, 1)] {
        found[cluster].0.hides_autoscalers = true;
        found[cluster].1[0].0["spec"]["replicas"] = replicas.into();
    }
    found[2].1[0].0["metadata"]["labels"] = json!({});
    let plan = plan(&SAMPLE.replace("small", "large"), found);
    assert_eq!([0, 1].map(|index| plan.shares[index].items[0].pods), [40, 3]);
    assert_eq!(service(&plan, 0)["resources"]["requests"]["cpu"], "100m");
    assert!(plan.shares[0].foreign.is_empty() && plan.shares[2].foreign == ["Deployment/importer"]);
}

#[test]
fn what_left_the_file_is_found_and_another_environments_is_not_taken() {
    let mut found = deployed(&plan(SAMPLE, Default::default()));
    found[2]
        .1
        .iter_mut()
        .for_each(|stored| stored.0["metadata"]["labels"]["yanetes.io/environment"] = "staging".into());
    let Plan { shares, moves, .. } =
        plan(&SAMPLE.replace("\"queue\"", "\"mail\"").replace("enabled = true", "cluster = 'west'"), found);
    assert_eq!(shares[0].removed, ["Deployment/importer-queue"]);
    let moves: Vec<_> = moves.iter().map(|each| (&*each.cron, &*each.from, &*each.to, each.has_arrived)).collect();
    assert_eq!(moves, [("CronJob/importer-import-services-consumption", "east", "west", false)]);
    assert!(
        shares[2].removed.is_empty() && shares[2].error.as_ref().unwrap().contains("belongs to staging of importer")
    );
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1922), failure_persistence: None, ..Config::default() })]

    #[test]
    fn replicas_are_spread_evenly(replicas in 0..1000u32, clusters in 1..20usize) {
        let shares: Vec<u32> = (0..clusters).map(|index| spread(replicas, clusters, index)).collect();
        prop_assert_eq!(shares.iter().sum::<u32>(), replicas);
        prop_assert!(shares.is_sorted_by(|a, b| a >= b) && shares[0] - shares[clusters - 1] <= 1);
    }

    #[test]
    fn any_title_gives_a_valid_name_of_its_own(app in "[a-z]{1,30}(-[a-z0-9]{1,32})?", title in "[ -~а-я]{1,80}") {
        let name = read::object_name(&app, &title, 52);
        prop_assert!(name.len() <= 52 && !name.ends_with('-'));
        prop_assert!(name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')));
        prop_assert_ne!(read::object_name(&app, &format!("{title}я"), 52), name);
    }

    #[test]
    fn a_damaged_file_is_read_or_pointed_at(at in 0..SAMPLE.len() - 8, cut in 0..8usize, noise in "[ -~\nЯ]{0,4}") {
        let result = parse(&format!("{}{noise}{}", &SAMPLE[..at], &SAMPLE[at + cut..]));
        prop_assert!(result.err().is_none_or(|error| error.starts_with("app.toml, line ")));
    }
}
