//! Who yapi is to YDB. With no flag it is anonymous: the SDK's own choice would ask a cloud's metadata service.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use tonic::transport::{Certificate, ClientTlsConfig};
use ydb::{AccessTokenCredentials, ClientBuilder, HasGrpcOptions, ServiceAccountCredentials, StaticCredentials};

use crate::address::{Address, Node};
use crate::failure::{Failure, Outcome};

#[derive(Args, Clone)]
#[group(skip)]
pub(crate) struct Credentials {
    /// Log in to YDB as this user.
    #[arg(long, value_name = "NAME", requires_all = ["ydb", "ydb_password_file"], group = "ydb_identity")]
    ydb_user: Option<String>,
    /// That user's password.
    #[arg(long, value_name = "FILE", requires = "ydb_user")]
    ydb_password_file: Option<PathBuf>,
    /// An access token for YDB.
    #[arg(long, value_name = "FILE", requires = "ydb", group = "ydb_identity")]
    ydb_token_file: Option<PathBuf>,
    /// The authorized key of a Yandex Cloud service account, in JSON.
    #[arg(long, value_name = "FILE", requires = "ydb", group = "ydb_identity")]
    ydb_service_account_key_file: Option<PathBuf>,
}

impl Credentials {
    /// The SDK keeps such an account's tokens to itself. The cloud's address is a balancer, so no other node is needed.
    pub(crate) fn is_of_a_cloud(&self) -> bool {
        self.ydb_service_account_key_file.is_some()
    }

    /// Reads the files afresh.
    pub(crate) async fn apply(&self, builder: ClientBuilder, address: &Address, node: &Node) -> Outcome<ClientBuilder> {
        let builder = trust(builder, address, node)?;
        Ok(if let Some(login) = self.login(address, node)? {
            // The SDK's own login would try for ever, and never say what is wrong.
            login.acquire_token().await?;
            builder.with_credentials(login)
        } else if let Some(file) = &self.ydb_service_account_key_file {
            // The parser's own message may quote the key.
            let malformed = |_| Failure::refused(format!("{} is not an authorized key in JSON", file.display()));
            builder.with_credentials(ServiceAccountCredentials::from_json(&read(file)?).map_err(malformed)?)
        } else {
            builder.with_credentials(AccessTokenCredentials::from(self.token(address).await?))
        })
    }

    /// For a call of the named address. It is empty for nobody.
    pub(crate) async fn token(&self, address: &Address) -> Outcome<String> {
        if let Some(login) = self.login(address, &address.named)? {
            return Ok(login.acquire_token().await?);
        }
        let Some(file) = &self.ydb_token_file else { return Ok(String::new()) };
        let token = read(file)?.trim().to_owned();
        if token.is_empty() || !token.chars().all(|c| c.is_ascii_graphic() || c == ' ') {
            return Err(Failure::refused(format!("{} must hold a token, on one line", file.display())));
        }
        Ok(token)
    }

    fn login(&self, address: &Address, node: &Node) -> Outcome<Option<StaticCredentials>> {
        let (Some(user), Some(file)) = (&self.ydb_user, &self.ydb_password_file) else { return Ok(None) };
        let password = read(file)?.trim_end_matches(['\r', '\n']).to_owned();
        let endpoint = node.endpoint.parse().map_err(|_| Failure::refused("the host is malformed"))?;
        trust(StaticCredentials::new(user.clone(), password, endpoint, address.database.clone()), address, node)
            .map(Some)
    }
}

pub(crate) fn tls(address: &Address, node: &Node) -> Outcome<Option<ClientTlsConfig>> {
    let settings = ClientTlsConfig::new().domain_name(&node.name);
    let Some(file) = &address.ca_file else { return Ok(node.has_tls().then(|| settings.with_native_roots())) };
    match read(file)? {
        pem if pem.contains("-----BEGIN CERTIFICATE-----") => {
            Ok(Some(settings.ca_certificate(Certificate::from_pem(pem))))
        }
        _ => Err(Failure::refused(format!("{} holds no certificate in PEM", file.display()))),
    }
}

fn trust<T: HasGrpcOptions>(client: T, address: &Address, node: &Node) -> Outcome<T> {
    Ok(tls(address, node)?.into_iter().fold(client, T::with_tls_config))
}

fn read(file: &Path) -> Outcome<String> {
    fs::read_to_string(file).map_err(|error| Failure::refused(format!("cannot read {}: {error}", file.display())))
}
