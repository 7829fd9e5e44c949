//! The real `ya`, with no kubeconfig, against a meter that runs alone.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::company::{CAUSE, HOSTILE};
use crate::server::call;
use crate::site::{COMPANY, Site, TOKEN};

fn ya(site: &Site, line: &str) -> Command {
    let program = std::path::Path::new(env!("CARGO_BIN_EXE_meter")).with_file_name("ya");
    assert!(program.is_file(), "ya is not built. Run `cargo test --workspace --test dashboard --test offline`.");
    let mut command = Command::new(program);
    command.args(line.split(' ')).envs([
        ("KUBECONFIG", "/nonexistent"),
        ("YA_METER", &site.url),
        ("YA_METER_TOKEN", TOKEN),
    ]);
    command
}

/// Its standard output and standard error.
#[track_caller]
fn run(command: &mut Command, works: bool) -> (String, String) {
    let output = command.output().unwrap();
    let [out, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.success(), works, "{command:?}\n{out}\n{error}");
    println!("{:?}\n{out}{error}", command.get_args());
    (out, error)
}

#[track_caller]
fn has(text: &str, part: &str) {
    let words = text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    assert!(words.contains(part), "no {part:?} in\n{text}");
}

#[test]
fn usage_is_a_table_a_sheet_or_json() {
    let site = Site::start(Some(TOKEN));
    let usage = |line: &str| run(&mut ya(&site, &format!("usage {line}")), true);

    let (table, warnings) = usage("--by cluster --unit taxi --from 90d -o table");
    has(&table, "ENVIRONMENT CLUSTER USED RV REQUESTED RV USE CORES GIB PODS ALLOCATABLE RV\n");
    has(&table, "\nprod east 31.00 62.00 50% 20.10/40.00 32.70/66.00");
    has(&table, " 512.00\nTOTAL 37.00 70.00 53%");
    has(&warnings, "The cluster east was not measured for 4d from");
    has(&warnings, "h in 2 gaps, the latest from");
    has(&warnings, "The source of west has been down since");
    has(&warnings, CAUSE);

    let (text, warnings) = usage("--by container -n rides --pod dispatch-0 --cluster east --from 3h -o json");
    let report: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(report["lines"][1]["place"]["container"], "proxy");
    // The last digit of a mean depends on how many minutes it is of, and so on the time of day.
    let requested = &report["lines"][1]["requested"];
    let means = [&requested["cores"], &requested["memoryGib"], &requested["rv"], &report["total"]["pods"]];
    assert_eq!(means.map(|mean| (mean.as_f64().unwrap() * 1e9).round() / 1e9), [1.0, 3.0, 2.0, 1.0]);
    assert_eq!((&report["sources"][0]["state"], &*warnings), (&json!("Up"), ""));

    let [from, to] = [COMPANY.blackout.from - 1440, COMPANY.blackout.to + 1440].map(|day| day.start().strftime("%F"));
    let sheet = usage(&format!("--unit taxi --step day --from {from} --to {to} -o csv")).0;
    let rows: Vec<&str> = sheet.lines().collect();
    assert_eq!(rows.len(), 3, "the days of a gap have no row");
    assert_eq!(rows[1], format!("\"taxi\",\"{from}T00:00:00Z\",37,23.1,41.7,70,44,78"));
    has(&usage("--limit 2").1, "Smaller lines left out: 4.");
    has(&usage("--unit nobody").0, "Nothing was measured");

    has(&usage("anomalies -n shop").0, "Memory growth: ");
    has(&usage("--unit museum anomalies -o csv").0, "\n\"Overrequested\",");
    has(&usage("forecast").0, "\ntaxi 70.00 ");
    has(&usage("forecast --unit taxi -o csv").0, ",70,");
    has(&usage("sources").0, "\nwest prod prometheus Down ");
    assert_eq!(usage("sources --cluster east -o csv").0.lines().count(), 2);
}

#[test]
fn a_name_stays_text() {
    let site = Site::start(None);
    let usage = |format: &str| {
        run(ya(&site, &format!("usage --by workload --from 30d -o {format}")).args(["--workload", HOSTILE]), true).0
    };
    let (table, sheet) = (usage("table"), usage("csv"));
    has(&table, "\nexhibits =1+1<img src=x onerror=alert(1)>\"'&unit=go#%;-- [2J TOTAL 1.00 2.00");
    has(&sheet, "\n\"exhibits\",\"'=1+1<img src=x onerror=alert(1)>\"\"'&unit=go#%;'-- [2J TOTAL\",");
    assert_eq!(serde_json::from_str::<Value>(&usage("json")).unwrap()["lines"][0]["place"]["workload"], HOSTILE);
}

#[test]
fn a_mistake_is_named() {
    let site = Site::start(Some(TOKEN));
    for (line, cause) in [
        ("usage --from soon", "--from: \"soon\" is not a time such as"),
        ("usage --from 2026Q4 --to 2026Q4", "is empty"),
        ("usage --by team", "possible values: environment, cluster"),
        ("usage --limit 10001", "10000"),
        ("usage --from 100d --step minute", "Meter: "),
        ("usage --from 7d anomalies", "are for `ya usage` alone"),
        ("usage --meter example.test", "is not a URL"),
        ("enable -o csv", "only `ya usage` and `ya journal` print CSV"),
        (&format!("dashboard --no-open --port {}", site.url.rsplit(':').next().unwrap()), "cannot serve on 127.0.0.1:"),
    ] {
        has(&run(&mut ya(&site, line), false).1, cause);
    }
    for line in ["usage", "dashboard --no-open"] {
        has(&run(ya(&site, line).env("YA_METER_TOKEN", "a guess"), false).1, "wants its token");
    }
}

