//! What sizing does to a new pod. It never refuses one.

use std::collections::BTreeMap;

use crds::names::{annotation, label};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use serde_json::json;
use sizing::{Field, Figures, Given, Record, Resource, Side, Size, UNLIMITED};

use super::{Limits, Newcomer, containers, given, preset, workload, written};
use crate::admission::context::Context;
use crate::admission::{Outcome, Refusal};
use crate::object::LIMIT_RANGER;
use crate::pod::{Container, Pod};
use crate::quantity::Millicores;
use crate::text::quoted;

/// The record of many more could take a pod's annotations past what Kubernetes allows.
const MAX_CONTAINERS: usize = 64;
/// Longer than a true annotation of that many containers. We are called before Kubernetes checks their length.
const MAX_RECORD_BYTES: usize = 128 * 1024;
const MAX_LIMIT_RANGER_BYTES: usize = 16 * 1024;

fn records(pod: &Pod) -> BTreeMap<String, Record> {
    let json = pod.metadata.annotation(annotation::SIZING).filter(|json| json.len() <= MAX_RECORD_BYTES);
    json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

/// The container that an earlier call took for the application.
pub(super) fn recorded_application(pod: &Pod) -> Option<&Container> {
    let records = records(pod);
    pod.spec.containers.iter().find(|container| records.get(&container.name).is_some_and(|record| !record.is_sidecar()))
}

/// Tells an author's values from those that admission has put into the pod already.
struct Origins<'a> {
    limit_ranger: &'a str,
    limits: &'a Limits,
    /// From an earlier call for this pod, or for the pod that it is a copy of.
    records: BTreeMap<String, Record>,
}

impl<'a> Origins<'a> {
    fn of(pod: &'a Pod, limits: &'a Limits) -> Self {
        let limit_ranger = pod.metadata.annotation(LIMIT_RANGER).filter(|text| text.len() <= MAX_LIMIT_RANGER_BYTES);
        Self { limit_ranger: limit_ranger.unwrap_or_default(), limits, records: records(pod) }
    }

    fn is_ours(&self, container: &str, field: Field, value: Millicores) -> bool {
        let trail = self.records.get(container).and_then(|record| record.values.get(&field.to_string()));
        trail.is_some_and(|trail| trail.manual.is_none() && trail.result.parse() == Ok(value))
    }

    /// The API server writes, for one, "LimitRanger plugin set: cpu, memory request for init container a; cpu limit
    /// for container b". The value must match too: another webhook may have changed it, or we may not know of that
    /// LimitRange, and so of its bounds, yet.
    fn is_default(&self, container: &str, field: Field, value: Millicores) -> bool {
        let verb = if field.1 == Side::Request { " request for " } else { " limit for " };
        let mut entries = self.limit_ranger.split("; ").filter_map(|entry| entry.split_once(verb));
        self.limits.defaults(field).any(|default| default == value)
            && entries.any(|(resources, whose)| {
                whose.rsplit(' ').next() == Some(container)
                    && resources.split([' ', ',']).any(|key| key == field.0.key())
            })
    }

    fn manual(&self, container: &Container) -> Given {
        let name = &container.name;
        given(|field| {
            written(container.resources.as_ref(), field)
                .filter(|value| !self.is_ours(name, field, *value) && !self.is_default(name, field, *value))
        })
    }
}

/// The values of an admitted pod's container that its author set.
pub fn manual_values(pod: &Pod, container: &Container, limits: &Limits) -> Given {
    Origins::of(pod, limits).manual(container)
}

