//! A client of the API server, for work that is too much for kubectl and its limit on requests.

use std::ops::Range;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt};
use kube::api::{Patch, PatchParams, PostParams};
use kube::config::Kubeconfig;
use kube::core::Request;
use tokio::runtime::Runtime;

use crate::command::kubeconfig;
use crate::objects::parked_pod;

/// How many requests are under way at once.
pub const CLIENTS: usize = 32;

pub struct Client {
    pub runtime: Runtime,
    pub client: kube::Client,
}

impl Client {
    pub fn new() -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let client = runtime.block_on(async {
            let mut config =
                kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(kubeconfig())?, &Default::default()).await?;
            config.default_retry = false;
            anyhow::Ok(kube::Client::try_from(config)?)
        })?;
        Ok(Self { runtime, client })
    }

    /// Creates pods that no kubelet runs, named for the numbers, and writes a status in which each has long been Ready.
    pub async fn simulate_pods(&self, namespace: &str, numbers: Range<usize>) -> Result<()> {
        let pods = Request::new(format!("/api/v1/namespaces/{namespace}/pods"));
        let ready = Patch::Merge(crate::objects::long_ready());
        let simulate = async |number: usize| {
            let name = format!("p{number}");
            self.client
                .request_text(pods.create(&PostParams::default(), parked_pod(&name, "0").to_string().into())?)
                .await?;
            self.client.request_text(pods.patch_subresource("status", &name, &PatchParams::default(), &ready)?).await?;
            anyhow::Ok(())
        };
        futures::stream::iter(numbers).map(simulate).buffer_unordered(CLIENTS).try_collect().await
    }
}
