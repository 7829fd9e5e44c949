//! Redeems points.

use api::{Redeem, Redeemed};
use axum::http::StatusCode;
use crds::names::{API_VERSION, LEDGER, TAXI_QUOTA};
use crds::policy::Service;
use index::Kind;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ResourceQuota;
use rules::quantity::Millicores;
use rules::services::plus;
use rules::services::plus::{Declined, Receipt};

use super::book::Book;
use crate::cluster;
use crate::events::{self, Note};
use crate::routes::{Refusal, Right, Visit};

pub(crate) async fn redeem(visit: Visit, Redeem { request_id, points }: Redeem) -> Result<Redeemed, Refusal> {
    let (namespace, context) = (&visit.namespace, &visit.server.context);
    let fix = format!("An owner runs `ya -n {namespace} plus redeem --request-id ID POINTS`");
    visit.require(Service::Plus, Right::ours("plusledgers/redemptions"), &fix).await?;
    let settings = visit.settings::<plus::Settings>();

    let turn = visit.server.turns.take(namespace, 1).await;
    let (book, receipt) = cluster::until_unopposed(async || {
        let mut book = Book::open(&visit.server.client, namespace).await?;
        let receipt = book.ledger.redeem(&request_id, points, settings, Timestamp::now());
        book.save().await.map(|()| (book, receipt))
    })
    .await?;
    drop(turn);
    let receipt = receipt.map_err(|declined| match declined {
        Declined::Off => visit.off_until(Service::Plus, "plus on"),
        Declined::BadId(_) | Declined::BadAmount(_) => {
            Refusal::of(Service::Plus, StatusCode::UNPROCESSABLE_ENTITY, declined, &fix)
        }
        _ => Refusal::of(
            Service::Plus,
            StatusCode::CONFLICT,
            declined,
            &format!("Nothing was spent. Run `ya -n {namespace} plus balance`"),
        ),
    })?;
    if receipt == Receipt::Spent {
        let account = &visit.caller.username;
        tracing::info!(namespace, account, request_id, points, "points redeemed");
        context.events.publish(Note {
            about: events::reference(API_VERSION, "PlusLedger", namespace, LEDGER, &book.uid),
            warning: false,
            reason: "Redeemed".into(),
            message: format!("{account} redeemed {points} under the request {request_id}."),
        });
    }

    context.index.catch_up(Kind::Ledgers, &book.version).await;
    let is_enforced = || effect(&visit, book.ledger.bought()).is_some_and(|effect| effect.enforced);
    let mut in_force = visit.wait(is_enforced).await;
    // The bonus is published after the quota is written, but our watches may bring them in the other order.
    let quotas = cluster::untyped::<ResourceQuota>(&visit.server.client, Some(namespace));
    if in_force && let Ok(quota) = quotas.get(TAXI_QUOTA).await {
        context.index.catch_up(Kind::Quotas, &quota.metadata.resource_version.unwrap_or_default()).await;
        in_force = visit.wait(is_enforced).await;
    }
    let Effect { bonus, quota, .. } = effect(&visit, book.ledger.bought()).unwrap_or_default();
    Ok(Redeemed {
        request_id,
        points,
        repeated: receipt == Receipt::Repeated,
        balance: book.ledger.0.balance,
        bonus: bonus.to_string(),
        quota: quota.map(|quota| quota.to_string()),
        in_force,
    })
}

#[derive(Default)]
struct Effect {
    bonus: Millicores,
    quota: Option<Millicores>,
    enforced: bool,
}

/// What points that have bought at least this much do for the namespace now.
fn effect(visit: &Visit, bought: Millicores) -> Option<Effect> {
    let index = &visit.server.context.index;
    let (snapshot, stored) = (index.snapshot(&visit.namespace)?, visit.policy());
    let Some(policy) = stored.as_ref().and_then(|stored| stored.valid()) else {
        return Some(Effect { enforced: true, ..Effect::default() });
    };
    let bonus = plus::bonus(policy, bought.max(snapshot.bought));
    let quota = crate::services::taxi::quota(index, &visit.namespace, policy, bonus);
    // Under a surge the quota keeps moving, so it may never be seen to equal ours. The published bonus says as much.
    let published = stored.as_ref()?.status.taxi.as_ref().and_then(|taxi| taxi.bonus.as_ref()?.parse().ok());
    let taken_up = snapshot.quota.is_some_and(|stored| stored.enforced_cpu == stored.cpu);
    Some(Effect {
        bonus,
        quota,
        enforced: quota.is_none() || (published.unwrap_or(Millicores(0)) == bonus && taken_up),
    })
}
