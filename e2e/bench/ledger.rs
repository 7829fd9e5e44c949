//! A ledger after 100,000 pods. They are API objects whose status we write, and each wave replaces the one before.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt};
use kube::api::{DeleteParams, GetParams};
use kube::core::Request;
use serde_json::Value;
use yanetes_e2e::client::{CLIENTS, Client};
use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::operator;

use crate::results::{Results, Samples, Target};

const PODS: usize = 100_000;
/// How many exist at a time.
const WAVE: usize = 2000;
const PATIENCE: Duration = Duration::from_secs(300);

pub(crate) fn run(results: &mut Results) -> Result<()> {
    let shop = Namespace::new("ledger");
    shop.owner.ya("plus on").ok();
    let simulator = Client::new()?;
    let Client { runtime, client } = &simulator;
    let pods = Request::new(format!("/api/v1/namespaces/{}/pods", shop.namespace));
    let ledgers = Request::new(format!("/apis/yanetes.io/v1/namespaces/{}/plusledgers", shop.namespace));

    let (started, mut largest) = (Instant::now(), 0);
    let mut await_points = async |points: usize| {
        let deadline = Instant::now() + PATIENCE;
        loop {
            tokio::time::sleep(Duration::from_millis(200)).await;
            let json =
                client.request_text(ledgers.get("yanetes", &GetParams::default())?).await.unwrap_or("null".into());
            largest = largest.max(json.len());
            let status = &serde_json::from_str::<Value>(&json)?["status"];
            if status["balance"] == points && status["earned"] == points {
                return anyhow::Ok(());
            }
            ensure!(Instant::now() < deadline, "the ledger should have {points} points, and says {status}");
        }
    };
    for first in (0..PODS).step_by(WAVE) {
        let wave = simulator.simulate_pods(&shop.namespace, first..first + WAVE);
        runtime.block_on(async { tokio::try_join!(wave, await_points(WAVE)) })?;
        // The API server deletes a collection one object at a time.
        let delete = async |number: usize| {
            client.request_text(pods.delete(&format!("p{number}"), &DeleteParams::default())?).await?;
            anyhow::Ok(())
        };
        runtime.block_on(
            futures::stream::iter(first..first + WAVE).map(delete).buffer_unordered(CLIENTS).try_collect::<()>(),
        )?;
        eprintln!("ledger: {} pods in {:.0?}", first + WAVE, started.elapsed());
    }
    operator::kill();
    runtime.block_on(await_points(WAVE))?;

    results.add(
        "ledger: its largest size over 100,000 pods, KiB",
        &Samples(vec![largest as f64 / 1024.0]),
        None,
        Target::Under(256.0),
    );
    Ok(())
}
