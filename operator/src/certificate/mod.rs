//! Keeps the certificate of the webhooks and the API: issues it, has the API server trust it, and serves it.
//!
//! Every replica does this, since none is ready without it. Each write is conditional, so they settle on one result.

mod rotation;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Context as _;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use crds::names::{API_SERVICE, PRODUCTS_CRD, WEBHOOKS};
use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{DynamicObject, Patch};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use serve::tls::Tls;
use tokio::time::{Instant, timeout};

use self::rotation::{BUNDLE, CERTIFICATE, KEY, Terms, Validity};
use crate::cluster::{self, untyped};
use crate::options::Run;
use crate::safe::{Files, Safe};

const SECRET: &str = "yanetes-tls";
const SERVICE: &str = "yanetes-webhook";
const RETRY: Duration = Duration::from_millis(500);

pub(crate) struct Certificate {
    client: Client,
    namespace: String,
    release: String,
    tls: Arc<Tls>,
    terms: Terms,
    external: bool,
    ready: AtomicBool,
    webhooks_are_missing: AtomicBool,
    expiry: AtomicI64,
}

/// What this replica last did.
#[derive(Default)]
struct Progress {
    served: Option<String>,
    /// The bundle, and since when the API server has had it.
    trusted: Option<(String, Instant)>,
}

impl Certificate {
    pub(crate) fn new(client: Client, namespace: &str, tls: Arc<Tls>, options: &Run) -> Arc<Self> {
        Arc::new(Self {
            client,
            namespace: namespace.into(),
            release: options.release.clone(),
            tls,
            terms: Terms {
                host: format!("{SERVICE}.{namespace}.svc"),
                alias: format!("{API_SERVICE}.{namespace}.svc"),
                lifetime: options.certificate_lifetime,
            },
            external: options.external_certificate,
            ready: AtomicBool::default(),
            webhooks_are_missing: AtomicBool::default(),
            expiry: AtomicI64::default(),
        })
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.ready.load(Relaxed)
    }

    /// Whether somebody has deleted a webhook configuration, which lifts enforcement everywhere.
    pub(crate) fn webhooks_are_missing(&self) -> bool {
        self.webhooks_are_missing.load(Relaxed)
    }

    /// In Unix time.
    pub(crate) fn expiry(&self) -> i64 {
        self.expiry.load(Relaxed)
    }

    /// The objects that hold the bundle.
    fn holders(client: &Client) -> [(Api<DynamicObject>, &'static str); 3] {
        [
            (untyped::<MutatingWebhookConfiguration>(client, None), WEBHOOKS),
            (untyped::<ValidatingWebhookConfiguration>(client, None), WEBHOOKS),
            (untyped::<CustomResourceDefinition>(client, None), PRODUCTS_CRD),
        ]
    }

    pub(crate) async fn keep(self: Arc<Self>, watches: Client) {
        let watched =
            Self::holders(&watches).into_iter().chain([(untyped::<Secret>(&watches, Some(&self.namespace)), SECRET)]);
        let changes = watched.map(|(api, name)| {
            watcher(api, watcher::Config::default().fields(&format!("metadata.name={name}")))
                .default_backoff()
                .map(drop)
                .boxed()
        });
        let mut changes = futures::stream::select_all(changes).ready_chunks(16);
        let mut progress = Progress::default();
        let mut safe = Safe::new(&self.client, &self.namespace, &self.release, SECRET);
        loop {
            let pause = match self.reconcile(&mut safe, &mut progress).await {
                Ok(pause) => pause,
                Err(error) => {
                    if error.downcast_ref().and_then(cluster::code) != Some(409) {
                        let cause = error.downcast_ref().map_or_else(|| format!("{error:#}"), cluster::describe);
                        tracing::warn!(error = cause, "cannot keep the certificate");
                    }
                    RETRY
                }
            };
            // A change and the end of the pause both mean the same: look again.
            let _ = timeout(pause, changes.next()).await;
        }
    }

    /// Returns when to look again.
    async fn reconcile(&self, safe: &mut Safe, progress: &mut Progress) -> anyhow::Result<Duration> {
        // Read before the Secret, so that a conditional write can never replace a bundle with an older one.
        let mut holders = Vec::new();
        for (api, name) in Self::holders(&self.client) {
            // One that is missing has been deleted to lift enforcement, and stays so.
            holders.extend(api.get_opt(name).await?.map(|object| (api, object)));
        }
        let webhooks = holders.iter().filter(|(_, holder)| holder.name_any() == WEBHOOKS).count();
        self.webhooks_are_missing.store(webhooks < 2, Relaxed);
        let files = self.files(safe, progress).await?;
        let file = |name: &str| files.get(name).with_context(|| format!("the Secret {SECRET} has no {name} yet"));

        if !self.external {
            let bundle = file(BUNDLE)?;
            let mut in_place = progress.trusted.take().filter(|(trusted, _)| trusted == bundle);
            for (api, holder) in holders {
                if inject(&api, &holder, &BASE64_STANDARD.encode(bundle)).await? {
                    in_place = None;
                }
            }
            progress.trusted = in_place.or_else(|| Some((bundle.clone(), Instant::now())));
        }
        let certificate = file(CERTIFICATE)?;
        if progress.served.as_ref() != Some(certificate) {
            self.tls.load(certificate.as_bytes(), file(KEY)?.as_bytes()).context("the certificate is unusable")?;
            let expiry = Validity::of(certificate, &self.terms.host).map(|validity| validity.expires);
            tracing::info!(expires = expiry.map(tracing::field::display), "serving a certificate");
            self.expiry.store(expiry.map_or(0, Timestamp::as_second), Relaxed);
            progress.served = Some(certificate.clone());
        }
        self.ready.store(true, Relaxed);
        Ok(self.terms.grace(&files))
    }

    /// The Secret's files, after any rotation that is due.
    async fn files(&self, safe: &mut Safe, progress: &Progress) -> anyhow::Result<Files> {
        if self.external {
            return Ok(safe.read().await?);
        }
        let stored = safe.open().await?;
        let trusted = progress.trusted.as_ref().filter(|(bundle, _)| stored.get(BUNDLE) == Some(bundle));
        let trusted_for = trusted.map_or(Duration::ZERO, |(_, since)| since.elapsed());
        let Some(files) = self.terms.next(&stored, trusted_for, Timestamp::now())? else { return Ok(stored) };
        safe.store(files.clone()).await?;
        Ok(files)
    }
}

/// Writes the bundle, and nothing else, where it is not already. Returns whether it had to.
async fn inject(api: &Api<DynamicObject>, holder: &DynamicObject, bundle: &str) -> kube::Result<bool> {
    let metadata = json!({"resourceVersion": holder.resource_version()});
    let lacks = |webhook: &&Value| webhook["clientConfig"]["caBundle"] != bundle;
    let patch = match holder.data["webhooks"].as_array() {
        Some(webhooks) if webhooks.iter().any(|webhook| lacks(&webhook)) => {
            let webhooks =
                webhooks.iter().map(|webhook| json!({"name": webhook["name"], "clientConfig": {"caBundle": bundle}}));
            Patch::Strategic(json!({"metadata": metadata, "webhooks": webhooks.collect::<Value>()}))
        }
        None if holder.data.pointer("/spec/conversion/webhook").filter(lacks).is_some() => Patch::Merge(
            json!({"metadata": metadata, "spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": bundle}}}}}),
        ),
        _ => return Ok(false),
    };
    api.patch(&holder.name_any(), &cluster::as_operator(), &patch).await.map(|_| true)
}
