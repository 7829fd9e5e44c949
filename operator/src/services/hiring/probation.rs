//! Sees a workload's revisions through their probation, rolls back one that fails, and tells of bad news.
//!
//! Each decision is stored in the `Career` before it is acted on, so a new leader finishes what the last one began.

use std::time::Duration;

use crds::CareerSpec;
use crds::career::{Standing, Stint};
use crds::journal::{Entry, EntryKind};
use crds::names::{OPERATOR, annotation};
use index::Kind;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::{GetParams, ListParams, Patch};
use kube::core::{Request, Selector};
use rules::duration::{MINUTE, SECOND, whole_seconds};
use rules::services::hiring::rollback::History;
use rules::services::hiring::{Employee, Employer, Settings, career, probation};
use rules::text::{is_dns_name, line};
use serde::Deserialize;
use serde_json::{Value, json};

use super::careers::{File, workloads};
use super::evidence::Hires;
use crate::cluster::{self, FIELD_MANAGER};
use crate::context::{Context, Reconciled, until};
use crate::events::{self, Note};

/// A rollback also waits for what no pod's change tells us of.
const WHILE_ROLLING: Duration = Duration::from_secs(5);

struct Case<'a> {
    context: &'a Context,
    namespace: &'a str,
    settings: Option<&'a Settings>,
    /// Whether the policy cannot be read, so that it is not known if Hiring is on.
    is_unclear: bool,
    employer: Employer,
    workload: String,
    staff: Vec<Employee>,
}

pub(crate) async fn reconcile(context: &Context, namespace: &str, name: &str) -> Reconciled {
    if !context.index.is_open(namespace, name) {
        return Ok(None);
    } else if !context.index.is_following(Kind::Pods) || !context.index.is_fresh() {
        return Ok(Some(SECOND));
    }
    let Some(mut file) = File::read(context, namespace, name).await? else { return Ok(None) };
    // The name is checked because it goes into a URL.
    let Some(employer) = Employer::of_kind(&file.career.kind).filter(|_| is_dns_name(&file.career.name)) else {
        return Ok(None);
    };
    let (workload, stored) = (file.career.name.clone(), context.index.policy(namespace));
    let settings = stored.as_ref().and_then(|stored| stored.valid()?.of::<Settings>());
    let case = Case {
        context,
        namespace,
        settings,
        is_unclear: stored.as_ref().is_some_and(|stored| stored.valid().is_none()),
        employer,
        staff: context.index.staff(namespace, employer, &workload),
        workload,
    };
    let mut waits = Vec::new();
    for index in 0..file.career.revisions.len() {
        if career::is_open(&file.career.revisions[index]) {
            // The workload may have gone, or its record.
            waits.extend(cluster::unless_gone(case.attend(&mut file, index).await)?.flatten());
        }
    }
    cluster::unless_gone(file.save(context, namespace, employer).await).map(|_| waits.into_iter().min())
}

