//! What containers have used over the last three days, for sizing.

use api::meter::{AskProfiles, MAX_LINES, Place, Profile, Profiles};

use super::View;
use crate::store::{Error, Result};
use crate::time::{DAY, Period};

const WINDOW: i64 = 3 * DAY;

/// A filter that names no environment or cluster means the meter's own cluster. A namespace of the same name in another
/// may be somebody else's, and has a load of its own.
pub fn visit(view: View<'_>, filter: &Place, visit: &mut dyn FnMut(Profile)) -> Result<()> {
    let mut filter = filter.clone();
    if filter.environment.is_none() && filter.cluster.is_none() {
        filter.cluster = Some(view.home.into());
    }
    view.store.profiles(&view.select(Period::ending(view.now, WINDOW), &filter), visit)
}

pub fn answer(view: View<'_>, ask: &AskProfiles) -> Result<Profiles> {
    let mut profiles = Vec::new();
    visit(view, &ask.filter, &mut |profile| profiles.extend((profiles.len() <= MAX_LINES).then_some(profile)))?;
    match profiles.len() > MAX_LINES {
        true => Err(Error::Refused(format!("there are over {MAX_LINES} containers; name a namespace or a workload"))),
        false => Ok(Profiles { profiles }),
    }
}
