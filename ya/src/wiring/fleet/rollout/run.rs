//! One run of a command over the clusters of a rollout: it reaches them, holds their locks, and reports.

use std::cell::RefCell;

use futures::future::join_all;
use futures::{StreamExt, stream};
use rules::services::tracker::Ticket;

use super::report::{Halt, Progress, Standing, Stop};
use super::site::Site;
use crate::connection::Connection;
use crate::fleet::Member;
use crate::interruptions::Interruptions;
use crate::passport::random_text;
use crate::{Error, Result};

pub(super) struct Place {
    pub(super) member: Member,
    /// Absent if it could not be reached.
    pub(super) site: Option<Site>,
    stops: RefCell<Vec<Stop>>,
}

impl Place {
    /// Keeps a failure for the report.
    pub(super) fn note<T>(&self, result: Result<T, Stop>) -> Option<T> {
        let keep = |stop: Stop| {
            self.site.iter().for_each(|site| site.say(&stop.cause));
            self.stops.borrow_mut().push(stop);
        };
        result.map_err(keep).ok()
    }

    pub(super) fn halt(&self) -> Option<Halt> {
        self.stops.borrow().iter().map(|stop| stop.halt).min()
    }
}

pub(super) struct Run {
    ticket: Ticket,
    namespace: String,
    /// In the order of their stages.
    pub(super) places: Vec<Place>,
}

/// Contexts' own namespaces differ between machines, and the records must be found from any.
pub(super) fn namespace(connection: &Connection) -> Result<String> {
    connection.namespace.clone().ok_or_else(|| Error::input("name the namespace with -n"))
}

impl Run {
    pub(super) async fn reach(members: Vec<Member>, connection: &Connection, ticket: &Ticket) -> Result<Self> {
        let reach = async |member: Member| {
            let site = Site::reach(connection.to(&member.context), ticket).await;
            Place { member, stops: RefCell::new(site.as_ref().err().cloned().into_iter().collect()), site: site.ok() }
        };
        let (namespace, places) = (namespace(connection)?, join_all(members.into_iter().map(reach)).await);
        Ok(Self { ticket: ticket.clone(), namespace, places })
    }

    pub(super) fn halt(&self) -> Option<Halt> {
        self.places.iter().filter_map(Place::halt).min()
    }

    pub(super) fn sites(&self) -> impl DoubleEndedIterator<Item = (&Place, &Site)> {
        self.places.iter().filter_map(|place| Some((place, place.site.as_ref()?)))
    }

    /// Of two runs that start together, the one that gets the first cluster's lock gets them all.
    pub(super) async fn lock(&self) -> Result<()> {
        let run = &format!("run {}", &random_text()?[..8]);
        let take = async |(place, site): (&Place, &Site)| place.note(site.take(run).await);
        let mut sites = self.sites();
        if join_all(sites.next().map(take)).await != [None] || self.halt() != Some(Halt::Locked) {
            join_all(sites.map(take)).await;
        }
        Ok(())
    }

    /// Undoes what the rollout that began then has changed, from the last stage to the first. It goes on past a
    /// cluster where it cannot.
    pub(super) async fn roll_back(&self, began: jiff::Timestamp, at_once: usize) {
        for wave in self.places.chunk_by(|one, other| one.member.stage() == other.member.stage()).rev() {
            let each = async |place: &Place| {
                let Some(site) = place.site.as_ref().filter(|site| site.lock.is_ours()) else { return };
                let record = site.lock.record();
                if record.began == began && record.has_changed_something() {
                    place.note(
                        site.roll_back()
                            .await
                            .map_err(|stop| stop.halt.because(format!("Not rolled back: {}", stop.cause))),
                    );
                }
            };
            stream::iter(wave).for_each_concurrent(at_once, &each).await;
        }
    }

    /// Does the work until it ends or we are told to stop, and gives the locks back.
    pub(super) async fn conduct(&self, work: impl Future<Output = Result<()>>, dry_run: bool) -> Result<Progress> {
        let mut interruptions = Interruptions::listen()?;
        let renewals = async {
            join_all(self.sites().map(|(_, site)| site.lock.renew())).await;
            std::future::pending().await
        };
        let ended = tokio::select! {
            done = work => Some(done),
            () = renewals => None,
            _ = interruptions.next() => None,
        };
        join_all(self.sites().map(|(_, site)| site.lock.release())).await;
        let stopped = self.halt().or(ended.transpose()?.map_or(Some(Halt::Interrupted), |()| None));
        let standing = |place: &Place| {
            let causes = Vec::from_iter(place.stops.borrow().iter().map(|stop| stop.cause.clone()));
            Standing {
                context: place.member.context.clone(),
                stage: place.member.stage().map(str::to_owned),
                phase: place.site.as_ref().map(|site| site.lock.record().phase),
                stopped: place.halt(),
                notes: causes.into_iter().chain(place.site.iter().flat_map(|site| site.notes.take())).collect(),
            }
        };
        let (ticket, namespace) = (self.ticket.to_string(), self.namespace.clone());
        Ok(Progress { ticket, namespace, stopped, clusters: self.places.iter().map(standing).collect(), dry_run })
    }
}
