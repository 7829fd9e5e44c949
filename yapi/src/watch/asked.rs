//! A stream's open requests for progress.

use yapi_engine::Revision;

/// The least revisions that answer the oldest and the newest. The API server asks every 100 ms, so a replica that was
/// further behind than that would never answer if each request replaced the last.
#[derive(Default)]
pub(super) struct Asked(Option<(Revision, Revision)>);

impl Asked {
    pub(super) fn add(&mut self, revision: Revision) {
        self.0 = Some((self.0.map_or(revision, |(oldest, _)| oldest), revision));
    }

    pub(super) fn is_open(&self) -> bool {
        self.0.is_some()
    }

    /// Whether progress to this revision answers any.
    pub(super) fn answer(&mut self, revision: Revision) -> bool {
        let Some((_, newest)) = self.0.take_if(|(oldest, _)| revision >= *oldest) else { return false };
        self.0 = (newest > revision).then_some((newest, newest));
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replica_that_stays_behind_still_answers() {
        let mut asked = Asked::default();
        let answers = (0..6).map(|reached| {
            asked.add(reached + 2);
            asked.answer(reached)
        });
        assert_eq!(Vec::from_iter(answers), [false, false, true, false, true, false]);
        assert!(asked.answer(7) && !asked.is_open() && !asked.answer(8));
    }
}
