//! Kubernetes events, sent as best we can and never waited for.
//!
//! kube's `Recorder` folds events that differ only in their text into one, and here the text is the point.

use std::sync::atomic::{AtomicU32, Ordering};

use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use tokio::sync::mpsc;

use crate::cluster;

const BACKLOG: usize = 8192;
const AT_ONCE: usize = 4;

pub(crate) struct Note {
    pub(crate) about: ObjectReference,
    pub(crate) warning: bool,
    pub(crate) reason: String,
    pub(crate) message: String,
}

pub(crate) struct Events(mpsc::Sender<(Timestamp, Note)>);

impl Events {
    /// The handle, and the task that does the sending.
    pub(crate) fn new(client: Client, replica: String) -> (Self, impl Future<Output = ()>) {
        let (sender, mut receiver) = mpsc::channel(BACKLOG);
        let task = async move {
            let notes = futures::stream::poll_fn(|context| receiver.poll_recv(context));
            notes.for_each_concurrent(AT_ONCE, |(time, note)| send(&client, &replica, time, note)).await;
        };
        (Self(sender), task)
    }

    pub(crate) fn publish(&self, note: Note) {
        if self.0.try_send((Timestamp::now(), note)).is_err() {
            tracing::debug!("too many events; dropping one");
        }
    }
}

pub(crate) fn reference(api_version: &str, kind: &str, namespace: &str, name: &str, uid: &str) -> ObjectReference {
    ObjectReference {
        api_version: Some(api_version.into()),
        kind: Some(kind.into()),
        namespace: Some(namespace.into()),
        name: Some(name.into()),
        uid: Some(uid.into()),
        ..ObjectReference::default()
    }
}

pub(crate) async fn send(client: &Client, replica: &str, time: Timestamp, note: Note) {
    static SEQUENCE: AtomicU32 = AtomicU32::new(0);
    let events: Api<Event> = Api::namespaced(client.clone(), note.about.namespace.as_deref().unwrap_or_default());
    // Names sort by time, which is the order in which kubectl lists the events of one second.
    let stem: String = note.about.name.iter().flat_map(|name| name.chars()).take(200).collect();
    let sequence = SEQUENCE.fetch_add(1, Ordering::Relaxed) % 0x1000;
    let name = format!("{}.{:x}{sequence:03x}", stem.trim_end_matches(['-', '.']), time.as_nanosecond());
    let event = Event {
        metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() },
        involved_object: note.about,
        type_: Some(if note.warning { "Warning" } else { "Normal" }.into()),
        reason: Some(note.reason),
        message: Some(rules::text::line(&note.message, 1000)),
        source: Some(EventSource { component: Some("yanetes".into()), host: None }),
        reporting_instance: Some(replica.into()),
        first_timestamp: Some(Time(time)),
        last_timestamp: Some(Time(time)),
        count: Some(1),
        ..Event::default()
    };
    if let Err(error) = events.create(&PostParams::default(), &event).await {
        tracing::debug!(error = cluster::describe(&error), "cannot record an event");
    }
}
