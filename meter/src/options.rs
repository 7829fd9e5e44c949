//! Where `meter serve` answers, whom, and whether in the clear.

use std::net::{AddrParseError, IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serve::tls::Tls;

use crate::endpoint;

const SHORTEST_TOKEN: usize = 16;

#[derive(clap::Args)]
pub struct Options {
    /// Where to answer. Any address but loopback needs a token, and a certificate unless it starts with http://.
    #[arg(long, default_value = "127.0.0.1:8480", value_parser = listen, value_name = "ADDRESS")]
    listen: Listen,
    /// A file with the bearer token that callers must send. Without one, only the user who runs the meter is answered.
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Answer over TLS, with this PEM chain. It is read again every minute, as is the key.
    #[arg(long, value_name = "FILE", requires_all = ["tls_key", "token_file"])]
    tls_certificate: Option<PathBuf>,
    /// The certificate's key, in PEM.
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<PathBuf>,
    /// Serve /healthz, /readyz and /metrics on this port, at every address.
    #[arg(long)]
    pub(crate) admin_port: Option<u16>,
    /// The chart sets this. The meter then answers superapp alone, over TLS, on this address and the port of --listen.
    #[arg(long, hide = true, conflicts_with = "token_file")]
    pub(crate) pod_ip: Option<IpAddr>,
    /// The chart's release.
    #[arg(long, hide = true, env = "METER_RELEASE")]
    pub(crate) release: Option<String>,
}

#[derive(Clone)]
struct Listen {
    address: SocketAddr,
    /// Plain HTTP was asked for by name.
    is_plain: bool,
}

fn listen(text: &str) -> Result<Listen, AddrParseError> {
    let bare = text.strip_prefix("http://");
    Ok(Listen { address: bare.unwrap_or(text).parse()?, is_plain: bare.is_some() })
}

impl Options {
    pub(crate) fn address(&self) -> SocketAddr {
        SocketAddr::new(self.pod_ip.unwrap_or(self.listen.address.ip()), self.listen.address.port())
    }

    pub(crate) fn token(&self) -> Result<Option<String>> {
        let Some(file) = &self.token_file else {
            let ip = self.listen.address.ip();
            ensure!(ip.is_loopback(), "{ip} is not a loopback address, so give --token-file");
            return Ok(None);
        };
        let token = endpoint::read_secret(file)?.trim().to_owned();
        let is_sound = token.len() >= SHORTEST_TOKEN && token.bytes().all(|b| b.is_ascii_graphic());
        ensure!(
            is_sound,
            "the token in {} must be one word of at least {SHORTEST_TOKEN} ASCII characters",
            file.display()
        );
        Ok(Some(token))
    }

    /// Starts a task that keeps the certificate up to date.
    pub(crate) fn tls(&self) -> Result<Option<Arc<Tls>>> {
        let Listen { address, is_plain } = self.listen;
        let Some((certificate, key)) = self.tls_certificate.clone().zip(self.tls_key.clone()) else {
            ensure!(
                is_plain || address.ip().is_loopback(),
                "the token and the figures would cross the network in the clear. Give --tls-certificate and --tls-key, \
                 or --listen http://{address} if something else encrypts them"
            );
            return Ok(None);
        };
        ensure!(!is_plain, "--listen starts with http://, and yet there is a certificate");
        let tls = Tls::new(None)?;
        load(&tls, &certificate, &key)?;
        let served = tls.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_secs(60)).await;
                if let Err(error) = load(&served, &certificate, &key) {
                    tracing::warn!("{error:#}");
                }
            }
        });
        Ok(Some(tls))
    }
}

fn load(tls: &Tls, certificate: &Path, key: &Path) -> Result<()> {
    let loaded = tls.load(endpoint::read_secret(certificate)?.as_bytes(), endpoint::read_secret(key)?.as_bytes());
    loaded.with_context(|| format!("cannot use {} with {}", certificate.display(), key.display()))
}
