//! What each cluster is to get. It is all read before any cluster is touched.

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use clap::Args;
use serde_json::json;

use crate::connection::Connection;
use crate::fleet::Member;
use crate::manifest::{Files, Manifest};
use crate::wiring::fleet::chart::{Chart, ChartFlags, Release};
use crate::{Error, Result};

#[derive(Args)]
pub(super) struct Payload {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    flags: ChartFlags,
    /// The name of the chart's release.
    #[arg(long, value_name = "NAME", requires = "chart", conflicts_with = "paths", value_parser = crate::cluster::name)]
    release: Option<String>,
}

pub(super) enum Cargo {
    Objects(Rc<[Manifest]>),
    /// The chart is kept for its files.
    Release(Box<Release>, #[expect(dead_code)] Rc<Chart>),
}

impl Cargo {
    pub(super) fn digest(&self) -> String {
        match self {
            Self::Objects(all) => rules::text::digest(&json!(Vec::from_iter(all.iter().map(|one| &one.0))).to_string()),
            Self::Release(release, _) => release.digest.clone(),
        }
    }
}

/// Puts the cluster's labels in the places of `{KEY}`.
fn resolve(paths: &[PathBuf], member: &Member) -> Result<Vec<PathBuf>> {
    let each = |path: &PathBuf| {
        let Some(mut rest) = path.to_str().filter(|_| !path.exists()) else { return Ok(path.clone()) };
        let mut resolved = String::new();
        while let Some((start, (key, end))) =
            rest.split_once('{').and_then(|(start, end)| Some((start, end.split_once('}')?)))
        {
            let lacks = || Error::Input(format!("{}: {} has no label {key}", path.display(), member.context));
            resolved.extend([start, member.label(key).ok_or_else(lacks)?]);
            rest = end;
        }
        Ok(PathBuf::from(resolved + rest))
    };
    paths.iter().map(each).collect()
}

impl Payload {
    /// One for each of the members.
    pub(super) async fn load(&self, members: &[Member], connection: &Connection) -> Result<Vec<Cargo>> {
        let Some(chart) = &self.flags.chart else { return self.objects(members) };
        let name = self.release.as_ref().ok_or_else(|| Error::input("name the chart's release with --release"))?;
        let chart = Rc::new(Chart::fetch(chart, &self.flags, connection).await?);
        let each = |member: &Member| {
            let release =
                chart.release(name, &resolve(&self.flags.values, member)?, &[], connection.to(&member.context))?;
            Ok(Cargo::Release(release.into(), chart.clone()))
        };
        members.iter().map(each).collect()
    }

    fn objects(&self, members: &[Member]) -> Result<Vec<Cargo>> {
        if !(self.flags.values.is_empty() && self.flags.settings.is_empty()) {
            return Err(Error::input("--values and --set are for a --chart"));
        }
        // Standard input can be read only once.
        let mut read = HashMap::<PathBuf, Vec<Manifest>>::new();
        let each = |member: &Member| {
            let mut all = Vec::new();
            for path in resolve(&self.files.paths, member)? {
                if !read.contains_key(&path) {
                    read.insert(path.clone(), self.files.only(path.clone()).read()?);
                }
                all.extend_from_slice(&read[&path]);
            }
            match all.iter().find(|manifest| manifest.name().is_none()) {
                Some(one) => Err(Error::Input(format!(
                    "{} has no name, so a resumed rollout could create it twice",
                    one.label()
                ))),
                None => Ok(Cargo::Objects(all.into())),
            }
        };
        members.iter().map(each).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_takes_the_clusters_labels() {
        let member =
            Member { context: "a".into(), labels: [("stage".into(), "prod".into())].into(), values: Vec::new() };
        let resolved = |path: &str| resolve(&[path.into()], &member).map(|mut all| all.remove(0));
        assert_eq!(resolved("deploy/{stage}/{context}.yaml").unwrap(), PathBuf::from("deploy/prod/a.yaml"));
        assert_eq!(resolved("{region}.yaml").unwrap_err().to_string(), "{region}.yaml: a has no label region");
    }
}
