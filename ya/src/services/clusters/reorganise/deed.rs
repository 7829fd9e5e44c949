//! What a sale or a split reports.

use serde::Serialize;

use super::fate::MADE_AGAIN;
use super::inventory::LeftBehind;
use super::transfer::Stage;
use crate::output::{Report, table};

/// In roubles.
const PRICE_OF_AN_OBJECT: u64 = 1922;
const DISCOUNT_PERCENT: u64 = 50;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Deed {
    pub namespace: String,
    pub to_context: String,
    pub items: Vec<Item>,
    pub left_behind: Vec<LeftBehind>,
    /// Absent for a split.
    pub price: Option<Price>,
    pub dry_run: bool,
    /// Why the run stopped once it had begun to write.
    pub error: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    pub resource: String,
    pub to_namespace: String,
    pub result: Stage,
    /// Why a move does not delete its source.
    pub stays_because: Option<String>,
    /// Whether a move stops its source while the target takes over.
    pub pauses: bool,
    /// Whether the copy is a CronJob that does not fire, because its source is still there.
    pub suspended: bool,
    /// Absent unless it is a claim that has a volume.
    pub files: Option<Files>,
}

#[derive(Serialize)]
pub struct Files {
    /// What both sides had when the copy was made. Absent until they agree.
    pub checksum: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Price {
    pub valuation: u64,
    pub discount_percent: u64,
    pub paid: u64,
}

impl Price {
    pub(super) fn of(objects: usize) -> Self {
        let valuation = objects as u64 * PRICE_OF_AN_OBJECT;
        Self { valuation, discount_percent: DISCOUNT_PERCENT, paid: valuation * (100 - DISCOUNT_PERCENT) / 100 }
    }
}

impl Deed {
    fn schedule(&self) -> String {
        let row = |item: &Item| {
            let files = item.files.as_ref().filter(|_| item.result != Stage::Incomplete).map(|files| {
                let checksum = files.checksum.as_ref().map(|checksum| format!(" (checksum {checksum:.12})"));
                format!(", with its files{}", checksum.unwrap_or_default())
            });
            let notes = [
                Some(format!("{:?}", item.result).to_lowercase()),
                files,
                item.suspended.then(|| ", suspended".into()),
                item.stays_because.as_ref().map(|why| format!(", and the source stays: {why}")),
            ];
            let result = notes.into_iter().flatten().collect();
            [item.resource.clone(), item.to_namespace.clone(), result]
        };
        let mut text = if self.items.is_empty() {
            "There is nothing to copy.".into()
        } else {
            table(Some(["OBJECT", "TO", "RESULT"]), self.items.iter().map(row))
        };
        if !self.left_behind.is_empty() {
            text += &format!("\n\n{}", table(Some(["LEFT BEHIND", "WHY"]), self.leavings()));
        }
        text
    }

    /// What controllers make again is much, and of little interest, so each kind of it gets one row.
    fn leavings(&self) -> impl Iterator<Item = [String; 2]> {
        let are_alike = |one: &LeftBehind, next: &LeftBehind| {
            [one.reason, next.reason] == [MADE_AGAIN; 2]
                && one.resource.split('/').next() == next.resource.split('/').next()
        };
        self.left_behind.chunk_by(are_alike).map(|alike| {
            let more = if alike.len() > 1 { format!(" and {} more", alike.len() - 1) } else { String::new() };
            [format!("{}{more}", alike[0].resource), alike[0].reason.into()]
        })
    }

    /// The schedule, and what it will cost.
    pub(super) fn plan(&self) -> String {
        let mut text = self.schedule();
        let paused: Vec<&str> = self.items.iter().filter(|item| item.pauses).map(|item| &*item.resource).collect();
        if !paused.is_empty() {
            text += &format!("\n\nThe service pauses. These stop until the target takes over: {}.", paused.join(", "));
        }
        text
    }
}

impl Report for Deed {
    fn text(&self) -> String {
        let Self { namespace, to_context, .. } = self;
        let closing = match &self.price {
            _ if self.dry_run => "This is the plan. Nothing was changed (dry run).".into(),
            _ if self.failure().is_some() => "The deal is not closed.".into(),
            Some(Price { valuation, discount_percent, paid }) => format!(
                "DEED OF SALE\n{namespace} is sold to a consortium in {to_context}. Valuation: {valuation} ₽. Mandatory discount: \
                 {discount_percent}%. Paid: {paid} ₽.\nRunning processes are not included."
            ),
            None => {
                format!("{namespace} is now two independent businesses in {to_context}. The original is unchanged.")
            }
        };
        format!("{}\n\n{closing}", if self.dry_run { self.plan() } else { self.schedule() })
    }

    fn failure(&self) -> Option<String> {
        let at = |stage| {
            Some(
                self.items
                    .iter()
                    .filter(|item| item.result == stage)
                    .map(|item| &*item.resource)
                    .collect::<Vec<_>>()
                    .join(", "),
            )
            .filter(|list| !list.is_empty())
        };
        let causes = [
            self.error.as_ref().map(|error| format!("{error}\nNothing is lost. When that is put right, run the command again with --resume.")),
            at(Stage::Kept).map(|kept| format!("these stay in the source, as they or something that goes with them changed meanwhile: {kept}. Run the command again with --resume.")),
            at(Stage::Outdated).map(|outdated| format!("these or their copies have changed since they were copied, so both versions stay: {outdated}. A copy may hold writes that its source lacks, so save those first. Then delete the copies, with the target's workloads that mount them, and run the command again with --resume.")),
        ];
        causes.into_iter().flatten().reduce(|all, next| format!("{all}\n{next}"))
    }
}
