//! What sizing does to a new pod. It never refuses one.

use std::collections::BTreeMap;

use crds::names::{annotation, label};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use serde_json::json;
use sizing::{Field, Given, Record, Resource, Side, Size};

use super::{Limits, containers, given, preset, workload, written};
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

/// Tells an author's values from those that admission has put into the pod already.
struct Origins<'a> {
    limit_ranger: &'a str,
    limits: &'a Limits,
    /// From an earlier call for this pod, or for the pod that it is a copy of.
    records: BTreeMap<String, Record>,
}

impl<'a> Origins<'a> {
    fn of(pod: &'a Pod, limits: &'a Limits) -> Self {
        let within = |key, limit| pod.metadata.annotation(key).filter(|text| text.len() <= limit);
        let records = within(annotation::SIZING, MAX_RECORD_BYTES).and_then(|json| serde_json::from_str(json).ok());
        let limit_ranger = within(LIMIT_RANGER, MAX_LIMIT_RANGER_BYTES).unwrap_or_default();
        Self { limit_ranger, limits, records: records.unwrap_or_default() }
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
            written(container, field)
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

    let (origins, history) = (Origins::of(pod, &view.limits), view.figures.get(workload(&pod.metadata)));
    let input = containers(pod).map(|(container, role)| sizing::Container {
        role,
        manual: origins.manual(container),
        figures: history.and_then(|history| history.get(&container.name)).copied().unwrap_or_default(),
    });
    // The API server itself refuses a request above its limit, and names the field.
    let Ok(sizes) = sizing::size(settings, &preset, &view.limits.bounds, &input.collect::<Vec<_>>()) else {
        return Ok(outcome);
    };

    let (mut sized, mut records) = (pod.clone(), BTreeMap::new());
    let lists = [("initContainers", &mut sized.spec.init_containers), ("containers", &mut sized.spec.containers)];
    let places = lists.into_iter().flat_map(|(list, all)| all.iter_mut().enumerate().map(move |each| (list, each)));
    for ((list, (index, container)), sizes) in places.zip(&sizes) {
        let mut record = sizes.record();
        for field @ Field(resource, side) in Field::ALL {
            let (fitted, now) = (sizes.steps[resource].fitted, written(container, field));
            let wanted = match fitted {
                Some(_) if sizes.container.manual[resource][side].is_some() => continue,
                Some(fitted) => Some(resource.quantity(fitted[side])),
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
    let unfit = |resource: &Resource| sizes.iter().any(|sizes| sizes.steps[*resource].fitted.is_none());
    for key in Resource::ALL.into_iter().filter(unfit).map(Resource::key) {
        outcome.warnings.push(format!("Sizing: {key} is left as it is, because no size fits the LimitRange."));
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
