use std::fs::File;

use serde_json::json;
use tempfile::NamedTempFile;
use yanetes_e2e::command::{Run, command, run, run_with};
use yanetes_e2e::forward::Forward;
use yanetes_e2e::install::{self, SYSTEM};
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::{config_map, deployment, service, simulated_node};
use yanetes_e2e::{eventually, eventually_eq};

fn system(line: &str) -> Run {
    run(&format!("kubectl -n {SYSTEM} {line}"))
}

/// The hosted API, through a port-forward, with the kubeconfig that `ya` first gave.
struct Hosted {
    forward: Forward,
    kubeconfig: NamedTempFile,
}

impl Hosted {
    fn reach() -> Self {
        let (forward, kubeconfig) = (Forward::to("service/yanetes-backend", 443), NamedTempFile::new().unwrap());
        let text = run(&format!("ya backend kubeconfig --server https://127.0.0.1:{}", forward.port)).ok();
        std::fs::write(&kubeconfig, text).unwrap();
        Self { forward, kubeconfig }
    }

    fn kubectl(&self, line: &str, input: impl ToString) -> Run {
        let (path, port) = (self.kubeconfig.path().display(), &self.forward.port);
        let own = format!("--server https://127.0.0.1:{port} --tls-server-name api.example.test");
        run_with(&format!("kubectl --kubeconfig {path} {own} -n store {line}"), input)
    }
}

#[test]
fn a_namespace_is_sold_into_a_hosted_control_plane_that_outlives_its_pod() {
    let shop = Namespace::alone("backend");
    run("ya backend kubeconfig").refused(&["the backend is off", "backend.enabled=true"]);
    let (repository, tag) = install::image("yapi");
    let values = format!(
        "--set backend.enabled=true,backend.externalUrl=https://api.example.test:6443 \
         --set-string backend.yapi.image.repository={repository},backend.yapi.image.tag={tag}"
    );
    install::helm(&values).ok();
    run("ya backend kubeconfig").says(&["https://api.example.test:6443"]);
    run("ya backend kubeconfig --server http://127.0.0.1").refused(&["must look like https://"]);
    shop.owner.ya("backend kubeconfig").refused(&["may not read the Secret yanetes-backend-kubeconfig"]);
    for secret in ["yanetes-backend-keys", "yanetes-backend-kubeconfig", ""] {
        system(&format!("get secrets {secret} --as system:serviceaccount:{SYSTEM}:superapp")).refused(&["Forbidden"]);
    }

    let mut hosted = Hosted::reach();
    let mut web = deployment("web", "app");
    web["spec"]["template"]["spec"]["tolerations"] = json!([{"operator": "Exists", "effect": "NoSchedule"}]);
    shop.create([web, service("web", 80), config_map("settings")].map(|object| object.to_string()).concat()).ok();
    shop.kubectl("rollout status deployment/web").ok();
    let target = format!("--to-kubeconfig {} --to-context yanetes-backend", hosted.kubeconfig.path().display());
    // No kubelet has joined, so nothing could become ready there, and a move would not end.
    shop.ya(&format!("sell {target} --to-namespace store")).ok();
    hosted.kubectl("create -f -", simulated_node("one")).ok();
    eventually_eq("one", || hosted.kubectl("get pods -o jsonpath={.items[*].spec.nodeName}", "").ok());

    // The API server's proxy calls a pod's ports with no credentials.
    let ask = |port: &str, path: &str| {
        run(&format!("kubectl get --raw /api/v1/namespaces/{SYSTEM}/pods/{port}/proxy/{path}"))
    };
    hosted.kubectl("create namespace unheard-of", "").ok();
    let metrics = ask("yanetes-backend-0:1922", "metrics").ok();
    let quota = metrics.lines().find_map(|line| line.strip_prefix("yapi_quota_bytes ")?.parse::<u64>().ok());
    assert!(quota.is_some_and(|bytes| (1..=(10 << 30) / 4 * 3).contains(&bytes)), "{metrics}");
    assert!(!metrics.contains("unheard-of"), "{metrics}");
    ask("https:yanetes-backend-0:6443", "metrics").refused(&["Forbidden"]);
    ask("https:yanetes-backend-0:6443", "api/v1/namespaces").refused(&["Forbidden"]);
    // Where the NetworkPolicy is enforced, these give no answer at all.
    for port in [10257, 10259, 2379] {
        assert!(!ask(&format!("https:yanetes-backend-0:{port}"), "metrics --request-timeout 5s").success);
    }
    let open = system("get networkpolicy yanetes-backend -o jsonpath={.spec.ingress[*].ports[*].port}");
    assert_eq!(open.ok(), "6443 1922");

    let identities = "get configmap/settings service/web deployment/web -o jsonpath={.items[*].metadata.uid}";
    let (before, token) = (hosted.kubectl(identities, "").ok(), hosted.kubectl("create token default", "").ok());
    let (backup, exec) =
        (NamedTempFile::new().unwrap(), format!("kubectl -n {SYSTEM} exec -i yanetes-backend-0 -c yapi --"));
    let mut save =
        command(&format!("kubectl -n {SYSTEM} exec yanetes-backend-0 -c yapi -- /yapi backup - --data-dir /data/yapi"));
    assert!(save.stdout(backup.reopen().unwrap()).status().unwrap().success());
    let mut restore = command(&format!("{exec} /yapi restore - --data-dir /data/restored"));
    assert!(restore.stdin(File::open(&backup).unwrap()).status().unwrap().success());

    // Uninstalling deletes the pod and all else but the volume and the keys.
    hosted.kubectl("create configmap after-the-backup", "").ok();
    run(&format!("helm uninstall yanetes -n {SYSTEM} --wait --timeout 2m")).ok();
    eventually_eq("", || system("get pods -l app.kubernetes.io/name=yanetes-backend -o name").ok());
    install::helm(&values).ok();
    hosted.forward = Forward::to("service/yanetes-backend", 443);
    assert_eq!(eventually("it answers", || hosted.kubectl(identities, "").result()), before);
    hosted.kubectl("get configmap after-the-backup", "").ok();
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}});
    assert_eq!(hosted.kubectl("create -f - -o json", review).json()["status"]["authenticated"], true);

    system("delete statefulset/yanetes-backend pvc/yanetes-backend secret/yanetes-backend-keys").ok();
}
