use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use yanetes_e2e::command::run;
use yanetes_e2e::install::SYSTEM;
use yanetes_e2e::namespace::{Namespace, User};
use yanetes_e2e::objects::pod;
use yanetes_e2e::{FIRST_FIGURES, eventually, eventually_eq, within};

use crate::browser::Browser;
use crate::scenario::dashboard::visit;

/// Somebody with a right over the whole cluster, which goes when they are dropped.
struct Official {
    name: String,
    user: User,
}

impl Official {
    fn with_role(shop: &Namespace, title: &str, role: &str) -> Self {
        let name = format!("{}-{title}", shop.namespace);
        run(&format!("kubectl create clusterrolebinding {name} --clusterrole {role} --user {name}")).ok();
        let user = shop.user(&name);
        eventually("the role counts", || match user.kubectl("auth can-i --list").ok() {
            rights if rights.contains("budgets.yanetes.io") => Ok(()),
            rights => Err(rights),
        });
        Self { name, user }
    }

    /// Somebody who may write budgets in every ordinary way, and has one of our own verbs for one unit.
    fn with_verb(shop: &Namespace, title: &str, verb: &str, unit: &str) -> Self {
        let role = format!("{}-{title}", shop.namespace);
        let ordinary = ["get", "list", "create", "update", "patch", "delete", "deletecollection"];
        let rules = json!([
            {"apiGroups": ["yanetes.io"], "resources": ["budgets", "budgets/status"], "verbs": ordinary},
            {"apiGroups": ["yanetes.io"], "resources": ["budgets"], "verbs": [verb], "resourceNames": [unit]},
        ]);
        let api = "rbac.authorization.k8s.io/v1";
        shop.create(json!({"apiVersion": api, "kind": "ClusterRole", "metadata": {"name": role}, "rules": rules})).ok();
        Self::with_role(shop, title, &role)
    }

    fn request(&self, unit: &str, quarter: &str, rv: &str) -> String {
        let line = format!("budget request --unit {unit} --quarter {quarter} --rv {rv} --reason 'a launch' -o json");
        self.user.ya(&line).json()["name"].as_str().unwrap().into()
    }
}

impl Drop for Official {
    fn drop(&mut self) {
        drop(run(&format!("kubectl delete clusterrolebinding,clusterrole {} --ignore-not-found", self.name)));
    }
}

fn standing(user: &User, unit: &str) -> Value {
    user.ya(&format!("budget --unit {unit} -o json")).json()["items"][0].take()
}

fn forget(names: &[&str]) {
    run(&format!("kubectl delete budgets.yanetes.io {}", names.join(" "))).ok();
}

#[test]
fn only_the_verb_approve_decides_and_approved_amounts_add_up() {
    let shop = Namespace::new("budget");
    let unit = &shop.namespace;
    let lead = Official::with_role(&shop, "lead", "yanetes:budget-requester");
    let finance = Official::with_role(&shop, "finance", "yanetes:budget-approver");
    let request = format!("budget request --unit {unit} --quarter 2999Q1 --rv 400 --reason launch");
    for outsider in [&shop.owner, &finance.user] {
        outsider.ya(&request).refused(&["Budgets: you may not request", "yanetes:budget-requester"]);
    }
    lead.user.ya(&request.replace("2999", "2020")).refused(&["2020Q1 has ended"]);
    lead.user.ya(&request.replace("400", "-4")).refused(&["an amount is a number from"]);
    let [first, second, third] = ["400", "16.5", "999999"].map(|rv| lead.request(unit, "2999q1", rv));
    for outsider in [&lead.user, &shop.owner] {
        outsider.ya(&format!("budget approve {first}")).refused(&["Budgets: you may not approve"]);
        outsider.kubectl("get budgets.yanetes.io").refused(&["Forbidden"]);
    }

    finance.user.ya(&format!("budget approve {first}")).says(&[&format!("Approved 400 RV for {unit} in 2999Q1")]);
    finance.user.ya(&format!("budget reject {third} --comment 'too much'")).says(&["Rejected 999999 RV"]);
    let sums = standing(&finance.user, unit);
    assert_eq!([&sums["approved"], &sums["pending"]], [400.0, 16.5]);
    finance.user.ya(&format!("budget approve {second}")).ok();
    finance.user.ya("budget").says(&["416.5", &format!("Rejected by {}: too much", finance.name), &lead.name]);
    finance.user.ya(&format!("budget approve {third}")).refused(&["has already rejected"]);
    finance.user.ya("budget approve nothing").refused(&["there is no request nothing"]);

    // Not even the cluster's administrator can rewrite what was decided.
    for (spec, cause) in [
        (json!({"rv": 4000}), "cannot be edited"),
        (json!({"unit": "other"}), "cannot be edited"),
        (json!({"quarter": "2999Q2"}), "cannot be edited"),
        (json!({"decision": null}), "a decision is final"),
        (json!({"decision": {"verdict": "Rejected"}}), "a decision is final"),
    ] {
        shop.kubectl(&format!("patch budgets.yanetes.io {first} --type=merge -p '{}'", json!({"spec": spec})))
            .refused(&[cause]);
    }
    finance.user.kubectl(&format!("delete budgets.yanetes.io {first}")).refused(&["Forbidden"]);
    forget(&[&first, &second, &third]);
}

