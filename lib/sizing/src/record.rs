//! The steps as users see them: in a pod's annotation, and in what `ya size` prints.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::settings::SIDECAR;
use crate::{Field, Resource, Sizes, UNLIMITED};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub preset: String,
    /// By field, such as `requests.cpu`.
    pub values: BTreeMap<String, Trail>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// One value after each step, as Kubernetes quantities, or `none` for no limit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trail {
    #[serde(rename = "box")]
    pub preset: String,
    pub usage: String,
    pub range: String,
    /// Absent where the developer set none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manual: Option<String>,
    pub result: String,
}

impl Record {
    pub fn is_sidecar(&self) -> bool {
        self.preset.split('/').next() == Some(SIDECAR)
    }
}

impl Sizes {
    pub fn record(&self) -> Record {
        let trail = |field @ Field(resource, side): Field| {
            let steps = &self.steps[resource];
            let quantity = |amount| if amount == UNLIMITED { "none".into() } else { resource.quantity(amount) };
            let trail = Trail {
                preset: quantity(steps.preset[side]),
                usage: quantity(steps.usage[side]),
                range: quantity(steps.range[side]),
                manual: self.container.manual[resource][side].map(quantity),
                result: quantity(steps.result()[side]),
            };
            (field.to_string(), trail)
        };
        Record { preset: self.preset.clone(), values: Field::ALL.map(trail).into(), notes: self.notes() }
    }

    fn notes(&self) -> Vec<String> {
        let (figures, memory) = (&self.container.figures, &self.steps.memory);
        let mut notes = Vec::new();
        if figures.typical.is_none() {
            notes.push("too little history, so Usage keeps the Box values".to_owned());
        }
        if figures.autoscaled {
            notes.push("an autoscaler scales on CPU utilisation, so the CPU request stays".to_owned());
        }
        if memory.usage.limit == memory.needed && memory.result().limit >= memory.needed {
            notes.push(format!("Usage raised the memory limit to the {}", self.need()));
        }
        for resource in Resource::ALL {
            let (key, steps) = (resource.key(), &self.steps[resource]);
            let is_automatic = self.container.manual[resource].limit.is_none();
            if is_automatic && steps.proven > steps.preset.limit && steps.result().limit == steps.proven {
                notes.push(format!(
                    "nothing shows that it can do with less {key} than it has run with, so that limit stays"
                ));
            }
            if steps.result() != steps.manual {
                let cause = if steps.is_rationed { "a quota" } else { "a LimitRange" };
                notes.push(format!("{cause} moved the {key} values"));
            }
        }
        notes.extend(self.doubts());
        notes
    }

    /// Why a pod of this size may fail.
    pub fn doubts(&self) -> Vec<String> {
        let unfit = |resource: Resource| {
            Some(format!("the {} values do not fit the {}", resource.key(), self.obstacle(resource)?))
        };
        Resource::ALL.into_iter().filter_map(unfit).chain(self.shortfall()).collect()
    }

    /// What no size fits, if none does.
    pub fn obstacle(&self, resource: Resource) -> Option<&'static str> {
        let steps = &self.steps[resource];
        steps.fitted.is_none().then_some(if steps.is_rationed { "quota" } else { "LimitRange" })
    }

    pub fn shortfall(&self) -> Option<String> {
        let is_short = self.steps.memory.result().limit < self.steps.memory.needed;
        is_short.then(|| format!("the memory limit is below the {}", self.need()))
    }

    fn need(&self) -> String {
        let kill = if self.container.figures.killed_at.is_some() { " and its kill for memory" } else { "" };
        format!("{} needed for its peak{kill}", Resource::Memory.quantity(self.steps.memory.needed))
    }
}
