//! The chart's `sizing` values. Their amounts are millicores and MiB.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Deserialize;

use crate::{Both, Field, Pair, Resource};

/// The language whose presets serve every language that has none.
pub const FALLBACK: &str = "fallback";
/// What stands for the language of a container that runs beside the application.
pub(crate) const SIDECAR: &str = "sidecar";

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    /// In how many minutes a container must have been measured in a cluster for its use there to count.
    pub min_history_minutes: u32,
    pub(crate) ratios: Both<Pair<f64>>,
    pub(crate) peak_ratio: f64,
    pub kill_ratio: f64,
    pub(crate) ranges: Both<Pair<Range>>,
    presets: BTreeMap<String, BySize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Range {
    pub(crate) min: u32,
    pub(crate) max: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct BySize {
    small: Both<Pair<u32>>,
    medium: Both<Pair<u32>>,
    large: Both<Pair<u32>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Size {
    #[default]
    Small,
    Medium,
    Large,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Preset {
    /// Such as `go/small`.
    pub name: String,
    size: Size,
    pub(crate) values: Both<Pair>,
}

#[derive(Debug, thiserror::Error)]
pub enum Invalid {
    #[error("the chart's sizing values cannot be read: {0}")]
    Unreadable(#[from] serde_json::Error),
    #[error("the chart's sizing.{0}")]
    Value(String),
}

impl Size {
    pub const ALL: [Self; 3] = [Self::Small, Self::Medium, Self::Large];

    pub fn key(self) -> &'static str {
        ["small", "medium", "large"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|size| size.key().eq_ignore_ascii_case(name))
    }
}

impl BySize {
    fn of(&self, size: Size) -> Both<Pair<u32>> {
        [self.small, self.medium, self.large][size as usize]
    }
}

impl Settings {
    pub fn languages(&self) -> impl Iterator<Item = &str> {
        self.presets.keys().map(String::as_str).filter(|language| *language != SIDECAR)
    }

    pub fn preset(&self, language: &str, size: Size) -> Preset {
        self.preset_of(self.languages().find(|known| known.eq_ignore_ascii_case(language)).unwrap_or(FALLBACK), size)
    }

    pub(crate) fn sidecar(&self, application: &Preset) -> Preset {
        self.preset_of(SIDECAR, application.size)
    }

    fn preset_of(&self, language: &str, size: Size) -> Preset {
        let numbers = self.presets.get(language).copied().unwrap_or_default().of(size);
        let values =
            Both::from_fn(|resource| Pair::from_fn(|side| u64::from(numbers[resource][side]) * resource.unit()));
        Preset { name: format!("{language}/{}", size.key()), size, values }
    }

    fn check(&self) -> Result<(), String> {
        let require = |holds: bool, fault: String| if holds { Ok(()) } else { Err(fault) };
        require(self.presets.contains_key(FALLBACK), format!("presets has no {FALLBACK}"))?;
        require(self.peak_ratio >= 1.0, "peakRatio is below 1".into())?;
        require(self.kill_ratio > 1.0, "killRatio is not above 1".into())?;
        for Field(resource, side) in Field::ALL {
            let Range { min, max } = self.ranges[resource][side];
            require(0 < min && min <= max, format!("ranges.{} has a min of 0, or above its max", resource.key()))?;
        }
        for resource in Resource::ALL {
            let (key, Pair { request, limit }) = (resource.key(), self.ratios[resource]);
            require(0.0 < request && request <= limit, format!("ratios.{key} has a request of 0, or above its limit"))?;
            for (language, size) in self.presets.keys().flat_map(|language| Size::ALL.map(|size| (language, size))) {
                let Pair { request, limit } = self.preset_of(language, size).values[resource];
                let fault = format!("presets.{language}.{}.{key} has a request above its limit", size.key());
                require(request <= limit, fault)?;
            }
        }
        Ok(())
    }
}

/// From JSON.
impl FromStr for Settings {
    type Err = Invalid;

    fn from_str(json: &str) -> Result<Self, Invalid> {
        let mut settings: Self = serde_json::from_str(json)?;
        // `helm upgrade --reuse-values` brings no new default.
        settings.presets.entry(SIDECAR.into()).or_insert_with(|| Self::default().presets[SIDECAR]);
        settings.check().map(|()| settings).map_err(Invalid::Value)
    }
}

/// The chart's defaults, for where there is no chart to ask. A test holds the two together.
impl Default for Settings {
    fn default() -> Self {
        let small = [
            ("go", [100, 1000], [64, 256]),
            ("php", [200, 1000], [256, 512]),
            ("python", [150, 1000], [192, 512]),
            ("javascript", [150, 1000], [192, 768]),
            ("kotlin", [250, 2000], [512, 1024]),
            ("swift", [100, 1000], [96, 384]),
            (FALLBACK, [150, 1000], [256, 1024]),
            (SIDECAR, [20, 500], [32, 256]),
        ];
        let presets = small.map(|(language, cpu, memory): (&str, [u32; 2], [u32; 2])| {
            let times = |factor: u32| {
                Both::from_fn(|resource| Pair::from_fn(|side| [cpu, memory][resource as usize][side as usize] * factor))
            };
            (language.to_owned(), BySize { small: times(1), medium: times(4), large: times(8) })
        });
        let range = |min, max| Range { min, max };
        Self {
            min_history_minutes: 360,
            ratios: Both::from_fn(|_| Pair { request: 2.0, limit: 10.0 }),
            peak_ratio: 1.15,
            kill_ratio: 1.25,
            ranges: Both {
                cpu: Pair { request: range(10, 4000), limit: range(500, 16000) },
                memory: Pair { request: range(32, 16384), limit: range(128, 32768) },
            },
            presets: presets.into(),
        }
    }
}
