//! Sends reviews straight to a webhook. It runs in the cluster, where pods' addresses can be reached.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use axum::body::Bytes;
use clap::Args;
use http::Request;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::SendRequest;
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

/// The rest of the job comes on standard input.
#[derive(Args)]
pub(crate) struct Load {
    #[arg(long)]
    clients: usize,
    #[arg(long)]
    seconds: u64,
    /// Go on whatever the answers are, and print how many connections were tried and how many reviews were judged.
    #[arg(long)]
    flood: bool,
}

#[derive(Deserialize)]
struct Job {
    address: SocketAddr,
    host: String,
    ca: String,
    path: String,
    review: String,
}

impl Load {
    pub(crate) async fn run(self) -> Result<()> {
        let job: Arc<Job> = Arc::new(serde_json::from_reader(std::io::stdin().lock())?);
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(job.ca.as_bytes()).flatten());
        let builder =
            ClientConfig::builder_with_provider(serve::tls::provider()).with_safe_default_protocol_versions()?;
        let tls = TlsConnector::from(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()));

        let started = Instant::now();
        let end = started + Duration::from_secs(self.seconds);
        if self.flood {
            let floods = (0..self.clients).map(|_| flood(&job, &tls, end));
            let (tried, judged): (Vec<usize>, Vec<usize>) = futures::future::join_all(floods).await.into_iter().unzip();
            println!("{}", json!({"tried": tried.iter().sum::<usize>(), "judged": judged.iter().sum::<usize>()}));
            return Ok(());
        }
        let clients = (0..self.clients).map(|_| tokio::spawn(client(job.clone(), tls.clone(), end)));
        let mut latencies = Vec::new();
        for finished in futures::future::join_all(clients).await {
            latencies.extend(finished??);
        }
        let seconds = started.elapsed().as_secs_f64();
        latencies.sort();
        let p99 = latencies[latencies.len() * 99 / 100].as_secs_f64();
        println!("{}", json!({"count": latencies.len(), "seconds": seconds, "p99": p99}));
        Ok(())
    }
}

async fn connect(job: &Job, tls: &TlsConnector) -> Result<SendRequest<Full<Bytes>>> {
    let stream = TcpStream::connect(job.address).await?;
    stream.set_nodelay(true)?;
    let stream = tls.connect(ServerName::try_from(job.host.clone())?, stream).await?;
    let (sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(sender)
}

async fn ask(sender: &mut SendRequest<Full<Bytes>>, job: &Job, review: Bytes) -> Result<Bytes> {
    let request = Request::post(&job.path).header("host", &job.host).header("content-type", "application/json");
    sender.ready().await?;
    Ok(sender.send_request(request.body(Full::new(review))?).await?.collect().await?.to_bytes())
}

async fn flood(job: &Job, tls: &TlsConnector, end: Instant) -> (usize, usize) {
    let (mut tried, mut judged) = (0, 0);
    // On a busy machine a client may get its first turn after the end.
    while tried == 0 || Instant::now() < end {
        let answer = async { ask(&mut connect(job, tls).await?, job, job.review.clone().into()).await }.await;
        let answer: Value = answer.ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        (tried, judged) = (tried + 1, judged + usize::from(answer["response"].is_object()));
    }
    (tried, judged)
}

async fn client(job: Arc<Job>, tls: TlsConnector, end: Instant) -> Result<Vec<Duration>> {
    let mut sender = connect(&job, &tls).await?;
    let review = Bytes::from(job.review.clone());
    let (mut latencies, mut expected) = (Vec::new(), None);
    while Instant::now() < end {
        let sent = Instant::now();
        let answer = ask(&mut sender, &job, review.clone()).await?;
        latencies.push(sent.elapsed());
        // The first answer is read, and the rest are compared with it.
        if expected.is_none() {
            let read: Value = serde_json::from_slice(&answer)?;
            ensure!(read["response"]["allowed"] == true, "the review was refused: {read}");
        }
        ensure!(*expected.get_or_insert_with(|| answer.clone()) == answer, "an answer differs: {answer:?}");
    }
    Ok(latencies)
}
