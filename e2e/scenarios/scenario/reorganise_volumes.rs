//! `ya sell` with volumes. The second API server has no nodes, so these sell to another namespace.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};
use yanetes_e2e::command::run;
use yanetes_e2e::eventually;
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::{deployment, workload};

use super::reorganise::World;

/// Notes its start and its end in the volume, and between them writes without pause.
const WRITER: &str = "cd /data; trap 'echo $HERE end >>log; exit' TERM; echo $HERE start >>log
    while true; do [ -e quiet ] || echo $HERE works >>log; sleep 0.1; done";

pub(super) fn image() -> &'static str {
    let is_lab = std::env::var("YANETES_E2E_STORE").is_ok_and(|store| !store.is_empty());
    if is_lab { "lab.test/web:1" } else { "busybox:1.37" }
}

pub(super) fn database() -> Value {
    let mut set = workload("StatefulSet", "db", "idle");
    let here = json!({"name": "HERE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}});
    set["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 30.into();
    set["spec"]["template"]["spec"]["containers"] = json!([{
        "name": "main", "image": image(), "command": ["sh", "-c", WRITER], "env": [here],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }]);
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim}]);
    set
}

/// Runs a script in the volume, as soon as the database's pod can.
fn inside(namespace: &Namespace, script: &str) -> String {
    let exec = |script: &str| namespace.kubectl_with("exec -i db-0 -- sh -e", format!("cd /data\n{script}"));
    eventually("the database runs", || exec("test -e log").result());
    exec(script).ok()
}

fn sale(world: &World, buyer: &Namespace) -> String {
    format!("{} sell --to-context home --to-namespace {} --volume-image {}", world.flag(), buyer.namespace, image())
}

/// Sends a sale this signal once it has said that.
fn interrupt(shop: &Namespace, line: &str, after: &str, signal: &str) {
    let mut sale = shop.ya_command(line).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(sale.stderr.take().unwrap()).lines().map(Result::unwrap);
    let before: Vec<String> = lines.by_ref().take_while(|line| !line.starts_with(after)).collect();
    // A lost terminal neither ends it nor cuts its tidying short.
    for signal in ["HUP", signal, "HUP"] {
        run(&format!("kill -{signal} {}", sale.id())).ok();
    }
    assert!(!sale.wait().unwrap().success());
    assert!(!before.iter().any(|line| line.starts_with("error")), "{before:#?}");
}

#[test]
fn a_database_moves_with_every_write_through_an_interruption_and_a_kill() {
    let (shop, world) = (Namespace::new("sell-data"), World::new(&[]));
    let buyer = shop.neighbour("sell-data-buyer");
    let mut set = database();
    set["spec"]["persistentVolumeClaimRetentionPolicy"] = json!({"whenScaled": "Delete", "whenDeleted": "Delete"});
    shop.create(set).ok();
    inside(
        &shop,
        r#"mkdir -p .odd/empty; cd .odd; head -c 20000000 /dev/urandom >big; ln big twin; mkfifo pipe
        for name in '-n' 'два слова' "$(printf 'a\nb\377')" "$(printf '%0200d' 1)"; do echo "$name" >"./$name"; done
        ln -s /nowhere link; chown -h 7:8 link empty; chown 1000660000:8 big; chmod 4750 big; chmod 500 empty; chown 9 ..; chmod 750 .."#,
    );
    let describe =
        r"stat -c '%a %u' .; cd .odd; stat -c '%N %f %u %g %h' ./*; stat -c %Y big; cat big ./-n ./a* | md5sum";
    let before = inside(&shop, describe);
    for (side, ticket) in [(&shop, "DEAL-1"), (&buyer, "BUY-1")] {
        side.owner.ya("enable tracker hiring --set hiring.defaultTeam=Search --set tracker.sessions=true").ok();
        side.owner.ya(&format!("approve {ticket}")).ok();
    }
    let sell = format!("{} --move --resume --ticket DEAL-1 --to-ticket BUY-1", sale(&world, &buyer));
    shop.ya(&format!("{sell} --dry-run")).says(&["with its files", "The service pauses", "statefulset.apps/db"]);
    shop.ya(&format!("{sell} --storage-class gold")).refused(&["nothing was written", "data-db-0", "class gold"]);
    assert_eq!(buyer.names("pvc,pods"), [""; 0]);

    interrupt(&shop, &sell, "stopped", "TERM");
    assert_eq!(shop.get("statefulset db")["spec"]["replicas"], 1);
    interrupt(&shop, &sell, "filling", "KILL");
    assert_eq!(shop.get("statefulset db")["spec"]["replicas"], 0);
    assert_eq!(buyer.names("statefulsets"), [""; 0]);

    shop.ya(&sell).says(&["the checksums agree", "DEED OF SALE"]);
    let sold = buyer.get("statefulset db");
    assert_eq!(sold["status"]["readyReplicas"], 1);
    assert_eq!(sold["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"], "Delete");
    assert_eq!(buyer.names("pods"), ["db-0"]);
    yanetes_e2e::eventually_eq(0, || shop.names("statefulsets,pvc,pods").len());
    buyer.ya("take BUY-1").ok();
    assert_eq!(inside(&buyer, describe), before);
    let log = inside(&buyer, "grep -v works log | tail -n 2");
    assert_eq!(log, format!("{} end\n{} start", shop.namespace, buyer.namespace));
}

