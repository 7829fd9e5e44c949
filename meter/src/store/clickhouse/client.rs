//! ClickHouse's HTTP interface. Names travel as parameters or as rows, and never within a statement.

use std::fmt::Display;
use std::io::{BufRead, BufReader, Read};
use std::time::Duration;

use serde::de::DeserializeOwned;
use ureq::Agent;

use crate::endpoint::{self, Access};
use crate::store::{Error, Result};

/// Rolling up a large cluster's day is one call.
const TIMEOUT: Duration = Duration::from_secs(600);
/// Parameters are in the URL, and the `http` crate's URLs end at 64 KiB.
const MAX_PARAMETER_BYTES: usize = 60_000;
const MAX_MESSAGE_BYTES: u64 = 2000;

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    url: String,
    access: Access,
    database: Option<String>,
}

/// The values of a statement's `{name:Type}` places.
#[derive(Default)]
pub struct Parameters(Vec<(String, String)>);

impl Parameters {
    /// For a `String`.
    pub fn text(mut self, name: &str, text: &str) -> Self {
        self.0.push((format!("param_{name}"), escape(text)));
        self
    }

    /// For an `Array(String)`.
    pub fn texts(self, name: &str, texts: &[String]) -> Self {
        self.list(name, texts.iter().map(|text| format!("'{}'", escape(text))))
    }

    /// For an `Array(UInt64)`.
    pub fn ids(self, name: &str, ids: impl IntoIterator<Item = u64>) -> Self {
        self.list(name, ids.into_iter().map(|id| id.to_string()))
    }

    fn list(mut self, name: &str, items: impl Iterator<Item = String>) -> Self {
        self.0.push((format!("param_{name}"), format!("[{}]", items.collect::<Vec<_>>().join(","))));
        self
    }

    fn encoded_length(&self) -> usize {
        let bytes = self.0.iter().flat_map(|(_, value)| value.bytes());
        bytes.map(|byte| if byte.is_ascii_alphanumeric() || b"-._".contains(&byte) { 1 } else { 3 }).sum()
    }
}

/// The server reads a parameter as it reads a field of a tab-separated file.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\\' | '\'' | '\0'..' ' => escaped += &format!("\\x{:02x}", u32::from(character)),
            _ => escaped.push(character),
        }
    }
    escaped
}

impl Client {
    pub fn new(url: &str, access: &Access) -> Result<Self> {
        let refused = |error: endpoint::Error| Error::Refused(format!("ClickHouse: {error}"));
        let (agent, url) = (access.agent(TIMEOUT).map_err(refused)?, endpoint::base_url(url).map_err(refused)?);
        Ok(Self { agent, url, access: access.clone(), database: None })
    }

    /// One whose statements name the tables of this database.
    pub fn within(&self, database: &str) -> Self {
        Self { database: Some(database.into()), ..self.clone() }
    }

    pub fn execute(&self, statement: &str, parameters: &Parameters) -> Result<()> {
        self.finish(self.post(&[("wait_end_of_query", "1")], parameters, statement.as_bytes())?)
    }

    /// The rows are in the format `RowBinary`, and can be read once this returns.
    pub fn insert(&self, table: &str, rows: &[u8]) -> Result<()> {
        let statement = format!("INSERT INTO {table} FORMAT RowBinary");
        let options = [("query", statement.as_str()), ("async_insert", "0"), ("wait_end_of_query", "1")];
        self.finish(self.post(&options, &Parameters::default(), rows)?)
    }

    /// Visits the rows as they arrive. An answer that breaks off is an error, even after some rows.
    pub fn select<T: DeserializeOwned>(
        &self,
        statement: &str,
        parameters: &Parameters,
        mut visit: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let options = [("default_format", "JSONEachRow"), ("output_format_json_quote_64bit_integers", "0")];
        let mut answer = BufReader::new(self.post(&options, parameters, statement.as_bytes())?);
        let mut line = Vec::new();
        while answer.read_until(b'\n', &mut line).map_err(|error| self.failed(error))? > 0 {
            match serde_json::from_slice(&line) {
                Ok(row) => visit(row)?,
                // Once the status has been sent, the server can only write an error among the rows.
                Err(_) => return Err(self.failed(message(line.as_slice().chain(answer)))),
            }
            line.clear();
        }
        Ok(())
    }

    pub fn rows<T: DeserializeOwned>(&self, statement: &str, parameters: &Parameters) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.select(statement, parameters, |row| {
            rows.push(row);
            Ok(())
        })?;
        Ok(rows)
    }

    pub fn row<T: DeserializeOwned>(&self, statement: &str, parameters: &Parameters) -> Result<T> {
        self.rows(statement, parameters)?.pop().ok_or_else(|| self.failed("its answer is empty"))
    }

    pub(super) fn failed(&self, cause: impl Display) -> Error {
        Error::Failed(format!("ClickHouse at {}: {cause}", self.url))
    }

    fn post(&self, options: &[(&str, &str)], parameters: &Parameters, body: &[u8]) -> Result<impl Read + use<>> {
        if parameters.encoded_length() > MAX_PARAMETER_BYTES {
            let cause = format!("the question's names take over {MAX_PARAMETER_BYTES} bytes; ask about one namespace");
            return Err(Error::Refused(cause));
        }
        let mut request = self.agent.post(format!("{}/", self.url)).query_pairs(options.iter().copied());
        request = request.query_pairs(parameters.0.iter().map(|(name, value)| (name, value)));
        if let Some(database) = &self.database {
            request = request.query("database", database);
        }
        if let Some(authorization) = self.access.authorization().map_err(|error| self.failed(error))? {
            request = request.header("authorization", authorization);
        }
        let response = request.send(body).map_err(|error| self.failed(error))?;
        let (status, answer) = (response.status(), response.into_body().into_reader());
        match status.is_success() {
            true => Ok(answer),
            false => Err(self.failed(format!("{status}: {}", message(answer)))),
        }
    }

    fn finish(&self, mut answer: impl Read) -> Result<()> {
        std::io::copy(&mut answer, &mut std::io::sink()).map(drop).map_err(|error| self.failed(error))
    }
}

fn message(answer: impl Read) -> String {
    let mut text = Vec::new();
    // What arrived before a break is still the best account of it.
    let _ = answer.take(MAX_MESSAGE_BYTES).read_to_end(&mut text);
    String::from_utf8_lossy(&text).split_whitespace().collect::<Vec<_>>().join(" ")
}
