//! Reads an answer of `/api/v1/query` one series at a time, as a large cluster's is hundreds of megabytes.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufReader, Read};

use rules::text::line;
use serde::de::value::MapDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Error;
use super::track::Sample;

/// A larger one is an exporter's fault. The store would refuse its batch, and the collector would stop there for ever.
const MAX_VALUE: f64 = 1e17;
const MAX_CAUSE: usize = 400;
/// Some 200,000 samples. An hour of a series that is scraped every second has 3600.
const MAX_SERIES_BYTES: usize = 8 << 20;

pub(super) type AllLabels = BTreeMap<String, String>;

/// Those that the meter reads. One that is absent is empty.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Labels {
    pub cluster: String,
    pub job: String,
    pub instance: String,
    pub service: String,
    pub kubernetes_namespace: String,
    pub namespace: String,
    pub pod: String,
    pub container: String,
    pub node: String,
    pub interface: String,
    pub resource: String,
    pub host_network: String,
    pub owner_kind: String,
    pub owner_name: String,
    pub owner_is_controller: String,
    pub replicaset: String,
    pub job_name: String,
    pub persistentvolume: String,
    pub storageclass: String,
    pub claim_namespace: String,
    pub name: String,
    #[serde(rename = "label_yanetes_io_unit")]
    pub unit: String,
    // Without `honor_labels`, the scraper puts the exporter's own names in their places, and moves the series' here.
    pub exported_namespace: String,
    exported_pod: String,
    exported_container: String,
    exported_node: String,
    exported_service: String,
}

impl Labels {
    pub(super) fn among(all: &AllLabels) -> Self {
        let pairs = all.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        Self::deserialize(MapDeserializer::<_, de::value::Error>::new(pairs)).unwrap_or_default()
    }

    /// The namespace that the series tells of.
    pub(super) fn subject(&self) -> &String {
        if self.exported_namespace.is_empty() { &self.namespace } else { &self.exported_namespace }
    }

    /// Takes the series at its word, so it is only for a sender that is believed.
    pub(super) fn honour(&mut self) {
        for (name, exported) in [
            (&mut self.namespace, &mut self.exported_namespace),
            (&mut self.pod, &mut self.exported_pod),
            (&mut self.container, &mut self.exported_container),
            (&mut self.node, &mut self.exported_node),
            (&mut self.service, &mut self.exported_service),
        ] {
            if !exported.is_empty() {
                *name = std::mem::take(exported);
            }
        }
    }
}

/// Takes a series: its labels, and one or more samples in the order of time.
pub type Visit<'a, L> = dyn FnMut(&mut L, &[Sample]) + 'a;

pub fn read<L: DeserializeOwned>(body: impl Read, visit: &mut Visit<L>) -> Result<(), Error> {
    let held = Cell::new(0);
    let mut answer = Answer { visit, held: &held, has_result: false, warning: None };
    let body = Bounded { body, held: &held };
    let mut json = serde_json::Deserializer::from_reader(BufReader::with_capacity(64 << 10, body));
    let parsed = (&mut answer).deserialize(&mut json).and_then(|()| json.end());
    parsed.map_err(|error| Error::Broken(line(&error.to_string(), MAX_CAUSE)))?;
    match answer.warning {
        Some(warning) => Err(Error::Partial(line(&warning, MAX_CAUSE))),
        None if answer.has_result => Ok(()),
        None => Err(Error::Broken("it has no result".into())),
    }
}

/// Fails when too much has come since the end of the last series.
struct Bounded<'a, R> {
    body: R,
    held: &'a Cell<usize>,
}

impl<R: Read> Read for Bounded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.held.get() > MAX_SERIES_BYTES {
            return Err(io::Error::other(format!("a series is over {} MiB", MAX_SERIES_BYTES >> 20)));
        }
        self.body.read(buffer).inspect(|count| self.held.update(|held| held + count))
    }
}

/// Visits the answer, its `data`, and the list in that.
struct Answer<'a, 'b, L> {
    visit: &'a mut Visit<'b, L>,
    held: &'a Cell<usize>,
    has_result: bool,
    warning: Option<String>,
}

