//! Rows in ClickHouse's format `RowBinary`: each column in the table's order, with nothing between them.

use super::Client;
use crate::store::Result;
use crate::time::Minute;

/// Rows are sent once they take this much.
const CHUNK_BYTES: usize = 16 << 20;

pub(super) struct Insert<'a> {
    client: &'a Client,
    table: &'static str,
    bytes: Vec<u8>,
}

impl<'a> Insert<'a> {
    pub(super) fn new(client: &'a Client, table: &'static str) -> Self {
        Self { client, table, bytes: Vec::new() }
    }

    /// Starts a row with the two columns that all our tables start with. The minute is a checked one.
    pub(super) fn row(&mut self, minute: Minute, id: u64) -> Result<&mut Self> {
        if self.bytes.len() >= CHUNK_BYTES {
            self.send()?;
        }
        self.bytes.extend_from_slice(&((minute.0 * 60) as u32).to_le_bytes());
        Ok(self.counts(&[id]))
    }

    pub(super) fn texts(&mut self, texts: &[&str]) -> &mut Self {
        for text in texts {
            // The length, seven bits at a time.
            let mut length = text.len();
            while length >= 0x80 {
                self.bytes.push(length as u8 | 0x80);
                length >>= 7;
            }
            self.bytes.push(length as u8);
            self.bytes.extend_from_slice(text.as_bytes());
        }
        self
    }

    pub(super) fn byte(&mut self, byte: u8) -> &mut Self {
        self.bytes.push(byte);
        self
    }

    pub(super) fn counts(&mut self, counts: &[u64]) -> &mut Self {
        counts.iter().for_each(|count| self.bytes.extend_from_slice(&count.to_le_bytes()));
        self
    }

    pub(super) fn figures(&mut self, figures: &[f64]) -> &mut Self {
        figures.iter().for_each(|figure| self.bytes.extend_from_slice(&figure.to_le_bytes()));
        self
    }

    pub(super) fn nullable(&mut self, figures: &[Option<f64>]) -> &mut Self {
        for figure in figures {
            self.byte(figure.is_none().into()).figures(figure.as_slice());
        }
        self
    }

    pub(super) fn send(&mut self) -> Result<()> {
        if !self.bytes.is_empty() {
            self.client.insert(self.table, &self.bytes)?;
            self.bytes.clear();
        }
        Ok(())
    }
}
