//! Where the tables are. The SDK's own parser panics without a port, and takes secrets and commands from the string.

use std::net::IpAddr;
use std::path::PathBuf;

const FORM: &str = "grpcs://HOST:PORT/DATABASE, or grpc:// for no TLS";
const NAMES: &str = "names of letters, digits, '-', '_' and '.', with one '/' between them";

#[derive(Clone)]
pub(crate) struct Address {
    /// `grpcs://HOST:PORT`.
    pub(crate) endpoint: String,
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
        let is_host = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:[]".contains(c));
        if !["grpc", "grpcs"].contains(&scheme) || !is_host || port.parse::<u16>().is_err() {
            return Err(malformed());
        }
        let database = database.trim_end_matches('/');
        if !database.strip_prefix('/').is_some_and(is_path) {
            return Err(format!("YDB's connection string must end in a database: '/' and then {NAMES}"));
        } else if !is_path(folder) {
            return Err(format!("--ydb-folder must be {NAMES}"));
        }
        Ok(Self {
            endpoint: format!("{scheme}://{server}"),
            database: database.into(),
            folder: format!("{database}/{folder}"),
            ca_file: None,
            discovers: true,
        })
    }

    pub(crate) fn has_tls(&self) -> bool {
        self.endpoint.starts_with("grpcs:")
    }

    pub(crate) fn is_loopback(&self) -> bool {
        let host = self.endpoint.split_once("://").and_then(|(_, server)| server.rsplit_once(':'));
        let host = host.map_or("", |(host, _)| host.trim_matches(['[', ']']));
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }
}

fn is_path(path: &str) -> bool {
    path.split('/').all(|name| {
        !["", ".", ".."].contains(&name) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    })
}
