//! Keeps the book in step with the API server.

use std::fmt::Debug;
use std::time::Duration;

use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::book::{Book, Kind};
use super::now;

pub(super) async fn all(client: &Client, book: &Mutex<Book>) {
    tokio::join!(
        follow(client, book, Kind::Pods, Book::pods),
        follow(client, book, Kind::Nodes, Book::nodes),
        follow(client, book, Kind::Namespaces, Book::namespaces),
        follow(client, book, Kind::Volumes, Book::volumes),
        follow(client, book, Kind::Services, Book::services),
    );
}

/// Lists again after any error, because a resumed watch of a quiet kind gives no sign that it works.
async fn follow<K>(client: &Client, book: &Mutex<Book>, kind: Kind, enter: fn(&mut Book, Event<K>, i64))
where
    K: Resource<DynamicType = ()> + DeserializeOwned + Clone + Debug + Send + 'static,
{
    let mut failures = 0;
    loop {
        let config = watcher::Config::default().page_size(250).timeout(60);
        let mut events = std::pin::pin!(watcher::watcher(Api::<K>::all(client.clone()), config));
        let error = loop {
            match events.next().await.unwrap_or(Err(watcher::Error::NoResourceVersion)) {
                Ok(event) => {
                    if matches!(event, Event::Apply(_) | Event::Delete(_)) {
                        failures = 0;
                    }
                    enter(&mut book.lock(), event, now());
                }
                Err(error) => break error,
            }
        };
        book.lock().set_current(kind, false, now());
        tracing::warn!(kind = %K::kind(&()), %error, "the watch broke; listing again");
        tokio::time::sleep(Duration::from_millis(250 << failures)).await;
        failures = (failures + 1).min(5);
    }
}
