//! The kinds that are watched, and what each means to admission. A kind may have namespaces or not.

use futures::future::{BoxFuture, join_all};
use k8s_openapi::api::{apps, batch};
use kube::Client;
use rules::pod::Pod;
use rules::services::search::scheduler::Node;

use crate::freshness::Role;
use crate::watch::Projection;
use crate::{Index, Kind, projections as p};

pub(crate) struct Source {
    pub(crate) kind: Kind,
    pub(crate) role: Role,
    is_at_home: bool,
    follow: for<'a> fn(&'a Index, &'a Client, Option<&'a str>) -> BoxFuture<'a, ()>,
}

fn source<P: Projection>(role: Role) -> Source {
    Source {
        kind: P::KIND,
        role,
        is_at_home: false,
        follow: |index, client, home| Box::pin(index.follow::<P>(client, home)),
    }
}

/// One that is watched in our own namespace alone.
fn at_home<P: Projection>(role: Role) -> Source {
    Source { is_at_home: true, ..source::<P>(role) }
}

pub(crate) fn all() -> Vec<Source> {
    vec![
        source::<p::Policy>(Role::Acknowledged),
        source::<p::Approval>(Role::Acknowledged),
        at_home::<p::Captcha>(Role::Acknowledged),
        source::<p::Floor>(Role::Acknowledged),
        source::<p::Namespace>(Role::Acknowledged),
        source::<p::Connector>(Role::Decides),
        source::<p::PriorityClass>(Role::Decides),
        // Listing a large cluster's pods must not refuse writes.
        source::<Pod>(Role::Informs),
        source::<Node>(Role::Informs),
        source::<p::Career>(Role::Informs),
        source::<p::Quota>(Role::Informs),
        source::<p::Budget>(Role::Informs),
        source::<p::Ledger>(Role::Informs),
        source::<p::Shelf>(Role::Informs),
        source::<p::Passport>(Role::Informs),
        source::<p::LimitRange>(Role::Informs),
        source::<p::OtherQuota>(Role::Informs),
        source::<p::Autoscaler>(Role::Informs),
        source::<p::Workload<apps::v1::Deployment>>(Role::Informs),
        source::<p::Workload<apps::v1::StatefulSet>>(Role::Informs),
        source::<p::Workload<apps::v1::DaemonSet>>(Role::Informs),
        source::<p::Workload<batch::v1::CronJob>>(Role::Informs),
        source::<p::Workload<batch::v1::Job>>(Role::Informs),
        at_home::<p::Figures>(Role::Informs),
        at_home::<p::Lease>(Role::Informs),
    ]
}

impl Index {
    /// Watches until it is dropped.
    pub async fn run(&self, client: Client) {
        let home = self.installation.namespace.as_str();
        let watches = all().into_iter().map(|source| (source.follow)(self, &client, source.is_at_home.then_some(home)));
        tokio::join!(join_all(watches), self.follow_cluster_demand(), self.end_exceptions());
    }
}
