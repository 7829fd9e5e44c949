//! Starts the server's parts, and stops them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serve::shutdown::Shutdown;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use yapi_engine::Engine;

use crate::grpc::{self, Api, Tls};
use crate::metrics::{Metrics, Monitor};
use crate::options::{Database, Serve};
use crate::store::Store;

impl Serve {
    /// Returns after SIGTERM or SIGINT.
    pub fn run(&self, database: &Database) -> Result<()> {
        let tls = match (&self.cert_file, &self.key_file, &self.client_ca_file) {
            (Some(chain), Some(key), Some(clients)) => Some(Tls::read([chain, key, clients].map(Clone::clone))?),
            _ => None,
        };
        ensure!(
            tls.is_some() || self.listen.ip().is_loopback(),
            "without TLS, yapi listens on loopback only, and {} is not. Give --cert-file, --key-file and --client-ca-file",
            self.listen
        );
        let _log = serve::log::init(self.log_level, self.log_json);
        // This outlives the runtime, in which an engine with a runtime of its own cannot be dropped.
        let engine = database.open()?;
        let metrics = Arc::new(Metrics::default());
        let cache_bytes = usize::from(self.watch_cache_mib) << 20;
        let store = Store::start(engine.clone(), cache_bytes, self.quota_bytes, metrics.clone())?;
        let runtime = Runtime::new()?;
        let result = runtime.block_on(self.serve(&*engine, store.clone(), metrics, tls));
        runtime.shutdown_background();
        store.cache.stop();
        result.and(engine.close().context("nothing is lost, but yapi.db needs the other files of its folder"))
    }

    async fn serve(
        &self,
        engine: &dyn Engine,
        store: Arc<Store>,
        metrics: Arc<Metrics>,
        tls: Option<Tls>,
    ) -> Result<()> {
        let listen =
            async |address| TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"));
        let shutdown = Shutdown::on_signal(Duration::ZERO)?;
        let listener = listen(self.listen).await?;
        if let Some(address) = self.admin_listen {
            let monitor = Monitor { store: store.clone(), metrics: metrics.clone() };
            let router = serve::admin::router(metrics.registry(), Arc::new(monitor));
            tokio::spawn(serve::http::serve(listen(address).await?, router, None, shutdown.clone()));
        }
        tokio::spawn(store.clone().expire_leases());
        tokio::spawn(store.clone().keep_pruning());
        tokio::spawn(store.clone().keep_measuring());
        let address = listener.local_addr()?;
        tracing::info!(%address, engine = engine.name(), tls = tls.is_some(), "serving");
        let api = Api {
            store,
            url: format!("{}://{address}", if tls.is_some() { "https" } else { "http" }),
            max_request_bytes: self.max_request_bytes as usize,
            progress: Duration::from_secs(self.progress_seconds.into()),
            stopping: shutdown.stopping,
        };
        Ok(grpc::serve(api, listener, tls, metrics).await?)
    }
}
