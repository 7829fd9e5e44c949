//! What broken glass must undo besides the webhooks, which its label does.

use crds::names::TAXI_QUOTA;
use jiff::Timestamp;
use kube::Client;
use kube::api::DeleteParams;
use listing::unless_gone;

use crate::{api, open_gates};

/// Removes the namespace's quota, and opens its gates as audit mode does, so that each interview is still finished.
/// Returns how many pods were held.
pub async fn stand_down(client: &Client, namespace: &str) -> kube::Result<usize> {
    let quotas = api(client, Some(namespace), "", "ResourceQuota", "resourcequotas");
    unless_gone(quotas.delete(TAXI_QUOTA, &DeleteParams::background()).await)?;
    open_gates(client, Some(namespace), |candidate| candidate.record.with(&[], true, Timestamp::now())).await
}
