//! Asks several contexts of the kubeconfig the same question, all at once.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::cluster::Cluster;
use crate::connection::Connection;
use crate::output::Report;
use crate::{Error, Result};

pub(crate) const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Serialize)]
pub struct Everywhere<T> {
    pub contexts: Vec<InContext<T>>,
}

#[derive(Serialize)]
pub struct InContext<T> {
    pub context: String,
    pub result: Option<T>,
    pub error: Option<String>,
}

pub(crate) fn ask_all<T, Ask>(connection: &Connection, ask: Ask) -> Result<Everywhere<T>>
where
    T: Send + 'static,
    Ask: AsyncFnOnce(&Cluster) -> Result<T> + Clone + Send + 'static,
{
    let all = connection.context_names()?;
    // `--context` narrows the question to one.
    let names = connection.context.clone().map_or(all, |only| vec![only]);
    if names.is_empty() {
        return Err(Error::Kubeconfig("it has no contexts".into()));
    }
    self::ask(connection, names, ask)
}

pub(crate) fn ask<T, Ask>(connection: &Connection, names: Vec<String>, ask: Ask) -> Result<Everywhere<T>>
where
    T: Send + 'static,
    Ask: AsyncFnOnce(&Cluster) -> Result<T> + Clone + Send + 'static,
{
    let asks = names.into_iter().map(|name| (name, ask.clone())).collect();
    Ok(ask_each(&connection.read_once()?, asks, connection.timeout.unwrap_or(PATIENCE)))
}

/// Each context gets a thread, because a credential plugin blocks the one that runs it. One that does not answer in
/// time is left behind.
pub(crate) fn ask_each<T, Ask>(connection: &Connection, asks: Vec<(String, Ask)>, patience: Duration) -> Everywhere<T>
where
    T: Send + 'static,
    Ask: AsyncFnOnce(&Cluster) -> Result<T> + Send + 'static,
{
    let start = |(name, ask): (String, Ask)| {
        let connection = connection.to(&name);
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::input);
            let answer = runtime.and_then(|runtime| runtime.block_on(async { ask(&connection.open().await?).await }));
            sender.send(answer.map_err(|error| error.to_string())).is_ok()
        });
        (name, receiver)
    };
    let (receivers, deadline) = (asks.into_iter().map(start).collect::<Vec<_>>(), Instant::now() + patience);
    let contexts = receivers.into_iter().map(|(context, receiver)| {
        let late = |_| Err(format!("it did not answer within {}", rules::duration::format(patience)));
        let answer = receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())).unwrap_or_else(late);
        InContext { context, error: answer.as_ref().err().cloned(), result: answer.ok() }
    });
    Everywhere { contexts: contexts.collect() }
}

/// The answers of several contexts as one report.
#[derive(Serialize)]
pub struct Merged<T> {
    /// Absent if none answered.
    #[serde(flatten)]
    view: Option<T>,
    contexts: Vec<Asked>,
    /// The names of those that gave no result.
    #[serde(skip)]
    missing: Option<String>,
}

#[derive(Serialize)]
struct Asked {
    context: String,
    /// Why it is not in the report.
    error: Option<String>,
}

fn no_result(missing: &str) -> String {
    format!("these contexts gave no result: {missing}")
}

impl<T: Report> Report for Merged<T> {
    fn text(&self) -> String {
        let missing =
            self.missing.as_ref().map(|missing| format!("\n\nThis is not the whole fleet. It lacks {missing}."));
        self.view.as_ref().map(|view| view.text() + &missing.unwrap_or_default()).unwrap_or_default()
    }

    fn csv(&self) -> Result<String> {
        self.view.as_ref().map_or(Ok(String::new()), T::csv)
    }

    fn warnings(&self) -> Vec<String> {
        let causes =
            self.contexts.iter().filter_map(|each| Some(format!("{}: {}", each.context, each.error.as_ref()?)));
        self.view.iter().flat_map(T::warnings).chain(causes).collect()
    }

    fn failure(&self) -> Option<String> {
        self.missing.as_deref().map(no_result)
    }
}

impl<T> Everywhere<T> {
    fn missing(&self) -> Option<String> {
        let missing = self.contexts.iter().filter(|each| each.error.is_some()).map(|each| &*each.context);
        Some(missing.collect::<Vec<_>>().join(", ")).filter(|missing| !missing.is_empty())
    }

    /// `add` gets the answers, each with its context.
    pub(crate) fn merge<U>(self, add: impl FnOnce(Vec<(String, T)>) -> Result<Option<U>>) -> Result<Merged<U>> {
        let (mut answers, mut contexts, missing) = (Vec::new(), Vec::new(), self.missing());
        for InContext { context, result, error } in self.contexts {
            answers.extend(result.map(|result| (context.clone(), result)));
            contexts.push(Asked { context, error });
        }
        Ok(Merged { view: if answers.is_empty() { None } else { add(answers)? }, contexts, missing })
    }

    pub(crate) fn failed(&self) -> Option<String> {
        self.missing().as_deref().map(no_result)
    }
}

impl<T: Report> Report for Everywhere<T> {
    fn text(&self) -> String {
        let section = |each: &InContext<T>| {
            let text = each
                .result
                .as_ref()
                .map_or_else(|| format!("error: {}", each.error.as_deref().unwrap_or_default()), T::text);
            format!("== {} ==\n{}", each.context, text.trim_end())
        };
        self.contexts.iter().map(section).collect::<Vec<_>>().join("\n\n")
    }

    fn csv(&self) -> Result<String> {
        Err(Error::input("this report has no CSV for several clusters. Use -o json."))
    }

    fn warnings(&self) -> Vec<String> {
        let of = |each: &InContext<T>| {
            each.result.iter().flat_map(T::warnings).map(|text| format!("{}: {text}", each.context)).collect::<Vec<_>>()
        };
        self.contexts.iter().flat_map(of).collect()
    }

    fn failure(&self) -> Option<String> {
        self.failed()
    }
}
