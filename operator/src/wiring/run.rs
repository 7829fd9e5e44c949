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

use super::SERVICES;
use crate::callers::Prover;
use crate::certificate::Certificate;
use crate::cluster::Clients;
use crate::context::Context;
use crate::duties::Setup;
use crate::events::Events;
use crate::metrics::Metrics;
use crate::options::Run;
use crate::presence::Presence;
use crate::safe::Safe;
use crate::services::search::scheduler;
use crate::services::tracker;
use crate::wiring::controllers;
use crate::{leader, reports, routes};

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
        self.context.metrics.journal_stuck.set(self.context.journal.stuck() as i64);
        self.context.metrics.measure(
            &self.context.index,
            self.certificate.expiry(),
            self.certificate.webhooks_are_missing(),
        );
    }
}

pub(crate) async fn run(config: kube::Config, namespace: String, options: Run) -> anyhow::Result<()> {
    let shutdown = Shutdown::on_signal(options.drain)?;
    let listen = async |port| serve::http::listen(port).await.with_context(|| format!("cannot listen on port {port}"));
    let (webhook_port, admin_port) = (listen(options.webhook_port).await?, listen(options.admin_port).await?);
    let api_port = listen(options.api_port).await?;
    let extender_port = OptionFuture::from(options.extender_port.map(listen)).await.transpose()?;
    let client_ca = options.client_ca.as_ref().map(std::fs::read).transpose().context("cannot read the client CA")?;
    let tls = Tls::new(client_ca.as_deref()).context("cannot use the client CA")?;

    let (mut registry, mut naming_namespaces) = (Registry::default(), Registry::default());
    let mut setup = Setup {
        options: &options,
        registry: registry.sub_registry_with_prefix("yanetes"),
        naming_namespaces: naming_namespaces.sub_registry_with_prefix("yanetes"),
        kept: Default::default(),
    };
    SERVICES.iter().try_for_each(|service| service.set_up(&mut setup))?;
    setup.keep(reports::Bookmark::default());
    let (metrics, kept) = (Metrics::register(setup.registry), setup.kept);
    let clients = Clients::new(config.clone(), &metrics)?;
    let certificate = Certificate::new(clients.urgent.clone(), &namespace, tls.clone(), &options);
    let index = Index::new(Installation {
        namespace: namespace.clone(),
        trusted_controllers: options.trusted_controllers,
        eligible_namespaces: options.eligible_namespaces,
        reserved_namespaces: options.reserved_namespaces,
        max_taxi_base: options.max_taxi_base,
        max_plus_bonus: options.max_plus_bonus,
        image: options.image,
        tank_image: options.tank_image,
        pull_secrets: options.pull_secrets,
        assigns_users: options.cluster_assigns_users,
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
        journal: Arc::default(),
        lanes: Arc::default(),
        kept,
        metrics,
    });
    let (ticket_uses, history) = tokio::sync::mpsc::channel(4096);
    let webhooks = webhooks::Config {
        index: index.clone(),
        callers: callers.clone(),
        client: clients.admission,
        lanes: context.lanes.clone(),
        journal: context.journal.clone(),
        ticket_uses,
        require_client_certificate: client_ca.is_some(),
    };
    let webhooks = webhooks::router(webhooks, &mut registry, &mut naming_namespaces);
    let measure = |context: &Context| SERVICES.iter().for_each(|service| service.measure(context));
    let api = routes::Server::new(context.clone(), clients.api, naming_namespaces, measure);
    let routes = SERVICES.iter().fold(Default::default(), |routes, service| service.routes(routes));
    let health = Health { context: context.clone(), certificate: certificate.clone(), shutdown: shutdown.clone() };
    let admin = serve::admin::router(registry, Arc::new(health));

    let mut endless = JoinSet::new();
    let watches = clients.watches.clone();
    endless.spawn(async move { index.run(watches).await });
    endless.spawn(certificate.keep(clients.watches));
    endless.spawn(presence.clone().keep());
    endless.spawn(send_events);
    let journal = context.journal.clone();
    endless.spawn(async move { journal.write(clients.journal).await });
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
            serve_those(|peer| at_api.admit(peer), api_port, api.router(routes), Some(tls), shutdown.clone()),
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
    context.journal.flush().await;
    endless.shutdown().await;
    presence.leave().await;
    Ok(())
}
