//! Approvals that are scoped, that need several people, or that are of one request.

use std::sync::Arc;

use crds::journal::Entry;
use serde_json::{Value, json};

use super::*;
use crate::admission::{Phase, View};
use crate::duration::HOUR;
use crate::fixtures::{Write, now, view};

const DEPLOYMENTS: (&str, &str) = ("apps", "deployments");

/// A namespace, and the approval of A-1 as it is stored.
struct Desk {
    view: View,
    stored: Value,
}

impl Desk {
    fn new(mut tracker: Value) -> Self {
        tracker["enabled"] = true.into();
        Self { view: view(json!({"tracker": tracker})), stored: Value::Null }
    }

    /// As `ya approve` writes it. Everybody but egor is in the group sre.
    fn approve(&mut self, account: &str, fields: Value) -> Result<(), String> {
        let mut new = if self.stored.is_null() { json!({"spec": {"ticket": "A-1"}}) } else { self.stored.clone() };
        json_patch::merge(&mut new["spec"], &json!({"approvedAt": null, "expiresAt": null}));
        json_patch::merge(&mut new["spec"], &fields);
        let mut write = Write::new("UPDATE", "approvals.yanetes.io", self.stored.clone(), new).by(account);
        write.0["userInfo"]["groups"] = json!([if account == "egor" { "dev" } else { "sre" }]);
        if let Some(refusal) = write.decide(Phase::Mutate, &self.view).refusal {
            return Err(refusal.to_string());
        }
        self.stored = write.mutated(&self.view);
        let grant = Grant::of(&serde_json::from_value(self.stored["spec"].clone()).unwrap()).unwrap();
        let grant = Grant { presenters: vec!["egor".into()], ..grant };
        Arc::make_mut(&mut self.view.fact_mut::<Known>().approvals).insert("A-1".parse().unwrap(), grant);
        Ok(())
    }

    fn file(&mut self, old: Value, new: Value) {
        let objects = [requests::change(DEPLOYMENTS, "web", old, new)];
        let spec = json!({"ticket": "A-1", "author": {"account": "egor"}, "objects": objects});
        self.view.fact_mut::<Known>().request = Some(Arc::new(("uid-1".into(), serde_json::from_value(spec).unwrap())));
    }

    /// Who approved egor's write, or why it is refused.
    fn try_write(&self, write: Write) -> Result<Vec<String>, String> {
        let decision = write.decide(Phase::Validate, &self.view);
        let approvers = decision.effects.of::<Entry>().flat_map(|entry| entry.approved_by.clone()).collect();
        decision.refusal.map_or(Ok(approvers), |refusal| Err(refusal.to_string()))
    }

    fn update(&self, old: Value, new: Value) -> Result<Vec<String>, String> {
        self.try_write(Write::new("UPDATE", "deployments.apps", old, new))
    }
}

fn web(images: &[&str]) -> Value {
    let containers: Vec<Value> = images.iter().map(|image| json!({"image": image})).collect();
    let metadata = json!({"name": "web", "annotations": {"yanetes.io/ticket": "A-1"}});
    json!({"metadata": metadata, "spec": {"template": {"spec": {"containers": containers}}}})
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T, String>, cause: &str) {
    assert!(result.as_ref().is_err_and(|refusal| refusal.contains(cause)), "{result:?}");
}

#[test]
fn two_approvers_from_the_group_must_agree_on_the_same_terms() {
    let mut desk = Desk::new(json!({"approvers": 2, "approverGroup": "sre"}));
    let change = |desk: &Desk| desk.update(web(&["a"]), web(&["b"]));
    refused(desk.approve("egor", json!({})), "only members of the group sre");
    let forged = json!([{"account": "ceo", "time": now(), "until": now() + HOUR, "group": "sre"}]);
    for fields in [json!({"signatures": forged}), json!({})] {
        desk.approve("olga", fields).unwrap();
        refused(change(&desk), "A-1 has 1 of 2 approvals from the group sre");
    }
    desk.approve("system:serviceaccount:shop:ci", json!({})).unwrap();
    refused(change(&desk), "you can act as system:serviceaccount:shop:ci");
    desk.approve("pavel", json!({})).unwrap();
    assert_eq!(change(&desk).unwrap(), ["olga", "pavel"]);
    desk.approve("pavel", json!({"assignees": ["bot"]})).unwrap();
    refused(change(&desk), "1 of 2");
}

#[test]
fn no_approval_outlasts_the_limit_though_it_is_older() {
    let mut desk = Desk::new(json!({"maxApprovalDuration": "2h"}));
    refused(desk.approve("olga", json!({"duration": "3h"})), "at most 2h here");
    desk.approve("olga", json!({})).unwrap();
    assert_eq!(desk.stored["spec"]["expiresAt"], json!(now() + HOUR * 2));
    let old = Grant::by("olga", now() - HOUR * 2, now() + HOUR);
    Arc::make_mut(&mut desk.view.fact_mut::<Known>().approvals).insert("A-1".parse().unwrap(), old);
    refused(desk.update(web(&["a"]), web(&["b"])), "0 of 1 approvals within the last 2h");
}