impl<'de, L: DeserializeOwned> DeserializeSeed<'de> for &mut Answer<'_, '_, L> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de, L: DeserializeOwned> Visitor<'de> for &mut Answer<'_, '_, L> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an answer of the Prometheus API")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            let warning = match key.as_str() {
                "data" | "result" => map.next_value_seed(&mut *self).map(|()| None)?,
                "warnings" => map.next_value::<Option<Vec<String>>>()?.unwrap_or_default().pop(),
                "isPartial" => map.next_value::<bool>()?.then(|| "a storage node is away".into()),
                _ => map.next_value::<IgnoredAny>().map(|_| None)?,
            };
            self.warning = warning.or(self.warning.take());
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        #[derive(Deserialize)]
        struct Series<L> {
            metric: L,
            values: Vec<(f64, Number)>,
        }
        while let Some(Series { mut metric, values }) = list.next_element()? {
            self.held.set(0);
            let mut samples: Vec<_> = values.into_iter().map(|(time, Number(value))| Sample { time, value }).collect();
            // VictoriaMetrics gives staleness markers as NaN, and keeps samples that share a time.
            samples.retain(|sample| (0.0..MAX_VALUE).contains(&sample.value));
            samples.sort_by(|a, b| a.time.total_cmp(&b.time).then(a.value.total_cmp(&b.value)));
            samples.dedup_by_key(|sample| sample.time);
            if !samples.is_empty() {
                (self.visit)(&mut metric, &samples);
            }
        }
        self.has_result = true;
        Ok(())
    }
}

struct Number(f64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn series(text: &str) -> Result<Vec<String>, String> {
        let mut seen = Vec::new();
        let mut visit = |labels: &mut Labels, samples: &[Sample]| {
            labels.honour();
            seen.extend(samples.iter().map(|sample| format!("{} {} {}", labels.pod, sample.time, sample.value)));
        };
        read(text.as_bytes(), &mut visit).map_err(|error| error.to_string())?;
        Ok(seen)
    }

    #[test]
    fn markers_and_repeated_samples_are_left_out() {
        let text = r#"{"status": "success", "data": {"resultType": "matrix", "result": [
            {"metric": {"pod": "exporter", "exported_pod": "web"}, "values": [[1.5, "2"], [1.5, "2"], [3, "NaN"]]},
            {"metric": {"pod": "gone"}, "values": [[1, "NaN"]]}]}}"#;
        assert_eq!(series(text).unwrap(), ["web 1.5 2"]);
    }

    #[test]
    fn an_answer_that_is_not_whole_is_an_error() {
        for (text, cause) in [
            (r#"{"isPartial": true, "data": {"result": []}}"#, "a storage node is away"),
            (r#"{"data": {"result": []}, "warnings": ["remote read failed"]}"#, "remote read failed"),
            (r#"{"data": {"result": [{"metric": {}, "values": []},"#, "EOF"),
            (r#"{"status": "success"}"#, "no result"),
            ("<html>Sign in</html>", "cannot be read"),
            (r#"{"data":"#.repeat(1000).as_str(), "recursion limit"),
        ] {
            let error = series(text).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_series_has_a_limit_and_an_answer_has_none() {
        let endless = br#"{"data": {"result": [{"metric": {"pod": ""#.chain(io::repeat(b'a'));
        assert!(read::<Labels>(endless, &mut |_, _| {}).unwrap_err().to_string().contains("a series is over 8 MiB"));
        let one = format!(r#"{{"metric": {{"id": "{}"}}, "values": [[1, "2"]]}}"#, "a".repeat(1 << 20));
        assert_eq!(
            series(&format!(r#"{{"data": {{"result": [{}]}}}}"#, [one.as_str(); 9].join(","))).unwrap().len(),
            9
        );
    }

    const ANSWER: &str = r#"{"data":{"result":[{"metric":{},"values":[[100,"100"],[200,"2e10"],[100.5,"300"]]}]}}"#;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_answer_gives_only_usable_samples(at in 0..ANSWER.len(), mark in r#"[-09e,"\[\]{}]|e300|NaN|Inf"#) {
            let mut seen = Vec::new();
            let text = format!("{}{mark}{}", &ANSWER[..at], &ANSWER[at + 1..]);
            let outcome = read::<Labels>(text.as_bytes(), &mut |_, samples| seen.extend_from_slice(samples));
            prop_assert!(matches!(outcome, Ok(()) | Err(Error::Broken(_))));
            prop_assert!(seen.is_sorted_by(|a, b| a.time < b.time));
            prop_assert!(seen.iter().all(|sample| sample.time.is_finite() && (0.0..MAX_VALUE).contains(&sample.value)));
        }
    }
}
