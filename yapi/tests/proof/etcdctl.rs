//! etcd's own command line.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Output, Stdio};

use crate::Fresh;
use crate::server::etcd_program;

/// The arguments are split at spaces.
fn start(endpoint: &str, arguments: &str) -> Child {
    let mut command = Command::new(etcd_program("etcdctl"));
    command.env_clear().args(["--endpoints", endpoint, "--dial-timeout=60s", "--command-timeout=60s"]);
    command.args(arguments.split(' ')).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().unwrap()
}

fn finish(mut child: Child, input: &str) -> Output {
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

/// The words that it prints.
pub(crate) fn etcdctl(endpoint: &str, arguments: &str, input: &str) -> String {
    let output = finish(start(endpoint, arguments), input);
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
    str::from_utf8(&output.stdout).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn etcdctl_works() {
    let yapi = Fresh::yapi(&[]);
    // For `endpoint status`, etcdctl 3.4 sends a whole URL as the request's authority, which HTTP/2 does not allow.
    let endpoint = &yapi.server.address().to_string();
    let says = |arguments: &str, words: &str| assert_eq!(etcdctl(endpoint, arguments, ""), words, "{arguments}");
    let fails = |arguments: &str, reason: &str| {
        let output = finish(start(endpoint, arguments), "");
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && errors.contains(reason), "{arguments}: {errors}");
    };

    says("put /a 1", "OK");
    says("put /b 2", "OK");
    says("put /a 3 --prev-kv", "OK /a 1");
    says("get / --prefix", "/a 3 /b 2");
    says("get /a --rev 2", "/a 1");
    says("get / --prefix --keys-only --order DESCEND --limit 1", "/b");
    says("del /b --prev-kv", "1 /b 2");

    let txn = "value(\"/a\") = \"3\"\n\nput /a 4\n\nget /a\n\n";
    assert_eq!(etcdctl(endpoint, "txn", txn), "SUCCESS OK");
    assert_eq!(etcdctl(endpoint, "txn", txn), "FAILURE /a 4");

    let mut watch = start(endpoint, "watch / --prefix --rev 5");
    says("put /c 5", "OK");
    let lines: Vec<_> = BufReader::new(watch.stdout.take().unwrap()).lines().take(9).map(Result::unwrap).collect();
    watch.kill().unwrap();
    watch.wait().unwrap();
    assert_eq!(lines, ["DELETE", "/b", "", "PUT", "/a", "4", "PUT", "/c", "5"]);

    let granted = etcdctl(endpoint, "lease grant 600", "");
    let id = granted.strip_prefix("lease ").unwrap().strip_suffix(" granted with TTL(600s)").unwrap();
    says(&format!("put /leased 6 --lease {id}"), "OK");
    says("lease list", &format!("found 1 leases {id}"));
    says(&format!("lease keep-alive --once {id}"), &format!("lease {id} keepalived with TTL(600)"));
    assert!(etcdctl(endpoint, &format!("lease timetolive --keys {id}"), "").ends_with("attached keys([/leased])"));
    says(&format!("lease revoke {id}"), &format!("lease {id} revoked"));
    says("get /leased", "");
    fails(&format!("lease revoke {id}"), "requested lease not found");

    says("compaction 6 --physical", "compacted revision 6");
    says("get /a --rev 6", "/a 4");
    fails("get /a --rev 5", "required revision has been compacted");
    fails("watch /a --rev 5", "required revision has been compacted");
    fails("compaction 99", "required revision is a future revision");

    assert!(etcdctl(endpoint, "endpoint status", "").contains("3.5.24"));
    assert!(etcdctl(endpoint, "member list", "").contains(endpoint));
    etcdctl(endpoint, "endpoint health", "");
    fails("defrag", "yapi does not implement");
}
