use serde_json::{Value, json};
use yanetes_e2e::eventually;
use yanetes_e2e::objects::deployment;

use super::shop;
use crate::scenario::reorganise_volumes::{database, image};

#[test]
fn a_database_moves_to_another_cluster_with_its_last_write_and_a_move_that_fails_leaves_one_writer() {
    let fleet = shop("sale");
    fleet.file("db.yaml", database());
    fleet.ya("--context test apply -f db.yaml --ticket SHIP-1").ok();
    let inside = |context, script: &str| fleet.kubectl(context, &format!("exec db-0 -- sh -ec 'cd /data; {script}'"));
    eventually("the database runs", || inside("test", "test -e log; head -c 3000000 /dev/urandom >stock").result());
    let stock = inside("test", "md5sum stock").ok();

    let sell =
        format!("--context test sell --to-context canary --move --resume --ticket SHIP-1 --volume-image {}", image());
    let cut = fleet.cut_off("canary");
    fleet.ya(&sell).refused(&["cannot talk to the cluster"]);
    assert_eq!(fleet.get("test", "statefulset db")["spec"]["replicas"], 1);
    drop(cut);

    // A workload that the target cannot run fails the move after the database has started there.
    let mut stuck = deployment("stuck", "idle");
    stuck["spec"]["template"]["spec"]["nodeSelector"] = json!({"disk": "none"});
    stuck["spec"]["progressDeadlineSeconds"] = 10.into();
    fleet.file("stuck.yaml", stuck);
    fleet.ya("--context test apply -f stuck.yaml --ticket SHIP-1").ok();
    fleet.ya(&sell.replace("canary", "prod")).refused(&["nothing was deleted", "stuck is not ready"]);
    assert_eq!(["test", "prod"].map(|context| fleet.get(context, "statefulset db")["spec"]["replicas"].take()), [1, 0]);
    fleet.ya("--context test delete deployment/stuck --ticket SHIP-1").ok();
    eventually("the database runs again", || inside("test", "test $(grep -c start log) = 2").result());

    fleet.ya(&sell).says(&["the checksums agree"]);
    assert_eq!(inside("canary", "md5sum stock").ok(), stock);
    assert_eq!(inside("canary", "grep -v works log | cut -d\" \" -f2 | xargs").ok(), "start end start end start");
    yanetes_e2e::eventually_eq(Value::Null, || fleet.get("test", "pvc data-db-0"));
}
