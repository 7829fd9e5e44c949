//! `ya fleet install` and `ya fleet upgrade`.

use std::cell::Cell;

use clap::Args;
use futures::{StreamExt, stream};
use serde::Serialize;
use serde_json::json;

use super::chart::{self, Chart, ChartFlags, Release};
use super::floors::Floors;
use super::status::Pack;
use super::{Choice, confirm};
use crate::cluster::Cluster;
use crate::connection::Connection;
use crate::distribution::{self, Distribution};
use crate::fleet::{Fleet, Member};
use crate::output::{self, Report};
use crate::services::tracker::helm::program;
use crate::wiring::doctor::Doctor;
use crate::{Error, Result, wait};

const RELEASE: &str = "yanetes";
const NAMESPACE: &str = "yanetes-system";
const AT_ONCE: usize = 8;
/// The values that a cluster has stay, and the new chart's defaults come in.
const UPGRADE: [&str; 2] = ["--reset-then-reuse-values", "--create-namespace"];

#[derive(Args)]
pub(super) struct Install {
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    flags: ChartFlags,
    /// Show the plan, and change nothing.
    #[arg(long)]
    dry_run: bool,
    /// Do not ask.
    #[arg(short, long)]
    yes: bool,
    /// Write a floor though a workload could then not replace its pods.
    #[arg(long)]
    force: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Installed {
    clusters: Vec<Entry>,
    dry_run: bool,
}

#[derive(Serialize)]
struct Entry {
    context: String,
    stage: Option<String>,
    distribution: Option<Distribution>,
    /// The steps, in words.
    plan: Vec<String>,
    /// `unchanged`, `planned`, `done` or `failed`.
    result: &'static str,
    error: Option<String>,
    #[serde(skip)]
    work: Option<(Cluster, Option<Release>)>,
}

struct Order<'a> {
    command: &'a Install,
    fleet: &'a Fleet,
    chart: Chart,
    floors: Floors,
    upgrades: bool,
}

impl Install {
    pub(super) async fn run(self, fleet: &Fleet, connection: &Connection, upgrades: bool) -> Result<Installed> {
        let (members, floors) = (self.choice.of(fleet, connection)?, Floors::of(fleet)?);
        let chart = self.flags.chart.as_ref().or(fleet.chart.as_ref());
        let chart =
            chart.ok_or_else(|| Error::input("name the chart with --chart, or as `chart` in the fleet file"))?;
        let chart = Chart::fetch(chart, &self.flags, connection).await?;
        let (order, connection) = (Order { command: &self, fleet, chart, floors, upgrades }, connection.read_once()?);
        let plans = members.iter().map(|member| order.plan(member, connection.to(&member.context)));
        let mut report = Installed { clusters: stream::iter(plans).buffered(AT_ONCE).collect().await, dry_run: true };
        if self.dry_run || report.failure().is_some() {
            return Ok(report);
        }
        if report.clusters.iter().any(|entry| !entry.plan.is_empty()) {
            confirm(self.yes, &report.text())?;
        }

        report.dry_run = false;
        let has_failed = Cell::new(false);
        for wave in report.clusters.chunk_by_mut(|one, other| one.stage == other.stage) {
            let each = async |entry: &mut Entry| {
                let Some((cluster, release)) = entry.work.as_ref().filter(|_| !has_failed.get()) else { return };
                let done = order.carry_out(&entry.context, cluster, release.as_ref()).await;
                has_failed.set(has_failed.get() || done.is_err());
                entry.result = match &done {
                    Ok(()) if entry.plan.is_empty() => "unchanged",
                    Ok(()) => "done",
                    Err(_) => "failed",
                };
                entry.error = done.err().map(|error| error.to_string());
            };
            stream::iter(wave).for_each_concurrent(AT_ONCE, &each).await;
        }
        Ok(report)
    }
}

