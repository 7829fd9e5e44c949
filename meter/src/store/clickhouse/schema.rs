//! The database and its tables. A released migration is never edited: a change is a new one at the end.

use serde::Deserialize;

use super::{Client, Config, Parameters};
use crate::store::{Error, Result};

const MIGRATIONS: &[&str] = &[include_str!("1.sql"), include_str!("2.sql")];
const VERSIONS: &str =
    "CREATE TABLE IF NOT EXISTS schema_versions $on_cluster (version UInt32) ENGINE = $MergeTree ORDER BY version";
/// It is in no version, because a meter that does not know it can still use the database after a rollback.
const RETENTION: &str = "CREATE TABLE IF NOT EXISTS retention $on_cluster \
    (minute_days UInt16, rollup_days UInt16, written DateTime64(9, 'UTC')) ENGINE = $MergeTree ORDER BY written $durable";

/// The year of the oldest release that is let in.
const OLDEST_SERVER: u32 = 24;

#[derive(Deserialize)]
struct Value<T> {
    value: T,
}

/// Returns a client within the database.
pub(super) fn prepare(config: &Config) -> Result<Client> {
    let Config { url, database, replicated_on, access } = config;
    check_name("database", database)?;
    replicated_on.iter().try_for_each(|cluster| check_name("replicatedOn", cluster))?;
    let (server, none) = (Client::new(url, access)?, Parameters::default());

    let Value::<String> { value: release } = server.row("SELECT version() AS value", &none)?;
    if release.split('.').next().and_then(|year| year.parse::<u32>().ok()).is_none_or(|year| year < OLDEST_SERVER) {
        return Err(server.failed(format!("it is release {release}, and the meter needs {OLDEST_SERVER} or later")));
    }
    let tables = "SELECT name AS value FROM system.tables WHERE database = {database:String}";
    let databases = "SELECT name AS value FROM system.databases WHERE name = {database:String}";
    let names = |select| server.rows::<Value<String>>(select, &Parameters::default().with("database", database));
    // Asking first lets an account without the right to create databases use one that was made for it.
    if names(databases)?.is_empty() {
        server.execute(&expand(&format!("CREATE DATABASE IF NOT EXISTS `{database}` $on_cluster"), config), &none)?;
    }
    let (client, tables) = (server.within(database), names(tables)?);
    if !tables.iter().any(|table| table.value == "schema_versions") {
        if let Some(Value { value: table }) = tables.first() {
            return Err(server.failed(format!("the database {database} is not a meter's: it has the table {table}")));
        }
        client.execute(&expand(VERSIONS, config), &none)?;
    }

    let Value::<usize> { value: found } = client.row("SELECT max(version) AS value FROM schema_versions", &none)?;
    if found > MIGRATIONS.len() {
        return Err(server.failed(Error::newer_schema(found, MIGRATIONS.len())));
    }
    for (version, migration) in (1_u32..).zip(MIGRATIONS).skip(found) {
        migration.split(';').try_for_each(|statement| client.execute(&expand(statement, config), &none))?;
        client.execute(&format!("INSERT INTO schema_versions SELECT {version}"), &none)?;
    }
    if !tables.iter().any(|table| table.value == "retention") {
        client.execute(&expand(RETENTION, config), &none)?;
    }
    Ok(client)
}

/// These two names stand where ClickHouse takes no parameter.
fn check_name(key: &str, name: &str) -> Result<()> {
    match !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
        true => Ok(()),
        false => {
            Err(Error::Refused(format!("clickhouse.{key} is {name:?}, and may have only letters, digits, _ and -")))
        }
    }
}

fn expand(statement: &str, config: &Config) -> String {
    // A record must not outlive a power cut that the rows which it commits do not.
    let mut statement = statement.replace("$durable", "SETTINGS fsync_after_insert = 1, fsync_part_directory = 1");
    for engine in ["MergeTree", "ReplacingMergeTree"] {
        // The path has no shard in it: every server holds everything.
        let replicated = format!("Replicated{engine}('/clickhouse/yanetes/{{database}}/{{table}}', '{{replica}}')");
        let chosen = if config.replicated_on.is_some() { &replicated } else { engine };
        statement = statement.replace(&format!("${engine}"), chosen);
    }
    let on_cluster = config.replicated_on.as_ref().map(|cluster| format!("ON CLUSTER '{cluster}'"));
    statement.replace("$on_cluster", &on_cluster.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_table_is_replicated_if_any_is() {
        let config = Config { replicated_on: Some("main".into()), ..Config::new("http://clickhouse.example.test") };
        for statement in
            MIGRATIONS[0].split(';').chain([VERSIONS, RETENTION]).map(|statement| expand(statement, &config))
        {
            assert!(statement.contains(" ON CLUSTER 'main' (") && statement.contains("ENGINE = Replicated"));
            assert!(statement.contains("MergeTree('/clickhouse/yanetes/{database}/{table}', '{replica}') "));
            assert!(!statement.contains('$'), "{statement}");
        }
    }
}
