//! The four steps that choose a container's requests and limits. No I/O. Internal to the project.
//!
//! ```text
//! settings, figures, manual values -> Box -> Usage -> Range -> Manual -> fitted to LimitRanges and quotas -> Record
//! ```
//!
//! Admission, `ya size` and `ya deploy` all call `size`. CPU is in millicores and memory in bytes.

mod amounts;
mod bounds;
mod figures;
mod fit;
mod record;
mod settings;
mod steps;

pub use amounts::{Both, Field, Given, MIB, Pair, Resource, Side, UNLIMITED};
pub use bounds::{Bound, Bounds};
pub use figures::{Figures, Sample, Workloads};
pub use record::{Record, Trail};
pub use settings::{FALLBACK, Invalid, Preset, Settings, Size};
pub use steps::{Conflict, Container, Role, Sizes, Steps, size};

#[cfg(test)]
mod tests;
