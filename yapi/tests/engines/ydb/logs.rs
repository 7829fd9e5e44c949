//! The whole program on the stand-in, with every log line on.

use std::fs;
use std::net::TcpStream;
use std::process::{Child, Command};

use etcd_client::Client;
use tokio::runtime::Runtime;
use ydb_grpc::ydb_proto::status_ids::StatusCode::*;

use super::opening::File;
use super::outages::eventually;
use super::stand_in::{Fault, Reply, StandIn};
use crate::server::free_address;

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn a_put_is_applied_once_through_faults_and_no_secret_is_logged() {
    let [password, token, value] = ["the-password", "the-token", "the-value"];
    let (ydb, address, password_file, log) = (StandIn::start(), free_address(), File::of(password), File::of(""));
    ydb.state().login = Some(("yapi", password));
    ydb.state().token = token;
    let mut command = Command::new(env!("CARGO_BIN_EXE_yapi"));
    command.args(["serve", "--log-level", "trace", "--listen", &address.to_string()]);
    command.args(["--ydb-user", "yapi", "--ydb-password-file", password_file.path()]);
    command.env("YDB_CONNECTION_STRING", ydb.url()).stderr(fs::File::create(log.path()).unwrap());
    let _yapi = Running(command.spawn().unwrap());
    eventually(|| TcpStream::connect(address).is_ok());

    let undetermined = Reply::Status(Undetermined);
    let lost = |status| Fault::Lost(Reply::Status(status));
    ydb.fail("get", [Overloaded, Unavailable].map(lost));
    ydb.fail("commit", [Aborted, Overloaded, Overloaded].map(lost));
    ydb.fail("commit", [Fault::Late(undetermined), Fault::Overtaken]);
    let found = Runtime::new().unwrap().block_on(async {
        let mut client = Client::connect([format!("http://{address}")], None).await.unwrap();
        client.put("key", value, None).await.unwrap();
        client.get("key", None).await.unwrap().take_kvs().remove(0)
    });
    assert_eq!((found.value(), found.version(), found.mod_revision()), (value.as_bytes(), 1, 2));
    assert!(ydb.state().faults.is_empty());

    let logged = || fs::read_to_string(log.path()).unwrap();
    eventually(|| logged().contains("settled a commit whose outcome was unknown"));
    for secret in [password, token, value] {
        let numbers = format!("{:?}", secret.as_bytes());
        assert!(!logged().contains(secret) && !logged().contains(numbers.trim_matches(['[', ']'])), "{secret}");
    }
}
