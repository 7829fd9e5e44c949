use crds::policy::Service;
use crds::{FloorSpec, NamespacePolicySpec};

use super::{Settings, admission};
use crate::admission::Phase;
use crate::declaration::{Declare, Right, Step};
use crate::floor::Raise;
use crate::hooks::{self, Hook};
use crate::installation::Installation;
use crate::policy::Invalid;

impl Declare for Settings {
    const SERVICE: Service = Service::Sizing;
    const IS_STANDARD: bool = false;
    const STEPS: &[Step<Self>] = &[Step::optional(Phase::Mutate, admission::size_pod)];
    const RIGHTS: &[Right] = &[
        Right {
            verbs: &["list", "watch"],
            group: "",
            resources: &["limitranges", "resourcequotas"],
            why: "Sizes keep within them",
        },
        Right {
            verbs: &["list", "watch"],
            group: "apps",
            resources: &["deployments", "statefulsets", "daemonsets"],
            why: "Each workload keeps its room in a quota",
        },
        Right {
            verbs: &["list", "watch"],
            group: "batch",
            resources: &["cronjobs", "jobs"],
            why: "Each workload keeps its room in a quota",
        },
        Right {
            verbs: &["list", "watch"],
            group: "autoscaling",
            resources: &["horizontalpodautoscalers"],
            why: "An autoscaler keeps its request",
        },
        Right { verbs: &["patch"], group: "", resources: &["pods/resize"], why: "Running pods get their sizes" },
        Right {
            verbs: &["list"],
            group: "policy",
            resources: &["poddisruptionbudgets"],
            why: "A pod that cannot be spared is not resized",
        },
    ];

    fn parse(_: &NamespacePolicySpec, _: &Installation) -> Result<Self, Invalid> {
        Ok(Self)
    }

    fn hooks() -> Vec<Hook> {
        hooks::new_pods()
    }

    fn raise(spec: &mut NamespacePolicySpec, _: &FloorSpec, raise: &mut Raise<'_>) {
        raise.demand("enabled", &mut spec.sizing.enabled, true);
    }

    fn describe(spec: &NamespacePolicySpec, namespace: &str) -> String {
        if !spec.sizing.enabled {
            return "Sizing is off. Running pods keep their requests and limits.".into();
        }
        format!(
            "Sizing: a new pod with the label yanetes.io/language or yanetes.io/size gets the requests and limits that its \
             author left out, and its requests then follow its use. `ya -n {namespace} size` shows them."
        )
    }
}
