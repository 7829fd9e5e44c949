//! The dashboard's Changes, in headless Chromium.

use serde_json::{Value, json};
use yanetes_e2e::eventually_eq;
use yanetes_e2e::namespace::{Namespace, User};
use yanetes_e2e::objects::config_map;
use yanetes_e2e::serving::Serving;

use super::review::approver;
use crate::browser::Browser;

const HOSTILE: &str = "<img src=x onerror=alert(1)>";

fn greeting(text: &str) -> Value {
    let mut map = config_map("web");
    map["data"] = json!({"greeting": text});
    map
}

/// `place` is added to the link that `ya` prints.
pub(crate) fn visit(browser: &Browser, user: &User, place: &str) -> Serving {
    let dashboard = Serving::start(user.ya_command("dashboard --no-open"));
    browser.open(&format!("{}{place}", dashboard.line));
    dashboard
}

fn fill(browser: &Browser, field: &str, value: &str) {
    browser.script("document.querySelector(arguments[0]).value = arguments[1]", &[field, value]);
}

#[test]
fn changes_are_read_and_decided_in_a_browser_with_its_user_s_rights() {
    let shop = Namespace::new("changes");
    let vera = approver(&shop, "vera");
    shop.editor.create(greeting("hello")).ok();
    shop.owner.ya("enable tracker --set tracker.requireRequest=true").ok();
    let window = "--from '2099-11-11 00:00' --until '2099-11-12 09:00' --time-zone Europe/Moscow";
    shop.owner.ya(&format!("museum schedule sale {window} --reason '{HOSTILE}'")).ok();
    let request = |ticket: &str, text: &str| {
        shop.editor.ya_with(&format!("request -f - --ticket {ticket} --reason '{HOSTILE}'"), greeting(text)).ok()
    };
    let apply =
        |ticket: &str, text: &str| shop.editor.ya_with(&format!("apply -f - --ticket {ticket}"), greeting(text));
    request("SHIP-1", "privet");
    request("SHIP-2", "go away");
    let browser = Browser::start();

    let _as_editor = visit(&browser, &shop.editor, "&view=changes");
    browser.follow("SHIP-1");
    browser.click("#approve");
    browser.shows(".refusal", "User \"editor\" cannot create resource \"approvals\"");

    // She has no other role in any scenario, so the meter refuses her, and her page opens on Changes.
    let _as_vera = visit(&browser, &vera, "");
    assert_eq!(browser.texts("#views [aria-current]"), ["Changes"]);
    browser.shows(".trail", "As vera at ");
    browser.follow("SHIP-1");
    request("SHIP-1", HOSTILE);
    browser.click("#approve");
    browser.shows(".refusal", "not at that revision");
    browser.click("#again");
    browser.shows(".diff del", "-   \"hello\"");
    browser.shows(".diff ins", &format!("+   \"{HOSTILE}\""));
    browser.shows(".said", HOSTILE);
    assert!(browser.texts("main img").is_empty());
    apply("SHIP-1", HOSTILE).refused(&["Tracker: "]);
    browser.enter("#approve", "");
    browser.shows("#verdict", "SHIP-1 is approved by vera");
    browser.picture("request");
    apply("SHIP-1", HOSTILE).ok();

    browser.follow("All requests");
    browser.follow("SHIP-2");
    browser.press("#reason", "too rude");
    browser.click("#reject");
    browser.shows("#verdict", "SHIP-2 is rejected: too rude");
    apply("SHIP-2", "go away").refused(&["Tracker: "]);
    browser.follow("Requests");
    browser.shows("tr", "SHIP-1Approved");
    browser.shows("tr", "SHIP-2Rejected");

    browser.follow("Journal");
    browser.shows("tr", "Policyowner");
    let kinds = |field: &str, value: &str| {
        fill(&browser, field, value);
        browser.click("#search");
        let mut kinds = browser.texts("td .badge");
        kinds.dedup();
        kinds
    };
    eventually_eq(["Revocation", "Change", "Approval"], || kinds("#person", "vera"));
    browser.shows("tr", "editorapproved by veraSHIP-1update configmaps/web");
    assert_eq!(kinds("#ticket", "ship-1"), ["Change", "Approval"]);
    assert_eq!(kinds("#kind", "Approval"), ["Approval"]);
    assert_eq!(kinds("#since", "2020-01-01"), ["Approval"]);
    assert!(kinds("#until", "2020-01-01").is_empty());
    browser.shows(".empty", "Nothing is on record");
    kinds("#everywhere", "yes");
    browser.shows(".error", "you may not list approvals in all namespaces");

    browser.follow("Calendar");
    browser.shows("#summary", "next becomes a museum");
    browser.shows("tr", "saleTo come10 Nov 2099, 21:00");
    browser.shows("td", HOSTILE);

    for (namespace, refusal) in [("kube-system", "forbidden"), ("a/../b", "is not a namespace's name")] {
        fill(&browser, "#namespace", namespace);
        browser.click("#open");
        browser.shows(".error", refusal);
    }
}
