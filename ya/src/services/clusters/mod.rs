//! `ya clusters`.

pub mod reorganise;

use clap::Args;
use crds::policy::Service;
use serde::Serialize;

use crate::cluster::Cluster;
use crate::connection::Connection;
use crate::contexts::{self, Everywhere, InContext};
use crate::output::{Report, table};
use crate::superapp::Superapp;
use crate::{Error, Result, error, policy};

/// List the kubeconfig's contexts, each with its version, its health and the services of its namespace.
#[derive(Args)]
#[command(after_help = "Examples:\n  ya clusters\n  ya -n shop clusters -o json")]
pub struct Clusters;

#[derive(Serialize)]
pub struct Survey {
    pub kubernetes: String,
    /// `ok`, or what is wrong with the API server or with Яnetes.
    pub health: String,
    /// The operator's version, if it is installed and answers.
    pub yanetes: Option<String>,
    pub namespace: String,
    /// Absent where we may not read the namespace's policy.
    pub services: Option<Vec<Service>>,
}

#[derive(Serialize)]
pub struct Fleet(pub Everywhere<Survey>);

impl Clusters {
    pub fn run(self, connection: &Connection) -> Result<Fleet> {
        contexts::ask_all(connection, survey).map(Fleet)
    }
}

/// What the API server says is wrong with it.
pub(crate) async fn unreadiness(cluster: &Cluster) -> Option<String> {
    let error = cluster.client.request_text(http::Request::get("/readyz").body(Vec::new()).ok()?).await.err()?;
    let message = error::message(&error);
    Some(format!("not ready: {}", message.lines().find(|line| line.starts_with("[-]")).unwrap_or("/readyz fails")))
}

async fn survey(cluster: &Cluster) -> Result<Survey> {
    let (version, unready, about, policy) = tokio::join!(
        cluster.client.apiserver_version(),
        unreadiness(cluster),
        async { Superapp::find(cluster).await?.about().await },
        policy::load(cluster),
    );
    let health = match (unready, &about) {
        (Some(cause), _) => cause,
        (None, Ok(_) | Err(Error::NotInstalled)) => "ok".into(),
        (None, Err(error)) => error.to_string(),
    };
    let services = match policy {
        Err(Error::NotInstalled) => Some(Vec::new()),
        policy => policy.ok().map(|policy| policy.map(|policy| policy.spec.services()).unwrap_or_default()),
    };
    let (kubernetes, yanetes) = (version?.git_version, about.ok().map(|about| about.version));
    Ok(Survey { kubernetes, health, yanetes, namespace: cluster.namespace.clone(), services })
}

impl Report for Fleet {
    fn text(&self) -> String {
        let row = |InContext { context, result, error }: &InContext<Survey>| {
            let (context, none) = (context.clone(), || String::from("-"));
            let Some(survey) = result else {
                return [context, none(), none(), none(), none(), error.clone().unwrap_or_default()];
            };
            let services = match survey.services.as_deref() {
                None => "unknown".into(),
                Some([]) => none(),
                Some(services) => services.iter().map(|service| service.key()).collect::<Vec<_>>().join(","),
            };
            [
                context,
                survey.kubernetes.clone(),
                survey.yanetes.clone().unwrap_or_else(none),
                survey.namespace.clone(),
                services,
                survey.health.clone(),
            ]
        };
        table(
            Some(["CONTEXT", "KUBERNETES", "ЯNETES", "NAMESPACE", "SERVICES", "HEALTH"]),
            self.0.contexts.iter().map(row),
        )
    }

    fn failure(&self) -> Option<String> {
        self.0.failed()
    }
}
