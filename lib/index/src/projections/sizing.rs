//! What sizing goes by: the meter's figures, and LimitRanges.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use crds::names::{FIGURES_KEY, FIGURES_PREFIX, label};
use k8s_openapi::api::core;
use kube::api::ApiResource;
use kube::runtime::watcher::Config;
use rules::services::sizing::Limits;
use serde::Deserialize;

use super::Metadata;
use crate::state::State;
use crate::watch::{Key, Projection};
use crate::{Change, Index, Kind};

/// A ConfigMap in our own namespace.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Figures {
    metadata: Metadata,
    #[serde(default)]
    data: BTreeMap<String, String>,
}

impl Projection for Figures {
    const KIND: Kind = Kind::Figures;

    fn resource() -> ApiResource {
        ApiResource::erase::<core::v1::ConfigMap>(&())
    }

    fn narrow(config: Config) -> Config {
        config.labels(label::FIGURES)
    }

    fn identity(&self) -> (&str, &str, &str) {
        ("", &self.metadata.name, &self.metadata.resource_version)
    }

    fn store(index: &Index, (_, name): &Key, object: Option<Self>) {
        let Some(namespace) = name.strip_prefix(FIGURES_PREFIX) else { return };
        let Some(Self { data, .. }) = object else { return drop(index.state.write().figures.remove(namespace)) };
        match serde_json::from_str(data.get(FIGURES_KEY).map_or("", String::as_str)) {
            Ok(figures) => drop(index.state.write().figures.insert(namespace.into(), Arc::new(figures))),
            Err(error) => tracing::warn!(namespace, %error, "the meter's figures cannot be read; the last ones stay"),
        }
        index.announce(|| Change::Sizes(namespace.into()));
    }

    fn keys(state: &State) -> HashSet<Key> {
        state.figures.keys().map(|namespace| (String::new(), format!("{FIGURES_PREFIX}{namespace}"))).collect()
    }
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct LimitRange {
    metadata: Metadata,
    #[serde(default)]
    spec: rules::services::sizing::LimitRange,
}

impl Projection for LimitRange {
    const KIND: Kind = Kind::LimitRanges;

    fn resource() -> ApiResource {
        ApiResource::erase::<core::v1::LimitRange>(&())
    }

    fn identity(&self) -> (&str, &str, &str) {
        self.metadata.identity()
    }

    fn store(index: &Index, (namespace, name): &Key, object: Option<Self>) {
        let mut state = index.state.write();
        state.namespaces.get(namespace).into_iter().for_each(|stored| index.announce_namespace(namespace, stored));
        let all = &mut state.limit_ranges;
        let mut stored = all.remove(namespace).unwrap_or_default();
        stored.each.remove(name);
        stored.each.extend(object.map(|object| (name.clone(), Limits::of(name, &object.spec))));
        stored.together = Arc::new(stored.each.values().fold(Limits::default(), Limits::and));
        if !stored.each.is_empty() {
            all.insert(namespace.clone(), stored);
        }
    }

    fn keys(state: &State) -> HashSet<Key> {
        let all = state.limit_ranges.iter();
        all.flat_map(|(namespace, stored)| stored.each.keys().map(|name| (namespace.clone(), name.clone()))).collect()
    }
}