#[test]
fn a_scope_admits_only_its_kinds_names_and_images() {
    let mut desk = Desk::new(json!({}));
    desk.approve("olga", json!({"scope": {"kinds": ["Deployment"], "names": ["we*"], "images": ["web:2*"]}})).unwrap();
    assert!(desk.update(web(&["web:1", "envoy"]), web(&["web:2.1", "envoy"])).is_ok());
    refused(desk.update(web(&["web:1"]), web(&["web:2", "miner"])), "only for the images web:2*, and not miner");
    refused(desk.update(web(&["web:1", "envoy"]), web(&["web:1"])), "only for the images");
    refused(desk.try_write(Write::create("statefulsets.apps", web(&["web:2"]))), "only for the kinds Deployment");
    let mut other = web(&["web:2"]);
    other["metadata"]["name"] = "db".into();
    refused(desk.update(web(&["web:1"]), other), "only for the names we*");
}

#[test]
fn the_approval_of_a_request_admits_that_change_alone() {
    let mut desk = Desk::new(json!({"requireRequest": true}));
    refused(desk.update(web(&["a"]), web(&["b"])), "request -f FILE --ticket A-1");
    desk.approve("olga", json!({})).unwrap();
    refused(desk.update(web(&["a"]), web(&["b"])), "request -f FILE --ticket A-1");
    desk.file(web(&["a"]), web(&["b"]));
    refused(desk.approve("egor", json!({"request": "uid-1"})), "you made this request yourself");
    refused(desk.approve("olga", json!({"request": "uid-0"})), "has been replaced");
    desk.approve("pavel", json!({"request": "uid-1", "changes": {"secrets/a": "forged"}})).unwrap();

    let mut by_helm = web(&["b"]);
    by_helm["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": "Helm"});
    by_helm["metadata"]["generation"] = 7.into();
    assert_eq!(desk.update(web(&["a"]), by_helm).unwrap(), ["pavel"]);
    for (old, new) in [(&["a"][..], &["c"][..]), (&["a"], &["b", "c"]), (&["c"], &["b"])] {
        refused(desk.update(web(old), web(new)), "approved for another change of deployments.apps/web");
    }
    refused(desk.try_write(Write::new("DELETE", "deployments.apps", web(&["a"]), Value::Null)), "another change");
    refused(desk.try_write(Write::create("secrets", web(&[]))), "only for its request");

    desk.view.fact_mut::<Known>().other_selves = vec!["system:serviceaccount:ci:bot".into()];
    refused(desk.approve("system:serviceaccount:ci:bot", json!({})), "egor, who made this request, can act as you");
}

