//! Which of a server's targets are believed to be cAdvisor and kube-state-metrics.
//!
//! Any scraped pod can give series of their names, and its own name and labels can become `job`, `instance` or
//! `service`. It cannot choose the namespace that the scraper notes on its target, nor whether the scraper lets it
//! speak for other namespaces. So each series is traced to its target's `up`, and judged by those two.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rules::text::{quoted, some_of};

use super::answer::{AllLabels, Labels};
use super::client::{Client, Selector, UP};
use super::config::Exporter;
use super::track::Window;
use super::{Config, Error};

/// Only the platform team runs pods there. The Prometheus operator lists kubelets under it.
pub(super) const SYSTEM: &str = "kube-system";

/// Every exporter that is of any use gives one of these. The last reaches an hour back, which keeps an impostor out
/// while the true one is away.
const SIGNS: [(&str, &str); 4] = [
    super::survey::CPU_USE,
    ("kube_pod_info", ""),
    ("kube_pod_container_resource_requests", r#"resource="cpu""#),
    ("kube_namespace_labels", ""),
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    /// A pod, by the scraper's labels `namespace` and `kubernetes_namespace`. Scrapers set one or the other, and the
    /// pod may have set the rest.
    Pod([String; 2]),
    /// A target outside any namespace.
    Job(String),
    /// The server has no `up` for it.
    Untraced,
}

/// The best comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    /// It is in kube-system, or is in no namespace and bears the exporter's name.
    Platform,
    /// The scraper lets it set `namespace`.
    Honoured,
    Unproven,
}

struct Target {
    labels: Labels,
    origin: Origin,
    /// For each exporter.
    is_platform: [bool; 2],
}

pub(super) struct Senders<'a> {
    config: &'a Config,
    /// By `job` and `instance`.
    targets: HashMap<(String, String), Vec<Target>>,
    believed: [Option<(Standing, Origin)>; 2],
}

impl Origin {
    fn pod(namespace: &str, kubernetes_namespace: &str) -> Option<Self> {
        let home = [namespace, kubernetes_namespace];
        (home != [""; 2]).then(|| Self::Pod(home.map(str::to_owned)))
    }

    /// The setting that chooses it.
    fn setting(&self) -> String {
        match self {
            Self::Pod([namespace, other]) if other.is_empty() => format!("{{namespace: {}}}", quoted(namespace)),
            Self::Pod([_, namespace]) => format!("{{kubernetes_namespace: {}}}", quoted(namespace)),
            Self::Job(job) => format!("{{job: {}}}", quoted(job)),
            Self::Untraced => "a target that has no `up`".into(),
        }
    }
}

impl Target {
    fn new(all: &AllLabels) -> Self {
        let labels = Labels::among(all);
        let origin = Origin::pod(&labels.namespace, &labels.kubernetes_namespace);
        let is_platform = Exporter::BOTH.map(|exporter| match &origin {
            Some(Origin::Pod(home)) => home.iter().all(|name| name.is_empty() || name == SYSTEM),
            _ => all.values().any(|value| value.contains(&exporter.name().to_lowercase())),
        });
        Self { origin: origin.unwrap_or_else(|| Origin::Job(labels.job.clone())), labels, is_platform }
    }

    /// Whether it is a pod whose names the scraper has put on the series.
    fn has_stamped(&self, series: &Labels) -> bool {
        fn names(labels: &Labels) -> [&str; 6] {
            let Labels { namespace, kubernetes_namespace, service, pod, container, node, .. } = labels;
            [namespace, kubernetes_namespace, service, pod, container, node]
        }
        let mut pairs = names(&self.labels).into_iter().zip(names(series));
        matches!(self.origin, Origin::Pod(_)) && pairs.all(|(ours, theirs)| ours.is_empty() || ours == theirs)
    }
}

