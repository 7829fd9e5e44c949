//! One cluster's part of a rollout. Each step can be taken again, and none is once the record has it.

use std::cell::RefCell;
use std::time::Duration;

use crds::policy::Service;
use rules::services::tracker::Ticket;

use super::cargo::Cargo;
use super::gate::Gate;
use super::lock::Lock;
use super::record::{Phase, Undo};
use super::report::{Halt, Stop};
use super::workload::{self, Demand};
use super::{objects, release};
use crate::cluster::Cluster;
use crate::connection::Connection;
use crate::manifest::Manifest;
use crate::services::tracker::applier::Applier;
use crate::services::tracker::apply::{Apply, Locator};
use crate::wiring::fleet::chart;
use crate::{Error, Result, contexts, output, rollout};

pub(super) struct Site {
    connection: Connection,
    cluster: Cluster,
    ticket: Ticket,
    pub(super) lock: Lock,
    /// For the report.
    pub(super) notes: RefCell<Vec<String>>,
    said: RefCell<String>,
}

/// How a wave goes about it.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub(super) demand: Demand,
    /// Whether a change that could not be undone is refused.
    pub(super) needs_undo: bool,
}

/// Whether the refusal is one that time or an approver ends.
fn is_hold(error: &Error) -> bool {
    let (message, holders) = (error.to_string(), [Service::Tracker, Service::Museum, Service::Budget]);
    holders
        .iter()
        .any(|service| message.starts_with(&format!("{service}: ")) || message.contains(&format!(": {service}: ")))
}

fn is_passing(error: &Error) -> bool {
    match error.status() {
        Some(status) => matches!(status.code, 401 | 408 | 429 | 500..),
        None => {
            matches!(error, Error::Cluster(_) | Error::Unanswered(_))
                || error.to_string().contains("Яnetes does not answer")
        }
    }
}

impl Site {
    pub(super) async fn reach(connection: Connection, ticket: &Ticket) -> Result<Self, Stop> {
        let reach = async {
            let cluster = connection.open_aside().await?;
            cluster.require_namespace().await?;
            Ok::<_, Error>((Lock::look(&cluster, ticket).await?, cluster))
        };
        let late = || format!("it did not answer within {}", rules::duration::format(contexts::PATIENCE));
        let reached =
            tokio::time::timeout(contexts::PATIENCE, reach).await.map_err(|_| Halt::Unreachable.because(late()))?;
        let (lock, cluster) = reached
            .map_err(|error| if is_passing(&error) { Halt::Unreachable } else { Halt::Refused }.because(error))?;
        let (notes, said) = Default::default();
        Ok(Self { connection, cluster, ticket: ticket.clone(), lock, notes, said })
    }

    pub(super) fn say(&self, text: &str) {
        if self.said.replace(text.into()) != text {
            output::say(&format!("{}: {}", self.cluster.context, rules::text::line(text, 1000)));
        }
    }

    /// Tells an error that is the change's own, and so gets `otherwise`, from one that is not.
    async fn judge<T>(&self, otherwise: Halt, work: impl Future<Output = Result<T>>) -> Result<T, Stop> {
        let error = match work.await {
            Ok(done) => return Ok(done),
            Err(error) if is_hold(&error) => return Err(Halt::Held.because(error)),
            Err(error) => error,
        };
        let answer = tokio::time::timeout(contexts::PATIENCE, self.cluster.client.apiserver_version());
        let is_there = !is_passing(&error) && matches!(answer.await, Ok(Ok(_)));
        Err(if is_there { otherwise } else { Halt::Unreachable }.because(error))
    }

    pub(super) async fn take(&self, run: &str) -> Result<(), Stop> {
        match self.judge(Halt::Refused, self.lock.take(run, |text| self.say(text))).await? {
            Some(other) => Err(Halt::Locked.because(format!("{other} is running this rollout."))),
            None => Ok(()),
        }
    }

    fn patience(&self) -> Duration {
        rollout::patience(&self.connection)
    }

