//! Sizes what runs in a namespace, as admission would size its next pods.

use std::collections::BTreeMap;

use rules::pod::Pod;
use rules::sizing::{containers, manual_values, values};
use sizing::{Container, FALLBACK, Figures, Settings, Size};

use super::{Line, Sizing};
use crate::app::site::{Site, figures, template};
use crate::connection::Connection;
use crate::lookahead::Tenants;
use crate::meter::Address;
use crate::{Error, Result};

#[derive(Default)]
struct Workload<'a> {
    /// Such as `Deployment/web`.
    label: String,
    /// Absent for a bare pod, and for another party's controller.
    template: Option<Pod>,
    pods: Vec<&'a Pod>,
}

pub(super) async fn survey(address: &Address, connection: &Connection) -> Result<Sizing> {
    let cluster = connection.open().await?;
    let survey = Site::survey(&cluster, (address, connection), None);
    let ((), tenants, mut site) = tokio::try_join!(cluster.require_namespace(), Tenants::survey(&cluster), survey)?;
    if site.profiles.is_none() {
        site.warnings.push("no meter answered, so there is no history".into());
    }

    let mut workloads = BTreeMap::<&str, Workload<'_>>::new();
    for stored in &tenants.workloads {
        let workload = Workload { label: stored.label(), template: Some(template(stored)), pods: Vec::new() };
        workloads.entry(stored.name().unwrap_or_default()).or_insert(workload);
    }
    for pod in tenants.pods.iter().filter(|pod| pod.is_active() && !rules::lavka::is_shelf(pod)) {
        let (kind, name) =
            (pod.metadata.controller().map_or("Pod", |owner| &owner.kind), rules::sizing::workload(&pod.metadata));
        workloads
            .entry(name)
            .or_insert_with(|| Workload { label: format!("{kind}/{name}"), ..Workload::default() })
            .pods
            .push(pod);
    }
    let (settings, mut lines) = (site.settings.clone().unwrap_or_default(), Vec::new());
    for (name, workload) in &workloads {
        match workload.lines(name, &site, &settings) {
            Ok(more) => lines.extend(more),
            Err(error) => site.warnings.push(format!("{}: {error}", workload.label)),
        }
    }
    Ok(Sizing::new(lines, site.warnings, Vec::new()))
}

impl Workload<'_> {
    fn lines(&self, name: &str, site: &Site, settings: &Settings) -> Result<Vec<Line>> {
        let newest = self.pods.iter().copied().max_by_key(|pod| pod.metadata.creation_timestamp);
        let Some(next) = self.template.as_ref().or(newest) else { return Ok(Vec::new()) };
        let current = newest.unwrap_or(next);
        let find = |pod, name: &str| containers(pod).map(|(container, _)| container).find(|each| each.name == name);
        // A webhook's sidecars are in the pods alone.
        let injected = containers(current).filter(|(container, _)| find(next, &container.name).is_none());
        let all: Vec<_> = containers(next).chain(injected).collect();

        let now = |container: &str| find(current, container).map(values);
        let input = all.iter().map(|&(container, role)| {
            let written = self.template.as_ref().and_then(|template| find(template, &container.name));
            let manual = written.map_or_else(|| manual_values(current, container, &site.limits), values);
            let figures = Figures {
                autoscaled: site.autoscalers.iter().any(|autoscaler| autoscaler.goes_by_cpu(name, &container.name)),
                cpu_request: now(&container.name).and_then(|now| now.cpu.request),
                ..figures(site.profiles.iter().flatten(), [name, &container.name], settings)
            };
            Container { role, manual, figures }
        });
        let labelled = rules::sizing::preset(&next.metadata, settings);
        let preset = labelled.clone().unwrap_or_else(|| settings.preset(FALLBACK, Size::default()));
        let sizes = sizing::size(settings, &preset, &site.limits.bounds, &input.collect::<Vec<_>>());

        let pods = (self.pods.len() as u32).max(self.label.starts_with("CronJob/").into());
        let line = |(&(container, _), sizes): (&(&rules::pod::Container, _), _)| {
            let mut line = Line::new(self.label.clone(), &container.name, pods, now(&container.name), &sizes);
            let unlabelled = "it has no label yanetes.io/language or yanetes.io/size, so admission leaves it alone";
            line.steps.notes.extend(labelled.is_none().then(|| unlabelled.into()));
            line
        };
        Ok(all.iter().zip(sizes.map_err(Error::input)?).map(line).collect())
    }
}
