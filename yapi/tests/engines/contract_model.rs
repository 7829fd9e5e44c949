//! A database in memory, which makes batches and says what an engine must hold after them.

use std::collections::BTreeMap;

use yapi_engine::{Batch, Detail, Engine, Event, Head, Lease, LeaseId, Limit, Object, Page, Position, Span, View};

use super::Database;

pub(crate) const PLENTY: Limit = Limit { rows: 100_000, bytes: 1 << 30 };
pub(crate) const START: Position = Position { revision: 0, index: 0 };

#[derive(Clone)]
pub(crate) struct Model {
    pub(crate) objects: BTreeMap<Vec<u8>, Object>,
    pub(crate) events: Vec<Event>,
    leases: BTreeMap<LeaseId, Lease>,
    /// What has changed since the last commit.
    pub(crate) batch: Batch,
}

impl Model {
    pub(crate) fn new() -> Self {
        Self { objects: BTreeMap::new(), events: Vec::new(), leases: BTreeMap::new(), batch: Batch::new(Head::NEW) }
    }

    /// Starts the next revision.
    pub(crate) fn step(&mut self) -> &mut Self {
        self.batch.head.revision += 1;
        self
    }

    pub(crate) fn put(&mut self, key: &[u8], value: &[u8], lease: LeaseId) -> &mut Self {
        let mod_revision = self.batch.head.revision;
        let old = self.objects.get(key);
        let (create_revision, version) = old.map_or((mod_revision, 1), |old| (old.create_revision, old.version + 1));
        let object = Object { key: key.into(), value: value.into(), create_revision, mod_revision, version, lease };
        let previous = self.objects.insert(key.into(), object.clone());
        self.log(object, previous)
    }

    pub(crate) fn delete(&mut self, key: &[u8]) -> &mut Self {
        let previous = self.objects.remove(key).unwrap();
        self.log(Object::tombstone(key.into(), self.batch.head.revision), Some(previous))
    }

    fn log(&mut self, object: Object, previous: Option<Object>) -> &mut Self {
        let last = self.events.last().filter(|last| last.object.mod_revision == object.mod_revision);
        let event = Event { index: last.map_or(0, |last| last.index + 1), object, previous };
        self.events.push(event.clone());
        self.batch.events.push(event);
        self
    }

    pub(crate) fn load(&mut self, object: Object) -> &mut Self {
        self.objects.insert(object.key.clone(), object.clone());
        self.batch.loaded.push(object);
        self
    }

    pub(crate) fn grant(&mut self, id: LeaseId, ttl: i64, expires: i64) -> &mut Self {
        self.leases.insert(id, Lease { id, ttl, expires });
        self.batch.granted.push(Lease { id, ttl, expires });
        self
    }

    pub(crate) fn revoke(&mut self, id: LeaseId) -> &mut Self {
        self.leases.remove(&id);
        self.batch.revoked.push(id);
        for key in self.leased(id) {
            self.delete(&key);
        }
        self
    }

    fn leased(&self, id: LeaseId) -> Vec<Vec<u8>> {
        self.objects.values().filter(|object| object.lease == id).map(|object| object.key.clone()).collect()
    }

    pub(crate) fn take(&mut self) -> Batch {
        let next = Batch::new(self.batch.head);
        std::mem::replace(&mut self.batch, next)
    }

    pub(crate) fn commit(&mut self, engine: &dyn Engine) {
        let mut transaction = engine.write().unwrap();
        transaction.head().unwrap();
        transaction.commit(&self.take()).unwrap();
    }

    pub(crate) fn prune(&mut self, engine: &dyn Engine, below: i64, most: usize) {
        let due = self.events.iter().take_while(|event| event.object.mod_revision < below).count();
        let pruned = engine.prune(below, most).unwrap();
        assert!(pruned <= due.min(most) && (pruned > 0) == (due.min(most) > 0), "pruned {pruned} of {due}");
        self.events.drain(..pruned);
    }

    /// Compares everything that can be read.
    pub(crate) fn check(&self, view: &mut dyn View) {
        assert_eq!(view.head().unwrap(), self.batch.head);
        self.check_span(view, &Span::ALL, START, PLENTY);

        let mut keys: Vec<&[u8]> = self.objects.keys().rev().map(Vec::as_slice).collect();
        keys.extend(self.events.iter().take(20).map(|event| event.object.key.as_slice()));
        keys.push(b"never written");
        let objects: Vec<_> = keys.iter().map(|key| self.objects.get(*key).cloned()).collect();
        assert_eq!(view.get(&keys).unwrap(), objects);

        let changes = self.events.iter().rev().filter_map(|event| Some((event.position(), event.previous.clone()?)));
        let (positions, previous): (Vec<_>, Vec<_>) = changes.unzip();
        assert_eq!(view.previous(&positions).unwrap(), previous);

        assert_eq!(view.leases(i64::MAX).unwrap(), self.leases.values().copied().collect::<Vec<_>>());
        for lease in self.leases.values().take(5) {
            assert_eq!(view.lease(lease.id).unwrap(), Some(*lease));
            assert_eq!(view.leased(lease.id).unwrap(), self.leased(lease.id));
            let due: Vec<_> = self.leases.values().copied().filter(|other| other.expires <= lease.expires).collect();
            assert_eq!(view.leases(lease.expires).unwrap(), due);
        }
    }