#[test]
fn a_copy_of_changing_files_is_not_good_and_what_the_target_wrote_is_never_overwritten() {
    let (shop, world) = (Namespace::new("sell-live"), World::new(&[]));
    let buyer = shop.neighbour("sell-live-buyer");
    let mut set = database();
    let pod = &mut set["spec"]["template"]["spec"];
    pod["securityContext"] =
        json!({"runAsNonRoot": true, "runAsUser": 1000, "fsGroup": 2000, "seccompProfile": {"type": "RuntimeDefault"}});
    pod["containers"][0]["securityContext"] =
        json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    shop.restrict();
    buyer.restrict();
    shop.create(set).ok();
    inside(
        &shop,
        "echo 1922 >stock; chmod 660 stock; mkdir shut; touch shut/in; chmod 555 shut
        (while [ ! -e quiet ]; do echo >>busy; usleep 2000; done) >/dev/null 2>&1 &",
    );
    let (sell, first) = (format!("{} --resume", sale(&world, &buyer)), shop.get("pod db-0")["metadata"]["uid"].take());

    shop.ya(&sell).refused(&["the copy of persistentvolumeclaim/data-db-0 is not good", "incomplete"]);
    assert_eq!(buyer.names("statefulsets,pods"), [""; 0]);
    inside(&shop, "touch quiet; sleep 0.3");
    shop.ya(&sell).says(&["the checksums agree"]);
    assert_eq!(shop.get("pod db-0")["metadata"]["uid"], first);
    assert_eq!(inside(&buyer, "cat stock; stat -c '%a %u %g' stock; echo theirs >stock"), "1922\n660 1000 2000");

    // The source notes its end, so its files are no longer those that were copied.
    shop.ya(&format!("{sell} --move")).refused(&["both versions stay: persistentvolumeclaim/data-db-0"]);
    assert_eq!([inside(&shop, "cat stock"), inside(&buyer, "cat stock")], ["1922", "theirs"]);
    assert_eq!(shop.names("pods"), ["db-0"]);
}

#[test]
fn a_move_that_fails_stops_no_copy_whose_source_has_gone_or_cannot_start_again() {
    let (shop, world) = (Namespace::patient("sell-frozen"), World::new(&[]));
    let buyer = shop.neighbour("sell-frozen-buyer");
    let (mut reader, mut stuck) = (deployment("reader", "idle"), deployment("stuck", "idle"));
    let pod = &mut reader["spec"]["template"]["spec"];
    pod["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data-db-0"}}]);
    pod["containers"][0]["volumeMounts"] = json!([{"name": "data", "mountPath": "/data"}]);
    stuck["spec"]["template"]["spec"]["nodeSelector"] = json!({"disk": "none"});
    shop.create(format!("{}{reader}{stuck}", database())).ok();
    inside(&shop, "echo 1922 >stock");

    let mut selling = shop.ya_command(&format!("{} --move", sale(&world, &buyer)));
    let mut selling = selling.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(selling.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("waiting for deployment/stuck")));
    // To `ya`, this is as its own deletion whose answer was lost.
    shop.kubectl("delete deployment reader").ok();
    shop.owner.ya("museum on").ok();
    run(&format!("kill -TERM {}", selling.id())).ok();
    let said = lines.collect::<Vec<_>>().join("\n");
    assert!(!selling.wait().unwrap().success() && said.contains("left statefulset.apps/db stopped"), "{said}");
    let replicas = |side: &Namespace, what| side.get(what)["spec"]["replicas"].take();
    assert_eq!(replicas(&shop, "statefulset db"), 0);
    assert_eq!([replicas(&buyer, "statefulset db"), replicas(&buyer, "deployment reader")], [1, 1]);
    assert_eq!(inside(&buyer, "cat stock"), "1922");
}
