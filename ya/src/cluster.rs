//! A cluster that is connected to, and the requests that commands share.

use std::any::TypeId;
use std::time::Duration;

use kube::api::{ApiResource, DynamicObject, ListParams, PatchParams, PostParams};
use kube::core::ClusterResourceScope;
use kube::{Api, Client, Resource};
pub(crate) use rules::text::object_name as name;
use serde_json::Value;

use crate::{Error, Result, error};

pub(crate) const FIELD_MANAGER: &str = "ya";

/// A kind that is known when `ya` is built.
pub(crate) trait Kind: Resource<DynamicType = (), Scope: 'static> {}

impl<K: Resource<DynamicType = (), Scope: 'static>> Kind for K {}

#[derive(Clone)]
pub struct Cluster {
    pub client: Client,
    /// Empty unless it was named.
    pub context: String,
    pub namespace: String,
    /// Whether the namespace was named on the command line.
    pub explicit_namespace: bool,
    pub server: String,
    pub timeout: Duration,
}

pub(crate) fn patch_as_ya(dry_run: bool) -> PatchParams {
    PatchParams { dry_run, field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() }
}

pub(crate) fn create_as_ya(dry_run: bool) -> PostParams {
    PostParams { dry_run, field_manager: Some(FIELD_MANAGER.into()) }
}

/// Checks the name of a pod, which may be given as kubectl prints it.
pub(crate) fn pod_name(text: &str) -> Result<String, String> {
    name(["pod/", "pods/", "po/"].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text))
}

impl Cluster {
    /// The kind `K` in our namespace, as untyped JSON, so that fields which this build does not know survive.
    pub(crate) fn api<K: Resource<DynamicType = ()>>(&self) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.namespace, &ApiResource::erase::<K>(&()))
    }

    /// Where the kind's objects are: in our namespace, unless the kind has none.
    fn collection<K: Kind>(&self) -> kube::core::Request {
        let namespace = (TypeId::of::<K::Scope>() != TypeId::of::<ClusterResourceScope>()).then_some(&*self.namespace);
        kube::core::Request::new(K::url_path(&(), namespace))
    }

    /// Creates an object, or has a review answered.
    pub(crate) async fn create<K: Kind>(&self, mut object: Value) -> Result<Value> {
        (object["apiVersion"], object["kind"]) = (K::api_version(&()).into(), K::kind(&()).into());
        let request = self.collection::<K>().create(&create_as_ya(false), object.to_string().into());
        self.client.request(request.map_err(kube::Error::BuildRequest)?).await.map_err(not_installed::<K>)
    }

    /// Every object of the kind that the selector matches, read in pages.
    pub(crate) async fn list<K: Kind, T: serde::de::DeserializeOwned + Clone>(
        &self,
        selector: ListParams,
    ) -> Result<Vec<T>> {
        listing::all(&self.client, self.collection::<K>(), selector).await.map_err(not_installed::<K>)
    }

    /// So that a misspelt namespace is not reported as one that is not enabled.
    pub(crate) async fn require_namespace(&self) -> Result<()> {
        match Api::<k8s_openapi::api::core::v1::Namespace>::all(self.client.clone()).get_metadata(&self.namespace).await
        {
            Err(error) if error::code(&error) != Some(403) => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub(crate) async fn pods(&self) -> Result<Vec<rules::pod::Pod>> {
        self.list::<k8s_openapi::api::core::v1::Pod, _>(ListParams::default()).await
    }

    /// Why a controller last failed to create a pod, for the object that this field selector of events picks.
    pub(crate) async fn last_refusal(&self, about: &str) -> Result<Option<String>> {
        let failures = ListParams::default().fields(&format!("{about},reason=FailedCreate"));
        let events: Vec<Value> = self.list::<k8s_openapi::api::core::v1::Event, _>(failures).await?;
        let latest = events.iter().max_by_key(|event| event["lastTimestamp"].as_str());
        Ok(latest.and_then(|event| event["message"].as_str()).map(|message| error::without_preamble(message).into()))
    }

    /// The object, or nothing if there is none of that name.
    pub(crate) async fn get<K: Kind, T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let request = self.collection::<K>().get(name, &Default::default());
        match self.client.request(request.map_err(kube::Error::BuildRequest)?).await {
            Err(kube::Error::Api(status))
                if status.code == 404 && status.details.as_ref().is_some_and(|d| !d.name.is_empty()) =>
            {
                Ok(None)
            }
            result => result.map(Some).map_err(not_installed::<K>),
        }
    }
}

/// A 404 for one of our kinds as a whole means that its CRD is missing.
fn not_installed<K: Resource<DynamicType = ()>>(error: kube::Error) -> Error {
    match error::code(&error) {
        Some(404) if K::group(&()) == crds::names::GROUP => Error::NotInstalled,
        _ => error.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_place_in_a_url() {
        assert_eq!(name("system:web-1.a").unwrap(), "system:web-1.a");
        for text in ["", "..", "a/b", "a?dryRun=All", "a#b", "a b", "%2e"] {
            assert!(name(text).is_err(), "{text}");
        }
    }
}
