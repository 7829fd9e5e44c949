//! The configuration file, in YAML. The chart writes it from its values.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use prices::PriceList;
use rules::text::{is_token, quoted};
use serde::Deserialize;

use crate::source::{Units, kubelet, prometheus};
use crate::{publish, store};

const MAX_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] std::io::Error),
    #[error("{0}")]
    Invalid(String),
}

#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// The cluster that the meter runs in.
    pub cluster: String,
    pub environment: String,
    pub units: Units,
    /// Collect that cluster from its kubelets.
    pub kubelets: Option<kubelet::Config>,
    pub prometheus: Vec<prometheus::Config>,
    /// The price list, beside this file unless the path is absolute.
    pub prices_file: Option<PathBuf>,
    /// Namespaces that work for all the others.
    pub shared_namespaces: BTreeSet<String>,
    pub store: store::Config,
    pub publish: publish::Settings,
    /// Give each unit's RV at the metrics port, to a scraper with the token.
    pub unit_metrics: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            cluster: "local".into(),
            environment: "prod".into(),
            units: Units::default(),
            kubelets: None,
            prometheus: Vec::new(),
            prices_file: None,
            shared_namespaces: ["kube-system".into()].into(),
            store: store::Config::default(),
            publish: publish::Settings::default(),
            unit_metrics: false,
        }
    }
}

/// The file, or enough of it to show that it is too large.
fn head(file: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(file)?.take(MAX_BYTES + 1).read_to_end(&mut bytes).map(|_| bytes)
}

impl Config {
    pub fn read(file: &Path) -> Result<Self, Error> {
        let bytes = head(file)?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(Error::Invalid("it is over 1 MiB".into()));
        }
        let config = match encoding_rs::UTF_8.decode(&bytes) {
            (_, encoding, true) => return Err(Error::Invalid(format!("it is not text in {}", encoding.name()))),
            (text, ..) => Self::parse(&text)?,
        };
        Ok(Self {
            prices_file: config.prices_file.as_ref().map(|prices| file.with_file_name("").join(prices)),
            ..config
        })
    }

    pub fn prices(&self) -> Result<Option<PriceList>, String> {
        let read = |file: &Path| {
            let list = head(file).map_err(|error| format!("{}: {error}", file.display()))?;
            PriceList::read(&list).map_err(|error| error.to_string())
        };
        self.prices_file.as_deref().map(read).transpose().map_err(|cause| format!("the price list is refused: {cause}"))
    }

    fn parse(text: &str) -> Result<Self, Error> {
        let config: Option<Self> = serde_saphyr::from_str(text).map_err(|error| Error::Invalid(error.to_string()))?;
        let (config, mut seen) = (config.unwrap_or_default(), BTreeSet::new());
        let places = config.sources().chain([[config.environment.as_str(), config.cluster.as_str()]]);
        if let Some(name) =
            places.flatten().chain(config.units.0.values().map(String::as_str)).find(|name| !is_token(name, 63))
        {
            let rule = "1 to 63 letters, digits, dots, colons, hyphens and underscores";
            return Err(Error::Invalid(format!("the name {} is not {rule}", quoted(name))));
        }
        if let Some([_, cluster]) = config.sources().find(|[_, cluster]| !seen.insert(cluster.to_string())) {
            let fix = "keep one, and switch the kubelets off if it is this cluster";
            return Err(Error::Invalid(format!("the cluster {cluster} has two sources; {fix}")));
        }
        Ok(config)
    }

    /// The environment and the cluster of each.
    pub fn sources(&self) -> impl Iterator<Item = [&str; 2]> {
        let own = self.kubelets.as_ref().map(|_| [self.environment.as_str(), self.cluster.as_str()]);
        own.into_iter().chain(self.prometheus.iter().map(|one| [one.environment.as_str(), one.cluster.as_str()]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let text = "cluster: east\r\nunits:\r\n  shop-*: market\r\n";
        let utf_16 = [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
        for bytes in [text.into(), format!("\u{feff}{text}").into_bytes(), utf_16] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            let config = Config::read(file.path()).unwrap();
            assert_eq!((&*config.cluster, config.units.of("shop-1", None)), ("east", "market"));
        }
        assert_eq!(Config::parse("# nothing yet\n").unwrap().cluster, "local");
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, cause) in [
            ("clustr: east", "clustr"),
            ("cluster: 'a b'", "\"a b\""),
            ("units: {shop: ''}", "the name \"\""),
            ("kubelets: {}\nprometheus: [{cluster: local, environment: prod, url: 'http://vm.test'}]", "two sources"),
        ] {
            let error = Config::parse(text).err().unwrap().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
