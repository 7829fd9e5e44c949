//! What admission answers.

use std::any::Any;
use std::fmt;

use crds::policy::Service;
use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, PatchOperation, RemoveOperation};
use serde_json::{Map, Value};

use crate::pod::Pod;

#[derive(Debug, Default)]
pub struct Decision {
    pub patches: Vec<PatchOperation>,
    pub refusal: Option<Refusal>,
    /// Refusals that audit mode let through. The user sees them as warnings.
    pub audited: Vec<Refusal>,
    /// What the real write would meet, where a dry run was let through. The user sees it as a warning.
    pub foreseen: Option<Refusal>,
    pub warnings: Vec<String>,
    pub effects: Effects,
}

/// What is to be recorded or counted. Each service has types of its own for them.
#[derive(Debug, Default)]
pub struct Effects(Vec<Box<dyn Any + Send + Sync>>);

/// The effect of a refusal, or of one that audit mode let through.
#[derive(Debug)]
pub struct Refused {
    pub refusal: Refusal,
    pub only_audited: bool,
}

impl Effects {
    pub fn of<E: Any>(&self) -> impl Iterator<Item = &E> {
        self.0.iter().filter_map(|effect| effect.downcast_ref())
    }

    pub(crate) fn of_mut<E: Any>(&mut self) -> impl Iterator<Item = &mut E> {
        self.0.iter_mut().filter_map(|effect| effect.downcast_mut())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn push(&mut self, effect: impl Any + Send + Sync) {
        self.0.push(Box::new(effect));
    }

    pub(super) fn append(&mut self, others: Self) {
        self.0.extend(others.0);
    }
}

/// Every refusal names who refuses, why, and the command that fixes it.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub by: Refuser,
    pub cause: String,
    pub fix: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refuser {
    Service(Service),
    /// The rules for policies themselves.
    Policy,
    /// The rules of a kind that no policy governs.
    Kind {
        key: &'static str,
        title: &'static str,
    },
    /// The object is not what its kind says.
    Decoder,
    /// A replica that has lost the API server.
    StaleReplica,
}

impl Refuser {
    pub fn key(self) -> &'static str {
        match self {
            Self::Service(service) => service.key(),
            Self::Policy => "policy",
            Self::Kind { key, .. } => key,
            Self::Decoder => "decoder",
            Self::StaleReplica => "stale",
        }
    }
}

impl Refusal {
    pub(crate) fn new(service: Service, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { by: Refuser::Service(service), cause: cause.into(), fix: fix.into() }
    }

    pub(crate) fn unreadable(error: impl fmt::Display) -> Self {
        let cause = format!("the object cannot be read: {}", crate::text::line(&error.to_string(), 200));
        Self { by: Refuser::Decoder, cause, fix: "Correct it, and try it with `ya check -f FILE --policy FILE`".into() }
    }
}

impl fmt::Display for Refuser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Service(service) => write!(f, "{service}"),
            Self::Policy => f.write_str("Policy"),
            Self::Kind { title, .. } => f.write_str(title),
            Self::Decoder | Self::StaleReplica => f.write_str("Яnetes"),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}. {}.", self.by, self.cause, self.fix)
    }
}

/// What one step wants done, before exemptions and audit mode have their say.
#[derive(Debug, Default)]
pub(crate) struct Outcome {
    pub(crate) patches: Vec<PatchOperation>,
    /// For the object's own metadata. The pipeline merges them, as the map itself may have to be created.
    pub(crate) annotations: Map<String, Value>,
    pub(crate) warnings: Vec<String>,
    pub(crate) effects: Effects,
    /// The new pod after the patches, where a later step must go by that.
    pub(crate) pod: Option<Pod>,
}

impl Outcome {
    pub(crate) fn changes_object(&self) -> bool {
        !self.patches.is_empty() || !self.annotations.is_empty()
    }

    pub(crate) fn touches(&self, pointer: &str) -> bool {
        self.patches.iter().any(|patch| patch.path().as_str() == pointer)
    }

    /// Sets a field, whether or not it is there. Its parent must be.
    pub(crate) fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        let path = PointerBuf::from_tokens(path.iter().copied());
        self.patches.push(PatchOperation::Add(AddOperation { path, value: value.into() }));
    }

    pub(crate) fn remove(&mut self, path: &[&str]) {
        self.patches
            .push(PatchOperation::Remove(RemoveOperation { path: PointerBuf::from_tokens(path.iter().copied()) }));
    }

    /// Sets a field of which only the first `existing` steps of the path are there.
    pub(crate) fn set_with_parents(&mut self, path: &[&str], existing: usize, value: impl Into<Value>) {
        let (added, nested) = path.split_at(existing + 1);
        let wrap = |value: Value, key: &&str| Value::Object(Map::from_iter([((*key).to_owned(), value)]));
        self.set(added, nested.iter().rev().fold(value.into(), wrap));
    }
}
