//! A database of several nodes, whose certificates have names and no addresses.

use tonic::transport::Identity;
use yapi_engine::Error;
use ydb_grpc::ydb_proto::discovery::EndpointInfo;

use super::opening::File;
use super::stand_in::StandIn;
use super::{IMPATIENT, open, open_exactly};
use crate::contract::races::increment;

/// With its certificate, to be trusted.
fn certified(name: &str) -> (Option<Identity>, String) {
    let issued = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
    (Some(Identity::from_pem(issued.cert.pem(), issued.signing_key.serialize_pem())), issued.cert.pem())
}

#[test]
fn each_certificate_is_checked_against_its_own_nodes_name() {
    let [(first, first_ca), (second, second_ca)] = ["localhost", "balancer.test"].map(certified);
    let (named, cas, password) = (StandIn::with(first), File::of(&(first_ca + &second_ca)), File::of("word"));
    let (other, url) = (named.sibling(second), named.url().replace("127.0.0.1", "localhost"));
    named.state().login = Some(("yapi", "word"));
    named.state().token = "issued";
    let flags = ["--ydb-ca-file", cas.path(), "--ydb-user", "yapi", "--ydb-password-file", password.path()];
    let through = |node: EndpointInfo| {
        named.state().nodes = Some(vec![node]);
        increment(&*open_exactly(&url, &[&flags, IMPATIENT].concat())?)
    };
    assert_eq!(through(named.listed_as("localhost")), Ok(2));
    let overridden = EndpointInfo { ssl_target_name_override: "balancer.test".into(), ..other.listed_as("127.0.0.1") };
    assert_eq!(through(overridden), Ok(3));
    assert!(matches!(through(other.listed_as("localhost")), Err(Error::Unavailable(_))));
}

#[test]
fn a_node_without_tls_or_with_a_malformed_name_is_not_used() {
    let (identity, ca) = certified("127.0.0.1");
    let (named, plain, ca) = (StandIn::with(identity), StandIn::start(), File::of(&ca));
    named.state().nodes = Some(vec![plain.listed_as("127.0.0.1"), named.listed_as("127.0.0.1:1/local?token=a&b=")]);
    assert_eq!(increment(&*open_exactly(&named.url(), &["--ydb-ca-file", ca.path()]).unwrap()), Ok(2));
    assert!(plain.heard().is_empty());
}

#[test]
fn work_goes_on_through_any_one_node_even_with_the_named_one_away() {
    let first = StandIn::start();
    let mut nodes = [first.sibling(None), first.sibling(None), first];
    nodes[0].state().nodes = Some(nodes.iter().map(|node| node.listed_as("127.0.0.1")).collect());
    let engine = open(&nodes[0].url(), &[]).unwrap();
    nodes.iter_mut().for_each(StandIn::stop);
    for (revision, left) in (2..).zip([1, 2, 0, 1]) {
        nodes[left].resume();
        assert_eq!(increment(&*engine), Ok(revision));
        nodes[left].stop();
    }
}
