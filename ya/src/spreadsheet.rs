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
            Self::Text(text) => match line(&text, usize::MAX) {
                // A spreadsheet would run it as a formula, quoted or not.
                text if text.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{text}"),
                text => text,
            },
        }
    }
}

pub(crate) fn csv<'a>(
    header: impl IntoIterator<Item = &'a str>,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = Cell>>,
) -> Result<String> {
    // Where the separator is a semicolon, an unquoted name could start a new cell.
    write(csv::QuoteStyle::NonNumeric, header, rows)
}

/// For databases, which take `""` for an empty text and only a bare field for a null. No cell has a semicolon.
pub(crate) fn csv_with_nulls<'a>(
    header: impl IntoIterator<Item = &'a str>,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = Cell>>,
) -> Result<String> {
    let plain = |cell| if let Cell::Text(text) = cell { Cell::Text(text.replace(';', " ")) } else { cell };
    write(csv::QuoteStyle::Necessary, header, rows.into_iter().map(|row| row.into_iter().map(plain)))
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
