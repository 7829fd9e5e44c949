//! Reads and writes a workload's `Career`, never over a version that we have not seen.

use crds::career::Stint;
use crds::names::label;
use crds::{Career, CareerSpec};
use index::Kind;
use kube::api::{GetParams, PostParams};
use kube::core::Request;
use kube::{Api, ResourceExt};
use rules::object::Object;
use rules::services::hiring::{Employer, Post, career};
use serde_json::json;

use crate::cluster;
use crate::context::Context;

pub(super) struct File {
    pub(super) career: CareerSpec,
    stored: Option<Career>,
}

pub(super) fn workloads(namespace: &str, employer: Employer) -> Request {
    Request::new(format!("/apis/apps/v1/namespaces/{namespace}/{}", employer.resource()))
}

fn careers(context: &Context, namespace: &str) -> Api<Career> {
    Api::namespaced(context.client.clone(), namespace)
}

impl File {
    pub(super) async fn read(context: &Context, namespace: &str, name: &str) -> kube::Result<Option<Self>> {
        let stored = careers(context, namespace).get_opt(name).await?;
        Ok(stored.map(|stored| Self { career: stored.spec.clone(), stored: Some(stored) }))
    }

    /// Pods must be hired whatever is wrong with the record, so one that cannot be read counts as empty.
    pub(super) async fn or_new(context: &Context, namespace: &str, post: &Post) -> Self {
        let read = Self::read(context, namespace, &post.career()).await;
        let read = read.inspect_err(|error| tracing::warn!(error = cluster::describe(error), "cannot read a career"));
        read.ok().flatten().unwrap_or_else(|| {
            let mut career = CareerSpec::default();
            (career.kind, career.name) = (format!("{:?}", post.employer), post.workload.to_string());
            Self { career, stored: None }
        })
    }

    /// Makes a stint the newest. For the same cause, a failure is only logged.
    pub(super) async fn enter(
        context: &Context,
        namespace: &str,
        post: &Post,
        stint: impl Fn(&CareerSpec) -> Option<Stint>,
    ) {
        let attempt = || async {
            let mut file = Self::or_new(context, namespace, post).await;
            let Some(stint) = stint(&file.career) else { return Ok(()) };
            career::enter(&mut file.career, stint);
            file.save(context, namespace, post.employer).await
        };
        if let Err(error) = cluster::insist(|| cluster::until_unopposed(attempt)).await {
            tracing::warn!(error = cluster::describe(&error), "cannot record how a revision has fared");
        }
    }

    /// Goes back to what is stored.
    pub(super) fn forget(&mut self) {
        self.stored.iter().for_each(|stored| self.career = stored.spec.clone());
    }

    pub(super) async fn save(&mut self, context: &Context, namespace: &str, employer: Employer) -> kube::Result<()> {
        let mut object = match &self.stored {
            Some(stored) if stored.spec == self.career => return Ok(()),
            Some(stored) => Career { spec: self.career.clone(), ..stored.clone() },
            None => self.first(context, namespace, employer).await?,
        };
        object.labels_mut().remove(label::OPEN);
        let is_open = self.career.revisions.iter().any(career::is_open);
        object.labels_mut().extend(is_open.then(|| (label::OPEN.into(), "true".into())));
        let (api, params) = (careers(context, namespace), PostParams::default());
        let written = match self.stored {
            Some(_) => api.replace(&object.name_any(), &params, &object).await?,
            None => api.create(&params, &object).await?,
        };
        if is_open {
            context.index.catch_up(Kind::Careers, &written.resource_version().unwrap_or_default()).await;
        }
        self.stored = Some(written);
        Ok(())
    }

    async fn first(&self, context: &Context, namespace: &str, employer: Employer) -> kube::Result<Career> {
        let CareerSpec { kind, name, .. } = &self.career;
        let get = workloads(namespace, employer).get_metadata(name, &GetParams::default());
        let workload: Object = context.client.request(get.map_err(kube::Error::BuildRequest)?).await?;
        let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": workload.metadata.uid});
        let mut object = Career::new(&employer.career(name), self.career.clone());
        object.owner_references_mut().push(serde_json::from_value(owner).map_err(kube::Error::SerdeError)?);
        Ok(object)
    }
}
