//! Reads a price list from CSV.

use std::collections::BTreeMap;

use crate::{Price, PriceList, STORAGE, STORAGE_CLASS, cells, is_on_nodes};

pub const MAX_BYTES: usize = 256 * 1024;
const MAX_PRICES: usize = 2000;
/// Each makes the meter keep apart the nodes that differ in it.
const MAX_NODE_LABELS: usize = 8;

const COLUMNS: [&str; 8] = ["resource", "price", "per", "currency", "from", "node label", "storage class", "note"];
const REQUIRED: usize = 4;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    File(String),
    #[error("line {0}: {1}")]
    Line(usize, String),
}

struct Row {
    line: usize,
    cells: Vec<String>,
}

fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(80).collect::<String>())
}

fn column(title: &str) -> Option<usize> {
    COLUMNS.iter().position(|name| cells::word(name).trim_end_matches('s') == cells::word(title).trim_end_matches('s'))
}

/// The rows that have something in them, and are no comment.
fn rows(text: &str, separator: u8) -> Vec<Row> {
    let mut reader = csv::ReaderBuilder::new();
    let mut reader = reader.has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    let (mut rows, mut record, mut line, mut counted) = (Vec::new(), csv::StringRecord::new(), 1, 0);
    while reader.read_record(&mut record).unwrap_or(false) {
        // A record's position is before any empty lines that come first.
        let before = record.position().map_or(counted, |position| position.byte() as usize);
        let start = text.len() - text[before..].trim_start_matches('\n').len();
        line += text[std::mem::replace(&mut counted, start)..start].matches('\n').count();
        let cells: Vec<String> = record.iter().map(|cell| cell.trim().into()).collect();
        if cells.iter().any(|cell| !cell.is_empty()) && !cells[0].starts_with("# ") {
            rows.push(Row { line, cells });
        }
    }
    rows
}

/// Where each of `COLUMNS` is in a row.
struct Header([Option<usize>; COLUMNS.len()]);

impl Header {
    fn read(row: &Row) -> Result<Self, String> {
        let mut places = [None; COLUMNS.len()];
        for (place, title) in row.cells.iter().enumerate().filter(|(_, title)| !title.is_empty()) {
            let unknown = || format!("the column {} is none of {}", quoted(title), COLUMNS.join(", "));
            if places[column(title).ok_or_else(unknown)?].replace(place).is_some() {
                return Err(format!("the column {} is there twice", quoted(title)));
            }
        }
        match places[..REQUIRED].iter().position(Option::is_none) {
            Some(missing) => Err(format!("the column {:?} is missing", COLUMNS[missing])),
            None => Ok(Self(places)),
        }
    }

    fn cells<'a>(&self, row: &'a Row) -> [&'a str; COLUMNS.len()] {
        self.0.map(|place| place.and_then(|place| row.cells.get(place)).map_or("", String::as_str))
    }

    /// With its currency.
    fn price(&self, row: &Row, mark: Option<char>) -> Result<(Price, String), String> {
        let is_stray = |(place, cell): &(usize, &String)| !cell.is_empty() && !self.0.contains(&Some(*place));
        if let Some((_, stray)) = row.cells.iter().enumerate().find(is_stray) {
            return Err(format!("{} is in no column; a cell with a comma in it needs quotes", quoted(stray)));
        }
        if row.cells.iter().any(|cell| {
            cell.lines().skip(1).any(|line| {
                line.contains(|c: char| c.is_ascii_digit()) && line.matches([',', ';', '\t']).count() >= REQUIRED - 1
            })
        }) {
            return Err("a quote is not closed, so later lines have become a part of this one".into());
        }
        let texts @ [resource, price, per, currency, from, labels, class, _] = self.cells(row);
        let fault = |at: usize| move |cause: &str| format!("the {} {} {cause}", COLUMNS[at], quoted(texts[at]));
        let resource = cells::resource(resource).map_err(fault(0))?;
        let hourly = cells::price(price, mark).map_err(fault(1))? / cells::hours(per).map_err(fault(2))?;
        let currency = cells::currency(currency).map_err(fault(3))?;
        let from = (!from.is_empty()).then(|| cells::date(from)).transpose().map_err(fault(4))?;
        let mut only = cells::labels(labels).map_err(fault(5))?;
        if !only.is_empty() && !is_on_nodes(&resource) {
            return Err(format!("{resource} is on no node, so it takes no node label"));
        }
        if !class.is_empty() {
            if resource != STORAGE {
                return Err(format!("only storage takes a storage class, and this is {resource}"));
            }
            only.insert(STORAGE_CLASS.into(), cells::storage_class(class).map_err(fault(6))?);
        }
        Ok((Price { resource, hourly, from, only }, currency))
    }
}

impl PriceList {
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        if bytes.len() > MAX_BYTES {
            return Err(Error::File(format!("it is over {} KiB", MAX_BYTES >> 10)));
        }
        // Only a title or a note can be outside ASCII without being refused.
        let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n");
        let is_header = |row: &Row| row.cells.iter().filter(|title| column(title).is_some()).count() > 1;
        let mut tables = b",;\t|".iter().map(|separator| (*separator, rows(&text, *separator)));
        let table = tables.find_map(|(separator, rows)| Some((separator, rows.iter().position(is_header)?, rows)));
        let no_header = || format!("no line has the columns {}; save it as CSV", COLUMNS[..REQUIRED].join(", "));
        let (separator, first, rows) = table.ok_or_else(|| Error::File(no_header()))?;
        let header = Header::read(&rows[first]).map_err(|cause| Error::Line(rows[first].line, cause))?;
        let rows = &rows[first + 1..];
        if !(1..=MAX_PRICES).contains(&rows.len()) {
            return Err(Error::File(format!("it has {} prices, and must have from 1 to {MAX_PRICES}", rows.len())));
        }

        let mark = rows.iter().find_map(|row| cells::decimal_mark(header.cells(row)[1]));
        // A spreadsheet takes another separator where the comma is its decimal mark.
        let mark = mark.or((separator == b',').then_some('.'));
        let (mut list, mut seen) = (Self { currency: String::new(), prices: Vec::new() }, BTreeMap::new());
        for row in rows {
            let refuse = |cause: String| Error::Line(row.line, cause);
            let (price, currency) = header.price(row, mark).map_err(refuse)?;
            if !list.prices.is_empty() && currency != list.currency {
                return Err(refuse(format!("the currency is {currency}, and the lines above have {}", list.currency)));
            }
            if let Some(other) = seen.insert((price.resource.clone(), price.from, price.only.clone()), row.line) {
                return Err(refuse(format!("line {other} already prices the same thing from the same day")));
            }
            list.currency = currency;
            list.prices.push(price);
        }
        match list.node_labels().len() {
            0..=MAX_NODE_LABELS => Ok(list),
            count => Err(Error::File(format!("it goes by {count} node labels, and the most is {MAX_NODE_LABELS}"))),
        }
    }
}
