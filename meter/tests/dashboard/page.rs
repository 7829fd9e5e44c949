//! The page. Starting a browser is the slow part, so a few stories share one.

use std::sync::Arc;

use fantoccini::key::Key;
use meter::report::Meter;
use meter::row::{Amount, Batch, Measured, Row, Series};
use meter::store::embedded::Embedded;
use meter::store::{Retention, Store};
use meter::time::{DAY, Minute, Period};
use serde_json::{Value, json};

use crate::browser::Browser;
use crate::company::{CAUSE, HOSTILE};
use crate::server::call;
use crate::site::{COMPANY, Site, TOKEN};
use crate::ya::Dashboard;

const NONE: [Value; 0] = [];
/// With no cluster, there is no Changes.
const METER_VIEWS: [&str; 6] = ["Usage", "Savings", "Anomalies", "Forecast", "Budgets", "Sources"];

/// Each line's name, requested RV and used RV.
fn lines(browser: &Browser) -> Vec<String> {
    let [names, requested, used] = ["td.name bdi", "td.requested", "td.used"].map(|cells| browser.texts(cells));
    (0..names.len()).map(|at| format!("{} {} {}", names[at], requested[at], used[at])).collect()
}

#[test]
fn a_reader_sees_the_company() {
    let (site, browser) = (Site::with_budgets(), Browser::start());
    for story in
        [from_unit_to_container, gaps_are_gaps, a_name_stays_text, by_keyboard, the_other_reports, a_place_is_kept]
    {
        browser.open(&format!("{}/", site.url));
        story(&browser);
        assert_eq!(browser.complaints(), NONE);
    }

    a_new_meter(&browser);

    for (place, cause) in [
        ("from=2027-02-01&to=2027-01-01", "the earlier one first"),
        ("from=2026-11-01&to=2026-11-31", "is not a day of the calendar"),
        ("period=45d", "is not one of the periods"),
    ] {
        browser.open(&format!("{}/#{place}", site.url));
        browser.shows(".error", cause);
        assert_eq!(browser.texts("#dates"), ["Show"]);
    }
    drop(site);
    browser.follow("7d");
    browser.shows(".error", "Nothing answers at this address");
    browser.picture("error");
}

fn from_unit_to_container(browser: &Browser) {
    browser.picture("dashboard");
    assert_eq!(browser.texts("td.name bdi"), ["search", "market", "taxi", "lavka", "alice", "museum"]);
    assert_eq!(lines(browser)[2], "taxi 70.00 37.00");
    let levels = [
        ("taxi", "70.00", ["east 62.00 31.00", "west 8.00 6.00"].as_slice()),
        ("east", "62.00", &["rides 52.00 25.00", "maps 10.00 6.00"]),
        ("rides", "52.00", &["dispatch 52.00 25.00"]),
        ("dispatch", "52.00", &["dispatch-0 26.00 12.50", "dispatch-1 26.00 12.50"]),
        ("dispatch-1", "26.00", &["main 24.00 12.00", "proxy 2.00 0.50"]),
        ("proxy", "2.00", &["proxy 2.00 0.50"]),
    ];
    for (name, requested, below) in levels {
        browser.follow(name);
        assert_eq!(browser.texts("h1, #requested b"), [name, requested]);
        assert_eq!(lines(browser), below);
    }
    browser.reload();
    assert_eq!(browser.texts(".trail a"), ["All units", "taxi", "east", "rides", "dispatch", "dispatch-1"]);
    browser.follow("3h");
    assert_eq!(browser.texts("#used b, #pods b"), ["0.50"]);
    browser.shows("h2", "Requested RV by minute");
    browser.back();
    browser.back();
    browser.picture("pod");
    assert_eq!(browser.texts("h1"), ["dispatch-1"]);

    // Old pods are kept only by the day, and old workloads by the hour.
    let day = |ago: i64| (COMPANY.blackout.from - ago * DAY).start().strftime("%F").to_string();
    let fill = "document.querySelectorAll('[type=date]').forEach((field, at) => field.value = arguments[at])";
    browser.script(fill, &[&day(3), &day(1)]);
    browser.click("#dates");
    browser.shows("h2", "Requested RV by day");
    assert_eq!(browser.complaints().len(), 1, "the meter refuses the finer step");
    browser.follow("rides");
    browser.shows("h2", "Requested RV by hour");
    assert_eq!(lines(browser), ["dispatch 52.00 25.00"]);
    browser.follow("All units");
    browser.follow("cluster");
    assert_eq!(browser.texts("td.allocatable"), ["512.00", "512.00"]);
}