#[test]
fn a_request_holds_no_secret_and_nothing_that_kubernetes_picks() {
    let secret = |data: Value| json!({"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "czM"}}, "data": data});
    for old in [Value::Null, secret(json!({"a": "czE", "b": "czE", "c": "czE"}))] {
        let change = json!(requests::change(("", "secrets"), "db", old, secret(json!({"a": "czE", "b": "czI"}))));
        assert!(!change.to_string().contains("cz") && change.to_string().contains("(hidden, new)"), "{change}");
    }
    let created = |target, object: Value| requests::digest(&requests::change(target, "a", Value::Null, object));
    let service = |ip, port| json!({"spec": {"clusterIP": ip, "clusterIPs": [ip], "ports": [{"nodePort": port}]}});
    assert_eq!(created(("", "services"), service("10.0.0.1", 1)), created(("", "services"), service("10.0.0.2", 2)));
    assert_ne!(created(("", "services"), service("10.0.0.1", 1)), created(("", "services"), service("None", 1)));
}

#[test]
fn where_there_is_a_tracker_a_ticket_is_approved_there_alone() {
    let mut desk = Desk::new(json!({}));
    desk.view.fact_mut::<Known>().queues =
        vec![Queue { key: "A".into(), links: "https://jira.test/browse/A-".into(), connected: None }];
    refused(
        desk.update(web(&["a"]), web(&["b"])),
        "Have it approved for this namespace at https://jira.test/browse/A-1;",
    );
    let source =
        |until| json!({"connector": "jira", "url": "", "approvedBy": "cto", "approvedAt": now(), "until": until});
    refused(desk.approve("olga", json!({"source": source(now() + HOUR)})), "approved in their tracker");

    let operator = "system:serviceaccount:yanetes-system:superapp";
    desk.approve(operator, json!({"approvedBy": "cto", "source": source(now() + HOUR)})).unwrap();
    desk.approve("olga", json!({"duration": "9d", "assignees": ["bot"]})).unwrap();
    assert_eq!(desk.stored["spec"]["expiresAt"], json!(now() + HOUR));
    assert_eq!(desk.update(web(&["a"]), web(&["b"])).unwrap(), ["cto"]);
    desk.approve("olga", json!({"revoked": true})).unwrap();
    refused(desk.approve("olga", json!({"revoked": false})), "approved in their tracker");
    desk.approve(operator, json!({"revoked": true, "source": source(now())})).unwrap();
    refused(desk.approve("olga", json!({"revoked": false})), "approved in their tracker");
}

#[test]
fn an_approval_from_before_a_tracker_counts_for_a_week_and_a_later_one_not_at_all() {
    let tried = |approved_ago: u32, connected_ago: u32| {
        let mut desk = Desk::new(json!({}));
        let (known, connected) = (desk.view.fact_mut::<Known>(), Some(now() - HOUR * connected_ago));
        known.queues = vec![Queue { key: "B".into(), links: "https://jira.test/".into(), connected }];
        let grant =
            Grant { assignees: vec!["egor".into()], ..Grant::by("olga", now() - HOUR * approved_ago, now() + HOUR) };
        Arc::make_mut(&mut known.approvals).insert("A-1".parse().unwrap(), grant);
        desk.update(web(&["a"]), web(&["b"]))
    };
    assert!(tried(200, 167).is_ok());
    [tried(200, 168), tried(1, 2)].into_iter().for_each(|result| refused(result, "A-1 was not approved in a tracker"));
}

#[test]
fn neither_service_accounts_nor_another_s_incident_stand_in_for_two_approvers() {
    let mut desk = Desk::new(json!({"approvers": 2}));
    for robot in ["system:serviceaccount:mine:a", "system:serviceaccount:mine:b"] {
        desk.approve(robot, json!({})).unwrap();
    }
    refused(desk.update(web(&["a"]), web(&["b"])), "0 of 2");
    desk.file(web(&["a"]), web(&["b"]));
    refused(desk.approve("system:serviceaccount:mine:a", json!({"request": "uid-1"})), "only as a member of");
    let incident = Grant { incident: true, ..Grant::by("olga", now(), now() + HOUR) };
    Arc::make_mut(&mut desk.view.fact_mut::<Known>().approvals).insert("A-1".parse().unwrap(), incident);
    refused(desk.update(web(&["a"]), web(&["b"])), "somebody else's incident");
}

#[test]
fn two_attempts_at_one_generation_are_one_entry() {
    let mut desk = Desk::new(json!({}));
    desk.approve("olga", json!({})).unwrap();
    let id = |from: i64, to: i64| {
        let [mut old, mut new] = [web(&["a"]), web(&["b"])];
        (old["metadata"]["generation"], new["metadata"]["generation"]) = (from.into(), to.into());
        let decision = Write::new("UPDATE", "deployments.apps", old, new).decide(Phase::Validate, &desk.view);
        decision.effects.of::<Entry>().map(|entry| entry.id.clone()).collect::<String>()
    };
    assert!(id(1, 2) == id(1, 2) && id(1, 2) != id(2, 3) && id(1, 2).len() == 16 && id(2, 2).is_empty());
}

#[test]
fn two_attempts_at_a_revocation_are_one_entry() {
    let mut desk = Desk::new(json!({}));
    desk.approve("olga", json!({})).unwrap();
    let id = |uses: u8| {
        let mut old = desk.stored.clone();
        (old["metadata"]["generation"], old["status"]["uses"]) = (1.into(), uses.into());
        let mut new = old.clone();
        (new["metadata"]["generation"], new["spec"]["revoked"]) = (2.into(), true.into());
        let decision = Write::new("UPDATE", "approvals.yanetes.io", old, new).decide(Phase::Validate, &desk.view);
        decision.effects.of::<Entry>().map(|entry| entry.id.clone()).collect::<String>()
    };
    assert!(id(1) == id(2) && id(1).len() == 16);
}

#[test]
fn a_session_needs_a_ticket_only_where_the_policy_says_so() {
    let exec = || Write::new("CONNECT", "pods/exec", Value::Null, json!({"command": ["sh"]}));
    assert!(Desk::new(json!({})).try_write(exec()).unwrap().is_empty());
    let mut desk = Desk::new(json!({"sessions": true, "requireRequest": true}));
    refused(desk.try_write(exec()), "`ya -n shop take TICKET` and try again");
    desk.approve("olga", json!({"assignees": ["egor"], "scope": {"kinds": ["Pod"]}})).unwrap();
    assert_eq!(desk.try_write(exec()).unwrap(), ["olga"]);
}
