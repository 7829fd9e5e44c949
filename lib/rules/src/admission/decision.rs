//! What admission answers.

use std::fmt;

use crds::policy::Service;
use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, PatchOperation, RemoveOperation};
use serde_json::{Map, Value};

use crate::pod::Pod;
use crate::tracker::{Ticket, Use};

#[derive(Debug, Default)]
pub struct Decision {
    pub patches: Vec<PatchOperation>,
    pub refusal: Option<Refusal>,
    /// Refusals that audit mode let through. The user sees them as warnings.
    pub audited: Vec<Refusal>,
    pub warnings: Vec<String>,
    /// What to record. A dry run and a refusal have none.
    pub effects: Vec<Effect>,
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    TicketUsed(Use),
    /// The account has brought this ticket for the first time. That must be stored before the write is answered.
    TicketPresented(Ticket),
    /// The write counts towards this limit of its account's.
    WriteMade {
        per_minute: u32,
    },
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
    /// The chain of cities.
    Releases,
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
            Self::Releases => "releases",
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

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.by {
            Refuser::Service(service) => write!(f, "{service}")?,
            Refuser::Policy => f.write_str("Policy")?,
            Refuser::Releases => f.write_str("Releases")?,
            Refuser::Decoder | Refuser::StaleReplica => f.write_str("Яnetes")?,
        }
        write!(f, ": {}. {}.", self.cause, self.fix)
    }
}

/// What one step wants done, before exemptions and audit mode have their say.
#[derive(Debug, Default)]
pub(crate) struct Outcome {
    pub(crate) patches: Vec<PatchOperation>,
    /// For the object's own metadata. The pipeline merges them, as the map itself may have to be created.
    pub(crate) annotations: Map<String, Value>,
    pub(crate) warnings: Vec<String>,
    pub(crate) effects: Vec<Effect>,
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
