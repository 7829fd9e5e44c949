//! `ya journal`.

use std::iter::once;

use api::AskJournal;
use clap::Args;
use crds::journal::{Entry, EntryKind};
use jiff::Timestamp;
use rules::moment;
use rules::services::tracker::Ticket;
use rules::text::{line, quoted};
use serde::Serialize;

use crate::Result;
use crate::cluster::Cluster;
use crate::connection::Connection;
use crate::contexts::Merged;
use crate::fleet::Across;
use crate::output::{Report, columns, table};
use crate::spreadsheet::{self, Cell};
use crate::superapp::Superapp;

const TABLE_ROWS: usize = 100;
const TITLES: [&str; 8] = ["TIME", "NAMESPACE", "KIND", "ACCOUNT", "TICKET", "APPROVED BY", "WHAT", "REASON"];
const FIELDS: [&str; 8] = ["time", "namespace", "kind", "account", "ticket", "approvedBy", "what", "reason"];
const KINDS: &str = "change, refusal, finding, request, approval, revocation, incident, policy, exception, freeze, glass, interview or gap";

/// Show who changed, approved or was refused what, and when. It needs the right to list approvals.
#[derive(Args, Clone)]
#[command(
    after_help = "Examples:\n  ya -n shop journal --ticket DEPLOY-1922\n  ya -n shop journal --kind finding --since 7d\n  \
                        ya journal -A --person olga --since 2027-01 --until 2027-02 -o csv"
)]
pub struct Journal {
    /// Of every namespace, and of the cluster's floors and connectors.
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only what this account did or approved.
    #[arg(long, value_name = "ACCOUNT")]
    person: Option<String>,
    /// Only what was done under or to this ticket.
    #[arg(long)]
    ticket: Option<Ticket>,
    /// Only entries of this kind, such as change, refusal or finding. It can be repeated.
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',', value_parser = kind)]
    kinds: Vec<EntryKind>,
    /// From this time on: 7d, yesterday, 2027-01-31 or 2027-01-31T09:00:00+03:00. A date is in UTC.
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
    /// Before this time.
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Timestamp>,
    /// Only the latest so many. The default is 100 for a table, and all for -o.
    #[arg(long, value_name = "COUNT")]
    last: Option<usize>,
    #[command(flatten)]
    pub(crate) across: Across,
}

fn time(text: &str) -> Result<Timestamp, moment::Error> {
    moment::parse(text, Timestamp::now())
}

fn kind(text: &str) -> Result<EntryKind, String> {
    let word = text.trim().to_lowercase();
    let (first, rest) = word.split_at_checked(1).unwrap_or_default();
    let kind = serde_json::from_value((first.to_uppercase() + rest).into()).ok();
    kind.filter(|kind| *kind != EntryKind::Other).ok_or_else(|| format!("{} is not {KINDS}", quoted(text)))
}

#[derive(Serialize)]
pub struct Entries {
    /// Oldest first.
    pub items: Vec<Entry>,
    /// Whether there are earlier ones.
    pub truncated: bool,
}

#[derive(Serialize)]
pub struct FleetEntries {
    /// Oldest first.
    items: Vec<FleetEntry>,
    truncated: bool,
}

#[derive(Serialize)]
struct FleetEntry {
    context: String,
    #[serde(flatten)]
    entry: Entry,
}

impl Journal {
    pub fn run_across(self, connection: &Connection, is_table: bool) -> Result<Merged<FleetEntries>> {
        let (across, last) = (self.across.clone(), self.last.or(is_table.then_some(TABLE_ROWS)).unwrap_or(usize::MAX));
        across.ask(connection, async move |cluster: &Cluster| self.run(cluster, is_table).await)?.merge(|parts| {
            let (mut items, mut truncated) = (Vec::new(), false);
            for (context, part) in parts {
                items.extend(part.items.into_iter().map(|entry| FleetEntry { context: context.clone(), entry }));
                truncated |= part.truncated;
            }
            items.sort_by_key(|item| item.entry.time);
            truncated |= items.drain(..items.len().saturating_sub(last)).count() > 0;
            Ok(Some(FleetEntries { items, truncated }))
        })
    }

    pub async fn run(self, cluster: &Cluster, is_table: bool) -> Result<Entries> {
        let Self { all_namespaces, person, kinds, since, until, .. } = self;
        if since.zip(until).is_some_and(|(since, until)| since >= until) {
            return Err(crate::Error::input("--until is not after --since. It is the first moment that is left out."));
        }
        let ticket = self.ticket.map(|ticket| ticket.to_string());
        let ask = AskJournal { all_namespaces, person, ticket, kinds, since, until, token: None };
        read(cluster, ask, self.last.or(is_table.then_some(TABLE_ROWS))).await
    }
}

pub(crate) async fn read(cluster: &Cluster, mut ask: AskJournal, last: Option<usize>) -> Result<Entries> {
    let (superapp, last, mut items) = (Superapp::find(cluster).await?, last.unwrap_or(usize::MAX), Vec::new());
    loop {
        let answer = superapp.call(&ask).await?;
        items.extend(answer.items);
        if items.len() > last || answer.more.is_none() {
            items = journal::in_order(items);
        }
        let spare = items.len().saturating_sub(last);
        // Pages overlap in time, so a later one may still hold an entry that belongs among the latest.
        match answer.more.filter(|more| spare == 0 || items[spare - 1].time < more.before) {
            Some(more) => ask.token = Some(more.token),
            None => return Ok(Entries { items: items.split_off(spare), truncated: spare > 0 }),
        }
    }
}

fn cells(entry: &Entry) -> [String; 8] {
    let Entry { time, kind, namespace, account, ticket, approved_by, what, reason, .. } = entry.clone();
    [format!("{time:.0}"), namespace, format!("{kind:?}"), account, ticket, approved_by.join(", "), what, reason]
}

fn truncation(truncated: bool, count: usize) -> Vec<String> {
    Vec::from_iter(truncated.then(|| format!("These are the last {count}. Ask for more with --last.")))
}

impl Report for Entries {
    fn text(&self) -> String {
        table(Some(TITLES), self.items.iter().map(|entry| cells(entry).map(|cell| line(&cell, 160))))
    }

    fn csv(&self) -> Result<String> {
        spreadsheet::csv(FIELDS, self.items.iter().map(|entry| cells(entry).map(Cell::Text)))
    }

    fn warnings(&self) -> Vec<String> {
        truncation(self.truncated, self.items.len())
    }
}

impl FleetEntries {
    fn rows(&self) -> impl Iterator<Item = impl Iterator<Item = String>> {
        self.items.iter().map(|item| once(item.context.clone()).chain(cells(&item.entry)))
    }
}

impl Report for FleetEntries {
    fn text(&self) -> String {
        let rows = self.rows().map(|row| Vec::from_iter(row.map(|cell| line(&cell, 160))));
        columns(once(once("CONTEXT").chain(TITLES).map(String::from).collect()).chain(rows))
    }

    fn csv(&self) -> Result<String> {
        spreadsheet::csv(once("context").chain(FIELDS), self.rows().map(|row| row.map(Cell::Text)))
    }

    fn warnings(&self) -> Vec<String> {
        truncation(self.truncated, self.items.len())
    }
}
