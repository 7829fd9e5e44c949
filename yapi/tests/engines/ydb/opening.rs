//! Flags, credentials, TLS and the first use of a database.

use std::fs;
use std::thread;

use tempfile::NamedTempFile;
use tonic::transport::Identity;
use yapi_engine::{Error, Head};
use ydb_grpc::ydb_proto::status_ids::StatusCode::*;

use super::outages::eventually;
use super::stand_in::{Fault, Reply, StandIn};
use super::{IMPATIENT, open, open_exactly, refusal};
use crate::contract::Database;
use crate::contract::races::increment;

pub(super) struct File(NamedTempFile);

impl File {
    pub(super) fn of(text: &str) -> Self {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        Self(file)
    }

    pub(super) fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }
}

/// Each opens the new database and writes once, and no later opening undoes a write.
pub(super) fn race(database: &(impl Database + Sync)) {
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let engine = database.open();
                while let Err(error) = increment(&*engine) {
                    assert_eq!(error, Error::Conflict);
                }
            });
        }
    });
    assert_eq!(database.open().read().unwrap().head().unwrap().revision, 5);
}

#[test]
fn first_opens_may_race() {
    race(&StandIn::start());
}

#[test]
fn an_interrupted_first_open_is_finished_by_the_next() {
    let ydb = StandIn::start();
    ydb.fail("commit", [Fault::Lost(Reply::Status(Unauthorized))]);
    assert!(refusal(open(&ydb.url(), &[])).contains("UNAUTHORIZED"));
    ydb.fail("create", [Fault::Lost(Reply::Status(Overloaded))]);
    ydb.fail("commit", [Fault::Landed(Reply::Status(Undetermined))]);
    assert_eq!(ydb.open().read().unwrap().head(), Ok(Head::NEW));
    ydb.heard();
    ydb.open();
    assert_eq!(ydb.heard(), ["format"]);
}

#[test]
fn a_later_format_is_refused() {
    let ydb = StandIn::start();
    let engine = ydb.open();
    ydb.state().tables.change("UPDATE `/local/yapi/revisions` SET format_version = 2");
    let cause = "the tables have format 2, and this yapi knows only 1";
    assert_eq!(refusal(open(&ydb.url(), &[])), format!("cannot open {}/yapi: {cause}", ydb.url()));
    assert_eq!(refusal(engine.write()), cause);
}

#[test]
fn folders_are_apart() {
    let ydb = StandIn::start();
    increment(&*ydb.open()).unwrap();
    let other = open(&ydb.url(), &["--ydb-folder", "clusters/b-2"]).unwrap();
    assert_eq!(other.read().unwrap().head(), Ok(Head::NEW));
}

#[test]
fn the_database_may_be_a_parameter_and_discovery_may_be_off() {
    let ydb = StandIn::start();
    for path in ["/local/", "/?database=/local", "?database=/local"] {
        increment(&*open(&ydb.url().replace("/local", path), &["--ydb-no-discovery"]).unwrap()).unwrap();
    }
    assert_eq!(ydb.state().discoveries, 0);
    assert_eq!(increment(&*ydb.open()), Ok(5));
    assert_eq!(ydb.state().discoveries, 1);
}

#[test]
fn plain_text_stays_on_loopback_unless_it_is_allowed() {
    let ydb = StandIn::start();
    increment(&*open_exactly(&ydb.url(), &[]).unwrap()).unwrap();
    assert_eq!(ydb.state().discoveries, 0);
    // The missing token would stop it before it connected to anything.
    for host in ["ydb.invalid", "localhost.invalid", "192.0.2.1", "[2001:db8::1]"] {
        let (url, flags) = (format!("grpc://{host}:2136/local"), ["--ydb-token-file", "/missing"]);
        assert!(refusal(open_exactly(&url, &flags)).contains("Use grpcs://"), "{host}");
        assert!(refusal(open(&url, &flags)).contains("cannot read /missing"), "{host}");
    }
}