impl Case<'_> {
    /// Takes one stint a step on. Returns when to take the next.
    async fn attend(&self, file: &mut File, index: usize) -> Reconciled {
        let (stint, now) = (&mut file.career.revisions[index], Timestamp::now());
        let before = stint.standing;
        let next_look = self.review(stint, now).await;
        let has_pods = self.staff.iter().any(|pod| *pod.post.revision == stint.revision);
        if has_pods && !stint.is_news && stint.standing != Standing::RollingBack {
            return Ok(next_look.map(until));
        }
        // A verdict is stored only with what follows from it, so it is reached anew.
        let Some(history) = self.history().await.inspect_err(|_| file.forget())? else {
            file.forget();
            return Ok(Some(SECOND));
        };
        if before != Standing::Failed && file.career.revisions[index].standing == Standing::Failed {
            history.decide(&mut file.career, index, &self.staff, self.ban(), now);
            file.save(self.context, self.namespace, self.employer).await?;
        }
        let stint = &mut file.career.revisions[index];
        if std::mem::take(&mut stint.is_news) {
            self.tell(stint, &history).await;
            return file.save(self.context, self.namespace, self.employer).await.map(|()| Some(Duration::ZERO));
        } else if stint.standing == Standing::RollingBack {
            return self.roll_back(&mut file.career, index, &history).await.map(Some);
        } else if career::is_open(stint) && !history.is_current(&stint.revision) {
            career::retire(stint, now);
        }
        Ok(next_look.map(until))
    }

    async fn review(&self, stint: &mut Stint, now: Timestamp) -> Option<Timestamp> {
        let length = match self.settings {
            Some(settings) => settings.probation,
            None if self.is_unclear => return Some(now + MINUTE),
            None => {
                career::release(stint, now);
                return None;
            }
        };
        let is_watched = matches!(stint.standing, Standing::Passed | Standing::OnProbation) && !length.is_zero();
        let (mut next_check, mut appetite) = (None, None);
        if let Some(hires) = Hires::of(self.context, self.namespace, stint, &self.staff).filter(|_| is_watched) {
            next_check = hires.check(stint, now).await;
            if probation::end(stint, length, now).is_some_and(|end| end <= now) {
                appetite = hires.appetite(stint, now).await;
            }
        }
        probation::review(stint, &self.staff, appetite, length, now)
            .map(|ends| next_check.map_or(ends, |due| due.min(ends)))
    }

    /// Why nothing may be rolled back.
    fn ban(&self) -> Option<&'static str> {
        match self.settings {
            _ if self.context.index.is_lifted(self.namespace) => Some("enforcement is lifted"),
            Some(settings) if settings.audit => Some("Hiring only audits"),
            Some(settings) if settings.rolls_back => None,
            _ => Some("hiring.rollBack is off"),
        }
    }

    async fn history(&self) -> kube::Result<Option<History>> {
        let (client, namespace) = (&self.context.client, self.namespace);
        let get = workloads(namespace, self.employer).get(&self.workload, &GetParams::default());
        let workload: Value = client.request(get.map_err(kube::Error::BuildRequest)?).await?;
        let selector = LabelSelector::deserialize(&workload["spec"]["selector"]).ok();
        let selector: Selector = selector.and_then(|selector| selector.try_into().ok()).unwrap_or_default();
        let kind = if self.employer == Employer::Deployment { "replicasets" } else { "controllerrevisions" };
        let revisions = Request::new(format!("/apis/apps/v1/namespaces/{namespace}/{kind}"));
        let revisions = listing::all(client, revisions, ListParams::default().labels_from(&selector)).await?;
        Ok(History::of(workload, revisions))
    }

    /// Returns when to take the next step.
    async fn roll_back(&self, career: &mut CareerSpec, index: usize, history: &History) -> kube::Result<Duration> {
        let now = Timestamp::now();
        let Some(patch) = history.advance(career, index, &self.staff, FIELD_MANAGER, now) else {
            return Ok(WHILE_ROLLING);
        };
        let patch = Patch::<()>::Json(serde_json::from_value(patch).map_err(kube::Error::SerdeError)?);
        let request = workloads(self.namespace, self.employer).patch(&self.workload, &cluster::as_operator(), &patch);
        match self.context.client.request_text(request.map_err(kube::Error::BuildRequest)?).await {
            Ok(_) => {}
            // Such as another party's admission rule, which would refuse it for ever.
            Err(error) if matches!(cluster::code(&error), Some(400 | 403 | 422)) => {
                history.finish(career, index, &line(&cluster::describe(&error), 300), now);
            }
            Err(error) if cluster::code(&error) == Some(409) => {}
            Err(error) => return Err(error),
        }
        Ok(SECOND / 4)
    }

    async fn tell(&self, stint: &Stint, history: &History) {
        let is_enforced =
            self.settings.is_some_and(|settings| !settings.audit) && !self.context.index.is_lifted(self.namespace);
        if is_enforced
            && history.is_rolling_out()
            && history.is_current(&stint.revision)
            && let Err(error) = cluster::insist(|| self.fail_rollout(stint)).await
        {
            tracing::warn!(error = cluster::describe(&error), "cannot mark a rollout as failed");
        }
        let (context, metadata) = (self.context, &history.workload["metadata"]);
        let (kind, object) =
            (format!("{:?}", self.employer), format!("{}/{}", self.employer.resource(), self.workload));
        let about = events::reference(
            "apps/v1",
            &kind,
            self.namespace,
            &self.workload,
            metadata["uid"].as_str().unwrap_or_default(),
        );
        let reason = if stint.standing == Standing::Rejected { "RevisionRejected" } else { "ProbationFailed" };
        context.events.publish(Note { about, warning: true, reason: reason.into(), message: stint.message.clone() });

        let ticket = metadata["annotations"][annotation::POD_TICKET].as_str().unwrap_or_default();
        let entry = |kind, account: &str, what| {
            Entry::new(Timestamp::now(), kind, self.namespace, account, what)
                .under(line(ticket, 64))
                .because(&stint.message)
        };
        // A rejected pod has an entry of its own.
        let mut entries = Vec::from_iter(
            (stint.standing != Standing::Rejected)
                .then(|| entry(EntryKind::Interview, "", format!("{object} failed its probation"))),
        );
        if let Some(rollback) = stint.rollback.as_ref().filter(|_| stint.standing == Standing::RollingBack) {
            let account = format!("system:serviceaccount:{}:{OPERATOR}", context.index.installation().namespace);
            entries.push(entry(EntryKind::Change, &account, format!("roll {object} back to {}", rollback.to)));
        }
        context.journal.keep(entries, SECOND * 5).await;
    }

    /// Whatever waits for a Deployment gives up on this reason alone. Its controller keeps our words until the rollout moves.
    async fn fail_rollout(&self, stint: &Stint) -> kube::Result<()> {
        let now = whole_seconds(Timestamp::now());
        let condition = json!({
            "type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded",
            "message": format!("Hiring: {}", stint.message), "lastUpdateTime": now, "lastTransitionTime": now,
        });
        let (patch, params) =
            (Patch::Strategic(json!({"status": {"conditions": [condition]}})), cluster::as_operator());
        let request =
            workloads(self.namespace, self.employer).patch_subresource("status", &self.workload, &params, &patch);
        self.context.client.request_text(request.map_err(kube::Error::BuildRequest)?).await.map(drop)
    }
}
