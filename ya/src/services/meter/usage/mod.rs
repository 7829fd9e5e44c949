//! `ya usage`.

mod analysis;
pub(crate) mod cells;
mod fleet;
mod focus;
mod price_list;
mod statement;

use api::meter::{
    Anomalies, AskAnomalies, AskCharges, AskForecast, AskPrices, AskSources, AskUsage, Charges, DEFAULT_LINES,
    Dimension, Forecast, MAX_LINES, Order, Place, Prices, Sources, Step,
};
use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use clap::{Args, Subcommand};
use jiff::Timestamp;
use rules::moment;
use serde::Serialize;
use serde::de::{DeserializeOwned, IntoDeserializer, value};

pub use self::statement::Statement;
use crate::cluster::Cluster;
use crate::connection::Connection;
use crate::contexts::{Everywhere, Merged};
use crate::fleet::Across;
use crate::output::Report;
use crate::services::meter::{Address, Meter};
use crate::{Error, Result};

/// Show who used and requested what, in RV: cores + memory in GiB / 3. With no -n, it is all that you may see.
#[derive(Args)]
#[command(after_help = "Examples:\n  ya usage\n  ya usage --by cluster --from 2026Q4 --to 2027Q1\n  \
    ya usage --by workload --unit taxi --from 30d -o csv\n  ya usage --from 2026-11 -o focus\n  ya usage --fleet stage=prod --by cluster\n  ya -n shop usage anomalies")]
pub struct Usage {
    #[command(subcommand)]
    analysis: Option<Analysis>,
    #[command(flatten)]
    shape: Shape,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    address: Address,
    #[command(flatten)]
    across: Across,
}

#[derive(Clone, Subcommand)]
enum Analysis {
    /// Find steady memory growth, sudden steps, pods far from their siblings, and requests far above use.
    #[command(after_help = "Example:\n  ya usage anomalies --unit taxi")]
    Anomalies,
    /// Estimate each unit's mean RV in the next quarter.
    #[command(after_help = "Example:\n  ya usage forecast")]
    Forecast,
    /// Show how each cluster's source is doing.
    #[command(after_help = "Example:\n  ya usage sources")]
    Sources,
    /// Show the price list in force, or check a file before it is given to the chart.
    #[command(after_help = "Examples:\n  ya usage prices\n  ya usage prices -f prices.csv")]
    Prices {
        /// A price list in CSV. No cluster is asked.
        #[arg(short = 'f', long = "filename", value_name = "FILE")]
        file: Option<std::path::PathBuf>,
    },
}

#[derive(Args, Default, PartialEq)]
struct Shape {
    /// What a line is. The default is unit.
    #[arg(long, value_parser = one_of::<Dimension>(&Dimension::ALL.map(Dimension::name)))]
    by: Option<Dimension>,
    /// The start: 7d, yesterday, 2027-01-31, 2027-01, 2027Q1 or RFC 3339. Dates are in UTC. The default is a day
    /// before the end.
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// The end, which is left out: `--to 2027Q1` stops where that quarter starts. The default is now.
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    /// Give a line for each such step of the period.
    #[arg(long, value_parser = one_of::<Step>(&["minute", "hour", "day"]))]
    step: Option<Step>,
    #[arg(
        long,
        value_name = "LINES",
        value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_LINES as u64),
        help = format!("List only the largest lines. The default is {DEFAULT_LINES}, and the most is {MAX_LINES}")
    )]
    limit: Option<usize>,
    /// Put the largest in this first.
    #[arg(long, value_parser = one_of::<Order>(&["requested", "used", "idle", "cost", "wasted"]))]
    sort: Option<Order>,
    /// Spread the cost of each cluster's idle capacity and shared namespaces over the other lines, in proportion to theirs.
    #[arg(long)]
    spread: bool,
}

#[derive(Args)]
struct Filter {
    /// Only this environment.
    #[arg(long, visible_alias = "env", global = true, value_name = "NAME")]
    environment: Option<String>,
    /// Only this cluster, by the meter's name for it.
    #[arg(long, global = true, value_name = "NAME")]
    cluster: Option<String>,
    /// Only this unit.
    #[arg(long, global = true, value_name = "NAME")]
    unit: Option<String>,
    /// Only this Deployment, CronJob or other workload.
    #[arg(long, global = true, value_name = "NAME")]
    workload: Option<String>,
    /// Only this pod.
    #[arg(long, global = true, value_name = "NAME")]
    pod: Option<String>,
    /// Only containers of this name.
    #[arg(long, global = true, value_name = "NAME")]
    container: Option<String>,
}