pub(crate) fn size_pod(context: &Context<'_>) -> Result<Outcome, Refusal> {
    let (mut outcome, view) = (Outcome::default(), context.view);
    let settings = &view.installation.sizing;
    let Some(pod) = context.new_tenant_pod()? else { return Ok(outcome) };
    let Some(preset) = preset(&pod.metadata, settings) else { return Ok(outcome) };
    let has_its_own = pod.spec.resources.as_ref().is_some_and(|own| own.requests.is_some() || own.limits.is_some());
    if has_its_own || containers(pod).count() > MAX_CONTAINERS {
        let why = format!("has resources of its own, or over {MAX_CONTAINERS} containers");
        outcome.warnings.push(format!("Sizing: the pod is left as it is, because it {why}."));
        return Ok(outcome);
    }
    if let Some(size) = super::label(&pod.metadata, label::SIZE).filter(|size| Size::named(size).is_none()) {
        let (size, name) = (quoted(size), &preset.name);
        outcome.warnings.push(format!("Sizing: {size} is not small, medium or large, so the preset is {name}."));
    }

    let (origins, workload) = (Origins::of(pod, &view.limits), workload(&pod.metadata));
    let newcomer = Newcomer::new(view, workload, pod, context.now, |container| {
        let history = view.figures.get(workload).and_then(|history| history.get(&container.name));
        // The index knows the autoscalers as they are now, whatever was true when the figures were published.
        let figures = Figures { autoscaled: false, cpu_request: None, ..history.copied().unwrap_or_default() };
        sizing::Container { manual: origins.manual(container), figures, ..sizing::Container::default() }
    });
    if let Some(why) = newcomer.hindrance() {
        outcome.warnings.push(format!("Sizing: the pod is left as it is, because it {why}."));
        return Ok(outcome);
    }
    // The API server itself refuses a request above its limit, and names the field.
    let Ok(sizes) = newcomer.size(&preset) else { return Ok(outcome) };

    let (mut sized, mut records) = (pod.clone(), BTreeMap::new());
    let lists = [("initContainers", &mut sized.spec.init_containers), ("containers", &mut sized.spec.containers)];
    let places = lists.into_iter().flat_map(|(list, all)| all.iter_mut().enumerate().map(move |each| (list, each)));
    for ((list, (index, container)), sizes) in places.zip(&sizes) {
        let mut record = sizes.record();
        for field @ Field(resource, side) in Field::ALL {
            let (fitted, now) = (sizes.steps[resource].fitted, written(container.resources.as_ref(), field));
            let wanted = match fitted {
                Some(_) if sizes.container.manual[resource][side].is_some() => continue,
                Some(fitted) => (fitted[side] != UNLIMITED).then(|| resource.quantity(fitted[side])),
                None => {
                    record.values.remove(&field.to_string());
                    // What fitted before another webhook added a container goes back to what it was.
                    if !now.is_some_and(|now| origins.is_ours(&container.name, field, now)) {
                        continue;
                    }
                    view.limits.defaults(field).next().map(|default| default.to_string())
                }
            };
            if !context.policy.audit && wanted.as_deref().and_then(|text| text.parse().ok()) != now {
                write(&mut outcome, ["spec", list, &index.to_string()], container, field, wanted);
            }
        }
        if sizes.container.manual.memory.limit.is_none() {
            outcome
                .warnings
                .extend(sizes.shortfall().map(|doubt| format!("Sizing: in {}, {doubt}.", quoted(&container.name))));
        }
        record.notes.extend(context.policy.audit.then(|| "audit mode, so nothing is applied".into()));
        records.insert(container.name.clone(), record);
    }
    for resource in Resource::ALL {
        let (key, obstacle) = (resource.key(), sizes.iter().find_map(|sizes| sizes.obstacle(resource)));
        let warning = |obstacle| format!("Sizing: {key} is left as it is, because no size fits the {obstacle}.");
        outcome.warnings.extend(obstacle.map(warning));
    }
    if records != origins.records {
        outcome.annotations.insert(annotation::SIZING.into(), json!(records).to_string().into());
    }
    outcome.pod = Some(sized);
    Ok(outcome)
}

/// Sets or removes one value, both in the patch and in our copy of the container.
fn write(outcome: &mut Outcome, place: [&str; 3], container: &mut Container, field: Field, value: Option<String>) {
    let Field(resource, side) = field;
    let path = [place[0], place[1], place[2], "resources", side.key(), resource.key()];
    let had_resources = container.resources.is_some();
    let resources = container.resources.get_or_insert_default();
    let amounts = if side == Side::Request { &mut resources.requests } else { &mut resources.limits };
    let existing = place.len() + usize::from(had_resources) + usize::from(amounts.is_some());
    match &value {
        Some(value) => outcome.set_with_parents(&path, existing, value.as_str()),
        None => outcome.remove(&path),
    }
    let amounts = amounts.get_or_insert_default();
    *(if resource == Resource::Cpu { &mut amounts.cpu } else { &mut amounts.memory }) = value.map(Quantity);
}
