//! Who yapi is to YDB. With no flag it is anonymous: the SDK's own choice would ask a cloud's metadata service.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use ydb::{
    AccessTokenCredentials, AnonymousCredentials, ClientBuilder, HasGrpcOptions, ServiceAccountCredentials,
    StaticCredentials,
};

use crate::address::Address;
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
    /// Reads the files afresh.
    pub(crate) async fn apply(&self, builder: ClientBuilder, address: &Address) -> Outcome<ClientBuilder> {
        let builder = trust(builder, address)?;
        Ok(if let (Some(user), Some(file)) = (&self.ydb_user, &self.ydb_password_file) {
            let password = read(file)?.trim_end_matches(['\r', '\n']).to_owned();
            let endpoint = address.endpoint.parse().map_err(|_| Failure::refused("the host is malformed"))?;
            let login = StaticCredentials::new(user.clone(), password, endpoint, address.database.clone());
            let login = trust(login, address)?;
            // The SDK's own login would try for ever, and never say what is wrong.
            login.acquire_token().await?;
            builder.with_credentials(login)
        } else if let Some(file) = &self.ydb_token_file {
            let token = read(file)?.trim().to_owned();
            if token.is_empty() || !token.chars().all(|c| c.is_ascii_graphic() || c == ' ') {
                return Err(Failure::refused(format!("{} must hold a token, on one line", file.display())));
            }
            builder.with_credentials(AccessTokenCredentials::from(token))
        } else if let Some(file) = &self.ydb_service_account_key_file {
            // The parser's own message may quote the key.
            let malformed = |_| Failure::refused(format!("{} is not an authorized key in JSON", file.display()));
            builder.with_credentials(ServiceAccountCredentials::from_json(&read(file)?).map_err(malformed)?)
        } else {
            builder.with_credentials(AnonymousCredentials::new())
        })
    }
}

fn trust<T: HasGrpcOptions>(client: T, address: &Address) -> Outcome<T> {
    let Some(file) = &address.ca_file else { return Ok(client) };
    if !read(file)?.contains("-----BEGIN CERTIFICATE-----") {
        return Err(Failure::refused(format!("{} holds no certificate in PEM", file.display())));
    }
    client.load_certificate(file).map_err(|error| unreadable(file, &error))
}

fn read(file: &Path) -> Outcome<String> {
    fs::read_to_string(file).map_err(|error| unreadable(file, &error))
}

fn unreadable(file: &Path, error: &std::io::Error) -> Failure {
    Failure::refused(format!("cannot read {}: {error}", file.display()))
}
