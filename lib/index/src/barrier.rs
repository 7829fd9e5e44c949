//! Whether every replica has seen a change.
//!
//! Each replica writes into its own Lease the resource versions up to which it has applied policies, approvals and
//! captchas.
//! One whose Lease has stood still for longer than `PATIENCE` no longer allows anything, and is not waited for.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::{Index, Kind, PATIENCE};

/// The annotation of a replica's Lease that holds its `Acknowledgement`.
pub const ACKNOWLEDGEMENT: &str = "yanetes.io/seen";

/// Room for a renewal to reach our watch later than our own did.
const MARGIN: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Acknowledgement {
    policies: u64,
    approvals: u64,
    captchas: u64,
}

pub(crate) struct Replica {
    pub(crate) seen: Acknowledgement,
    pub(crate) resource_version: u64,
    /// When we saw the Lease change, by our own clock. Replicas' clocks are never compared.
    pub(crate) observed: Instant,
}

impl Index {
    pub fn acknowledgement(&self) -> Acknowledgement {
        Acknowledgement {
            policies: self.freshness.seen(Kind::Policies),
            approvals: self.freshness.seen(Kind::Approvals),
            captchas: self.freshness.seen(Kind::Captchas),
        }
    }

    /// Resolves when there is a change that a command may be waiting for.
    pub async fn needs_acknowledging(&self) {
        self.unacknowledged.notified().await;
    }

    /// A replica that may still answer without having seen this version of a policy, an approval or a captcha.
    pub fn laggard(&self, own_name: &str, kind: Kind, resource_version: u64) -> Option<String> {
        let state = self.state.read();
        // Silence is measured against our own last renewal, which shows that the watch of Leases is alive.
        let Some(own) = state.replicas.get(own_name) else { return Some(own_name.into()) };
        let lags = |replica: &Replica| {
            let seen = match kind {
                Kind::Policies => replica.seen.policies,
                Kind::Captchas => replica.seen.captchas,
                _ => replica.seen.approvals,
            };
            seen < resource_version && own.observed.saturating_duration_since(replica.observed) < PATIENCE + MARGIN
        };
        state.replicas.iter().find(|(_, replica)| lags(replica)).map(|(name, _)| name.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replica_is_waited_for_until_it_acknowledges_or_falls_silent() {
        let index = Index::new(Default::default());
        let start = Instant::now();
        let renew = |name: &str, policies, after: u64| {
            let seen = Acknowledgement { policies, ..Acknowledgement::default() };
            let replica = Replica { seen, resource_version: 0, observed: start + Duration::from_secs(after) };
            index.state.write().replicas.insert(name.into(), replica);
        };
        let laggard = || index.laggard("a", Kind::Policies, 7);
        assert_eq!(laggard().as_deref(), Some("a"));
        renew("a", 7, 0);
        renew("b", 6, 0);
        assert_eq!(laggard().as_deref(), Some("b"));
        renew("a", 7, 16);
        assert_eq!(laggard().as_deref(), Some("b"));
        renew("a", 7, 17);
        assert_eq!(laggard(), None);
        renew("b", 8, 18);
        assert_eq!(laggard(), None);
        assert_eq!(index.laggard("a", Kind::Approvals, 1).as_deref(), Some("a"));
    }
}
