//! A pair of servers that scrape the same targets at their own moments. Each misses some minutes, as in an upgrade.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use meter::time::Minute;
use serde_json::json;

use crate::history::{GIB, History, Life};
use crate::reading::{assert_near, on_both, prometheus, read, source, source_with, victoria};
use crate::server::Server;

/// With the seconds in which each one is down.
const REPLICAS: [((&str, i64), [i64; 2]); 2] =
    [(("job=a prometheus_replica=0", 0), [180, 480]), (("job=a prometheus_replica=1", 7), [660, 960])];

fn scrape(history: &mut History, replica: usize) {
    let (scraper, [down, up]) = REPLICAS[replica];
    history.scraper = scraper;
    history.pod(&Life::of("web"));
    history.forget(scraper.0, down..=up);
}

/// Gives each new connection to the next server, as a Service does.
fn balancer(ports: [u16; 2]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for (client, port) in listener.incoming().flatten().zip(ports.into_iter().cycle()) {
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
            }
        }
    });
    url
}

#[test]
fn a_pair_that_writes_to_one_store_counts_once_and_leaves_no_gap() {
    let mut history = History::new();
    (0..2).for_each(|replica| scrape(&mut history, replica));
    on_both(&history, |server| {
        let read = read(&source(server), history.minutes(0, 20)).unwrap();
        assert_eq!(read.measured.len(), 20);
        assert_near(read.charged("web"), [1200.0, 600.0, 1200.0]);
    });
}

#[test]
fn behind_a_balancer_a_figure_is_right_or_unknown() {
    for start in [victoria as fn(&[&str]) -> Server, prometheus] {
        let first = Minute::now() - 40;
        let servers = [0, 1].map(|replica| {
            let (server, mut history) = (start(&[]), History::starting(first));
            scrape(&mut history, replica);
            history.load(&server);
            server
        });
        let url = balancer(servers.each_ref().map(Server::port));
        for _ in 0..2 {
            let source = source_with(&servers[0], json!({"url": url})).unwrap();
            let read = read(&source, History::starting(first).minutes(0, 20)).unwrap();
            assert_eq!(read.of("web").len(), read.measured.len());
            for row in read.of("web") {
                let known = [(row.used, [0.5, GIB]), (row.requested, [1.0, 2.0 * GIB])];
                for (amount, truth) in known.into_iter().filter_map(|(amount, truth)| Some((amount?, truth))) {
                    assert_near([f64::from(row.seconds), amount.cores, amount.bytes], [60.0, truth[0], truth[1]]);
                }
            }
            // Both servers saw these.
            let whole = read.of("web").iter().filter(|row| row.used.is_some() && row.requested.is_some()).count();
            assert!(whole >= 7, "{whole}");
        }
    }
}
