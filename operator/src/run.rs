//! Wires one replica together.

use std::sync::Arc;

use anyhow::{Context as _, bail};
use crds::names::SCHEDULER;
use futures::future::OptionFuture;
use index::Index;
use prometheus_client::registry::Registry;
use rules::installation::Installation;
use serve::http::serve_those;
use serve::shutdown::Shutdown;
use serve::tls::Tls;
use tokio::task::JoinSet;
use webhooks::Callers;

use crate::callers::Prover;
use crate::certificate::Certificate;
use crate::cluster::Clients;
use crate::controllers::Context;
use crate::events::Events;
use crate::metrics::Metrics;
use crate::options::Run;
use crate::presence::Presence;
use crate::safe::Safe;
use crate::{controllers, hiring, leader, routes, scheduler, tracker};

struct Health {
    context: Arc<Context>,
    certificate: Arc<Certificate>,
    shutdown: Shutdown,
}

impl serve::admin::Health for Health {
    fn unready(&self) -> Option<&'static str> {
        [
            (self.shutdown.draining.is_cancelled(), "shutting down"),
            (!self.certificate.is_ready(), "the certificate is not ready"),
            (!self.context.index.is_ready(), "the caches are not current"),
        ]
        .into_iter()
        .find_map(|(applies, cause)| applies.then_some(cause))
    }

    fn measure(&self) {
        self.context.metrics.measure(&self.context.index, &self.certificate);
    }
}

pub(crate) fn read_model(file: &std::path::Path) -> anyhow::Result<rank::Model> {
    let json = std::fs::read(file).context("cannot read the model")?;
    rank::Model::from_json(&json).context("cannot use the model in the chart's rank.model")
}

pub(crate) async fn run(config: kube::Config, namespace: String, options: Run) -> anyhow::Result<()> {
    let shutdown = Shutdown::on_signal(options.drain)?;
    let listen = async |port| serve::http::listen(port).await.with_context(|| format!("cannot listen on port {port}"));
    let (webhook_port, admin_port) = (listen(options.webhook_port).await?, listen(options.admin_port).await?);
    let api_port = listen(options.api_port).await?;
    let extender_port = OptionFuture::from(options.extender_port.map(listen)).await.transpose()?;
    let model = options.model.as_deref().map_or_else(|| Ok(rank::Model::builtin()?), read_model)?;
    let client_ca = options.client_ca.as_ref().map(std::fs::read).transpose().context("cannot read the client CA")?;
    let tls = Tls::new(client_ca.as_deref()).context("cannot use the client CA")?;

    let (mut registry, mut naming_namespaces) = (Registry::default(), Registry::default());
    let metrics = Metrics::register(&mut registry, &mut naming_namespaces);
    let clients = Clients::new(config.clone(), &metrics)?;
    let certificate = Certificate::new(clients.urgent.clone(), &namespace, tls.clone(), &options);
    let index = Index::new(Installation {
        namespace: namespace.clone(),
        trusted_controllers: options.trusted_controllers,
        eligible_namespaces: options.eligible_namespaces,
        max_taxi_base: options.max_taxi_base,
        max_plus_bonus: options.max_plus_bonus,
        image: options.image,
        tank_image: options.tank_image,
        pull_secrets: options.pull_secrets,
        sizing: options.sizing.unwrap_or_default(),
    });
    let callers = Callers::new(index.clone(), options.callers);
    let (pod, port) = (options.name.clone(), options.webhook_port);
    let prover = Prover { callers: callers.clone(), config, namespace: namespace.clone(), pod, port };
    let presence = Arc::new(Presence::new(clients.urgent.clone(), index.clone(), &options.name, options.pod_uid));
    let (events, send_events) = Events::new(clients.work.clone(), options.name.clone());
    let context = Arc::new(Context {
        name: options.name,
        index: index.clone(),
        client: clients.work,
        events,
        lanes: Arc::default(),
        sockets: Default::default(),
        tanks: hiring::Tanks::new(options.tanks),
        model,
        metrics,
    });
    let (ticket_uses, history) = tokio::sync::mpsc::channel(4096);
    let webhooks = webhooks::Config {
        index: index.clone(),
        callers: callers.clone(),
        client: clients.admission,
        lanes: context.lanes.clone(),
        ticket_uses,
        require_client_certificate: client_ca.is_some(),
    };
    let webhooks = webhooks::router(webhooks, &mut registry, &mut naming_namespaces);
    let api = routes::Server::new(context.clone(), clients.api, naming_namespaces);
    let health = Health { context: context.clone(), certificate: certificate.clone(), shutdown: shutdown.clone() };
    let admin = serve::admin::router(registry, Arc::new(health));

    let mut endless = JoinSet::new();
    let watches = clients.watches.clone();
    endless.spawn(async move { index.run(watches).await });
    endless.spawn(certificate.keep(clients.watches));
    endless.spawn(presence.clone().keep());
    endless.spawn(send_events);
    endless.spawn(api.clone().prepare());
    endless.spawn(prover.run());
    let [at_admin, at_api, at_extender] = [(); 3].map(|()| callers.at_other_port());
    let at_webhooks = callers.at_webhooks();
    endless.spawn(serve_those(move |peer| at_admin.admit(peer), admin_port, admin, None, Shutdown::default()));
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "started");

    let mut safe = Safe::new(&clients.urgent, &namespace, &options.release, SCHEDULER);
    let extender = async {
        let port = extender_port?;
        let tls = shutdown.stopping.run_until_cancelled(scheduler::certificate::obtain(&mut safe, &namespace)).await?;
        let router = scheduler::router(context.clone());
        tokio::join!(
            serve_those(|peer| at_extender.admit(peer), port, router, Some(tls), shutdown.clone()),
            shutdown.draining.run_until_cancelled(scheduler::certificate::keep(safe)),
        );
        Some(())
    };
    let lead = || controllers::run(context.clone());
    let until_shutdown = async {
        tokio::join!(
            serve_those(|peer| at_webhooks.admit(peer), webhook_port, webhooks, Some(tls.clone()), shutdown.clone()),
            serve_those(|peer| at_api.admit(peer), api_port, api.router(), Some(tls), shutdown.clone()),
            extender,
            leader::take_turns(clients.urgent, &context, &shutdown.draining, lead),
            // Ends with the webhooks, which hold the other end of its channel.
            tracker::history::record(&context, history),
        )
    };
    tokio::select! {
        _ = until_shutdown => {}
        // A replica that has lost one of these must not go on as if it had not.
        ended = endless.join_next() => bail!("a task that should never end has ended: {ended:?}"),
    }
    endless.shutdown().await;
    presence.leave().await;
    Ok(())
}