#[test]
fn the_right_to_write_budgets_is_no_way_round_an_approver() {
    let shop = Namespace::new("budget-guard");
    let unit = &shop.namespace;
    let writer = Official::with_verb(&shop, "writer", "request", unit);
    let finance = Official::with_verb(&shop, "finance", "approve", unit);
    let elsewhere = Official::with_verb(&shop, "elsewhere", "approve", "another-unit");
    let name = format!("2999q1-40rv-{unit}");
    let budget = json!({
        "apiVersion": "yanetes.io/v1", "kind": "Budget", "metadata": {"name": name, "labels": {"of": unit}},
        "spec": {"unit": unit, "quarter": "2999Q1", "rv": 40, "reason": "a launch", "requestedBy": writer.name},
    });
    let approval = |by: &str| json!({"verdict": "Approved", "by": by});
    let owner = json!([{"apiVersion": "v1", "kind": "Namespace", "name": "gone", "uid": "1"}]);
    for (part, field, value, cause) in [
        ("spec", "decision", approval(&writer.name), "the verb approve"),
        ("spec", "decision", approval(&finance.name), "the verb approve"),
        ("spec", "unit", json!("another-unit"), "the verb request"),
        ("spec", "requestedBy", json!("owner"), "their sender's name"),
        ("spec", "rv", json!(4000), "must start with 2999q1-4000rv-"),
        ("spec", "rv", json!(-40), "spec.rv"),
        ("spec", "quarter", json!("2999Q5"), "spec.quarter"),
        ("metadata", "ownerReferences", owner, "no owners"),
        ("metadata", "finalizers", json!(["example.test/hold"]), "no finalizers"),
    ] {
        let mut changed = budget.clone();
        changed[part][field] = value;
        writer.user.create(changed).refused(&[cause]);
    }
    let mut blank = budget.clone();
    blank["spec"]["decision"] = Value::Null;
    writer.user.create(blank).ok();
    writer.user.ya(&format!("budget approve {name}")).refused(&["the verb approve"]);
    writer.user.kubectl(&format!("delete budgets.yanetes.io {name}")).ok();
    writer.user.kubectl_with("apply -f -", &budget).ok();

    let patch = |patch: Value| format!("patch budgets.yanetes.io {name} --type=merge -p '{patch}'");
    writer.user.kubectl(&patch(json!({"spec": {"rv": 4000}}))).refused(&["cannot be edited"]);
    let status = patch(json!({"spec": {"decision": approval(&writer.name)}, "status": {"approvedRv": 1}}));
    writer.user.kubectl(&format!("{status} --subresource=status")).refused(&["only the meter writes"]);
    for official in [&writer, &elsewhere] {
        for verdict in ["approve", "reject"] {
            official
                .user
                .ya(&format!("budget {verdict} {name}"))
                .refused(&["error: Budgets: only an account with the verb approve"]);
        }
    }
    finance.user.kubectl(&patch(json!({"spec": {"decision": approval("somebody")}}))).refused(&["their sender's name"]);
    finance.user.ya(&format!("budget reject {name}")).ok();

    // A GitOps controller applies its manifest again, and cannot prune the rejection away.
    writer.user.kubectl_with("apply -f -", &budget).ok();
    let collection = format!("delete --raw /apis/yanetes.io/v1/budgets?labelSelector=of%3D{unit}");
    for deletion in [format!("delete budgets.yanetes.io {name}"), collection] {
        writer.user.kubectl(&deletion).refused(&["withdraw only its own pending request"]);
    }
    assert_eq!(
        shop.get(&format!("budgets.yanetes.io {name}"))["spec"]["decision"],
        json!({"verdict": "Rejected", "by": finance.name})
    );
    finance.user.kubectl(&format!("delete budgets.yanetes.io {name}")).ok();

    let mut restored = budget;
    restored["spec"]["decision"] = approval(&finance.name);
    assert_eq!(shop.create(restored).json()["spec"]["decision"]["by"], *finance.name);
    forget(&[&name]);
}

