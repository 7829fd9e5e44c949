//! Manifests that scenarios start from.

use serde_json::{Value, json};

pub fn container(name: &str, arguments: &str) -> Value {
    let (repository, tag) = crate::install::image("actor");
    json!({"name": name, "image": format!("{repository}:{tag}"), "args": arguments.split(' ').collect::<Vec<_>>()})
}

/// A pod of the actor. As the `app`, it declares port 8080.
pub fn pod(name: &str, arguments: &str) -> Value {
    let mut container = container("main", arguments);
    if arguments.starts_with("app") {
        container["ports"] = json!([{"containerPort": 8080}]);
    }
    json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": name}},
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 1},
    })
}

/// A pod that no scheduler takes up.
pub fn parked_pod(name: &str, cpu: &str) -> Value {
    let mut pod = pod(name, "idle");
    pod["spec"]["schedulerName"] = "nobody".into();
    pod["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": cpu}});
    pod
}

/// The patch of a pod's status by which it has been Ready for years.
pub fn long_ready() -> Value {
    json!({"status": {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}]}})
}

/// A pod that uses this much, and requests twice that.
pub fn burner(name: &str, millicores: u32, mib: u32) -> Value {
    let mut pod = pod(name, &format!("burn {millicores} {mib}"));
    let requests = json!({"cpu": format!("{}m", 2 * millicores), "memory": format!("{}Mi", 2 * mib)});
    pod["spec"]["containers"][0]["resources"] = json!({"requests": requests});
    pod
}

fn template(name: &str, arguments: &str) -> Value {
    json!({"metadata": {"labels": {"app": name}}, "spec": pod(name, arguments)["spec"]})
}

pub fn deployment(name: &str, arguments: &str) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": template(name, arguments)},
    })
}

/// A StatefulSet or a DaemonSet.
pub fn workload(kind: &str, name: &str, arguments: &str) -> Value {
    let mut workload = deployment(name, arguments);
    workload["kind"] = kind.into();
    if kind == "StatefulSet" {
        workload["spec"]["serviceName"] = name.into();
    }
    workload
}

/// The workload with a readiness probe of `/`. Its pods share their cores with everything else, so the probe is patient, and they
/// request CPU: the times of a pod that is starved of it do not count in an examination.
pub fn probed(mut workload: Value) -> Value {
    let probe = json!({"httpGet": {"port": 8080}, "periodSeconds": 2, "timeoutSeconds": 10});
    let container = &mut workload["spec"]["template"]["spec"]["containers"][0];
    (container["readinessProbe"], container["resources"]) = (probe, json!({"requests": {"cpu": "100m"}}));
    workload
}

pub fn job(name: &str) -> Value {
    let mut template = template(name, "finish");
    template["spec"]["restartPolicy"] = "Never".into();
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"template": template}})
}

pub fn service(app: &str, port: u16) -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": app}, "spec": {"selector": {"app": app}, "ports": [{"port": port}]}})
}

pub fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})
}

pub fn policy(spec: Value) -> Value {
    json!({"apiVersion": "yanetes.io/v1", "kind": "NamespacePolicy", "metadata": {"name": "yanetes"}, "spec": spec})
}

/// The object with the annotation `yanetes.io/KEY`.
pub fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][format!("yanetes.io/{key}")] = value.into();
    object
}

/// A node with no kubelet, of 8 CPUs and 32 GiB. Its taint keeps away the pods that do not ask for it.
pub fn simulated_node(name: &str) -> Value {
    let room = json!({"cpu": "8", "memory": "32Gi", "pods": "110"});
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": {"example.test/simulated": "true", "kubernetes.io/hostname": name}},
        "spec": {"taints": [{"key": "example.test/simulated", "effect": "NoSchedule"}]},
        "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

/// A pod for simulated nodes, and for this scheduler to place.
pub fn pod_for_simulated_nodes(name: &str, cpu: &str, scheduler: &str) -> Value {
    let mut pod = parked_pod(name, cpu);
    let tolerate = |key: &str| json!({"key": key, "operator": "Exists"});
    pod["spec"]["tolerations"] =
        ["example.test/simulated", "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"]
            .map(tolerate)
            .into();
    (pod["spec"]["schedulerName"], pod["spec"]["nodeSelector"]) =
        (scheduler.into(), json!({"example.test/simulated": "true"}));
    pod
}
