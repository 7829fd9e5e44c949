//! The client against a real `clickhouse-server`. Debian's is too old for the store's SQL, but not for its HTTP.

use meter::endpoint::Access;
use meter::store::Retention;
use meter::store::clickhouse::{ClickHouse, Client, Config, Parameters};
use serde_json::{Value, json};

use crate::server::{CLICKHOUSE_PASSWORD, CLICKHOUSE_USER, Server};

fn access(server: &Server, password: &str) -> Access {
    let file = server.folder().join("password");
    std::fs::write(&file, password).unwrap();
    Access { username: Some(CLICKHOUSE_USER.into()), password_file: Some(file), ..Access::default() }
}

#[test]
fn a_password_is_needed_and_can_be_rotated_and_an_old_server_is_named() {
    let server = Server::start("clickhouse-server");
    let config = Config { access: access(&server, "not the one"), ..Config::new(&server.url()) };
    let client = Client::new(&config.url, &config.access).unwrap();
    let refusal = |config: &Config| ClickHouse::open(config, Retention::default()).err().unwrap().to_string();
    let error = refusal(&config);
    assert!(error.contains("password") && !error.contains("not the one"), "{error}");
    let error = refusal(&Config::new(&server.url()));
    assert!(error.contains("user default"), "{error}");

    access(&server, &format!("\u{feff}{CLICKHOUSE_PASSWORD}\r\n"));
    let row: Value = client.row("SELECT toUInt64(7) AS n", &Parameters::default()).unwrap();
    assert_eq!(row, json!({"n": 7}));
    let error = refusal(&config);
    assert!(error.contains("it is release 18.") && error.contains("needs 24 or later"), "{error}");
}

#[test]
fn an_error_or_a_kill_in_mid_answer_is_never_taken_for_its_end() {
    let mut server = Server::start("clickhouse-server");
    let client = Client::new(&server.url(), &access(&server, CLICKHOUSE_PASSWORD)).unwrap();
    let none = Parameters::default();
    let error = client.execute("DROP TABLE system.absent", &none).unwrap_err().to_string();
    assert!(error.contains(&server.url()) && error.contains("system.absent doesn't exist"), "{error}");

    // Past its first mebibyte, the server has already sent the status 200.
    let mut seen = 0;
    let throws = "SELECT number, throwIf(number = 140000) AS fails FROM system.numbers";
    let outcome = client.select(throws, &none, |_: Value| {
        seen += 1;
        Ok(())
    });
    let error = outcome.unwrap_err().to_string();
    assert!(seen > 0 && error.contains("throwIf"), "{seen} rows, then {error}");

    let outcome = client.select("SELECT number FROM system.numbers", &none, |_: serde::de::IgnoredAny| {
        server.kill();
        Ok(())
    });
    assert!(outcome.unwrap_err().to_string().contains(&server.url()));
    let error = client.execute("SELECT 1", &none).unwrap_err().to_string();
    assert!(error.contains("refused"), "{error}");
    server.restart();
    client.execute("SELECT 1", &none).unwrap();
}

#[test]
fn over_tls_only_a_trusted_server_is_spoken_to() {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let (authority, tls) = (tempfile::NamedTempFile::new().unwrap(), serve::tls::Tls::new(None).unwrap());
    std::fs::write(&authority, issued.cert.pem()).unwrap();
    tls.load(issued.cert.pem().as_bytes(), issued.signing_key.serialize_pem().as_bytes()).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    // It stands in for ClickHouse, and takes any statement.
    let router = axum::Router::new().fallback(async |_: String| "");
    runtime.spawn(serve::http::serve(listener, router, Some(tls), Default::default()));

    let call = |access: Access| Client::new(&url, &access).unwrap().execute("SELECT 1", &Parameters::default());
    let error = call(Access::default()).unwrap_err().to_string();
    assert!(error.contains("certificate"), "{error}");
    call(Access { ca_file: Some(authority.path().into()), ..Access::default() }).unwrap();
}
