//! Wires a running meter together.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use crds::names::METER;
use serve::shutdown::Shutdown;
use tokio::net::TcpListener;
use tokio::task::{JoinSet, block_in_place};

use crate::config::Config;
use crate::expiry::Expiry;
use crate::metrics::Metrics;
use crate::options::Options;
use crate::report::Meter;
use crate::report::cost::Pricing;
use crate::server::door::{self, Announcer};
use crate::server::{Desk, neighbours};
use crate::source::health::Health;
use crate::source::kubelet::Kubelets;
use crate::source::prometheus::Prometheus;
use crate::source::{Classes, collector};
use crate::{budget, publish};

async fn connect() -> anyhow::Result<kube::Client> {
    let mut config = kube::Config::infer().await.context("cannot find the cluster")?;
    config.connect_timeout = Some(Duration::from_secs(5));
    // Watches end after a minute, so a longer silence is a dead connection.
    listing::limit_silence(&mut config, Some(Duration::from_secs(75)));
    config.default_retry = false;
    Ok(config.try_into()?)
}

/// Returns at SIGTERM. A write that is under way may be cut short, which changes no total.
pub async fn serve(config: Config, namespace: Option<String>, options: Options) -> anyhow::Result<()> {
    let shutdown = Shutdown::on_signal(Duration::ZERO)?;
    let (address, token, mut tls) = (options.address(), options.token()?, options.tls()?);
    let only_user = (token.is_none() && options.pod_ip.is_none()).then(neighbours::own_user).transpose();
    let only_user = only_user.context("this system does not say whose a connection is, so give --token-file")?;
    let cluster = match options.pod_ip {
        Some(_) => Some((connect().await?, namespace.context("name the chart's namespace with --namespace")?)),
        None => None,
    };
    ensure!(cluster.is_some() || config.kubelets.is_none(), "only the chart's meter can collect from kubelets");
    // In a cluster nobody is there to mend the list, and every minute without a meter would be lost.
    let (list, fault) = match config.prices() {
        Ok(list) => (list, None),
        Err(cause) if cluster.is_none() => bail!(cause),
        Err(cause) => (None, Some(cause)),
    };
    fault.iter().for_each(|cause| tracing::error!(cause, "there will be no costs"));
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let store = block_in_place(|| config.store.open()).context("cannot open the store")?;
    let classes = match fault {
        Some(_) => block_in_place(|| Classes::recorded(&*store)).context("cannot read the store")?,
        None => Classes::of(list.as_ref()),
    };
    let collected = config.sources().map(|[_, cluster]| cluster.to_owned()).collect();
    let pricing = Pricing { list, fault, shared: config.shared_namespaces };
    let meter = Arc::new(Meter { store: store.clone(), home: config.cluster.clone(), collected, pricing });

    let (mut endless, mut sources) = (JoinSet::new(), Vec::new());
    if let Some((kubelets, (client, namespace))) = config.kubelets.zip(cluster.as_ref()) {
        let health = Health::new(&config.environment, &config.cluster, "kubelets");
        let kubelets = Kubelets::new(kubelets, config.units.clone(), client.clone(), namespace, health.clone());
        let kubelets = kubelets.context("cannot use the kubelets' settings")?.with_classes(classes.clone());
        endless.spawn(kubelets.follow(store.clone()));
        sources.push(health);
    }
    let servers = config.prometheus.len();
    for source in config.prometheus {
        let (health, cluster) =
            (Health::new(&source.environment, &source.cluster, "prometheus"), source.cluster.clone());
        let source =
            Prometheus::new(source, config.units.clone()).with_context(|| format!("the source of {cluster}"))?;
        let (source, store) = (source.one_of(servers).with_classes(classes.clone()), store.clone());
        sources.push(health.clone());
        endless.spawn_blocking(move || collector::follow(&source, &*store, &health, &AtomicBool::new(false)));
    }

    let door = cluster.as_ref().map(|_| door::make(address)).transpose()?;
    let asker = door.as_ref().map(|(door, _)| door.token.clone()).or(token.clone());
    let desk = Desk::new(meter.clone(), sources.clone(), asker, cluster.as_ref().map(|(client, _)| client.clone()));
    let program = cluster.as_ref().map_or("meter --config FILE".into(), |(_, namespace)| {
        format!("kubectl -n {namespace} exec -it deploy/{METER} -- /meter")
    });
    let expiry = Expiry { store: store.clone(), notice: desk.notice.clone(), program };
    expiry.review();
    endless.spawn(expiry.keep());
    endless.spawn(desk.anomalies.clone().keep(meter.clone()));

    let (metrics, admin) = Metrics::new(sources, desk.questions.clone(), desk.notice.clone());
    if config.unit_metrics {
        endless.spawn(metrics.clone().keep_units(meter.clone()));
        match token {
            Some(token) => metrics.show_units_to(token),
            None if cluster.is_none() => tracing::warn!("nobody can read the units' metrics without --token-file"),
            None => {}
        }
    }
    if let Some(port) = options.admin_port {
        let listener = serve::http::listen(port).await.with_context(|| format!("cannot listen on port {port}"))?;
        // Its scraper may send the token that is good for every question.
        endless.spawn(serve::http::serve(listener, admin, tls.clone(), Shutdown::default()));
    }
    metrics.ready.store(cluster.is_none(), Ordering::Relaxed);
    if let Some(((door, own), (client, namespace))) = door.zip(cluster) {
        let release = options.release;
        endless
            .spawn(Announcer { client: client.clone(), namespace: namespace.clone(), release, door, metrics }.keep());
        endless.spawn(budget::keep(client.clone(), meter.clone()));
        endless.spawn(publish::keep(client, namespace, meter, config.publish));
        tls = Some(own);
    }

    tracing::info!(version = env!("CARGO_PKG_VERSION"), address = %listener.local_addr()?, "started");
    let answer = async {
        let Some(user) = only_user else {
            serve::http::serve(listener, desk.router(), tls, shutdown).await;
            return Ok(());
        };
        let served = neighbours::serve_only(user, listener, desk.router());
        shutdown.stopping.run_until_cancelled(served).await.unwrap_or(Ok(()))
    };
    tokio::select! {
        answered = answer => answered?,
        ended = endless.join_next() => bail!("a task that should never end has ended: {ended:?}"),
    }
    block_in_place(|| store.close()).context("cannot close the store")
}