    /// Tries all that is still to be written as a dry run, and returns the manifests if that is all of them.
    pub(super) async fn rehearse(&self, cargo: &Cargo, terms: Terms) -> Result<Vec<Manifest>, Stop> {
        let (record, cluster) = (self.lock.record(), &self.cluster);
        let dry_run = Apply::with(Some(self.ticket.clone()), true);
        let work = async {
            let manifests = match (record.phase, cargo) {
                (Phase::RollingBack | Phase::RolledBack, _) => {
                    return Err(Error::input("this same change was rolled back. Pass --retry to try it again."));
                }
                (Phase::Pending | Phase::Applying, Cargo::Objects(all)) => {
                    all.iter().skip(record.written).cloned().collect()
                }
                (Phase::Pending, Cargo::Release(release, _)) => release.rehearse(&[]).await?,
                _ => return Ok(Vec::new()),
            };
            if terms.demand == Demand::Hiring && manifests.iter().all(|one| one.kind() != "NamespacePolicy") {
                for one in workload::all(cluster, &manifests) {
                    one.lacks_hiring(cluster).await?.map_or(Ok(()), |cause| Err(Error::Input(cause)))?;
                }
            }
            if matches!(cargo, Cargo::Objects(_)) {
                dry_run.write_all(cluster, &manifests).await?;
                if terms.needs_undo && record.phase == Phase::Pending {
                    let unkept = |error| Error::Input(format!("--rollback must keep the earlier objects: {error}"));
                    objects::can_keep(cluster, &self.ticket, &self.lock).await.map_err(unkept)?;
                }
                return Ok(manifests);
            }
            // Helm's dry run meets no admission. Ours is stricter than Helm, so only a hold counts.
            let anywhere = Cluster { explicit_namespace: false, ..cluster.clone() };
            for manifest in manifests.chunks(1) {
                dry_run
                    .write_all(&anywhere, manifest)
                    .await
                    .map(drop)
                    .or_else(|error| if is_hold(&error) { Err(error) } else { Ok(()) })?;
            }
            Ok(manifests)
        };
        self.lock.guard(self.judge(Halt::Refused, work)).await
    }

    /// `goes_on` says whether the other clusters of the wave still do.
    pub(super) async fn advance(
        &self,
        cargo: &Cargo,
        manifests: &[Manifest],
        terms: Terms,
        goes_on: impl Fn() -> bool,
    ) -> Result<(), Stop> {
        let steps = async {
            match (self.lock.record().phase, cargo) {
                (Phase::Pending, _) => self.prepare(cargo, manifests, terms).await?,
                (Phase::Applying, Cargo::Objects(_)) => self.catch_up(manifests).await?,
                _ => {}
            }
            if self.lock.record().phase == Phase::Applying {
                self.apply(cargo).await?;
            }
            if self.lock.record().phase == Phase::Applied {
                let gate =
                    Gate { cluster: &self.cluster, lock: &self.lock, demand: terms.demand, patience: self.patience() };
                let heed = |awaited: &str| {
                    self.say(awaited);
                    goes_on()
                };
                if gate.pass(self.lock.record().watched, heed).await? {
                    self.lock.save(|record| record.phase = Phase::Done).await?;
                    self.say("done");
                }
            }
            Ok(())
        };
        self.lock.guard(steps).await
    }

    /// Writes down how things stand before the change.
    async fn prepare(&self, cargo: &Cargo, manifests: &[Manifest], terms: Terms) -> Result<(), Stop> {
        let (mut record, cluster) = (self.lock.record(), &self.cluster);
        let work = async {
            record.watched = workload::all(cluster, manifests);
            futures::future::try_join_all(record.watched.iter_mut().map(|one| one.before_change(cluster))).await?;
            record.undo = Some(match (cargo, record.undo.take()) {
                (Cargo::Release(release, _), earlier) => {
                    let history = chart::history(&release.name, &release.connection).await?;
                    record.revision = history.last().map_or(0, |last| last.revision);
                    let revision = history.iter().rfind(|one| one.status == "deployed").map(|one| one.revision);
                    let earlier =
                        earlier.filter(|undo| matches!(undo, Undo::Release { name, .. } if *name == release.name));
                    earlier.unwrap_or(Undo::Release { name: release.name.clone(), revision })
                }
                (Cargo::Objects(_), earlier) => {
                    match objects::keep(cluster, &self.ticket, &self.lock, manifests, earlier == Some(Undo::Objects))
                        .await
                    {
                        Ok(()) => Undo::Objects,
                        Err(error) if terms.needs_undo || is_passing(&error) => return Err(error),
                        Err(error) => {
                            self.say(&format!(
                                "`ya fleet rollback` will not work here, as the earlier objects cannot be kept: {error}"
                            ));
                            Undo::Lost(rules::text::line(&error.to_string(), 300))
                        }
                    }
                }
            });
            Ok(())
        };
        self.judge(Halt::Refused, work).await?;
        record.phase = Phase::Applying;
        self.lock.save(|stored| *stored = record).await
    }

