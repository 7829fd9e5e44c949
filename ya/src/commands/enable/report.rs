//! What a change of policy means for the namespace's users.

use crds::NamespacePolicySpec;
use crds::policy::{Mode, Service};
use serde::Serialize;

use crate::cluster::Cluster;
use crate::lookahead::Problem;
use crate::output::Report;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyChange {
    pub namespace: String,
    pub mode: Mode,
    /// The services that are on afterwards.
    pub services: Vec<Service>,
    /// What changes, in words.
    pub changes: Vec<String>,
    /// Workloads whose next pod would be refused or never hired.
    pub problems: Vec<Problem>,
    #[serde(rename = "warnings")]
    pub doubts: Vec<String>,
    /// Whether the problems kept the change from being made.
    pub stopped: bool,
    /// Whether the namespace is left with no policy.
    pub removed: bool,
    pub dry_run: bool,
    #[serde(skip)]
    pub(super) was_enforcing: bool,
}

/// What the service does under these settings, or that it no longer does.
fn effect(service: Service, spec: &NamespacePolicySpec, namespace: &str) -> String {
    let (hiring, taxi) = (&spec.hiring, &spec.taxi);
    match (service, spec.is_on(service)) {
        (Service::Hiring, true) => format!(
            "Hiring: a new pod takes traffic once it has answered {} requests within {} each and {}.",
            hiring.requests,
            hiring.request_timeout,
            match &hiring.default_team {
                Some(team) => format!("joined its own team or else {team}"),
                None => format!("joined a team (`ya -n {namespace} team POD TEAM`)"),
            }
        ),
        (Service::Taxi, true) => format!(
            "Taxi: pods may request {} CPU in all, less while they queue for a node, and never less than {}. A container \
             with no request gets {}.",
            taxi.base.0, taxi.floor.0, taxi.default_request.0
        ),
        (Service::Tracker, true) => format!(
            "Tracker: every change needs a ticket{}: `ya -n {namespace} approve DEPLOY-1`, then `ya -n {namespace} apply -f \
             FILE --ticket DEPLOY-1` or `ya -n {namespace} take DEPLOY-1`.",
            if spec.tracker.four_eyes { " that somebody else approved" } else { "" }
        ),
        (Service::Museum, true) => {
            format!("Museum: nothing can be changed, scaled or deleted until `ya -n {namespace} museum off`.")
        }
        (Service::Search, true) => {
            format!(
                "Search: `ya -n {namespace} get pods` ranks the pods, and `ya -n {namespace} proxy SERVICE/PATH` routes by rank."
            )
        }
        (Service::Plus, true) => format!(
            "Plus: each pod that you keep Ready earns a point, worth {} CPU (`ya -n {namespace} plus balance`). New pods get the \
             class ya-plus.",
            spec.plus.point_value.0
        ),
        (Service::Lavka, true) => format!(
            "Lavka: a new pod that has not started within {} is marked Late. `ya -n {namespace} lavka IMAGE` keeps an image on \
             the nodes.",
            spec.lavka.promise
        ),
        (Service::Captcha, true) => format!(
            "Captcha: an account that makes over {} writes a minute must run `ya -n {namespace} captcha`.",
            spec.captcha.writes_per_minute
        ),
        (Service::Sizing, true) => format!(
            "Sizing: a new pod with the label yanetes.io/language or yanetes.io/size gets the requests and limits that its \
             author left out. `ya -n {namespace} size` shows them."
        ),
        (Service::Sizing, false) => "Sizing is off. Running pods keep their requests and limits.".into(),
        (Service::Plus, false) => {
            "Plus is off: the bonus is suspended. The balance stays, and running pods keep their priority.".into()
        }
        (Service::Hiring, false) => {
            "Hiring is off: waiting pods take traffic, and new ones are not interviewed.".into()
        }
        (Service::Taxi, false) => "Taxi is off: the quota is gone. Running pods keep their priority.".into(),
        (service, _) => format!("{service} is off."),
    }
}

impl PolicyChange {
    pub(super) fn new(cluster: &Cluster, old: &NamespacePolicySpec, new: &NamespacePolicySpec, dry_run: bool) -> Self {
        let namespace = &cluster.namespace;
        let starts_enforcing = (old.mode, new.mode) == (Mode::Audit, Mode::Enforce);
        let effects = Service::ALL.iter().filter_map(|service| {
            let effect_now = effect(*service, new, namespace);
            (effect_now != effect(*service, old, namespace) || (starts_enforcing && new.is_on(*service)))
                .then_some(effect_now)
        });
        let mut changes: Vec<String> = effects.collect();
        let enforced = if old.mode == Mode::Enforce { old.services() } else { Vec::new() };
        if new.mode == Mode::Audit {
            changes.extend(
                enforced
                    .iter()
                    .map(|service| format!("{service} is no longer enforced: the mode is the whole policy's.")),
            );
        }
        if changes.is_empty() && old != new && old.mode == new.mode {
            changes.push("The policy's settings are updated.".into());
        }
        Self {
            namespace: namespace.clone(),
            mode: new.mode,
            services: new.services(),
            changes,
            problems: Vec::new(),
            doubts: Vec::new(),
            stopped: false,
            removed: false,
            dry_run,
            was_enforcing: !enforced.is_empty(),
        }
    }
}

impl Report for PolicyChange {
    fn text(&self) -> String {
        let namespace = &self.namespace;
        let mut lines = Vec::new();
        for Problem { workload, finding } in &self.problems {
            lines.push(format!("{workload}: {}.\n  {}.", finding.cause, finding.fix));
        }
        if self.stopped {
            return lines.join("\n");
        }
        lines.extend(self.changes.iter().cloned());
        let services: Vec<&str> = self.services.iter().map(|service| service.key()).collect();
        let state = match self.mode {
            _ if self.removed => "not enabled".into(),
            _ if services.is_empty() => "no service is on; the policy keeps its settings".into(),
            Mode::Enforce => format!("enforcing {}", services.join(", ")),
            Mode::Audit => format!(
                "auditing {}; nothing is refused until `ya -n {namespace} enable --enforce`",
                services.join(", ")
            ),
        };
        lines.push(format!("{namespace}: {state}{}.", if self.dry_run { " (dry run)" } else { "" }));
        lines.join("\n")
    }

    fn warnings(&self) -> Vec<String> {
        self.doubts.clone()
    }

    fn failure(&self) -> Option<String> {
        let ways_on = if self.was_enforcing {
            "--force (--audit would also end what is enforced now)"
        } else {
            "--audit or --force"
        };
        self.stopped.then(|| {
            format!(
                "nothing was changed, because these workloads could not replace a pod. Fix them, or pass {ways_on}."
            )
        })
    }
}
