//! An owner's commands, through the real `ya`.

use anyhow::Result;
use serde_json::Value;

use super::{Shift, writes};
use crate::caller::Caller;
use crate::model::Stream;

fn ya(shift: &mut Shift<'_>, stream: Stream, line: &str) -> Result<Value> {
    let (stage, line) = (shift.stage, format!("{line} --timeout 20s -o json"));
    let answer = shift.insist(stream, || {
        let run = stage.as_owner(&line);
        let misleads = ["panicked", "is not installed", "error: error trying"].iter().any(|it| run.stderr.contains(it));
        stage.model.lock().require(!misleads, || format!("`{}` does not name the cause: {}", run.line, run.stderr));
        run.result()
    })?;
    Ok(serde_json::from_str(&answer)?)
}

/// Promise 2: the write that follows a command is judged by it, whichever replica answers.
pub(super) fn turn_tickets_over(shift: &mut Shift<'_>) -> Result<()> {
    let (stage, editor) = (shift.stage, Caller::editor()?);
    let administrator = Caller::administrator()?;
    while shift.goes_on() {
        let ticket = stage.model.lock().name("TURN");
        ya(shift, Stream::Tickets, &format!("approve {ticket}"))?;
        writes::write_approved(stage, &editor, &ticket);
        shift.pause(1000);
        ya(shift, Stream::Tickets, &format!("revoke {ticket}"))?;
        writes::write_unapproved(stage, &editor, Some(&ticket));
        let earlier = stage.model.lock().revoked.replace(ticket);
        if let Some(earlier) = earlier {
            // One that stays behind does no harm.
            administrator.delete(&stage.ours("v1", &format!("approvals/{}", earlier.to_lowercase())));
        }
        shift.pause(1000);
    }
    Ok(())
}

pub(super) fn redeem(shift: &mut Shift<'_>) -> Result<()> {
    let model = &shift.stage.model;
    while shift.goes_on() {
        let (points, id) = (shift.rng.usize(1..=2), model.lock().name("request"));
        let is_covered = {
            let model = model.lock();
            model.credited >= model.spent() + points
        };
        if !is_covered {
            shift.pause(300);
            continue;
        }
        let line = format!("plus redeem --request-id {id} {points}");
        ya(shift, Stream::Redemptions, &line)?;
        model.lock().redemptions.insert(id.clone(), points);
        if shift.rng.u8(..4) == 0 {
            let again = ya(shift, Stream::Redemptions, &line)?;
            model.lock().require(again["repeated"] == true, || format!("{id} was spent again: {again}"));
        }
        // A ledger holds 1000 redemptions.
        shift.pause(1500);
    }
    Ok(())
}
