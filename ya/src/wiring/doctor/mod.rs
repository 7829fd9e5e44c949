//! `ya doctor`.

mod deckhouse;
mod installation;
mod platform;
mod reach;

use clap::Args;
use kube::Resource;
use kube::api::GetParams;
use serde::Serialize;
use serde_json::Value;

use crate::cluster::Cluster;
use crate::distribution::{self, Distribution};
use crate::output::{Report, table};
use crate::{Result, error};

const DRY_RUN: &str = "Dry run";
const OLDEST_MINOR: u32 = 30;
const UPGRADE: &str = "Run `helm upgrade` with the same values to put it back";

/// Check the installation. What your rights do not let it see is reported as unknown.
#[derive(Args)]
#[command(after_help = "Example:\n  ya doctor")]
pub struct Doctor;

#[derive(Serialize)]
pub struct Diagnosis {
    pub checks: Vec<Check>,
}

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub result: Health,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Warning,
    Failed,
    Unknown,
}

/// What is not well, and how badly.
type Trouble = (Health, String);
type Examination = Result<String, Trouble>;

fn failed<T>(detail: impl Into<String>) -> Result<T, Trouble> {
    Err((Health::Failed, detail.into()))
}

fn trouble(error: kube::Error) -> Trouble {
    match error::describe(&error) {
        _ if error::is_unanswered(&error) => {
            (Health::Failed, format!("the webhooks do not answer: {}", error::message(&error)))
        }
        detail if error::code(&error) == Some(403) && detail.contains(" cannot ") => {
            (Health::Unknown, "your rights do not reach this".into())
        }
        detail => (Health::Failed, detail),
    }
}

/// The same, for the requests that `Cluster` makes.
fn mishap(error: crate::Error) -> Trouble {
    match error {
        crate::Error::Cluster(error) => trouble(error),
        other => (Health::Failed, other.to_string()),
    }
}

async fn read<K: Resource<DynamicType = ()>>(
    cluster: &Cluster,
    namespace: Option<&str>,
    name: &str,
) -> Result<Value, Trouble> {
    let request = kube::core::Request::new(K::url_path(&(), namespace)).get(name, &GetParams::default());
    match cluster.client.request(request.map_err(|error| trouble(kube::Error::BuildRequest(error)))?).await {
        Err(error) if error::code(&error) == Some(404) => {
            failed(format!("the {} {name} is missing. {UPGRADE}", K::kind(&())))
        }
        result => result.map_err(trouble),
    }
}

impl Doctor {
    pub async fn run(self, cluster: &Cluster) -> Result<Diagnosis> {
        let version = cluster.client.apiserver_version().await?;
        let supported = version.minor.trim_end_matches('+').parse().is_ok_and(|minor: u32| minor >= OLDEST_MINOR);
        let kubernetes = match supported {
            true => Ok(version.git_version),
            false => failed(format!("{} is older than 1.{OLDEST_MINOR}", version.git_version)),
        };
        let (detected, deployment) = tokio::join!(distribution::detect(cluster), installation::deployment(cluster));
        let remedy = reach::remedy(*detected.as_ref().unwrap_or(&Distribution::Plain), deployment.as_ref().ok());
        let platform = match detected {
            Ok(distribution) => platform::examine(cluster, distribution, &deployment).await,
            Err(error) => Err(mishap(error)),
        };
        // Programs may read these by position, so a new one goes last.
        let examinations = [
            ("Kubernetes", kubernetes),
            ("CRDs", installation::definitions(cluster).await),
            ("Version", installation::skew(cluster).await),
            ("Operator", installation::operator(cluster, deployment).await),
            ("Certificate", installation::certificate(cluster).await),
            ("Priority classes", installation::classes(cluster).await),
            ("API", reach::api(cluster, &remedy).await),
            (DRY_RUN, reach::dry_run(cluster, &remedy).await),
            ("Glass", installation::glass(cluster).await),
            ("Distribution", platform),
        ];
        let check = |(name, examination): (_, Examination)| {
            let (result, detail) = examination.map_or_else(|trouble| trouble, |detail| (Health::Ok, detail));
            Check { name, result, detail }
        };
        Ok(Diagnosis { checks: examinations.into_iter().map(check).collect() })
    }
}

impl Report for Diagnosis {
    fn text(&self) -> String {
        let row =
            |check: &Check| [check.name.into(), format!("{:?}", check.result).to_lowercase(), check.detail.clone()];
        table(Some(["CHECK", "RESULT", "DETAIL"]), self.checks.iter().map(row))
    }

    fn warnings(&self) -> Vec<String> {
        let blind = self.checks.iter().any(|check| check.name == DRY_RUN && check.result == Health::Unknown);
        Vec::from_iter(
            blind.then(|| "Your rights do not show whether Яnetes is running. Ask an owner to run this.".into()),
        )
    }

    fn failure(&self) -> Option<String> {
        let failed: Vec<&str> =
            self.checks.iter().filter(|check| check.result == Health::Failed).map(|check| check.name).collect();
        (!failed.is_empty()).then(|| format!("these checks failed: {}", failed.join(", ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unknown_dry_run_leaves_the_user_blind() {
        let warnings = |dry_run, last| {
            let check = |(name, result)| Check { name, result, detail: String::new() };
            Diagnosis { checks: [(DRY_RUN, dry_run), ("Distribution", last)].map(check).into() }.warnings().len()
        };
        assert_eq!(warnings(Health::Unknown, Health::Ok), 1);
        assert_eq!(warnings(Health::Ok, Health::Unknown), 0);
    }
}
