//! Keeps a small value as JSON on a Lease in our own namespace, where every replica finds it and users cannot write.

use k8s_openapi::api::coordination::v1::Lease;
use kube::api::DynamicObject;
use kube::{Api, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::cluster;
use crate::routes::Server;

pub(crate) struct Notebook {
    leases: Api<DynamicObject>,
    name: String,
    annotation: &'static str,
}

impl Notebook {
    pub(crate) fn new(server: &Server, name: String, annotation: &'static str) -> Self {
        let leases = cluster::untyped::<Lease>(&server.client, Some(&server.context.index.installation().namespace));
        Self { leases, name, annotation }
    }

    /// The value, and the Lease's resource version if there is one.
    pub(crate) async fn read<T: DeserializeOwned + Default>(&self) -> kube::Result<(T, Option<String>)> {
        let stored = self.leases.get_opt(&self.name).await?;
        let json = stored.as_ref().and_then(|lease| lease.annotations().get(self.annotation));
        let value = json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        Ok((value, stored.and_then(|lease| lease.resource_version())))
    }

    /// Changes the value, on a Lease that has these other fields. Returns what the change did, and the Lease's version.
    pub(crate) async fn edit<T, R>(&self, fields: &Value, change: impl Fn(&mut T) -> R) -> kube::Result<(R, String)>
    where
        T: Serialize + DeserializeOwned + Default + Clone + PartialEq,
    {
        cluster::until_unopposed(async || {
            let (old, version) = self.read::<T>().await?;
            let (mut new, mut lease) = (old.clone(), fields.clone());
            let result = change(&mut new);
            (lease["apiVersion"], lease["kind"]) = ("coordination.k8s.io/v1".into(), "Lease".into());
            (lease["metadata"]["name"], lease["metadata"]["resourceVersion"]) = (json!(self.name), json!(version));
            lease["metadata"]["annotations"][self.annotation] =
                serde_json::to_string(&new).map_err(kube::Error::SerdeError)?.into();
            let written = match version {
                version if new == old => version,
                // One that was deleted meanwhile is made anew.
                Some(_) => Some(
                    cluster::unless_gone(cluster::merge(&self.leases, &self.name, lease).await)?
                        .ok_or_else(cluster::conflict)?,
                ),
                None => cluster::create(&self.leases, lease, false).await?.resource_version(),
            };
            Ok((result, written.unwrap_or_default()))
        })
        .await
    }
}