fn gaps_are_gaps(browser: &Browser) {
    let drawn = "const middle = ({x, width}) => x + width / 2, gap = middle(document.querySelector('.gap').getBBox());
        const filled = (x) => [...document.querySelectorAll('.stack')].some((path) => path.isPointInFill({x, y: 235}));
        const across = (x) => Array.from({length: 12}, (_, offset) => filled(x + offset - 6)).includes(true);
        return [across(gap - 40), across(gap), document.querySelector('.overlay').getAttribute('d').split('M').length - 1]";
    assert_eq!(browser.script(drawn, &[]), json!([true, false, 2]));
    browser.follow("1 of 2 sources down");
    browser.picture("sources");
    browser.shows("td.prose", CAUSE);
    assert_eq!(browser.texts("td.name")[2..], ["west", "east", "west"]);
    assert_eq!(browser.texts("td.number")[1..], ["4 d", "4 d"]);
    let day = (COMPANY.blackout.from + DAY).start().strftime("%F").to_string();
    let here = browser.script("return location.href.split('#')[0]", &[]);
    browser.open(&format!("{}#from={day}&to={day}", here.as_str().unwrap()));
    browser.shows(".empty", "east was not measured from");
}

fn a_name_stays_text(browser: &Browser) {
    browser.follow("museum");
    browser.follow("workload");
    assert_eq!(lines(browser)[1], format!("{HOSTILE} 2.00 1.00"));
    browser.press(".plot", &Key::Home.to_string());
    browser.shows(".tip", HOSTILE);
    browser.click("tr:last-child td.name a");
    browser.reload();
    assert_eq!(browser.texts("h1, #requested b"), [HOSTILE, "2.00"]);
    assert!(browser.texts("main img").is_empty());
    browser.back();
    let save = "URL.createObjectURL = (file) => { window.saved = file; return '#' }; HTMLAnchorElement.prototype.click = () => {};
        document.querySelector('.save').click(); return saved.text()";
    let sheet = browser.script(save, &[]);
    let sheet: Vec<&str> = sheet.as_str().unwrap().lines().collect();
    assert_eq!(sheet[0], r#""Workload","Requested","Used","Idle","Use of requests","Pods""#);
    assert!(
        sheet.len() == 3 && sheet[2].starts_with("\"'=1+1<img") && sheet[2].contains("TOTAL exhibits\",2,1,1,\"50%\""),
        "{sheet:?}"
    );
    let markup = "try { document.body.innerHTML = '<p>'; return 'allowed' } catch (error) { return error.name }";
    assert_eq!(browser.script(markup, &[]), "TypeError");
    assert!(browser.complaints().iter().all(|complaint| complaint.to_string().contains("TrustedHTML")));
}

fn by_keyboard(browser: &Browser) {
    let background = || browser.script("return getComputedStyle(document.body).backgroundColor", &[]);
    browser.press("#theme", " ");
    assert_eq!(background(), "rgb(244, 243, 240)");
    browser.press("#theme", " ");
    browser.reload();
    assert_eq!(background(), "rgb(19, 20, 23)");

    browser.enter("#sort-idle", "");
    assert_eq!(browser.texts("td.name bdi").last().unwrap(), "alice");
    browser.enter("#By-workload", "");
    assert_eq!(browser.texts(":focus"), ["workload"]);
    browser.press(".plot", &format!("{}{}", Key::End, Key::Left));
    browser.shows(".tip p", "rides / dispatch 52.00");
    browser.picture("dark");
    browser.press("#theme", " ");
    browser.enter("td.name a", "");
    assert_eq!(browser.texts("h1:focus"), ["ranker"]);

    browser.press(":focus", &format!("{}{}", Key::Tab, Key::Enter));
    assert_eq!(browser.texts("td.name a:focus").len(), 1);

    browser.resize(360, 800);
    let widths = "return [document.documentElement, ...document.querySelectorAll('.scroll')].map((one) => one.scrollWidth - one.clientWidth)";
    for view in METER_VIEWS.iter().rev() {
        browser.follow(view);
        assert!(browser.script(widths, &[]).as_array().unwrap().iter().all(|beyond| beyond == 0), "{view}");
    }
    browser.picture("narrow");
    browser.resize(1280, 1000);
}

fn the_other_reports(browser: &Browser) {
    assert_eq!(browser.texts("#views a"), METER_VIEWS);
    browser.follow("Anomalies");
    browser.picture("anomalies");
    browser.shows("tr", "Memory growthmarket / west / shop / basket");
    browser.shows("tr", "Requests far above usemuseum / west / exhibits / narod");
    browser.follow("market / west / shop / basket");
    browser.picture("anomaly");
    assert_eq!(browser.complaints().len(), 1, "the meter refuses the finer step");
    browser.shows("h2", "Used GiB of memory by ");
    browser.shows(".evidence", "Memory growth");
    assert_eq!(browser.texts("path.onset").len(), 1);
    browser.back();
    browser.follow("Savings");
    browser.shows("h2", "RV is requested and not used");
    browser.follow("Forecast");
    browser.picture("forecast");
    browser.shows("tr", "taxi70.00");
    browser.shows("tr", "west512.00");
    browser.follow("Budgets");
    // The present quarter may be minutes old.
    browser.click(".choices a");
    browser.picture("budgets");
    browser.shows("tr", "taxi100.000.0070.0070.0070%Within budget");
    browser.shows("tr", "Over budgetRan out on ");
    browser.shows("tr", "lavka50.00Growthby planningPending");
    browser.follow("taxi");
    assert_eq!(browser.texts("h1, #requested b"), ["taxi", "70.00"]);
}

fn a_place_is_kept(browser: &Browser) {
    let colours = || {
        browser.script("return Object.fromEntries([...document.querySelectorAll('td.name')].map((one) => [one.textContent, one.firstChild.className]))", &[])
    };
    let (before, order) = (colours(), browser.texts("td.name bdi"));
    browser.follow("7d");
    assert!(browser.texts("td.name bdi") != order && colours() == before);

    browser.resize(1280, 400);
    browser.follow("museum");
    browser.back();
    assert!(browser.script("return scrollY", &[]).as_f64() > Some(300.0));
    browser.resize(1280, 1000);

    let address = browser.script("return location.href", &[]);
    let (start, at) = address.as_str().unwrap().split_once("&at=").unwrap();
    assert!(start.ends_with("#period=7d") && at.ends_with('Z'), "{address}");
    let earlier = (COMPANY.blackout.to + 9 * DAY).start();
    browser.open(&format!("{start}&at={earlier}"));
    browser.follow("taxi");
    browser.shows("main > .note", &earlier.strftime("to %-d %b %Y, 00:00.").to_string());
}

#[test]
fn with_prices_the_page_has_money() {
    let (site, browser) = (Site::with_prices(), Browser::start());
    browser.open(&format!("{}/#period=7d&sort=cost&show=cost", site.url));
    browser.picture("cost");
    browser.shows("h2", "Cost in EUR by hour");
    let sum = |cells: &str| {
        browser.texts(cells).iter().map(|text| text.replace(',', "").parse::<f64>().unwrap()).sum::<f64>()
    };
    assert!((sum("td.cost") - sum("#cost b")).abs() < 0.05);
    browser.shows("#bill", "was idle");
    browser.follow("spread");
    browser.shows("h2", &format!("The nodes cost {} EUR", browser.texts("#cost b")[0]));
    for (view, title) in [("Savings", "EUR a month"), ("Anomalies", "EUR a month"), ("Forecast", "EUR in all")] {
        browser.follow(view);
        browser.picture(&format!("cost-{view}"));
        browser.shows("th", title);
        assert!(sum("td.cost") > 1.0, "{view}");
    }
    assert_eq!(browser.complaints(), NONE);
}

/// It has nothing, and then one minute of many workloads whose requests are not known.
fn a_new_meter(browser: &Browser) {
    let folder = tempfile::tempdir().unwrap();
    let store = Arc::new(Embedded::open(folder.path(), Retention::default()).unwrap());
    let meter = Meter::new(store.clone(), "local", ["local".into()].into());
    let site = Site::serve(meter::server::alone(Arc::new(meter), Vec::new(), None));
    let views = [
        ("anomalies", "Too early"),
        ("forecast", "unclear"),
        ("sources", "No source"),
        ("usage", "Nothing was measured"),
    ];
    for (view, text) in views {
        browser.open(&format!("{}/#view={view}&by=workload", site.url));
        browser.shows(".empty", text);
    }

    let (minute, used) = (Minute::now() - 1, Some(Amount { cores: 0.5, bytes: 0.0 }));
    let row = |number| {
        let series = Arc::new(Series { workload: format!("w{number}"), ..Series::default() });
        Row { minute, series, seconds: 60, used, requested: None, pod: None, killed_at: None }
    };
    let (period, measured) = (Period::starting(minute, 1), vec![Measured { minute, allocatable: None }]);
    let rows = (0..120).map(row).collect();
    store.write(&Batch { environment: "prod".into(), cluster: "local".into(), period, measured, rows }).unwrap();
    browser.reload();
    assert_eq!(browser.texts("#requested b, #used b, #idle b"), ["–", "60.00", "–"]);
    browser.shows("h2", "Used RV by minute");
    browser.shows(".legend", "114 others");
    assert_eq!(lines(browser).len(), 100);
    browser.follow("List more.");
    assert_eq!(lines(browser).len(), 120);

    // The smallest line is the only one with anything idle.
    let (period, measured) = (Period::starting(minute, 1), vec![Measured { minute, allocatable: None }]);
    let requested = |cores| Some(Amount { cores, bytes: 0.0 });
    let mut rows: Vec<_> = (0..120).map(|number| Row { requested: requested(0.25), ..row(number) }).collect();
    (rows[119].used, rows[119].requested) = (requested(0.0), requested(0.1));
    store.write(&Batch { environment: "prod".into(), cluster: "local".into(), period, measured, rows }).unwrap();
    browser.open(&format!("{}/#by=workload&sort=idle", site.url));
    assert_eq!(
        (&*lines(browser)[0], &browser.texts("#idle b, td.idle")[..3]),
        ("w119 0.10 0.00", &["-29.65", "0.10", "-0.25"].map(String::from)[..])
    );
    let tap = "const plot = document.querySelector('.plot');
        plot.dispatchEvent(new PointerEvent('pointerdown', {clientX: 0})); return plot.querySelector('.tip').textContent";
    assert_ne!(browser.script(tap, &[]), "");
    assert_eq!(browser.complaints(), NONE);
}

#[test]
fn the_page_shows_nothing_without_a_token() {
    let (site, browser) = (Site::start(Some(TOKEN)), Browser::start());
    browser.open(&format!("{}/#unit=taxi", site.url));
    browser.shows(".sign-in", "Your pass, please");
    browser.enter(":focus", "a guess");
    browser.shows(".sign-in", "That is not the token");
    browser.enter(":focus", TOKEN);
    browser.reload();
    assert_eq!(browser.texts("#requested b"), ["70.00"]);
    browser.follow("Budgets");
    browser.shows(".empty", "No budgets to show");
    browser.open(&format!("{}/#view=budgets&quarter=soon", site.url));
    browser.shows(".error", "a quarter is a year");

    let dashboard = Dashboard::start(&site, "-n rides");
    browser.open(&format!("{}/", dashboard.url));
    browser.shows(".error", "Open the latest link");
    browser.complaints();
    browser.open(&dashboard.link);
    assert_eq!(browser.script("return location.hash.split('&at=')[0]", &[]), "#namespace=rides");
    browser.reload();
    assert_eq!(lines(&browser), ["dispatch 52.00 25.00", "surge 8.00 6.00"]);
    assert_eq!(browser.texts("#views a"), METER_VIEWS);
    assert_eq!(browser.complaints(), NONE);
}

#[test]
fn a_meter_with_no_token_answers_no_other_site() {
    let site = Site::start(None);
    let status = |headers: &[(&str, &str)]| call(&format!("{}/v1/meter/usage", site.url), headers, &json!({})).0;
    assert_eq!(status(&[("origin", &site.url)]), 200);
    assert_eq!([status(&[("host", "example.test")]), status(&[("origin", "http://example.test")])], [403, 403]);
}
