//! CSV in which nobody's text can become a formula or a cell of its own.

use rules::text::line;

use crate::{Error, Result};

pub(crate) enum Cell {
    Text(String),
    /// To six decimal places.
    Number(Option<f64>),
    Exact(f64),
}

impl Cell {
    pub(crate) fn text(text: Option<impl ToString>) -> Self {
        Self::Text(text.map(|text| text.to_string()).unwrap_or_default())
    }

    fn field(self) -> String {
        match self {
            Self::Number(number) => number.map(|number| ((number * 1e6).round() / 1e6).to_string()).unwrap_or_default(),
            Self::Exact(number) => number.to_string(),
            // A spreadsheet would run it as a formula, quoted or not. Where the separator is a semicolon, each starts a cell.
            Self::Text(text) => {
                let guard = |part: &str| {
                    format!("{}{part}", if part.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" })
                };
                line(&text, usize::MAX).split(';').map(guard).collect::<Vec<_>>().join(";")
            }
        }
    }
}

pub(crate) fn csv<'a>(
    header: impl IntoIterator<Item = &'a str>,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = Cell>>,
) -> Result<String> {
    write(csv::QuoteStyle::NonNumeric, header, rows)
}

/// For databases, which take `""` for an empty text and only a bare field for a null.
pub(crate) fn csv_with_nulls<'a>(
    header: impl IntoIterator<Item = &'a str>,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = Cell>>,
) -> Result<String> {
    write(csv::QuoteStyle::Necessary, header, rows)
}

fn write<'a>(
    quotes: csv::QuoteStyle,
    header: impl IntoIterator<Item = &'a str>,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = Cell>>,
) -> Result<String> {
    let failed = |error: &dyn std::error::Error| Error::Output(error.to_string());
    let mut writer = csv::WriterBuilder::new().quote_style(quotes).from_writer(Vec::new());
    writer.write_record(header).map_err(|error| failed(&error))?;
    for row in rows {
        writer.write_record(row.into_iter().map(Cell::field)).map_err(|error| failed(&error))?;
    }
    String::from_utf8(writer.into_inner().map_err(|error| failed(&error))?).map_err(|error| failed(&error))
}
