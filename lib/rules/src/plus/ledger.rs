//! The entries that can be made in a ledger.

use crds::PlusLedgerStatus;
use crds::ledger::{Earner, REDEMPTION_LIMIT, Redemption, UNMARKED_LIMIT};
use crds::names::SETTLED;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::Settings;
use crate::quantity::Millicores;
use crate::text::{is_token, quoted};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger(pub PlusLedgerStatus);

#[derive(Debug, PartialEq)]
pub enum Receipt {
    Spent,
    /// The same request was granted before.
    Repeated,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Declined {
    #[error("{0} is not a request ID: it takes 1 to 64 letters, digits and -._: and starts with a letter or a digit")]
    BadId(String),
    #[error("{0} is not a number of points, which start at 1")]
    BadAmount(i64),
    #[error("the request {id} was for {points} points, and cannot be repeated with another amount")]
    OtherAmount { id: String, points: i64 },
    #[error("Plus is off")]
    Off,
    #[error("the balance is {balance}, which does not cover {points}")]
    TooFew { balance: i64, points: i64 },
    #[error("the bonus is capped at {cap} CPU, which leaves room for {room} more points")]
    OverCap { cap: Millicores, room: u64 },
    #[error("the ledger holds {REDEMPTION_LIMIT} redemptions, which is the most that it can")]
    Full,
}

impl Ledger {
    /// The CPU that the redemptions bought.
    pub fn bought(&self) -> Millicores {
        self.0.bonus.as_ref().and_then(|bonus| bonus.parse().ok()).unwrap_or_default()
    }

    pub fn is_noted(&self, uid: &str) -> bool {
        self.0.unmarked.iter().any(|earner| earner.uid == uid)
    }

    /// How many more pods can be credited before some are marked.
    pub fn room(&self) -> usize {
        UNMARKED_LIMIT.saturating_sub(self.0.unmarked.len())
    }

    /// Credits a pod that was found unmarked after this state of the ledger was read.
    pub fn credit(&mut self, earner: Earner) {
        if self.room() > 0 && !self.is_noted(&earner.uid) {
            self.0.unmarked.push(earner);
            self.0.earned += 1;
            self.0.balance += 1;
        }
    }

    /// Drops the note of a pod that is marked, or gone.
    pub fn settle(&mut self, uid: &str) {
        self.0.unmarked.retain(|earner| earner.uid != uid);
    }

    /// `settings` is absent while Plus is off. A request that was granted is still answered then.
    pub fn redeem(
        &mut self,
        id: &str,
        points: i64,
        settings: Option<Settings>,
        now: Timestamp,
    ) -> Result<Receipt, Declined> {
        if !is_token(id, 64) {
            return Err(Declined::BadId(quoted(id)));
        }
        let count = u64::try_from(points).ok().filter(|count| *count > 0).ok_or(Declined::BadAmount(points))?;
        match self.0.redemptions.iter().find(|earlier| earlier.request_id == id) {
            Some(earlier) if earlier.points == points => return Ok(Receipt::Repeated),
            Some(earlier) => return Err(Declined::OtherAmount { id: id.into(), points: earlier.points }),
            None => {}
        }
        let Settings { point_value, cap } = settings.ok_or(Declined::Off)?;
        let room = cap.0.saturating_sub(self.bought().0) / point_value.0;
        if points > self.0.balance {
            return Err(Declined::TooFew { balance: self.0.balance, points });
        } else if count > room {
            return Err(Declined::OverCap { cap, room });
        } else if self.0.redemptions.len() >= REDEMPTION_LIMIT {
            return Err(Declined::Full);
        }
        self.0.bonus = Some((self.bought() + Millicores(count * point_value.0)).to_string());
        self.0.balance -= points;
        self.0.redemptions.push(Redemption::new(id.into(), points, Time(now)));
        Ok(Receipt::Spent)
    }

