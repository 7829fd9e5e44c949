//! The database as it will be once a batch is committed: a view, and the changes made so far.

use std::collections::{BTreeMap, HashMap};

use yapi_engine::{Batch, Event, Head, Lease, LeaseId, Object, Revision, View};

use super::quota::Allowance;
use crate::error::{Error, Result};

pub(crate) struct Draft<'a> {
    pub(super) view: &'a mut dyn View,
    /// The view's own head.
    pub(super) base: Head,
    pub(super) batch: Batch,
    pub(super) allowance: Allowance,
    /// Objects read from the view, for keys that have not changed since.
    stored: HashMap<Vec<u8>, Option<Object>>,
    /// Each changed key's latest place in the batch's events.
    changed: BTreeMap<Vec<u8>, usize>,
    leases: HashMap<LeaseId, Option<Lease>>,
    /// The index of the next event in the revision that is being written. At 0 that revision has not begun.
    index: u32,
    /// The bytes that the batch can still take.
    room: usize,
}

impl<'a> Draft<'a> {
    pub(super) fn new(view: &'a mut dyn View, base: Head, room: usize) -> Self {
        let (stored, changed, leases) = Default::default();
        Self {
            view,
            base,
            batch: Batch::new(base),
            allowance: Allowance::Anything,
            stored,
            changed,
            leases,
            index: 0,
            room,
        }
    }

    pub(super) fn revision(&self) -> Revision {
        self.batch.head.revision
    }

    pub(super) fn room(&self) -> usize {
        self.room
    }

    /// What changes from now on has a new revision.
    pub(super) fn next_request(&mut self) {
        self.index = 0;
    }

    /// Reads many keys at once, which saves a round trip for each.
    pub(super) fn fetch(&mut self, keys: &[&[u8]]) -> Result<()> {
        if !keys.is_empty() {
            let objects = self.view.get(keys)?;
            self.stored.extend(keys.iter().map(|key| key.to_vec()).zip(objects));
        }
        Ok(())
    }

    pub(super) fn get(&mut self, key: &[u8]) -> Result<Option<&Object>> {
        if let Some(place) = self.changed.get(key) {
            return Ok(Some(&self.batch.events[*place].object).filter(|object| !object.is_tombstone()));
        }
        if !self.stored.contains_key(key) {
            self.fetch(&[key])?;
        }
        Ok(self.stored.get(key).and_then(Option::as_ref))
    }

    /// The key's object, for a caller that is about to change it or needs it no more.
    pub(super) fn take(&mut self, key: &[u8]) -> Result<Option<Object>> {
        if self.changed.contains_key(key) {
            return Ok(self.get(key)?.cloned());
        }
        match self.stored.remove(key) {
            Some(object) => Ok(object),
            None => Ok(self.view.get(&[key])?.pop().flatten()),
        }
    }

    pub(super) fn put(&mut self, key: Vec<u8>, value: Vec<u8>, lease: LeaseId, previous: Option<Object>) -> Result<()> {
        let mod_revision = self.writing();
        let (create_revision, version) =
            previous.as_ref().map_or((mod_revision, 1), |previous| (previous.create_revision, previous.version + 1));
        self.record(Object { key, value, create_revision, mod_revision, version, lease }, previous)
    }

    pub(super) fn delete(&mut self, object: Object) -> Result<()> {
        self.record(Object::tombstone(object.key.clone(), self.writing()), Some(object))
    }

    fn writing(&self) -> Revision {
        self.revision() + Revision::from(self.index == 0)
    }

    fn record(&mut self, object: Object, previous: Option<Object>) -> Result<()> {
        let event = Event { index: self.index, object, previous };
        self.room = self.room.checked_sub(event.bytes_written()).ok_or(Error::TooLarge)?;
        self.index += 1;
        self.batch.head.revision = event.object.mod_revision;
        self.changed.insert(event.object.key.clone(), self.batch.events.len());
        self.batch.events.push(event);
        Ok(())
    }

    pub(super) fn lease(&mut self, id: LeaseId) -> Result<Option<Lease>> {
        if let Some(known) = self.leases.get(&id) {
            return Ok(*known);
        }
        let lease = self.view.lease(id)?;
        self.leases.insert(id, lease);
        Ok(lease)
    }

    /// Grants, renews or forgets a lease.
    pub(super) fn set_lease(&mut self, id: LeaseId, lease: Option<Lease>) {
        self.batch.granted.retain(|granted| granted.id != id);
        self.batch.revoked.retain(|revoked| *revoked != id);
        match lease {
            Some(lease) => self.batch.granted.push(lease),
            None => self.batch.revoked.push(id),
        }
        self.leases.insert(id, lease);
    }

    /// The keys that have the lease, in order.
    pub(super) fn leased(&mut self, id: LeaseId) -> Result<Vec<Vec<u8>>> {
        let mut keys = self.view.leased(id)?;
        keys.retain(|key| !self.changed.contains_key(key));
        let attached = self.changed.iter().filter(|(_, place)| self.batch.events[**place].object.lease == id);
        keys.extend(attached.map(|(key, _)| key.clone()));
        keys.sort();
        Ok(keys)
    }
}
