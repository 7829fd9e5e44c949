//! What surrounds the data: the version, health, metrics, what is left out, and stopping.

use etcd_client::proto::{PbRangeRequest, PbStatusRequest};
use tonic::Code;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};

use crate::client::{Refusal, all_from, delete, get};
use crate::{Fresh, until};

#[tokio::test]
async fn the_version_is_one_that_the_api_server_and_kubeadm_trust() {
    let Fresh { client, .. } = &Fresh::yapi(&[]);
    let revision = client.put("key", "").await;
    let status = client.call(PbStatusRequest {}).await.unwrap();
    let version: Vec<u32> = status.version.split('.').map(|part| part.parse().unwrap()).collect();
    assert!(version.len() == 3 && version >= vec![3, 5, 24], "{version:?}");
    let header = status.header.unwrap();
    assert_eq!((header.revision, status.leader), (revision, header.member_id));
    assert!(status.db_size > 0);
}

#[tokio::test]
async fn what_is_left_out_says_so() {
    let Fresh { client, .. } = &Fresh::yapi(&[]);
    let services = [
        ("etcdserverpb.KV", "Unheard"),
        ("etcdserverpb.Maintenance", "Snapshot Defragment Hash HashKV MoveLeader Downgrade"),
        ("etcdserverpb.Cluster", "MemberAdd MemberRemove MemberUpdate MemberPromote"),
        ("etcdserverpb.Auth", "AuthEnable Authenticate UserAdd RoleList"),
        ("v3lockpb.Lock", "Lock"),
        ("v3electionpb.Election", "Campaign"),
    ];
    for (service, methods) in services {
        for method in methods.split(' ') {
            let refusal = client.send::<()>(&format!("/{service}/{method}"), ()).await.unwrap_err();
            assert_eq!(refusal.0, Code::Unimplemented, "{method}: {refusal:?}");
        }
    }
}

#[tokio::test]
async fn health_and_metrics_tell_the_truth() {
    let Fresh { client, server, folder } = &Fresh::yapi(&[]);
    let _watch = client.watch(all_from(0)).await.unwrap();
    client.put("key", "1").await;
    client.compact(client.put("key", "2").await).await;
    client.call(PbRangeRequest { revision: 2, ..get("key") }).await.unwrap_err();
    for (series, value) in [
        (r#"yapi_requests_total{method="Put",code="OK"}"#, 2.0),
        (r#"yapi_requests_total{method="Range",code="OutOfRange"}"#, 1.0),
        ("yapi_commits_total", 3.0),
        ("yapi_commit_seconds_count", 3.0),
        ("yapi_revision", 3.0),
        ("yapi_compacted_revision", 3.0),
        ("yapi_watchers", 1.0),
        ("yapi_pruned_events_total", 1.0),
    ] {
        until(series, async || server.metric(series) == value).await;
    }
    until("the size is measured", async || server.metric("yapi_database_bytes") > 0.0).await;

    let is_seen_as = async |is_well: bool| {
        let check = client.send::<HealthCheckResponse>("/grpc.health.v1.Health/Check", HealthCheckRequest::default());
        let health = ureq::get(format!("{}/health", server.url())).config().proxy(None).build().call();
        let signs = [
            check.await.unwrap().status() == ServingStatus::Serving,
            health.is_ok(),
            server.page("/readyz").is_ok(),
            server.metric("yapi_database_up") == 1.0,
        ];
        signs == [is_well; 4]
    };
    until("it is well", async || is_seen_as(true).await).await;
    // So a restore marks the database, which no replica may then serve.
    let database = rusqlite::Connection::open(folder.path().join("yapi.db")).unwrap();
    database.busy_timeout(crate::PATIENCE).unwrap();
    database.execute("UPDATE revisions SET loading = TRUE", []).unwrap();
    until("it is unwell", async || is_seen_as(false).await).await;
    assert_eq!(client.call(get("key")).await.unwrap_err().0, Code::Unavailable);
    assert_eq!(server.page("/healthz").unwrap(), "ok");
    database.execute("UPDATE revisions SET loading = FALSE", []).unwrap();
    until("it is well again", async || is_seen_as(true).await).await;
}

#[tokio::test]
async fn a_database_that_has_gone_back_is_not_served_until_a_restart() {
    let mut yapi = Fresh::yapi(&[]);
    let revision = yapi.client.put("key", "1").await;
    let database = rusqlite::Connection::open(yapi.folder.path().join("yapi.db")).unwrap();
    database.busy_timeout(crate::PATIENCE).unwrap();
    for stored in [revision - 1, revision] {
        database.execute("UPDATE revisions SET revision = ?", [stored]).unwrap();
        let write = yapi.client.call(delete("key")).await.unwrap_err();
        assert!(write.1.contains("has gone back"), "{write:?}");
        assert_eq!(yapi.client.call(get("key")).await.unwrap_err(), write);
        assert!(yapi.server.page("/readyz").is_err());
    }
    yapi.restart();
    assert_eq!(yapi.client.put("key", "2").await, revision + 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn sigterm_ends_watches_so_that_clients_resume() {
    let mut yapi = Fresh::yapi(&[]);
    let mut watch = yapi.client.watch(all_from(0)).await.unwrap();
    assert!(yapi.server.stop().success());
    assert_eq!(watch.next().await.unwrap_err(), Refusal(Code::Unavailable, "etcdserver: server stopped".into()));
}
