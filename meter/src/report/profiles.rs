//! What containers have used over the last three days, for sizing.

use api::meter::{AskProfiles, MAX_LINES, Place, Profile, Profiles};

use super::View;
use crate::store::{Error, Result};
use crate::time::{DAY, Period};

const WINDOW: i64 = 3 * DAY;

/// A filter that names no environment or cluster means the environment of the meter's own cluster, as an idle staging
/// copy must not shrink production.
pub fn visit(view: View<'_>, filter: &Place, visit: &mut dyn FnMut(Profile)) -> Result<()> {
    let mut filter = filter.clone();
    if filter.environment.is_none() && filter.cluster.is_none() {
        let clusters = view.store.coverage(Period::ending(view.now, 1))?;
        let is_mixed = clusters.windows(2).any(|pair| pair[0].environment != pair[1].environment);
        filter.environment = clusters.into_iter().find(|one| one.cluster == view.home).map(|home| home.environment);
        if filter.environment.is_none() && is_mixed && !view.is_partial() {
            let cause = format!("the meter's own cluster, {}, has no figures, so name an environment", view.home);
            return Err(Error::Refused(cause));
        }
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
