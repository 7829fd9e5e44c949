//! Which containers a HorizontalPodAutoscaler scales by their CPU utilisation.

use serde::Deserialize;
use serde_json::Value;
use sizing::Workloads;

use super::{containers, values, workload};
use crate::pod::Pod;

/// One of `autoscaling/v2`.
#[derive(Clone, Debug, Deserialize)]
pub struct Autoscaler {
    spec: Value,
}

impl Autoscaler {
    pub fn scales(&self, workload: &str) -> bool {
        self.spec["scaleTargetRef"]["name"] == workload
    }

    pub fn goes_by_cpu(&self, workload: &str, container: &str) -> bool {
        let is_utilisation = |source: &Value| source["name"] == "cpu" && source["target"]["type"] == "Utilization";
        let mut metrics = self.spec["metrics"].as_array().into_iter().flatten();
        self.scales(workload)
            && metrics.any(|metric| {
                let of_one = &metric["containerResource"];
                is_utilisation(&metric["resource"]) || (is_utilisation(of_one) && of_one["container"] == container)
            })
    }
}

/// Marks the containers that are autoscaled, each with the CPU request of its newest pod.
pub fn keep_requests(figures: &mut Workloads, autoscalers: &[Autoscaler], pods: &[Pod]) {
    let scaled = |workload: &str, container: &str| autoscalers.iter().any(|one| one.goes_by_cpu(workload, container));
    let mut pods: Vec<&Pod> = pods.iter().filter(|pod| pod.is_active()).collect();
    pods.sort_by_key(|pod| pod.metadata.creation_timestamp);
    for pod in pods {
        let workload = workload(&pod.metadata);
        for (container, _) in containers(pod).filter(|(container, _)| scaled(workload, &container.name)) {
            let figures = figures.entry(workload.into()).or_default().entry(container.name.clone()).or_default();
            figures.cpu_request = values(container).cpu.request;
        }
    }
    for (workload, containers) in figures {
        containers.iter_mut().for_each(|(container, figures)| figures.autoscaled = scaled(workload, container));
    }
}
