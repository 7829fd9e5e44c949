//! Reports go to standard output, and everything else to standard error.

use std::io::{ErrorKind, IsTerminal, Write};
use std::process::ExitCode;

use clap::ValueEnum;
use comfy_table::{Table, presets};
use rules::text::is_unprintable;
use serde::Serialize;

use crate::{Error, Result};

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
    /// The default.
    Table,
    /// Only for `ya usage` and `ya journal`.
    Csv,
    /// Only for `ya usage`: a month's bill as FOCUS 1.2 CSV.
    Focus,
}

pub trait Report: Serialize {
    /// The report for a person.
    fn text(&self) -> String;

    /// The report for a spreadsheet, if it has that form.
    fn csv(&self) -> Result<String> {
        Err(no_csv())
    }

    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// Why the command should exit with a failure, if it should.
    fn failure(&self) -> Option<String> {
        None
    }
}

pub(crate) fn no_csv() -> Error {
    Error::input("only `ya usage` and `ya journal` print CSV. Use -o json.")
}

/// Returns the status that the report calls for.
pub fn print(report: &impl Report, format: Option<Format>) -> Result<ExitCode> {
    write(&match format {
        None | Some(Format::Table) => printable(&report.text()),
        Some(Format::Csv | Format::Focus) => report.csv()?,
        Some(Format::Json) => serde_json::to_string_pretty(report).map_err(|error| Error::Output(error.to_string()))?,
        Some(Format::Yaml) => yaml(report)?,
    })?;
    report.warnings().iter().for_each(|warning| warn(warning));
    Ok(report
        .failure()
        .inspect(|cause| say(&format!("error: {cause}")))
        .map_or(ExitCode::SUCCESS, |_| ExitCode::FAILURE))
}

/// YAML that a 1.1 reader, such as kubectl, reads back the same.
pub(crate) fn yaml(value: &impl Serialize) -> Result<String> {
    let options = serde_saphyr::ser_options! { quote_all: true };
    serde_saphyr::to_string_with_options(value, options).map_err(|error| Error::Output(error.to_string()))
}

pub(crate) fn write(text: &str) -> Result<()> {
    let text = text.trim_end_matches('\n');
    match if text.is_empty() { Ok(()) } else { writeln!(std::io::stdout(), "{text}") } {
        // The reader, such as `head`, has what it wanted.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::Output(error.to_string())),
        _ => Ok(()),
    }
}

pub fn say(text: &str) {
    // With standard error gone there is nobody left to tell.
    let _ = writeln!(std::io::stderr(), "{}", printable(text));
}

pub(crate) fn warn(text: &str) {
    say(&format!("warning: {text}"));
}

/// What the user types in answer, if there is a user to ask.
pub(crate) fn ask(question: &str) -> Result<Option<String>> {
    if !std::io::stdin().is_terminal() {
        return Ok(None);
    }
    say(question);
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).map_err(Error::input)?;
    Ok(Some(answer.trim().into()))
}

/// Text from the cluster must not be able to drive the terminal.
fn printable(text: &str) -> String {
    text.replace(|c: char| is_unprintable(c) && c != '\n', " ")
}

/// Columns as kubectl lays them out.
pub(crate) fn table<const N: usize>(header: Option<[&str; N]>, rows: impl IntoIterator<Item = [String; N]>) -> String {
    columns(header.map(|header| header.map(String::from)).into_iter().chain(rows))
}

/// The same, where the number of columns is not fixed. No cell can start a line, and so forge a row.
pub(crate) fn columns(rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>) -> String {
    let rows = rows.into_iter().map(|row| row.into_iter().map(|cell| cell.replace(is_unprintable, " ")));
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    table.trim_fmt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_do_not_reach_the_terminal() {
        assert_eq!(printable("a\u{1b}[2J\rb\nc"), "a [2J b\nc");
    }

    #[test]
    fn columns_line_up() {
        assert_eq!(table(Some(["A", "B"]), [["long".into(), "Я".into()]]), "A      B\nlong   Я");
        assert_eq!(table(None, [["a\nFORGED-1".into(), "b".into()]]), "a FORGED-1   b");
    }
}