    pub(crate) fn check_span(&self, view: &mut dyn View, span: &Span, from: Position, limit: Limit) {
        let mut objects: Vec<_> = self.objects.values().filter(|object| span.contains(&object.key)).cloned().collect();
        let wanted = |event: &&Event| event.position() >= from && span.contains(&event.object.key);
        let mut events: Vec<_> = self.events.iter().filter(wanted).cloned().collect();
        assert_eq!(view.count(span).unwrap(), objects.len() as u64, "{span:?}");
        for detail in [Detail::Whole, Detail::NoValue] {
            let scanned = pages(limit, Object::bytes, |last| {
                view.scan(&last.map_or(span.clone(), |last| span.after(&last.key)), detail, limit).unwrap()
            });
            assert_eq!(scanned, objects, "{span:?} {detail:?} {limit:?}");
            let followed = pages(limit, Event::bytes, |last| {
                view.events(last.map_or(from, |last| last.position().next()), span, detail, limit).unwrap()
            });
            assert_eq!(followed, events, "{from:?} {span:?} {detail:?} {limit:?}");

            let logged = events.iter_mut().flat_map(|event| event.previous.iter_mut().chain([&mut event.object]));
            objects.iter_mut().chain(logged).for_each(|object| object.value.clear());
        }
    }
}

/// Reads to the end, holding each page to the limit. A page may be short.
fn pages<T>(limit: Limit, bytes: fn(&T) -> usize, mut next: impl FnMut(Option<&T>) -> Page<T>) -> Vec<T> {
    let mut all = Vec::new();
    loop {
        let Page { rows, more } = next(all.last());
        assert!(rows.len() <= limit.rows, "{} rows for {limit:?}", rows.len());
        assert!(rows.iter().rev().skip(1).map(bytes).sum::<usize>() <= limit.bytes, "too many bytes for {limit:?}");
        assert!(!(more && rows.is_empty()), "an empty page promises more");
        all.extend(rows);
        if !more {
            return all;
        }
    }
}

pub(crate) fn random_histories_agree_with_the_model(database: &dyn Database) {
    let engines = [database.open(), database.open()];
    let mut random = fastrand::Rng::with_seed(6);
    let key = |random: &mut fastrand::Rng| -> Vec<u8> {
        (0..random.usize(1..=3)).map(|_| [0, b'a', 0xff][random.usize(..3)]).collect()
    };
    let mut model = Model::new();
    for round in 0..60 {
        let lease = random.choice([-2, -1, 1, 2]).unwrap();
        match random.u8(..5) {
            0 => model.step().revoke(lease),
            1 | 2 => model.grant(lease, round, random.i64(0..100)),
            _ => &mut model,
        };
        for _ in 0..random.usize(..4) {
            model.step();
            for _ in 0..random.usize(1..4) {
                let key = key(&mut random);
                let lease = random.choice(model.leases.keys()).copied().filter(|_| random.bool()).unwrap_or(0);
                if model.objects.contains_key(&key) && random.u8(..3) == 0 {
                    model.delete(&key);
                } else {
                    model.put(&key, &vec![random.u8(..); random.usize(..200)], lease);
                }
            }
        }
        if random.u8(..6) == 0 {
            model.batch.head.compacted = model.batch.head.revision - random.i64(0..4);
        }
        model.commit(&*engines[random.usize(..2)]);
        model.prune(&*engines[random.usize(..2)], model.batch.head.compacted, random.usize(1..20));

        let mut view = engines[random.usize(..2)].read().unwrap();
        let span = Span { start: key(&mut random), end: random.bool().then(|| key(&mut random)) };
        let from = Position { revision: random.i64(0..model.batch.head.revision + 2), index: random.u32(..3) };
        let limit = Limit { rows: random.usize(1..20), bytes: random.usize(100..4000) };
        model.check_span(&mut *view, &span, from, limit);
        if round % 5 == 4 {
            model.check(&mut *view);
        }
    }
}
