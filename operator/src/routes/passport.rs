//! Checks passports.
//!
//! A passport is true only because an admission policy refuses false ones. So we try to make a false one ourselves,
//! and trust only those that were made after that was refused, while the policy and its binding have stayed the same.

use std::time::Duration;

use axum::http::StatusCode;
use crds::Passport;
use crds::names::{API_VERSION, PASSPORT_POLICY};
use crds::passport::LIFETIME;
use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding};
use kube::Client;
use rules::text::digest;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::Refusal;
use super::caller::{Caller, unknown};
use crate::cluster::{self, untyped};

const SECRET_LENGTHS: std::ops::RangeInclusive<usize> = 32..=256;
/// For another API server to have taken the policy up too.
const MARGIN: Duration = Duration::from_secs(1);

/// The UID and the generation of the policy, and of its binding.
type Edition = [(Option<String>, Option<i64>); 2];

pub(super) struct PassportOffice {
    client: Client,
    /// The edition that was seen to work, and when, by the API server's clock.
    proven: Mutex<Option<(Edition, Timestamp)>>,
}

impl PassportOffice {
    pub(super) fn new(client: Client) -> Self {
        Self { client, proven: Mutex::default() }
    }

    /// Returns once the policy is in force, so that the first caller's passport is not older than our trust.
    pub(super) async fn open(&self) {
        let mut pause = Duration::from_millis(500);
        while !matches!(self.trusted_since().await, Ok(Some(_))) {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(60));
        }
    }

    pub(super) async fn check(&self, secret: &str) -> Result<Caller, Refusal> {
        if !SECRET_LENGTHS.contains(&secret.len()) {
            return Err(unknown("a passport's secret takes 32 to 256 characters"));
        }
        let passport = untyped::<Passport>(&self.client, None).get_opt(&digest(secret)).await?;
        let passport = passport.ok_or_else(|| unknown("there is no such passport"))?;
        // Read after the passport, so that no lapse of the policy before it was made can go unseen.
        let since = self.trusted_since().await?.ok_or_else(|| {
            let cause =
                format!("no passport is trusted, because the admission policy {PASSPORT_POLICY} is not in force");
            Refusal::general(
                StatusCode::SERVICE_UNAVAILABLE,
                cause,
                "The platform team runs `helm upgrade` to put it back",
            )
        })?;
        match passport.metadata.creation_timestamp.map(|time| time.0) {
            Some(created) if created + LIFETIME <= Timestamp::now() => Err(unknown("the passport has expired")),
            Some(created) if created >= since + MARGIN => {
                Caller::deserialize(&passport.data["spec"]).map_err(|_| unknown("the passport cannot be read"))
            }
            _ => Err(unknown("the passport is older than this replica's trust in passports")),
        }
    }

    async fn trusted_since(&self) -> kube::Result<Option<Timestamp>> {
        let (policies, bindings) = (
            untyped::<ValidatingAdmissionPolicy>(&self.client, None),
            untyped::<ValidatingAdmissionPolicyBinding>(&self.client, None),
        );
        let found =
            tokio::try_join!(policies.get_metadata_opt(PASSPORT_POLICY), bindings.get_metadata_opt(PASSPORT_POLICY))?;
        let (Some(policy), Some(binding)) = found else { return Ok(None) };
        let edition = [policy, binding].map(|object| (object.metadata.uid, object.metadata.generation));
        let mut proven = self.proven.lock().await;
        if proven.as_ref().is_none_or(|(known, _)| *known != edition) {
            *proven = self.prove().await?.map(|time| (edition, time));
        }
        Ok(proven.as_ref().map(|(_, time)| *time))
    }

    /// Makes dry runs of false passports and a true one. Returns the time of the last, if only that was admitted.
    async fn prove(&self) -> kube::Result<Option<Timestamp>> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}).to_string();
        let request = kube::core::Request::new("/apis/authentication.k8s.io/v1/selfsubjectreviews")
            .create(&Default::default(), review.into());
        let ourselves =
            self.client.request::<Value>(request.map_err(kube::Error::BuildRequest)?).await?["status"]["userInfo"]
                .take();
        let hash = digest(&fastrand::u128(..).to_string());
        let try_with = async |field: &str, value: Value| {
            let mut passport =
                json!({"apiVersion": API_VERSION, "kind": "Passport", "metadata": {"name": hash}, "spec": ourselves});
            passport["spec"]["secretHash"] = hash.as_str().into();
            passport["spec"][field] = value;
            cluster::create(&untyped::<Passport>(&self.client, None), passport, true).await
        };
        for (field, lie) in [("username", json!("somebody-else")), ("groups", json!(["system:masters"]))] {
            match try_with(field, lie).await {
                Err(error) if cluster::describe(&error).contains(PASSPORT_POLICY) => {}
                admitted => return admitted.map(|_| None),
            }
        }
        Ok(try_with("username", ourselves["username"].clone()).await?.metadata.creation_timestamp.map(|time| time.0))
    }
}
