//! `ya fleet rollout` and `ya fleet rollback`.
//!
//! ```text
//! in each cluster, a Lease: pending -> applying -> applied -> done
//!                                          `----------`---------`--> rolling back -> rolled back
//! ```
//!
//! Nothing is kept on the machine that runs them, so any other can go on.

mod cargo;
mod gate;
mod lock;
mod objects;
mod record;
mod release;
mod report;
mod run;
mod site;
mod stages;
mod workload;

use std::num::NonZeroUsize;

use clap::{ArgGroup, Args};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use rules::services::tracker::Ticket;
use rules::text::some_of;

use self::cargo::{Cargo, Payload};
use self::record::{Phase, Record};
use self::report::{Halt, Progress};
use self::run::{Place, Run};
use self::site::{Site, Terms};
use self::workload::Demand;
use super::{Choice, confirm};
use crate::connection::Connection;
use crate::fleet::{Fleet, Member};
use crate::{Error, Result, output};

/// Roll a change through the fleet. A stage begins once the one before is hired and through probation.
///
/// Run the same command to resume. It exits with 1 if the change failed or was refused, 3 if a freeze or the lack of an
/// approval holds it, 4 if a cluster is out of reach, and 5 if somebody else is running it.
#[derive(Args)]
#[command(group(ArgGroup::new("change").args(["paths", "chart"]).required(true)))]
#[command(after_help = "Examples:\n  ya -n shop fleet rollout -f web.yaml --ticket DEPLOY-1922 --rollback\n  \
                        ya -n shop fleet rollout --chart ./chart --release web --values values-{stage}.yaml --ticket DEPLOY-1922")]
pub(super) struct Rollout {
    #[command(flatten)]
    payload: Payload,
    #[command(flatten)]
    reach: Reach,
    /// If it fails, undo it in every cluster that it has changed.
    #[arg(long)]
    rollback: bool,
    /// Write the change again where it has failed or was rolled back.
    #[arg(long)]
    retry: bool,
    /// Let a stage where Hiring is off pass once it is ready.
    #[arg(long)]
    without_hiring: bool,
    /// Go ahead though an earlier stage, of which no cluster is selected, has not had the change.
    #[arg(long)]
    skip_stages: bool,
    /// Show where the rollout stands and what would stop it, and change nothing.
    #[arg(long)]
    dry_run: bool,
}

/// Undo a ticket's last rollout in every cluster that it has changed, from the last stage to the first.
#[derive(Args)]
#[command(after_help = "Example:\n  ya -n shop fleet rollback --ticket DEPLOY-1922")]
pub(super) struct Rollback {
    #[command(flatten)]
    reach: Reach,
    /// Do not ask.
    #[arg(short, long)]
    yes: bool,
}

#[derive(Args)]
struct Reach {
    /// The ticket, which each cluster must have approved. It names the rollout.
    #[arg(long)]
    ticket: Ticket,
    #[command(flatten)]
    choice: Choice,
    /// How many clusters of a stage are changed at a time.
    #[arg(long, value_name = "COUNT", default_value = "8")]
    parallel: NonZeroUsize,
}

/// A cluster, and what it is to get.
struct Errand<'a> {
    place: &'a Place,
    site: &'a Site,
    cargo: &'a Cargo,
    digest: String,
    terms: Terms,
}