impl Order<'_> {
    async fn plan(&self, member: &Member, connection: Connection) -> Entry {
        let (context, stage) = (member.context.clone(), member.stage().map(str::to_owned));
        let mut entry = Entry {
            context,
            stage,
            distribution: None,
            plan: Vec::new(),
            result: "unchanged",
            error: None,
            work: None,
        };
        match self.foresee(member, connection, &mut entry).await {
            Ok(work) if entry.plan.is_empty() => entry.work = Some(work),
            Ok(work) => (entry.result, entry.work) = ("planned", Some(work)),
            Err(error) => (entry.result, entry.error) = ("failed", Some(error.to_string())),
        }
        entry
    }

    async fn foresee(
        &self,
        member: &Member,
        mut to: Connection,
        entry: &mut Entry,
    ) -> Result<(Cluster, Option<Release>)> {
        let home = to.namespace.take().unwrap_or(NAMESPACE.into());
        let cluster = Cluster { namespace: "default".into(), ..to.open_aside().await? };
        let (distribution, pack) = tokio::try_join!(distribution::detect(&cluster), Pack::find(&cluster))?;
        entry.distribution = Some(distribution);
        // An installed meter keeps its environment, under which it has its history.
        let defaults = member.stage().filter(|_| pack.is_none()).map(|stage| json!({"meter": {"environment": stage}}));
        let defaults = defaults.map(|values| self.chart.keep(&values.to_string())).transpose()?;
        let files = [defaults.as_slice(), &self.fleet.values, &member.values, &self.command.flags.values].concat();
        let release = |name: &str, namespace: &str| {
            let to = Connection { namespace: Some(namespace.into()), ..to.clone() };
            self.chart.release(name, &files, distribution.chart_values(), to)
        };

        let release = match &pack {
            None if self.upgrades => {
                return Err(Error::input("Яnetes is not installed. Run `ya fleet install` first."));
            }
            None => {
                let release = release(RELEASE, &home)?;
                entry.plan.push(format!("install {} objects in {home}", release.rehearse(&UPGRADE).await?.len()));
                Some(release)
            }
            Some(pack) => {
                let name = pack.operator["metadata"]["annotations"]["meta.helm.sh/release-name"].as_str();
                match name.map(|name| release(name, &pack.namespace)).transpose()? {
                    Some(release) => self.foresee_upgrade(release, &mut entry.plan).await?,
                    None if !self.upgrades => None,
                    None => {
                        return Err(Error::input("Helm did not install Яnetes here, or you may not see its release"));
                    }
                }
            }
        };
        for drift in self.floors.drift(&Floors::stored(&cluster).await?) {
            entry.plan.push(format!("write a floor: {}", drift.describe()));
            if pack.is_some() && !self.command.force {
                drift.look_ahead(&cluster).await?;
            }
        }
        Ok((cluster, release))
    }

    /// An install that did not come to its end is made again by either command.
    async fn foresee_upgrade(&self, release: Release, plan: &mut Vec<String>) -> Result<Option<Release>> {
        let history = chart::history(&release.name, &release.connection).await?;
        let last = history.last().ok_or_else(|| Error::Input(format!("Helm has no release {}", release.name)))?;
        if !self.upgrades && history.iter().any(|revision| revision.status == "deployed") {
            return Ok(None);
        }
        let old = chart::installed(&release.name, last.revision, &release.connection).await?;
        let mut changes = chart::changes(&old, &release.rehearse(&UPGRADE).await?);
        changes.extend((last.status != "deployed").then(|| format!("follows a revision that is {}", last.status)));
        plan.extend(changes.iter().map(|change| format!("upgrade, which {change}")));
        Ok(Some(release).filter(|_| !changes.is_empty()))
    }

    async fn carry_out(&self, context: &str, cluster: &Cluster, release: Option<&Release>) -> Result<()> {
        if let Some(release) = release {
            output::say(&format!("{context}: running Helm"));
            let timeout = chart::timeout(&release.connection);
            let flags = [&UPGRADE[..], &["--wait", &timeout]].concat();
            release.upgrade(program::command("upgrade", &release.connection), &flags).await?;
        }
        // Also with nothing to change, or a second run would pass the cluster that stopped the first. It takes a few tries,
        // as the Service leads to new replicas a moment after they are ready.
        let healthy =
            wait::until(cluster.timeout, async || Ok(Doctor.run(cluster).await?.failure().map_or(Ok(()), Err)));
        healthy.await?.map_err(|cause| Error::Input(format!("{cause}. Run `ya --context {context} doctor`.")))?;
        for drift in self.floors.drift(&Floors::stored(cluster).await?) {
            if !self.command.force {
                drift.look_ahead(cluster).await?;
            }
            drift.mend(cluster).await?;
        }
        output::say(&format!("{context}: healthy"));
        Ok(())
    }
}

impl Report for Installed {
    fn text(&self) -> String {
        let lines = |entry: &Entry| {
            let about = entry.stage.iter().cloned().chain(entry.distribution.map(|it| it.to_string()));
            let result = if entry.result == "planned" && !self.dry_run { "not begun" } else { entry.result };
            let steps = entry.plan.iter().filter(|_| self.dry_run).chain(&entry.error).flat_map(|text| text.lines());
            let steps: String = steps.map(|step| format!("  {step}\n")).collect();
            let about = Some(about.collect::<Vec<_>>().join(", ")).filter(|about| !about.is_empty());
            format!("{}{}: {result}\n{steps}", entry.context, about.map(|it| format!(" ({it})")).unwrap_or_default())
        };
        self.clusters.iter().map(lines).collect()
    }

    fn failure(&self) -> Option<String> {
        let failed = self.clusters.iter().filter(|entry| entry.error.is_some()).map(|entry| &entry.context);
        let failed = Some(rules::text::some_of(failed)).filter(|failed| !failed.is_empty())?;
        Some(match self.dry_run {
            true => {
                format!("nothing was changed, because of {failed}. Fix that, or leave it out with -l context!=NAME.")
            }
            false => format!("it stopped at {failed}. Run the command again when that is put right."),
        })
    }
}
