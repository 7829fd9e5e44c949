//! Reading an etcd, with calls that block. Nothing here writes to it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use etcd_client::{
    Certificate, Client, ConnectOptions, EventType, GetOptions, Identity, KeyValue, TlsOptions, WatchOptions,
};
use tokio::runtime::Runtime;
use yapi_engine::{Lease, LeaseId, Object, Page, Revision};

use super::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(60);
const PAGE_ROWS: i64 = 1000;
/// etcd limits a page by its rows alone. One that is larger than this is asked for again with fewer.
const PAGE_BYTES: usize = 32 << 20;

#[derive(Debug, clap::Args)]
pub(super) struct Source {
    /// The client URL of one etcd member, such as https://127.0.0.1:2379
    #[arg(long, value_name = "URL")]
    from_etcd: String,
    /// The authority that signed etcd's certificate, in PEM
    #[arg(long, value_name = "FILE")]
    etcd_ca_file: Option<PathBuf>,
    /// A client certificate that etcd accepts, in PEM
    #[arg(long, value_name = "FILE", requires_all = ["etcd_key_file", "etcd_ca_file"])]
    etcd_cert_file: Option<PathBuf>,
    /// The client certificate's key, in PEM
    #[arg(long, value_name = "FILE", requires = "etcd_cert_file")]
    etcd_key_file: Option<PathBuf>,
}

impl Source {
    fn options(&self) -> Result<ConnectOptions> {
        let options = ConnectOptions::new().with_connect_timeout(CONNECT_TIMEOUT);
        let read = |file: &PathBuf| std::fs::read(file).map_err(|error| Error::Read(file.display().to_string(), error));
        let Some(authority) = &self.etcd_ca_file else {
            if self.from_etcd.starts_with("https:") {
                return Err(self.failed("an https URL needs --etcd-ca-file"));
            }
            return Ok(options);
        };
        let mut tls = TlsOptions::new().ca_certificate(Certificate::from_pem(read(authority)?));
        if let (Some(certificate), Some(key)) = (&self.etcd_cert_file, &self.etcd_key_file) {
            tls = tls.identity(Identity::from_pem(read(certificate)?, read(key)?));
        }
        Ok(options.with_tls(tls))
    }

    fn failed(&self, cause: impl ToString) -> Error {
        Error::Etcd(self.from_etcd.clone(), cause.to_string())
    }

    fn refused(&self, error: &etcd_client::Error) -> Error {
        let (text, source) = match error {
            etcd_client::Error::GRpcStatus(status) => (status.message().into(), std::error::Error::source(status)),
            etcd_client::Error::TransportError(error) => (error.to_string(), std::error::Error::source(error)),
            other => (other.to_string(), None),
        };
        match std::iter::successors(source, |error| error.source()).last() {
            Some(root) => self.failed(format!("{text}: {root}")),
            None if text.contains("compacted") => {
                self.failed(format!("{text}: stop every API server and import again"))
            }
            None => self.failed(text),
        }
    }
}

pub(super) struct Etcd<'a> {
    source: &'a Source,
    client: Client,
    runtime: Runtime,
    page_rows: i64,
}

impl<'a> Etcd<'a> {
    pub(super) fn connect(source: &'a Source) -> Result<Self> {
        if source.from_etcd.contains(',') {
            return Err(source.failed("give the URL of one member"));
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| source.failed(error))?;
        let client = runtime.block_on(Client::connect([&source.from_etcd], Some(source.options()?)));
        Ok(Self { source, client: client.map_err(|error| source.refused(&error))?, runtime, page_rows: PAGE_ROWS })
    }

    fn ask<T>(&self, request: impl AsyncFnOnce(Client) -> std::result::Result<T, etcd_client::Error>) -> Result<T> {
        let answer = self.runtime.block_on(async { tokio::time::timeout(TIMEOUT, request(self.client.clone())).await });
        let answer = answer.map_err(|_| self.source.failed(format!("no answer in {} s", TIMEOUT.as_secs())))?;
        answer.map_err(|error| self.source.refused(&error))
    }