impl Rollout {
    pub(super) async fn run(self, fleet: &Fleet, connection: &Connection) -> Result<Progress> {
        run::namespace(connection)?;
        let (members, connection) = (self.reach.choice.of(fleet, connection)?, connection.read_once()?);
        let witnesses = if self.skip_stages { Vec::new() } else { stages::unselected(fleet, &members) };
        stages::check(fleet, &members, &witnesses)?;
        let mut cargoes = self.payload.load(&[&members[..], &witnesses].concat(), &connection).await?;
        let theirs = cargoes.split_off(members.len());
        let witnesses = Run::reach(witnesses, &connection, &self.reach.ticket).await?;
        let earlier = stages::done(&witnesses, &theirs);
        if witnesses.halt().is_some() {
            return witnesses.conduct(async { Ok(()) }, self.dry_run).await;
        }
        let run = Run::reach(members, &connection, &self.reach.ticket).await?;
        // No wave waits for the fleet's last stage.
        let last = fleet.members.iter().filter_map(Member::stage).next_back();
        let errands = run.sites().zip(&cargoes).map(|((place, site), cargo)| {
            let is_free = self.without_hiring || place.member.stage() == last;
            let terms =
                Terms { demand: if is_free { Demand::Verdicts } else { Demand::Hiring }, needs_undo: self.rollback };
            Errand { place, site, cargo, digest: cargo.digest(), terms }
        });
        let errands: Vec<_> = errands.collect();
        // Whether the ticket's last change is still to be undone depends on how it did in the whole fleet.
        let replaces = |Errand { site, digest, .. }: &Errand<'_>| {
            site.lock.record().has_changed_something() && site.lock.record().digest != *digest
        };
        let elsewhere = if errands.iter().any(replaces) {
            stages::elsewhere(fleet, [&run, &witnesses], &connection, &self.reach.ticket).await?
        } else {
            Vec::new()
        };
        run.conduct(self.roll(&run, &errands, &earlier, elsewhere), self.dry_run).await
    }

    /// `earlier` are the records of the stages that are done, and not selected.
    async fn roll(&self, run: &Run, errands: &[Errand<'_>], earlier: &[Record], elsewhere: Vec<Record>) -> Result<()> {
        if run.halt().is_none() && !self.dry_run {
            run.lock().await?;
        }
        if run.halt().is_some() {
            return Ok(());
        }
        let records = errands.iter().map(|errand| (errand.site.lock.record(), &*errand.digest));
        let records = records.chain(earlier.iter().map(|record| (record.clone(), &*record.digest)));
        let began = record::beginning(records, rules::duration::whole_seconds(Timestamp::now()));
        self.begin(run, errands, began, [earlier, &elsewhere].concat()).await;
        for wave in errands.chunk_by(|one, other| one.place.member.stage() == other.place.member.stage()) {
            if run.halt().is_none() && !self.dry_run {
                self.wave(run, wave).await;
            }
        }
        if self.rollback && run.halt() == Some(Halt::Failed) {
            run.roll_back(began, self.reach.parallel.get()).await;
        }
        Ok(())
    }

    /// Tries the change in every cluster. Only if none refuses it for good does it take the place of the ticket's last.
    async fn begin(&self, run: &Run, errands: &[Errand<'_>], began: Timestamp, mut records: Vec<Record>) {
        records.extend(errands.iter().map(|errand| errand.site.lock.record()));
        let each = async |Errand { place, site, cargo, digest, terms }: &Errand<'_>| {
            let record = site.lock.record();
            if record.digest != *digest || (self.retry && record.phase != Phase::Done) {
                site.lock.suppose(record.anew(began, digest, &records));
            } else if record.phase != Phase::Done {
                site.lock.suppose(Record { began, ..record });
            }
            match site.rehearse(cargo, *terms).await {
                // It may be approved by the time that its turn comes.
                Err(stop) if stop.halt == Halt::Held && self.dry_run => site.notes.borrow_mut().push(stop.cause),
                Err(stop) if stop.halt == Halt::Held => site.say(&format!("would be held now: {}", stop.cause)),
                rehearsed => drop(place.note(rehearsed)),
            }
        };
        let at_once = self.reach.parallel.get();
        stream::iter(errands).for_each_concurrent(at_once, &each).await;
        if run.halt().is_none() && !self.dry_run {
            let each = async |Errand { place, site, .. }: &Errand<'_>| {
                place.note(site.lock.guard(site.lock.save(|_| {})).await);
                // Old records are only litter, and the next rollout tries again.
                drop(site.lock.guard(async { Ok(site.lock.prune().await) }).await);
            };
            stream::iter(errands).for_each_concurrent(at_once, &each).await;
        }
    }

    /// Nothing is written unless every cluster of the wave would take it now.
    async fn wave(&self, run: &Run, wave: &[Errand<'_>]) {
        let (stage, at_once) = (wave[0].place.member.stage().unwrap_or_default(), self.reach.parallel.get());
        if wave.iter().all(|errand| errand.site.lock.record().phase == Phase::Done) {
            return output::say(&format!("Stage {stage} is done already."));
        }
        output::say(&format!("Stage {stage}: {}", some_of(wave.iter().map(|errand| &errand.place.member.context))));
        let rehearsals =
            wave.iter().map(async |errand| errand.place.note(errand.site.rehearse(errand.cargo, errand.terms).await));
        let manifests: Vec<_> = stream::iter(rehearsals).buffered(at_once).collect().await;
        let each = async |Errand { place, site, cargo, terms, .. }: &Errand<'_>, manifests: Option<Vec<_>>| {
            if let Some(manifests) = manifests.filter(|_| run.halt().is_none()) {
                place.note(site.advance(cargo, &manifests, *terms, || run.halt().is_none()).await);
            }
        };
        stream::iter(wave.iter().zip(manifests)).for_each_concurrent(at_once, |(errand, all)| each(errand, all)).await;
    }
}

impl Rollback {
    pub(super) async fn run(self, fleet: &Fleet, connection: &Connection) -> Result<Progress> {
        run::namespace(connection)?;
        let Reach { ticket, choice, parallel } = &self.reach;
        let run = Run::reach(choice.of(fleet, connection)?, &connection.read_once()?, ticket).await?;
        let began = run.sites().map(|(_, site)| site.lock.record().began).max().unwrap_or_default();
        let mut changed = Vec::new();
        for (place, site) in run.sites().filter(|(_, site)| site.lock.record().has_changed_something()) {
            match site.lock.record().began {
                its if its == began => changed.push(&place.member.context),
                its => site
                    .notes
                    .borrow_mut()
                    .push(format!("It has an earlier rollout, of {its}. Select it alone to undo that.")),
            }
        }
        if began == Timestamp::default() && run.halt().is_none() {
            return Err(Error::Input(format!("no selected cluster has a rollout of {ticket} in this namespace")));
        } else if !changed.is_empty() {
            confirm(
                self.yes,
                &format!("This undoes the rollout of {ticket} that began at {began}, in {}.", some_of(&changed)),
            )?;
        }
        let work = async {
            if !changed.is_empty() {
                run.lock().await?;
            }
            if run.sites().all(|(place, _)| place.halt() != Some(Halt::Locked)) {
                run.roll_back(began, parallel.get()).await;
            }
            Ok(())
        };
        run.conduct(work, false).await
    }
}
