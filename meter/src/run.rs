//! Wires a running meter together.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use kube::Api;
use prometheus_client::registry::Registry;
use serve::shutdown::Shutdown;
use tokio::net::TcpListener;
use tokio::task::{JoinSet, block_in_place};

use crate::config::Config;
use crate::metrics::Metrics;
use crate::report::Meter;
use crate::server::{Desk, door};
use crate::source::collector;
use crate::source::health::Health;
use crate::source::kubelet::Kubelets;
use crate::source::prometheus::Prometheus;
use crate::store::Store;
use crate::time::Minute;
use crate::{budget, endpoint, publish};

#[derive(clap::Args)]
pub struct Options {
    /// Where to answer, in plain HTTP. Any address but loopback needs a token.
    #[arg(long, default_value = "127.0.0.1:8480")]
    listen: SocketAddr,
    /// A file with the bearer token that callers must send.
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Serve /healthz, /readyz and /metrics on this port, at every address.
    #[arg(long)]
    admin_port: Option<u16>,
    /// The chart sets this. The meter then answers superapp alone, over TLS, on this address and the port of --listen.
    #[arg(long, hide = true, conflicts_with = "token_file")]
    pod_ip: Option<IpAddr>,
}

const SHORTEST_TOKEN: usize = 16;

impl Options {
    fn token(&self) -> anyhow::Result<Option<String>> {
        let Some(file) = &self.token_file else {
            ensure!(
                self.listen.ip().is_loopback(),
                "{} is not a loopback address, so give --token-file",
                self.listen.ip()
            );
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
}

async fn connect() -> anyhow::Result<kube::Client> {
    let mut config = kube::Config::infer().await.context("cannot find the cluster")?;
    // Watches end after a minute, so a longer silence is a dead connection.
    (config.connect_timeout, config.read_timeout) = (Some(Duration::from_secs(5)), Some(Duration::from_secs(75)));
    config.default_retry = false;
    Ok(config.try_into()?)
}

async fn expire(store: Arc<dyn Store>) {
    loop {
        if let Err(error) = block_in_place(|| store.expire(Minute::now())) {
            tracing::warn!(%error, "cannot delete what is past its retention");
        }
        tokio::time::sleep(Duration::from_secs(3600)).await;
    }
}

/// Returns at SIGTERM. A write that is under way may be cut short, which changes no total.
pub async fn serve(config: Config, namespace: Option<String>, options: Options) -> anyhow::Result<()> {
    let shutdown = Shutdown::on_signal(Duration::ZERO)?;
    let address = SocketAddr::new(options.pod_ip.unwrap_or(options.listen.ip()), options.listen.port());
    let mut token = if options.pod_ip.is_none() { options.token()? } else { None };
    let cluster = match options.pod_ip {
        Some(_) => Some((connect().await?, namespace.context("name the chart's namespace with --namespace")?)),
        None => None,
    };
    ensure!(cluster.is_some() || config.kubelets.is_none(), "only the chart's meter can collect from kubelets");
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let store = block_in_place(|| config.store.open()).context("cannot open the store")?;
    let collected = config.sources().map(|[_, cluster]| cluster.to_owned()).collect();
    let meter = Arc::new(Meter { store: store.clone(), home: config.cluster.clone(), collected });

    let (mut endless, mut sources) = (JoinSet::new(), Vec::new());
    if let Some((kubelets, (client, namespace))) = config.kubelets.zip(cluster.as_ref()) {
        let health = Health::new(&config.environment, &config.cluster, "kubelets");
        let kubelets = Kubelets::new(kubelets, config.units.clone(), client.clone(), namespace, health.clone());
        endless.spawn(kubelets.context("cannot use the kubelets' settings")?.follow(store.clone()));
        sources.push(health);
    }
    let servers = config.prometheus.len();
    for source in config.prometheus {
        let (health, cluster) =
            (Health::new(&source.environment, &source.cluster, "prometheus"), source.cluster.clone());
        let source =
            Prometheus::new(source, config.units.clone()).with_context(|| format!("the source of {cluster}"))?;
        let (source, store) = (source.one_of(servers), store.clone());
        sources.push(health.clone());
        endless.spawn_blocking(move || collector::follow(&source, &*store, &health, &AtomicBool::new(false)));
    }
    endless.spawn(expire(store));

    let door = cluster.as_ref().map(|_| door::make(address)).transpose()?;
    token = token.or(door.as_ref().map(|(door, _)| door.token.clone()));
    let desk = Desk::new(meter.clone(), sources.clone(), token, cluster.as_ref().map(|(client, _)| client.clone()));
    let mut registry = Registry::default();
    let metrics = Metrics::register(&mut registry, sources, desk.questions.clone());
    if config.unit_metrics {
        endless.spawn(metrics.clone().keep_units(meter.clone()));
    }
    if let Some(port) = options.admin_port {
        let listener = serve::http::listen(port).await.with_context(|| format!("cannot listen on port {port}"))?;
        endless.spawn(serve::http::serve(
            listener,
            serve::admin::router(registry, metrics.clone()),
            None,
            Shutdown::default(),
        ));
    }
    metrics.ready.store(cluster.is_none(), Ordering::Relaxed);
    let tls = door.zip(cluster).map(|((door, tls), (client, namespace))| {
        endless.spawn(door::announce(Api::namespaced(client.clone(), &namespace), door, metrics.ready.clone()));
        endless.spawn(budget::keep(client.clone(), meter.clone()));
        endless.spawn(publish::keep(client, namespace, meter, config.publish));
        tls
    });

    tracing::info!(version = env!("CARGO_PKG_VERSION"), address = %listener.local_addr()?, "started");
    tokio::select! {
        () = serve::http::serve(listener, desk.router(), tls, shutdown) => Ok(()),
        ended = endless.join_next() => bail!("a task that should never end has ended: {ended:?}"),
    }
}
