//! Where the tables are. The SDK's own parser panics without a port, and takes secrets and commands from the string.

use std::net::IpAddr;
use std::path::PathBuf;

const FORM: &str = "grpcs://HOST:PORT/DATABASE, or grpc:// for no TLS";
const NAMES: &str = "names of letters, digits, '-', '_' and '.', with one '/' between them";

#[derive(Clone)]
pub(crate) struct Node {
    /// `grpcs://HOST:PORT`, and safe within a connection string.
    pub(crate) endpoint: String,
    /// The one that its certificate must have.
    pub(crate) name: String,
}

impl Node {
    pub(crate) fn new(has_tls: bool, host: &str, port: u16) -> Option<Self> {
        let is_host = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:[]".contains(c));
        let endpoint = format!("{}://{host}:{port}", if has_tls { "grpcs" } else { "grpc" });
        is_host.then(|| Self { endpoint, name: host.trim_matches(['[', ']']).into() })
    }

    pub(crate) fn has_tls(&self) -> bool {
        self.endpoint.starts_with("grpcs:")
    }
}

#[derive(Clone)]
pub(crate) struct Address {
    pub(crate) named: Node,
    /// Both paths are absolute, and safe within a statement's quotes.
    pub(crate) database: String,
    pub(crate) folder: String,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) discovers: bool,
}

impl Address {
    /// No error repeats the string, which may hold a secret by mistake.
    pub(crate) fn parse(text: &str, folder: &str) -> Result<Self, String> {
        let malformed = || format!("YDB's connection string must be {FORM}");
        let (scheme, rest) = text.split_once("://").ok_or_else(malformed)?;
        let (server, path) = rest.split_at(rest.find(['/', '?']).ok_or_else(malformed)?);
        let database = path.strip_prefix("/?database=").or(path.strip_prefix("?database=")).unwrap_or(path);
        if rest.contains('@') || database.contains(['?', '&']) {
            return Err("YDB's connection string may name only a server and a database. \
                        Give credentials and other settings in the --ydb-* flags"
                .into());
        }
        let (host, port) = server.rsplit_once(':').ok_or_else(malformed)?;
        let named = port.parse().ok().and_then(|port| Node::new(scheme == "grpcs", host, port));
        let named = named.filter(|_| ["grpc", "grpcs"].contains(&scheme)).ok_or_else(malformed)?;
        let database = database.trim_end_matches('/');
        if !database.strip_prefix('/').is_some_and(is_path) {
            return Err(format!("YDB's connection string must end in a database: '/' and then {NAMES}"));
        } else if !is_path(folder) {
            return Err(format!("--ydb-folder must be {NAMES}"));
        }
        Ok(Self {
            named,
            database: database.into(),
            folder: format!("{database}/{folder}"),
            ca_file: None,
            discovers: true,
        })
    }

    pub(crate) fn is_loopback(&self) -> bool {
        let host = &self.named.name;
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }
}

fn is_path(path: &str) -> bool {
    path.split('/').all(|name| {
        !["", ".", ".."].contains(&name) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    })
}
