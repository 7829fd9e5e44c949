//! A service as its `app.toml` describes it.
//!
//! ```text
//! app.toml -> read -> App -+-> Plan -> render -> Deployments and CronJobs
//! each cluster -> Site ----+
//! ```

mod document;
pub(crate) mod plan;
mod read;
mod render;
pub(crate) mod site;
mod values;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use sizing::{Given, Size};

use crate::{Error, Result};

const MAX_FILE_BYTES: usize = 256 * 1024;

#[derive(Debug, PartialEq)]
pub(crate) struct App {
    pub(crate) name: String,
    language: String,
    size: Size,
    image: String,
    team: Option<String>,
    port: Option<u32>,
    health: Option<String>,
    environments: BTreeMap<String, Environment>,
}

#[derive(Debug, PartialEq)]
struct Environment {
    /// Kubeconfig contexts. There is at least one.
    clusters: Vec<String>,
    processes: Vec<Process>,
}

/// One Deployment or CronJob.
#[derive(Debug, PartialEq)]
struct Process {
    name: String,
    kind: Kind,
    command: Vec<String>,
    env: BTreeMap<String, String>,
    manual: Given,
}

#[derive(Debug, PartialEq)]
enum Kind {
    Service { replicas: u32 },
    Worker { replicas: u32 },
    Cron { schedule: String, enabled: bool, cluster: String },
}

impl App {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let place = if is_stdin { "standard input".into() } else { path.display().to_string() };
        let unreadable = |error| Error::Input(format!("{place}: {error}"));
        let source: Box<dyn Read> =
            if is_stdin { Box::new(std::io::stdin()) } else { Box::new(File::open(path).map_err(unreadable)?) };
        let mut bytes = Vec::new();
        source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        Self::parse(&bytes, &place).map_err(Error::Input)
    }

    fn parse(bytes: &[u8], place: &str) -> Result<Self, String> {
        if bytes.len() > MAX_FILE_BYTES {
            return Err(format!("{place}: it is larger than {} KiB", MAX_FILE_BYTES >> 10));
        }
        // A byte order mark picks UTF-16, which is what Windows PowerShell's `>` writes.
        let (text, encoding, damaged) = encoding_rs::UTF_8.decode(bytes);
        let text = text.replace("\r\n", "\n");
        let app = match text.find('\u{fffd}').filter(|_| damaged) {
            Some(at) => {
                Err(document::Mistake::new(at, format!("this is not {}", encoding.name()), "Save the file as UTF-8"))
            }
            None => document::parse(&text).and_then(|root| read::app(&root)),
        };
        app.map_err(|mistake| mistake.explain(place, &text))
    }
}

/// The share of the cluster at this index. The first clusters take what does not divide.
fn spread(replicas: u32, clusters: usize, index: usize) -> u32 {
    let replicas = replicas as usize;
    (replicas / clusters + usize::from(index < replicas % clusters)) as u32
}

#[cfg(test)]
mod tests;
