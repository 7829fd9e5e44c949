//! The fleet: the clusters that a file names, and those of them that a command is for.

pub(crate) mod file;
mod selector;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use rules::text::some_of;

pub(crate) use self::selector::Selector;
use crate::cluster::Cluster;
use crate::connection::Connection;
use crate::contexts::{self, Everywhere};
use crate::{Error, Result};

/// The label that puts a cluster in a wave.
pub(crate) const STAGE: &str = "stage";
/// The label that every cluster has, with its context's name.
pub(crate) const CONTEXT: &str = "context";

#[derive(Debug, PartialEq)]
pub(crate) struct Fleet {
    pub(crate) stages: Vec<String>,
    pub(crate) chart: Option<String>,
    pub(crate) values: Vec<PathBuf>,
    pub(crate) floors: Option<PathBuf>,
    /// In the order of their stages, and then those with none.
    pub(crate) members: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Member {
    pub(crate) context: String,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) values: Vec<PathBuf>,
}

impl Member {
    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        if key == CONTEXT { Some(&self.context) } else { self.labels.get(key).map(String::as_str) }
    }

    pub(crate) fn stage(&self) -> Option<&str> {
        self.label(STAGE)
    }
}

#[derive(Args, Clone)]
pub(crate) struct Source {
    /// The file that names the fleet's clusters.
    #[arg(long, global = true, env = "YA_FLEET", hide_env_values = true)]
    #[arg(default_value = "fleet.yaml", value_name = "FILE")]
    pub(crate) fleet_file: PathBuf,
}

/// For a command that can ask a fleet in place of one cluster.
#[derive(Args, Clone)]
pub(crate) struct Across {
    /// Ask the clusters of the fleet: all of them, or those with these labels, such as stage=prod.
    #[arg(long, global = true, num_args = 0..=1, default_missing_value = "", value_name = "SELECTOR")]
    fleet: Option<Selector>,
    #[command(flatten)]
    source: Source,
}

impl Across {
    pub(crate) fn is_asked(&self) -> bool {
        self.fleet.is_some()
    }

    pub(crate) fn ask<T, Ask>(&self, connection: &Connection, ask: Ask) -> Result<Everywhere<T>>
    where
        T: Send + 'static,
        Ask: AsyncFnOnce(&Cluster) -> Result<T> + Clone + Send + 'static,
    {
        let fleet = file::read(&self.source.fleet_file)?;
        let members = fleet.select(&self.fleet.clone().unwrap_or_default(), connection)?;
        contexts::ask(connection, members.into_iter().map(|member| member.context).collect(), ask)
    }
}

/// For a command that can ask a fleet, or the whole kubeconfig.
#[derive(Args, Clone)]
pub(crate) struct Several {
    /// Ask every context of the kubeconfig.
    #[arg(long, conflicts_with = "fleet")]
    all_contexts: bool,
    #[command(flatten)]
    across: Across,
}

impl Several {
    pub(crate) fn are_asked(&self) -> bool {
        self.all_contexts || self.across.is_asked()
    }

    pub(crate) fn ask<T, Ask>(self, connection: &Connection, ask: Ask) -> Result<Everywhere<T>>
    where
        T: Send + 'static,
        Ask: AsyncFnOnce(&Cluster) -> Result<T> + Clone + Send + 'static,
    {
        if self.all_contexts { contexts::ask_all(connection, ask) } else { self.across.ask(connection, ask) }
    }
}

impl Fleet {
    /// `--context` narrows the choice to one. A choice of none is a mistake, and never a success.
    pub(crate) fn select(&self, selector: &Selector, connection: &Connection) -> Result<Vec<Member>> {
        let is_named = |member: &Member| connection.context.as_ref().is_none_or(|only| *only == member.context);
        let chosen: Vec<_> =
            self.members.iter().filter(|one| is_named(one) && selector.selects(one)).cloned().collect();
        // Otherwise a typo in `stag!=prod` would select production.
        let is_unknown = |key: &&str| self.members.iter().all(|member| member.label(key).is_none());
        match selector.keys().find(is_unknown) {
            _ if self.members.is_empty() => Err(Error::input("the fleet has no clusters. Run `ya fleet add CONTEXT`.")),
            Some(key) => Err(Error::Input(format!("no cluster of the fleet has a label {key}"))),
            None if chosen.is_empty() => {
                let all = some_of(self.members.iter().map(|member| &member.context));
                Err(Error::Input(format!("none of the fleet's clusters is selected. They are {all}.")))
            }
            None => selector.check_exclusions(&self.members).map(|()| chosen).map_err(Error::Input),
        }
    }
}