#[test]
fn a_unit_sees_only_its_own_budget_and_is_told_once_that_it_is_spent() {
    let shop = Namespace::patient("budget-spent");
    let bank = shop.neighbour("budget-bank");
    let lead = Official::with_role(&shop, "lead", "yanetes:budget-requester");
    let today = TimeZone::UTC.to_datetime(Timestamp::now());
    let quarter = format!("{}Q{}", today.year(), (today.month() + 2) / 3);
    let [ours, theirs] = [&shop, &bank].map(|namespace| {
        let unit = &namespace.namespace;
        namespace.kubectl(&format!("label namespace {unit} yanetes.io/unit={unit}")).ok();
        let mut idle = pod("idle", "idle");
        idle["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "10m", "memory": "3Gi"}});
        namespace.editor.create(idle).ok();
        // The mean is over all the time that the meter has run, of which the pod's is a small part.
        lead.request(unit, &quarter, "0.001")
    });
    shop.ya(&format!("budget approve {ours}")).ok();
    shop.await_ready("idle");
    let used = || standing(&shop, &shop.namespace)["used"].as_f64();
    within(FIRST_FIGURES, "the unit has figures", || used().ok_or_else(String::new));
    eventually_eq(true, || used() >= Some(0.001));
    assert!(standing(&shop, &shop.namespace)["spent"].is_number());
    let browser = Browser::start();
    let _dashboard = visit(&browser, &shop, "&view=budgets");
    browser.shows("tr", &format!("{}<0.010.00", shop.namespace));
    browser.shows("tr", &format!("{}<0.01a launchby {}Pending", bank.namespace, lead.name));
    browser.shows("th", "USD so far");
    drop(browser);
    // `viewer` may see both namespaces.
    let seen = shop.account("reader", "view").ya("budget -o json").ok();
    assert!(seen.contains(&ours) && !seen.contains(&bank.namespace), "{seen}");

    let events = |name: &str| format!("events -n {SYSTEM} --field-selector involvedObject.name={name}");
    if today.month() % 3 == 1 && today.day() <= 3 {
        // Too little of the quarter has passed for any pod here to be sure to spend even the least budget.
        let (told, line) = (shop.names(&events(&ours)), standing(&shop, &shop.namespace));
        assert!(line["spent"].as_f64().unwrap() < line["used"].as_f64().unwrap() / 25.0, "{line}");
        assert!(told.is_empty() || line["spent"].as_f64() >= Some(0.0007), "{told:?}: {line}");
        return forget(&[&ours, &theirs]);
    }
    let await_both = |name: &str| {
        eventually_eq(Some(2), || {
            shop.get(&format!("budgets.yanetes.io {name}"))["status"]["conditions"].as_array().map(Vec::len)
        });
        let mut reasons: Vec<String> =
            shop.list(&events(name)).iter().map(|event| event["reason"].as_str().unwrap().into()).collect();
        reasons.sort();
        assert_eq!(reasons, ["BudgetNearlySpent", "BudgetSpent"]);
    };
    await_both(&ours);
    // Events expire. By the time that the other unit is told, the meter has looked at ours again.
    shop.kubectl(&format!("delete {}", events(&ours))).ok();
    assert_eq!(shop.names(&events(&theirs)), [""; 0]);
    shop.ya(&format!("budget approve {theirs}")).ok();
    await_both(&theirs);
    assert_eq!(shop.names(&events(&ours)), [""; 0]);
    forget(&[&ours, &theirs]);
}