    /// The current revision, and the number of keys.
    pub(super) fn survey(&self) -> Result<(Revision, u64)> {
        let options = GetOptions::new().with_all_keys().with_count_only();
        let answer = self.ask(async |mut client| client.get("", Some(options)).await)?;
        let header = answer.header().ok_or_else(|| self.source.failed("its answer has no revision"))?;
        Ok((header.revision(), answer.count().unsigned_abs()))
    }

    pub(super) fn page(&mut self, start: &[u8], revision: Revision) -> Result<Page<Object>> {
        loop {
            let rows = self.page_rows;
            let options = GetOptions::new().with_from_key().with_revision(revision).with_limit(rows);
            let answer = self.ask(async |client| {
                match client.kv_client().max_decoding_message_size(PAGE_BYTES).get(start, Some(options)).await {
                    Err(error) if rows > 1 && is_too_large(&error) => Ok(None),
                    answer => answer.map(Some),
                }
            })?;
            let Some(mut answer) = answer else {
                self.page_rows = (rows / 8).max(1);
                continue;
            };
            let page = Page { more: answer.more(), rows: answer.take_kvs().into_iter().map(object).collect() };
            if page.rows.iter().map(Object::bytes).sum::<usize>() < PAGE_BYTES / 4 {
                self.page_rows = (rows * 2).min(PAGE_ROWS);
            }
            return Ok(page);
        }
    }

    pub(super) fn leases(&self) -> Result<Vec<LeaseId>> {
        let answer = self.ask(async |mut client| client.leases().await)?;
        Ok(answer.leases().iter().map(|lease| lease.id()).collect())
    }

    /// None if it has ended.
    pub(super) fn lease(&self, id: LeaseId) -> Result<Option<Lease>> {
        let answer = self.ask(async |mut client| client.lease_time_to_live(id, None).await)?;
        // etcd rounds the seconds down.
        let left = answer.ttl().saturating_add(1).min(answer.granted_ttl()).saturating_mul(1000);
        let expires = jiff::Timestamp::now().as_millisecond().saturating_add(left);
        Ok((answer.ttl() >= 0).then_some(Lease { id, ttl: answer.granted_ttl(), expires }))
    }

    /// Whether all that happened after one revision, up to another, is that the keys of these leases were deleted.
    /// Kubernetes' Events go on expiring for an hour after the last API server has stopped.
    pub(super) fn only_expired(&self, after: Revision, until: Revision, ended: &BTreeSet<LeaseId>) -> Result<bool> {
        if ended.is_empty() {
            return Ok(false);
        }
        let options = WatchOptions::new().with_all_keys().with_start_revision(after + 1).with_prev_key();
        self.ask(async |client| {
            let mut watcher = client.watch_client().max_decoding_message_size(PAGE_BYTES);
            let mut stream = watcher.watch("", Some(options)).await?;
            while let Some(answer) = stream.message().await?.filter(|answer| !answer.canceled()) {
                let mut reached = after;
                for event in answer.events() {
                    reached = event.kv().map_or(reached, KeyValue::mod_revision);
                    let expired = event.event_type() == EventType::Delete
                        && event.prev_kv().is_some_and(|previous| ended.contains(&previous.lease()));
                    if reached <= until && !expired {
                        return Ok(false);
                    }
                }
                if reached >= until {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }
}

/// The client reports its own limit with the code that etcd uses for a compacted revision.
fn is_too_large(error: &etcd_client::Error) -> bool {
    let etcd_client::Error::GRpcStatus(status) = error else { return false };
    matches!(status.code(), tonic::Code::OutOfRange | tonic::Code::ResourceExhausted)
        && !status.message().starts_with("etcdserver:")
}

fn object(pair: KeyValue) -> Object {
    let (create_revision, mod_revision) = (pair.create_revision(), pair.mod_revision());
    let (version, lease) = (pair.version(), pair.lease());
    let (key, value) = pair.into_key_value();
    Object { key, value, create_revision, mod_revision, version, lease }
}
