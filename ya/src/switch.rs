//! How a service's own command changes the policy, and what it then reports.

use std::collections::BTreeMap;

use clap::{Args, ValueEnum};
use crds::NamespacePolicySpec;
use crds::policy::{Mode, Service};
use rules::text::{is_label_key, is_label_value, quoted, some_of};
use serde::Serialize;
use serde_json::Value;

use crate::cluster::Cluster;
use crate::finding::Problem;
use crate::output::Report;
use crate::{Error, Result};

/// Makes a merge patch of the stored spec.
pub(crate) type Amendment<'a> = &'a dyn Fn(&NamespacePolicySpec) -> Value;

/// It looks ahead for every service, so a command is handed one.
pub(crate) trait Editor {
    /// The spec that an amendment would be of.
    async fn stored(&self, cluster: &Cluster) -> Result<NamespacePolicySpec>;

    async fn edit(&self, cluster: &Cluster, edit: Edit<'_>, to: Switch, caution: &Caution) -> Result<PolicyChange>;
}

#[derive(Clone, Copy)]
pub(crate) enum Edit<'a> {
    Service(Service),
    /// Settings that demand more, or less, by themselves.
    Settings(Amendment<'a>),
}

/// Whether a command is about the namespace's policy or a floor.
#[derive(Args, Clone, Default)]
pub(crate) struct Reach {
    /// Change a floor, which holds in every namespace that it selects. Only the platform team can.
    #[arg(long)]
    pub(crate) cluster: bool,
    /// The labels of the floor's namespaces. An empty selector takes them all.
    #[arg(long, requires = "cluster", value_name = "KEY=VALUE,…", value_parser = selector)]
    pub(crate) selector: Option<BTreeMap<String, String>>,
    /// The floor's name. The default is made from the selector.
    #[arg(long, requires = "cluster", value_name = "NAME", value_parser = crate::cluster::name)]
    pub(crate) floor: Option<String>,
}

fn selector(text: &str) -> Result<BTreeMap<String, String>, String> {
    labels(text).map_err(|cause| format!("{cause}. For any other selector, write a Floor"))
}

pub(crate) fn labels(text: &str) -> Result<BTreeMap<String, String>, String> {
    let mut labels = BTreeMap::new();
    for pair in text.split(',').filter(|pair| !pair.trim().is_empty()) {
        let (key, value) = pair
            .split_once('=')
            .map(|(key, value)| (key.trim(), value.trim_start_matches('=').trim()))
            .unwrap_or_default();
        if !is_label_key(key) || !is_label_value(value) || labels.insert(key.into(), value.into()).is_some() {
            return Err(format!("{} is not KEY=VALUE with a key of its own", quoted(pair)));
        }
    }
    Ok(labels)
}

impl Reach {
    pub(crate) fn floor_name(&self) -> Result<String> {
        let of_labels = |labels: &BTreeMap<String, String>| {
            let words = labels.iter().flat_map(|(key, value)| [key, value]);
            let words =
                words.flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric())).filter(|word| !word.is_empty());
            if labels.is_empty() { "all".into() } else { words.collect::<Vec<_>>().join("-").to_lowercase() }
        };
        let name = self.floor.clone().or_else(|| self.selector.as_ref().map(of_labels));
        name.ok_or_else(|| Error::input("--cluster needs --selector KEY=VALUE, or the name of a floor in --floor"))
    }
}

#[derive(Args, Default)]
pub(crate) struct Caution {
    /// Put the whole policy in audit mode, in which refusals are only warnings.
    #[arg(long)]
    pub(crate) audit: bool,
    /// Go on even if a workload's next pod would be refused or never hired.
    #[arg(long)]
    pub(crate) force: bool,
    /// Say what would change, and change nothing.
    #[arg(long)]
    pub(crate) dry_run: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Switch {
    On,
    Off,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyChange {
    /// Empty for a floor.
    pub namespace: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub floor: Option<String>,
    /// Those that the floor selects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<Vec<String>>,
    pub mode: Mode,
    /// The services that are on afterwards.
    pub services: Vec<Service>,
    /// Those of them that are only audited.
    pub audited: Vec<Service>,
    /// For a floor: what audit mode has let through lately, in words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<String>,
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
    pub(crate) was_enforcing: bool,
}

impl Report for PolicyChange {
    fn text(&self) -> String {
        let namespace = &self.namespace;
        let mut lines = Vec::new();
        for Problem { workload, finding } in &self.problems {
            lines.push(format!("{workload}: {}.\n  {}.", finding.cause, finding.fix));
        }
        lines.extend(self.findings.iter().map(|finding| rules::text::line(finding, 2000)));
        if self.stopped {
            return lines.join("\n");
        }
        lines.extend(self.changes.iter().cloned());
        let (subject, enforce) = match &self.floor {
            Some(floor) => (format!("The floor {floor}"), format!("ya enable --cluster --floor {floor} --enforce")),
            None => (namespace.clone(), format!("ya -n {namespace} enable --enforce")),
        };
        let keys = |audited: bool| {
            let services = self.services.iter().filter(|service| self.audited.contains(service) == audited);
            services.map(|service| service.key()).collect::<Vec<_>>().join(", ")
        };
        let state = match self.mode {
            _ if self.removed => if self.floor.is_some() { "removed" } else { "not enabled" }.into(),
            _ if self.services.is_empty() => "no service is on; the policy keeps its settings".into(),
            Mode::Enforce if self.audited.is_empty() => format!("enforcing {}", keys(false)),
            Mode::Enforce => format!("enforcing {}, and auditing {}", keys(false), keys(true)),
            Mode::Audit => format!("auditing {}; nothing is refused until `{enforce}`", keys(true)),
        };
        lines.push(format!("{subject}: {state}{}.", if self.dry_run { " (dry run)" } else { "" }));
        lines.extend(self.namespaces.iter().filter(|_| !self.removed).map(|names| match names.is_empty() {
            true => "It selects no namespace yet.".into(),
            false => format!("It selects {}.", some_of(names)),
        }));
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
            let harm =
                if self.floor.is_some() { "of these problems" } else { "these workloads could not replace a pod" };
            format!("nothing was changed, because {harm}. Fix them, or pass {ways_on}.")
        })
    }
}
