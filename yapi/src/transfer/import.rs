//! `yapi import`.

use std::collections::BTreeSet;

use yapi_engine::{Engine, Lease};

use super::etcd::{Etcd, Source};
use super::load::{Bump, Loader};
use super::{Error, Result, Summary};

#[derive(Debug, clap::Args)]
pub struct Import {
    #[command(flatten)]
    source: Source,
    /// Finish even if etcd is written to meanwhile. Those writes are not copied
    #[arg(long)]
    allow_writes: bool,
    #[command(flatten)]
    bump: Bump,
}

impl Import {
    pub fn run(&self, engine: &dyn Engine) -> Result<Summary> {
        let mut etcd = Etcd::connect(&self.source)?;
        let (revision, objects) = etcd.survey()?;
        let mut loader = Loader::start(engine, "Imported", objects)?;

        let mut ids = BTreeSet::new();
        let mut rest = Some(vec![0]);
        while let Some(start) = rest {
            let page = etcd.page(&start, revision)?;
            rest = page.rows.last().filter(|_| page.more).map(|last| [&last.key[..], &[0]].concat());
            // `compact_rev_key` is copied like any other: the API server's compactor compares its version, and crashes
            // if a key that it has seen is missing.
            for object in page.rows {
                ids.insert(object.lease);
                loader.object(object)?;
            }
        }

        let (latest, _) = etcd.survey()?;
        ids.extend(etcd.leases()?);
        ids.remove(&0);
        let mut ended = BTreeSet::new();
        for id in ids {
            // The keys of a lease that has ended since are copied, and expire as soon as they are served.
            let lease = etcd.lease(id)?.unwrap_or_else(|| {
                ended.insert(id);
                Lease { id, ttl: 1, expires: 0 }
            });
            loader.lease(lease)?;
        }
        if latest > revision && !self.allow_writes && !etcd.only_expired(revision, latest, &ended)? {
            return Err(Error::Written(revision, latest));
        }
        loader.finish(self.bump.raise(latest)?)
    }
}
