//! Reads one candidate's pod and writes its record, never over a record that we have not seen.

use index::Kind;
use jiff::Timestamp;
use rules::hiring::{Candidate, Reason, Section, Verdict};
use serde_json::json;

use crate::controllers::Context;
use crate::events::{self, Note};
use crate::{cluster, pods};

const ATTEMPTS: usize = 5;

pub(super) struct Dossier<'a> {
    context: &'a Context,
    audit: bool,
    /// The pod as we last read or wrote it.
    pub(super) candidate: Candidate,
    resource_version: Option<String>,
}

impl<'a> Dossier<'a> {
    pub(super) fn new(context: &'a Context, candidate: &Candidate, audit: bool) -> Self {
        Self { context, audit, candidate: candidate.clone(), resource_version: None }
    }

    /// The pod's JSON, unless the pod has gone or somebody else has written its record.
    pub(super) async fn fetch(&mut self) -> kube::Result<Option<String>> {
        let json = pods::json(&self.context.client, &self.candidate.namespace, &self.candidate.name).await?;
        let pod: rules::pod::Pod = serde_json::from_str(&json).map_err(kube::Error::SerdeError)?;
        let same =
            Candidate::of(&pod).filter(|now| now.uid == self.candidate.uid && now.record == self.candidate.record);
        Ok(same.map(|candidate| {
            (self.candidate, self.resource_version) = (candidate, Some(pod.metadata.resource_version));
            json
        }))
    }

    /// Returns whether the record now holds the verdicts.
    pub(super) async fn write(&mut self, verdicts: &[Verdict]) -> kube::Result<bool> {
        let record = self.candidate.record.with(verdicts, self.audit, Timestamp::now());
        if record == self.candidate.record {
            return Ok(true);
        }
        for _ in 0..ATTEMPTS {
            if self.resource_version.is_none() && self.fetch().await?.is_none() {
                break;
            }
            // With the version, the late write of a leader that was paused changes nothing.
            let patch = json!({
                "metadata": {"resourceVersion": self.resource_version.take()},
                "status": {"conditions": record.conditions()},
            });
            let version = match pods::record(
                &self.context.client,
                &self.candidate.namespace,
                &self.candidate.name,
                patch,
            )
            .await
            {
                Err(error) if cluster::code(&error) == Some(409) => continue,
                result => result?.resource_version,
            };
            record.news(&self.candidate.record).for_each(|verdict| self.announce(verdict));
            self.candidate.record = record;
            self.context.index.catch_up(Kind::Pods, &version).await;
            self.resource_version = Some(version);
            return Ok(true);
        }
        Ok(false)
    }

    fn announce(&self, Verdict { section, reason, message }: &Verdict) {
        let Candidate { namespace, name, uid, .. } = &self.candidate;
        let labels = [
            ("section", format!("{section:?}")),
            ("reason", format!("{reason:?}")),
            ("mode", if self.audit { "audit" } else { "enforce" }.into()),
        ];
        self.context.metrics.verdicts.get_or_create(&labels).inc();
        let reason_text = match (section, reason) {
            (Section::Hired, _) => format!("{reason:?}"),
            (_, Reason::HiringOff) => return,
            _ => format!("{section:?}{reason:?}"),
        };
        self.context.events.publish(Note {
            about: events::reference("v1", "Pod", namespace, name, uid),
            warning: !reason.passes(),
            reason: reason_text,
            message: message.clone(),
        });
    }
}