/// A running `ya dashboard`.
pub(crate) struct Dashboard {
    process: Child,
    pub(crate) link: String,
    pub(crate) url: String,
}

impl Dashboard {
    pub(crate) fn start(site: &Site, flags: &str) -> Self {
        let mut command = ya(site, format!("dashboard --no-open {flags}").trim());
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let link = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, url: link.split_once("/#").unwrap().0.into(), link }
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        drop((self.process.kill(), self.process.wait()));
    }
}

#[test]
fn the_dashboard_s_link_works_once_and_only_from_this_machine_s_page() {
    let site = Site::start(Some(TOKEN));
    let mut dashboard = Dashboard::start(&site, "");
    let (url, stderr) = (dashboard.url.clone(), dashboard.process.stderr.take().unwrap());
    let post = |path: &str, token: &str, more: &[(&str, &str)]| {
        call(&format!("{url}{path}"), &[&[("authorization", &*format!("Bearer {token}"))], more].concat(), &json!({}))
    };
    let (once, usage) = (dashboard.link.split_once("once=").unwrap().1, "/v1/meter/usage");
    assert_eq!([once, TOKEN, ""].map(|token| post(usage, token, &[]).0), [401; 3]);
    assert_eq!(post("/session", "a guess", &[]).0, 401);
    let session = post("/session", once, &[]).1;
    assert_eq!(post("/session", once, &[]).0, 401);
    let next =
        BufReader::new(stderr).lines().map(Result::unwrap).find(|line| line.contains("another browser")).unwrap();
    assert_eq!(post("/session", next.split_once("once=").unwrap().1, &[]).0, 200);

    let token = session["token"].as_str().unwrap();
    assert_eq!(post(usage, token, &[]).1["lines"][0]["place"]["unit"], "search");
    assert_eq!(
        [("host", "example.test"), ("origin", "http://example.test")].map(|header| post(usage, token, &[header]).0),
        [403; 2]
    );
    assert_eq!(post("/v1/meter/profiles", token, &[]).0, 404);
    let changes = |token: &str, more: &[(&str, &str)]| post("/v1/changes", token, more).0;
    let foreign = [("origin", "http://example.test")];
    assert_eq!([changes(once, &[]), changes(token, &foreign), changes(token, &[])], [401, 403, 404]);
    drop(site);
    let (status, refusal) = post(usage, token, &[]);
    assert!(status == 502 && refusal.to_string().contains("cannot talk to the meter at"), "{refusal}");
}

#[test]
fn with_prices_there_are_costs_savings_and_a_bill() {
    let site = Site::with_prices();
    let (ya, refusal) =
        (|line: &str| run(&mut ya(&site, line), true).0, |line: &str| run(&mut ya(&site, line), false).1);
    let [from, to] = [COMPANY.blackout.to, COMPANY.blackout.to + 1440].map(|day| day.start().strftime("%F"));
    let day = format!("usage --from {from} --to {to}");
    has(&ya(&format!("{day} --unit taxi")), " 168.00\n");
    has(&ya(&day), "The nodes cost 2457.60 EUR");
    has(&ya(&format!("{day} --spread --sort cost")), " 2457.60\n");
    has(&ya(&format!("{day} --unit taxi -o csv")), ",1,168,79.2,0,105.6,62.4,\"EUR\"");
    has(&ya("usage prices"), "cpu 0.100000 73.00");
    has(&ya("usage anomalies"), "EUR a month, at stake");
    has(&ya("usage forecast"), "RUNS OUT");
    let savings: Value = serde_json::from_str(&ya("size -A -o json")).unwrap();
    let third = &savings["workloads"][2];
    assert!(
        third["workload"] == "dispatch" && (third["monthlyCost"].as_f64().unwrap() / 1971.0 - 1.0).abs() < 0.01,
        "{third}"
    );
    has(&ya("size -A"), "WASTED RV CORES GIB EUR A MONTH\nweb ranker ");

    let bill = ya(&format!("usage --from {from} -o focus"));
    let mut bill = csv::Reader::from_reader(bill.as_bytes());
    let rows: Vec<std::collections::HashMap<String, String>> = bill.deserialize().map(Result::unwrap).collect();
    let time = |column: &str| rows[0][column].parse::<jiff::Timestamp>().unwrap();
    let hours = time("BillingPeriodEnd").duration_since(time("BillingPeriodStart")).as_hours() as f64;
    let [from, to] = ["BillingPeriodStart", "BillingPeriodEnd"].map(|end| meter::time::Minute::containing(time(end)));
    let hours = hours - COMPANY.blackout.within(meter::time::Period { from, to }).minutes() as f64 / 60.0;
    let billed: f64 = rows.iter().map(|row| row["BilledCost"].parse::<f64>().unwrap()).sum();
    assert!((billed / (102.4 * hours) - 1.0).abs() < 1e-9, "{billed}");
    assert!(rows.iter().any(|row| row["ResourceName"].starts_with("'=1+1")));
    has(&refusal("usage -o focus --by pod"), "takes only filters and --from");
    has(&run(&mut self::ya(&Site::start(None), "usage -o focus"), false).1, "there is no price list");
    has(&ya(concat!("usage prices -f ", env!("CARGO_MANIFEST_DIR"), "/../examples/prices.csv")), "storage class=ssd");
}