    /// A run that was killed may have written the next manifest without noting it. The journal would show it twice.
    async fn catch_up(&self, rest: &[Manifest]) -> Result<(), Stop> {
        let Some(next) = rest.first() else { return Ok(()) };
        if self.judge(Halt::Refused, objects::is_written(&self.cluster, &self.ticket, next)).await? {
            self.lock.save(|record| record.written += 1).await?;
        }
        Ok(())
    }

    async fn apply(&self, cargo: &Cargo) -> Result<(), Stop> {
        let (mut record, cluster) = (self.lock.record(), &self.cluster);
        // Hiring may have rolled back what a run that was killed had written.
        for workload in &record.watched {
            let verdict = self.judge(Halt::Refused, workload.bad_verdict(cluster)).await?;
            verdict.map_or(Ok(()), |cause| Err(Halt::Failed.because(cause)))?;
        }
        if record.has_failed {
            return Err(Halt::Failed.because("an earlier run failed to write it. Pass --retry to write it again."));
        }
        if let Err(stop) = self.write(cargo).await {
            if stop.halt == Halt::Failed {
                self.lock.save(|record| record.has_failed = true).await?;
            }
            return Err(stop);
        }
        let noted = futures::future::try_join_all(record.watched.iter_mut().map(|one| one.after_change(cluster)));
        self.judge(Halt::Refused, noted).await?;
        self.lock.save(|stored| (stored.phase, stored.watched) = (Phase::Applied, record.watched)).await
    }

    async fn write(&self, cargo: &Cargo) -> Result<(), Stop> {
        let (record, cluster) = (self.lock.record(), &self.cluster);
        match cargo {
            Cargo::Objects(manifests) => {
                let (mut locator, mut applier) = (Locator::new(cluster), Applier::new(cluster, Some(&self.ticket)));
                for manifest in manifests.iter().skip(record.written) {
                    let write =
                        self.judge(Halt::Failed, Apply::apply(cluster, &mut locator, &mut applier, manifest)).await;
                    let write =
                        write.map_err(|stop| stop.halt.because(format!("{}: {}", manifest.label(), stop.cause)))?;
                    self.lock.save(|record| record.written += 1).await?;
                    self.say(&format!("{} applied", write.resource));
                }
                Ok(())
            }
            Cargo::Release(release, _) => {
                self.say(&format!("Helm is upgrading {}", release.name));
                let history = self.judge(Halt::Refused, release::settled(&release.name, &release.connection)).await?;
                let history = history.map_err(|pending| Halt::Refused.because(pending))?;
                self.judge(Halt::Failed, release::write(release, &self.ticket, record.revision, &history)).await
            }
        }
    }

    /// Returns once the earlier pods are ready.
    pub(super) async fn roll_back(&self) -> Result<(), Stop> {
        let (record, cluster) = (self.lock.record(), &self.cluster);
        let undo = async {
            match &record.undo {
                Some(Undo::Release { name, revision }) => {
                    release::undo(name, *revision, &self.ticket, &self.connection).await
                }
                _ => objects::undo(cluster, &self.ticket, &self.lock, |note| self.notes.borrow_mut().push(note)).await,
            }
        };
        let steps = async {
            if let Some(Undo::Lost(cause)) = &record.undo {
                return Err(Halt::Refused.because(format!("the earlier objects were not kept: {cause}")));
            }
            self.say("rolling back");
            self.lock.save(|record| record.phase = Phase::RollingBack).await?;
            let left = self.judge(Halt::Refused, undo).await?;
            if !left.is_empty() {
                return Err(Halt::Refused.because(left.join(" ")));
            }
            let restored =
                futures::future::try_join_all(record.watched.iter().map(|one| one.clone().restored(cluster)));
            let restored = self.judge(Halt::Refused, restored).await?.into_iter().flatten().collect();
            let heed = |awaited: &str| {
                self.say(awaited);
                true
            };
            Gate { cluster, lock: &self.lock, demand: Demand::Nothing, patience: self.patience() }
                .pass(restored, heed)
                .await?;
            self.lock.save(|record| record.phase = Phase::RolledBack).await?;
            self.say("rolled back");
            Ok(())
        };
        self.lock.guard(steps).await
    }
}