impl<'a> Senders<'a> {
    pub(super) fn find(client: &Client, config: &'a Config, window: Window) -> Result<Self, Error> {
        let mut senders = Self { config, targets: HashMap::new(), believed: [None, None] };
        client.series(Selector::new((UP, ""), window), &mut |all: &mut AllLabels, _| {
            let target = Target::new(all);
            let key = (target.labels.job.clone(), target.labels.instance.clone());
            senders.targets.entry(key).or_default().push(target);
        })?;
        let mut claims = [(); 2].map(|()| BTreeMap::<Standing, BTreeSet<Origin>>::new());
        for sign in SIGNS {
            let exporter = Exporter::of(sign.0);
            client.series(Selector::new(sign, window), &mut |series: &mut Labels, _| {
                let Some((standing, origin, _)) = senders.trace(exporter, series) else { return };
                // A team's own copy, which tells of its own namespace alone, is no rival.
                let is_own = matches!(&origin, Origin::Pod(home) if home.contains(series.subject()));
                if standing == Standing::Platform || !is_own {
                    claims[exporter as usize].entry(standing).or_default().insert(origin);
                }
            })?;
        }
        for (exporter, mut claims) in Exporter::BOTH.into_iter().zip(claims) {
            let Some((standing, mut rivals)) = claims.pop_first() else { continue };
            if standing != Standing::Platform && rivals.len() > 1 {
                return Err(Error::Config(format!(
                    "series of {} come from {}, and nothing tells which are genuine; give the true one as the \
                     source's `{}`, or if they are different clusters, choose one with `labels`",
                    exporter.name(),
                    some_of(rivals.iter().map(Origin::setting)),
                    exporter.setting(),
                )));
            }
            senders.believed[exporter as usize] = rivals.pop_first().map(|origin| (standing, origin));
        }
        Ok(senders)
    }

    pub(super) fn believes(&self, exporter: Exporter, series: &Labels) -> bool {
        let Some((standing, origin, has_target)) = self.trace(exporter, series) else { return false };
        match &self.believed[exporter as usize] {
            _ if standing == Standing::Platform => true,
            // A pod that is allowed to set its labels can make up a job, and so have no target.
            Some((best, believed)) => *believed == origin && (has_target || *best == Standing::Unproven),
            None => origin == Origin::Untraced,
        }
    }

    /// Whether its target is in kube-system, as the scheduler's is.
    pub(super) fn is_from_system(&self, series: &Labels) -> bool {
        let is_there = |target: &Target| matches!(&target.origin, Origin::Pod(home) if home.iter().all(|name| name.is_empty() || name == SYSTEM));
        self.targets
            .get(&(series.job.clone(), series.instance.clone()))
            .is_some_and(|targets| targets.iter().all(is_there))
    }

    /// With whether its target was found. Nothing if the settings put the exporter in another namespace.
    fn trace(&self, exporter: Exporter, series: &Labels) -> Option<(Standing, Origin, bool)> {
        let key = (series.job.clone(), series.instance.clone());
        let targets = self.targets.get(&key).map_or(&[][..], Vec::as_slice);
        // A pod may have taken another target's `job` and `instance`.
        let target = (targets.iter().find(|target| target.has_stamped(series)))
            .or_else(|| targets.iter().find(|target| target.is_platform[exporter as usize]))
            .or_else(|| targets.first().filter(|first| targets.iter().all(|target| target.origin == first.origin)));
        let is_renamed = !series.exported_namespace.is_empty();
        let (standing, origin) = match target {
            Some(target) if target.is_platform[exporter as usize] => (Standing::Platform, target.origin.clone()),
            Some(target) if is_renamed => (Standing::Unproven, target.origin.clone()),
            Some(target) => (Standing::Honoured, target.origin.clone()),
            None => {
                let origin = Origin::pod(if is_renamed { &series.namespace } else { "" }, &series.kubernetes_namespace);
                (Standing::Unproven, origin.unwrap_or(Origin::Untraced))
            }
        };
        let is_wanted = match (self.config.home(exporter), &origin) {
            (None, _) => true,
            (Some(wanted), Origin::Pod([namespace, _])) => namespace == wanted,
            (Some(wanted), _) => target.is_none() && series.namespace == wanted,
        };
        is_wanted.then_some((standing, origin, target.is_some()))
    }
}
