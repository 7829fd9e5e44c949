//! Numbers, dates and names as people and spreadsheets write them. An error is the end of a sentence about the cell.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::{CPU, HOURS_A_MONTH, LOAD_BALANCER, MEMORY, STORAGE};

const MAX_PRICE: f64 = 1e12;

/// Its letters and digits, in lower case.
pub(crate) fn word(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn is_name(text: &str) -> bool {
    text.len() <= 316 && !text.is_empty() && text.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_./".contains(&c))
}

pub(crate) fn resource(text: &str) -> Result<String, &'static str> {
    match [CPU, MEMORY, STORAGE, LOAD_BALANCER].into_iter().find(|name| *name == word(text)) {
        Some(name) => Ok(name.into()),
        None if is_name(text) && text.contains('/') => Ok(text.to_ascii_lowercase()),
        None => Err("is not cpu, memory, storage, loadbalancer or an extended resource such as nvidia.com/gpu"),
    }
}

pub(crate) fn hours(text: &str) -> Result<f64, &'static str> {
    match &*word(text) {
        "hour" | "hourly" | "h" | "hr" => Ok(1.0),
        "day" | "daily" => Ok(24.0),
        "month" | "monthly" | "mo" => Ok(HOURS_A_MONTH),
        "year" | "yearly" => Ok(12.0 * HOURS_A_MONTH),
        _ => Err("is not hour, day, month or year"),
    }
}

pub(crate) fn currency(text: &str) -> Result<String, &'static str> {
    let is_code = text.len() == 3 && text.bytes().all(|c| c.is_ascii_alphabetic());
    is_code.then(|| text.to_ascii_uppercase()).ok_or("is not a code of three letters, such as USD")
}

pub(crate) fn storage_class(text: &str) -> Result<String, &'static str> {
    is_name(text).then(|| text.to_ascii_lowercase()).ok_or("is not a StorageClass's name")
}

pub(crate) fn labels(text: &str) -> Result<BTreeMap<String, String>, &'static str> {
    let mut labels = BTreeMap::new();
    for pair in text.split(',').filter(|pair| !pair.trim().is_empty()) {
        let [key, value] = <[&str; 2]>::from(pair.split_once('=').unwrap_or_default()).map(str::trim);
        if !is_name(key) || !is_name(value) || labels.insert(key.into(), value.into()).is_some() {
            return Err("is not KEY=VALUE, or several of those with commas between");
        }
    }
    Ok(labels)
}

fn digits(text: &str) -> String {
    text.trim_matches(|c: char| "$€£¥₽₹".contains(c)).replace(|c: char| c.is_whitespace() || "'’".contains(c), "")
}

/// The decimal mark, where the number itself shows it. `1,500` does not.
pub(crate) fn decimal_mark(text: &str) -> Option<char> {
    let text = digits(text);
    let (whole, part) = text.rsplit_once(['.', ','])?;
    let (last, other) = if text[whole.len()..].starts_with('.') { ('.', ',') } else { (',', '.') };
    let may_be_thousands = part.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
    match whole.contains(last) {
        true => Some(other),
        false => (whole.contains(other) || !may_be_thousands).then_some(last),
    }
}

/// `usual` is the decimal mark of the list's other prices, if that is known.
pub(crate) fn price(text: &str, usual: Option<char>) -> Result<f64, &'static str> {
    const NO_NUMBER: &str = "is not a number from 0 up, such as 0.032";
    let (number, shown) = (digits(text), decimal_mark(text));
    let mark = shown.or(usual).unwrap_or('.');
    let other = if mark == '.' { ',' } else { '.' };
    if shown.is_none() && (number.contains(other) || (usual.is_none() && number.contains(mark))) {
        return Err("can be read in two ways; write it with no separator of thousands, and another digit of decimals");
    }
    let whole = number.split(mark).next().unwrap_or_default();
    if whole.split(other).skip(1).any(|group| group.len() != 3) {
        return Err(NO_NUMBER);
    }
    let number = number.replace(other, "").replace(mark, ".").parse::<f64>();
    number.ok().filter(|price| price.is_sign_positive() && *price <= MAX_PRICE).ok_or(NO_NUMBER)
}

pub(crate) fn date(text: &str) -> Result<Timestamp, &'static str> {
    const MIDNIGHTS: [&str; 6] = ["T00:00:00Z", "T00:00:00", " 00:00:00", " 00:00", " 0:00:00", " 0:00"];
    const FORMS: [&str; 13] = [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y.%m.%d",
        "%d.%m.%Y",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d-%m-%Y",
        "%m-%d-%Y",
        "%d %b %Y",
        "%d %B %Y",
        "%d-%b-%Y",
        "%b %d, %Y",
        "%B %d, %Y",
    ];
    let text = MIDNIGHTS.iter().find_map(|end| text.strip_suffix(end)).unwrap_or(text);
    let readings = FORMS.iter().filter_map(|form| Date::strptime(form, text).ok());
    let mut readings = readings.filter(|date| (1970..2100).contains(&date.year()));
    let first = readings.next().and_then(|date| Some((date, TimeZone::UTC.to_timestamp(date.into()).ok()?)));
    let (date, midnight) = first.ok_or("is not a day such as 2027-01-31")?;
    match readings.all(|other| other == date) {
        true => Ok(midnight),
        false => Err("can have its day or its month first; write it as 2027-01-31"),
    }
}