/// Reads a word as the API spells it.
fn one_of<T>(words: &[&'static str]) -> impl TypedValueParser<Value = T> + use<T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(words.iter().copied())
        .try_map(|word| T::deserialize(IntoDeserializer::<value::Error>::into_deserializer(word)))
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Reading {
    Usage(Box<Statement>),
    Anomalies(Anomalies),
    Forecast(Forecast),
    Sources(Sources),
    Prices(Prices),
    Charges(Charges),
    FleetUsage(Box<Merged<Statement>>),
    FleetCharges(Merged<Charges>),
    ByContext(Everywhere<Reading>),
}

impl Usage {
    pub async fn run(self, connection: &Connection, is_focus: bool) -> Result<Reading> {
        let Filter { environment, cluster, unit, workload, pod, container } = self.filter;
        let namespace = connection.namespace.clone();
        let filter = Place { environment, cluster, unit, namespace, workload, pod, container };
        if self.analysis.is_some() && self.shape != Shape::default() {
            return Err(Error::input(
                "--by, --from, --to, --step, --limit, --sort and --spread are for `ya usage` alone",
            ));
        }
        let question = self.shape.question(filter.clone(), Timestamp::now())?;
        if is_focus
            && (self.analysis.is_some() || self.shape != Shape { from: self.shape.from.clone(), ..Shape::default() })
        {
            return Err(Error::input(
                "-o focus gives one calendar month, and takes only filters and --from, such as 2026-11",
            ));
        }
        if let Some(Analysis::Prices { file: Some(file) }) = &self.analysis {
            return price_list::check(file).map(Reading::Prices);
        }
        let month = is_focus
            .then(|| AskCharges { month: question.from.unwrap_or_else(Timestamp::now), filter: filter.clone() });
        if self.across.is_asked() {
            if filter.cluster.is_some() || self.address.url().is_some() {
                return Err(Error::input(
                    "--fleet asks each cluster's own meter, so it takes no --cluster, --meter or $YA_METER",
                ));
            }
            return ask_fleet(&self.across, connection, self.analysis, month, question);
        }
        let meter = Meter::find(&self.address, connection).await?;
        Ok(match (self.analysis, month) {
            (Some(analysis), _) => analysis.ask(&meter, filter).await?,
            (None, Some(month)) => Reading::Charges(meter.ask(&month).await?),
            (None, None) => {
                let (usage, Sources { sources, notice }) =
                    tokio::try_join!(meter.ask(&question), sources(&meter, &filter))?;
                Reading::Usage(Box::new(Statement { usage, sources, notice, step: question.step }))
            }
        })
    }
}

fn ask_fleet(
    across: &Across,
    connection: &Connection,
    analysis: Option<Analysis>,
    month: Option<AskCharges>,
    question: AskUsage,
) -> Result<Reading> {
    Ok(match (analysis, month, question.clone()) {
        (Some(analysis), _, AskUsage { filter, .. }) => {
            Reading::ByContext(across.ask(connection, async move |cluster: &Cluster| {
                let meter = Meter::of(cluster).await?;
                let own = fleet::own_source(&meter, &cluster.context).await?.cluster;
                analysis.ask(&meter, Place { cluster: Some(own), ..filter }).await
            })?)
        }
        (None, Some(month), _) => {
            let parts = across.ask(connection, async move |cluster: &Cluster| fleet::charges(cluster, month).await)?;
            Reading::FleetCharges(parts.merge(fleet::add_charges)?)
        }
        (None, None, each) => {
            let parts = across.ask(connection, async move |cluster: &Cluster| fleet::statement(cluster, each).await)?;
            Reading::FleetUsage(parts.merge(|parts| Ok(fleet::add_statements(parts, &question)))?.into())
        }
    })
}

impl Analysis {
    async fn ask(self, meter: &Meter, filter: Place) -> Result<Reading> {
        Ok(match self {
            Self::Anomalies => Reading::Anomalies(meter.ask(&AskAnomalies { filter }).await?),
            Self::Forecast => Reading::Forecast(meter.ask(&AskForecast { filter }).await?),
            Self::Sources => Reading::Sources(sources(meter, &filter).await?),
            Self::Prices { .. } => Reading::Prices(meter.ask(&AskPrices {}).await?),
        })
    }
}

impl Shape {
    fn question(&self, filter: Place, now: Timestamp) -> Result<AskUsage> {
        let read = |flag: &str, text: Option<&str>| {
            let time = text.map(|text| moment::parse(text, now)).transpose();
            time.map_err(|error| Error::Input(format!("{flag}: {error}")))
        };
        let (from, to) = (read("--from", self.from.as_deref())?, read("--to", self.to.as_deref())?);
        let end = to.unwrap_or(now);
        if let Some(start) = from.filter(|start| *start >= end) {
            let (start, end) = (cells::time(start), cells::time(end));
            return Err(Error::Input(format!(
                "the period from {start} to {end} is empty. A date or a quarter stands for its start."
            )));
        }
        Ok(AskUsage {
            by: self.by,
            from,
            to,
            filter,
            step: self.step,
            limit: self.limit,
            order: self.sort,
            spread: self.spread,
        })
    }
}

/// The sources of the clusters that the filter selects.
async fn sources(meter: &Meter, filter: &Place) -> Result<Sources> {
    let is = |wanted: &Option<String>, name: &str| wanted.as_deref().is_none_or(|wanted| wanted == name);
    let mut answer = meter.ask(&AskSources {}).await?;
    answer
        .sources
        .retain(|source| is(&filter.cluster, &source.cluster) && is(&filter.environment, &source.environment));
    Ok(answer)
}

macro_rules! whichever {
    ($reading:expr, $method:ident) => {
        match $reading {
            Reading::Usage(report) => report.$method(),
            Reading::Anomalies(report) => report.$method(),
            Reading::Forecast(report) => report.$method(),
            Reading::Sources(report) => report.$method(),
            Reading::Prices(report) => report.$method(),
            Reading::Charges(report) => report.$method(),
            Reading::FleetUsage(report) => report.$method(),
            Reading::FleetCharges(report) => report.$method(),
            Reading::ByContext(report) => report.$method(),
        }
    };
}

impl Report for Reading {
    fn text(&self) -> String {
        whichever!(self, text)
    }

    fn csv(&self) -> Result<String> {
        whichever!(self, csv)
    }

    fn warnings(&self) -> Vec<String> {
        whichever!(self, warnings)
    }

    fn failure(&self) -> Option<String> {
        whichever!(self, failure)
    }
}