    /// The status to store, with its condition brought up to date.
    pub fn status(&self, generation: Option<i64>, now: Timestamp) -> PlusLedgerStatus {
        let (status, reason, message) = match self.0.unmarked.is_empty() {
            true => ("True", SETTLED, "Every pod that was credited is marked."),
            false => ("False", "Marking", "Some pods are credited, and are yet to be marked."),
        };
        let unchanged = self.0.conditions.iter().find(|condition| condition.status == status);
        let mut stored = self.0.clone();
        stored.conditions = vec![Condition {
            type_: SETTLED.into(),
            status: status.into(),
            reason: reason.into(),
            message: message.into(),
            observed_generation: generation,
            last_transition_time: unchanged.map_or(Time(now), |old| old.last_transition_time.clone()),
        }];
        stored
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::fixtures::now;

    const TERMS: Option<Settings> = Some(Settings { point_value: Millicores(100), cap: Millicores(250) });

    fn earner(number: usize) -> Earner {
        Earner::new(format!("{number:0253}"), format!("{number:036}"))
    }

    fn with_points(points: usize) -> Ledger {
        let mut ledger = Ledger::default();
        (0..points).for_each(|number| ledger.credit(earner(number)));
        ledger
    }

    #[test]
    fn a_request_is_spent_once() {
        let mut ledger = with_points(2);
        assert_eq!(ledger.redeem("a", 1, TERMS, now()), Ok(Receipt::Spent));
        assert_eq!(ledger.redeem("a", 1, TERMS, now()), Ok(Receipt::Repeated));
        assert_eq!(ledger.redeem("a", 1, None, now()), Ok(Receipt::Repeated));
        assert_eq!((ledger.0.balance, ledger.bought()), (1, Millicores(100)));
    }

    #[test]
    fn a_declined_request_costs_nothing() {
        let mut ledger = with_points(5);
        ledger.redeem("a", 1, TERMS, now()).unwrap();
        let before = ledger.clone();
        for (id, points, terms, cause) in [
            ("a", 2, TERMS, Declined::OtherAmount { id: "a".into(), points: 1 }),
            ("b", 5, TERMS, Declined::TooFew { balance: 4, points: 5 }),
            ("b", i64::MAX, TERMS, Declined::TooFew { balance: 4, points: i64::MAX }),
            ("b", 2, TERMS, Declined::OverCap { cap: Millicores(250), room: 1 }),
            ("b", 0, TERMS, Declined::BadAmount(0)),
            ("b", -1, TERMS, Declined::BadAmount(-1)),
            ("b", 1, None, Declined::Off),
            ("a b", 1, TERMS, Declined::BadId("\"a b\"".into())),
        ] {
            assert_eq!(ledger.redeem(id, points, terms, now()), Err(cause));
            assert_eq!(ledger, before);
        }
    }

    /// A round is cut short, as by a kill, after a share of its pods that differs each time.
    #[test]
    fn a_hundred_thousand_pods_are_each_credited_once_in_a_small_ledger() {
        let (mut ledger, mut marked, mut first_unmarked) = (Ledger::default(), HashSet::new(), 0);
        for round in 1.. {
            (first_unmarked..100_000)
                .take(UNMARKED_LIMIT)
                .filter(|n| !marked.contains(n))
                .for_each(|n| ledger.credit(earner(n)));
            let noted: Vec<Earner> = ledger.0.unmarked.iter().take(round * 37 % 250).cloned().collect();
            marked.extend(noted.iter().map(|earner| earner.uid.parse::<usize>().unwrap()));
            noted.iter().filter(|_| round % 5 != 0).for_each(|earner| ledger.settle(&earner.uid));
            first_unmarked = marked.len();
            if first_unmarked == 100_000 {
                break;
            }
        }
        assert_eq!((ledger.0.earned, ledger.0.balance), (100_000, 100_000));

        let roomy = Some(Settings { point_value: Millicores(1), cap: Millicores(100_000) });
        let granted = (0..).take_while(|n| ledger.redeem(&format!("{n:064}"), 100, roomy, now()).is_ok());
        assert_eq!(granted.count(), REDEMPTION_LIMIT);
        (100_000..101_000).for_each(|number| ledger.credit(earner(number)));
        assert_eq!(
            ledger.redeem("more", 1, roomy.map(|terms| Settings { cap: Millicores(200_000), ..terms }), now()),
            Err(Declined::Full)
        );
        assert!(serde_json::to_string(&ledger.status(Some(1), now())).unwrap().len() < 200 * 1024);
    }
}