#[test]
fn bad_flags_are_refused_without_repeating_a_secret() {
    let ydb = StandIn::start();
    let (url, secret, empty) = (ydb.url(), File::of("\"hunter2\"\nhunter2"), File::of("\n"));
    let (secret, tls) = (secret.path(), url.replace("grpc", "grpcs"));
    let cases: [(&str, &[&str], &str); 16] = [
        ("grpc://127.0.0.1/local", &[], "must be grpcs://HOST:PORT/DATABASE"),
        (&url.replace("grpc://", ""), &[], "must be grpcs://HOST:PORT/DATABASE"),
        (&url.replace("grpc", "http"), &[], "must be grpcs://HOST:PORT/DATABASE"),
        (&url.replace("local", ""), &[], "must end in a database"),
        (&format!("{url}\");"), &[], "must end in a database"),
        (&format!("{url}?token=hunter2"), &[], "only a server and a database"),
        (&url.replace("//", "//root:hunter2@"), &[], "only a server and a database"),
        (&url, &["--ydb-folder", "../other"], "--ydb-folder must be"),
        (&url, &["--ydb-folder", "a\"b"], "--ydb-folder must be"),
        (&url, &["--ydb-user", "root"], "--ydb-password-file"),
        (&url, &["--ydb-token-file", secret, "--ydb-user", "a", "--ydb-password-file", secret], "cannot be used with"),
        (&url, &["--ydb-token-file", "/missing"], "cannot read /missing"),
        (&url, &["--ydb-token-file", empty.path()], "must hold a token"),
        (&url, &["--ydb-service-account-key-file", secret], "is not an authorized key"),
        (&url, &["--ydb-ca-file", secret], "starts with grpcs://"),
        (&tls, &["--ydb-ca-file", secret], "holds no certificate"),
    ];
    for (url, flags, cause) in cases {
        let text = refusal(open(url, flags));
        assert!(text.contains(cause) && !text.contains("hunter2"), "{text}");
    }
    assert_eq!(ydb.state().discoveries, 0);
}

#[test]
fn a_wrong_address_is_named() {
    let (ydb, mut stopped) = (StandIn::start(), StandIn::start());
    stopped.stop();
    thread::scope(|scope| {
        for url in [ydb.url().replace("local", "other"), stopped.url()] {
            scope.spawn(move || match open(&url, IMPATIENT).err() {
                Some(Error::Unavailable(text)) => assert!(text.contains(&url), "{text}"),
                other => panic!("{other:?}"),
            });
        }
    });
}

#[test]
fn a_refused_token_is_read_again() {
    let (ydb, token) = (StandIn::start(), File::of("first\n"));
    ydb.state().token = "first";
    assert!(refusal(open(&ydb.url(), &[])).contains("YDB refused the credentials"));
    let engine = open(&ydb.url(), &["--ydb-token-file", token.path()]).unwrap();
    assert_eq!(increment(&*engine), Ok(2));

    ydb.state().token = "second";
    assert!(refusal(increment(&*engine)).contains("YDB refused the credentials"));
    fs::write(token.path(), "second").unwrap();
    eventually(|| engine.read().is_ok());
    assert_eq!(increment(&*engine), Ok(3));
}

#[test]
fn a_user_logs_in_over_tls_and_only_to_a_trusted_server() {
    let issue = || rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (own, password, wrong) = (issue(), File::of("pass word\n"), File::of("hunter2"));
    let (ca, other_ca) = (File::of(&own.cert.pem()), File::of(&issue().cert.pem()));
    let ydb = StandIn::with(Some(Identity::from_pem(own.cert.pem(), own.signing_key.serialize_pem())));
    ydb.state().login = Some(("yapi", "pass word"));
    ydb.state().token = "issued";
    let user = |password| ["--ydb-user", "yapi", "--ydb-password-file", File::path(password)];
    let trusting = |ca: &File, flags: &[&str]| open(&ydb.url(), &[flags, &["--ydb-ca-file", ca.path()]].concat());
    assert_eq!(increment(&*trusting(&ca, &user(&password)).unwrap()), Ok(2));
    let text = refusal(trusting(&ca, &user(&wrong)));
    assert!(text.contains("UNAUTHORIZED") && !text.contains("hunter2"), "{text}");
    for flags in [&user(&password)[..], &[]] {
        let error = trusting(&other_ca, &[flags, IMPATIENT].concat()).err().unwrap().to_string();
        assert!(error.to_lowercase().contains("certificate"), "{error}");
    }
}
