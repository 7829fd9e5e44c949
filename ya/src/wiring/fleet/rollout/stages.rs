//! What a selector may not do to the order of the stages.

use rules::services::tracker::Ticket;
use rules::text::some_of;

use super::cargo::Cargo;
use super::record::{Phase, Record};
use super::report::Halt;
use super::run::Run;
use crate::connection::Connection;
use crate::fleet::{Fleet, Member, STAGE};
use crate::{Error, Result, output};

fn contexts<'a>(members: impl Iterator<Item = &'a Member>) -> Option<String> {
    Some(some_of(members.map(|member| &member.context))).filter(|names| !names.is_empty())
}

fn before_last<'a>(fleet: &'a Fleet, chosen: &'a [Member]) -> impl Iterator<Item = &'a Member> {
    fleet.members.iter().take_while(|member| member.stage() != chosen.last().and_then(Member::stage))
}

/// The clusters of the earlier stages of which none is chosen.
pub(super) fn unselected(fleet: &Fleet, chosen: &[Member]) -> Vec<Member> {
    before_last(fleet, chosen)
        .filter(|member| chosen.iter().all(|one| one.stage() != member.stage()))
        .cloned()
        .collect()
}

/// `witnesses` are those that will be asked whether they have had the change.
pub(super) fn check(fleet: &Fleet, chosen: &[Member], witnesses: &[Member]) -> Result<()> {
    if let Some(unstaged) = contexts(chosen.iter().filter(|member| member.stage().is_none())) {
        return Err(Error::Input(format!("a rollout goes by the label {STAGE}, and these have none: {unstaged}")));
    }
    if let Some(passed) =
        contexts(before_last(fleet, chosen).filter(|one| !chosen.contains(one) && !witnesses.contains(one)))
    {
        output::warn(&format!("These come in earlier stages, and are not selected: {passed}."));
    }
    Ok(())
}

/// Their records. It stops each in which the change has not come through, so a pipeline can take one stage a job.
pub(super) fn done(witnesses: &Run, cargoes: &[Cargo]) -> Vec<Record> {
    let mut records = Vec::new();
    for (place, cargo) in witnesses.places.iter().zip(cargoes) {
        let (halt, lack) = match place.site.as_ref().map(|site| site.lock.record()) {
            Some(record) if record.phase == Phase::Done && record.digest == cargo.digest() => {
                records.push(record);
                continue;
            }
            Some(_) => (Halt::Refused, "has not had this change. Select it too, or pass"),
            None => (
                place.halt().unwrap_or(Halt::Unreachable),
                "cannot be asked whether it has had this change. To go on, pass",
            ),
        };
        let (context, stage) = (&place.member.context, place.member.stage().unwrap_or_default());
        place.note::<()>(Err(halt.because(format!("{context}, of the earlier stage {stage}, {lack} --skip-stages."))));
    }
    records
}

/// The records of the clusters that no run has reached, as far as they answer.
pub(super) async fn elsewhere(
    fleet: &Fleet,
    reached: [&Run; 2],
    connection: &Connection,
    ticket: &Ticket,
) -> Result<Vec<Record>> {
    let places = reached.iter().flat_map(|run| &run.places);
    let others = fleet.members.iter().filter(|member| places.clone().all(|place| place.member != **member));
    let others = Run::reach(others.cloned().collect(), connection, ticket).await?;
    Ok(others.sites().map(|(_, site)| site.lock.record()).collect())
}
