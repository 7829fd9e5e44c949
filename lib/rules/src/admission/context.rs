//! What a step of the pipeline may look at. Each object is decoded at most once.

use std::cell::OnceCell;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{Refusal, Request, View};
use crate::object::{Meta, Object};
use crate::pod::Pod;
use crate::policy::Policy;

pub(crate) struct Context<'a> {
    pub(crate) request: &'a Request<'a>,
    pub(crate) view: &'a View,
    pub(crate) policy: &'a Policy,
    pub(crate) now: Timestamp,
    pod: OnceCell<Result<Pod, Refusal>>,
    subject: OnceCell<Result<Object, Refusal>>,
    pub(super) is_change: OnceCell<bool>,
}

fn text(json: Option<&str>) -> Result<&str, Refusal> {
    json.ok_or_else(|| Refusal::unreadable("the request holds none"))
}

pub(crate) fn decode<T: DeserializeOwned>(json: Option<&RawValue>) -> Result<T, Refusal> {
    decode_text(json.map(RawValue::get))
}

pub(crate) fn decode_text<T: DeserializeOwned>(json: Option<&str>) -> Result<T, Refusal> {
    crate::object::decode(text(json)?).map_err(Refusal::unreadable)
}

impl<'a> Context<'a> {
    pub(super) fn new(request: &'a Request<'a>, view: &'a View, policy: &'a Policy, now: Timestamp) -> Self {
        Self { request, view, policy, now, pod: OnceCell::new(), subject: OnceCell::new(), is_change: OnceCell::new() }
    }

    /// The pod that the request creates, if it creates one. A kubelet's mirror of a static pod is none of our business.
    pub(crate) fn new_pod(&self) -> Result<Option<&Pod>, Refusal> {
        if !self.request.creates_pod() || self.request.user_info.is_node() {
            return Ok(None);
        }
        if let Some(pod) = self.decoded_pod() {
            return Ok(Some(pod));
        }
        self.pod.get_or_init(|| decode(self.request.object)).as_ref().map(Some).map_err(Clone::clone)
    }

    /// A step's replacement wins over the pod that came with the request.
    fn decoded_pod(&self) -> Option<&Pod> {
        self.pod.get().and_then(|pod| pod.as_ref().ok()).or(self.request.new_pod.as_ref().map(|new| &new.pod))
    }

    pub(super) fn replace_pod(&mut self, pod: Pod) {
        self.pod = OnceCell::from(Ok(pod));
    }

    /// The new pod, unless it is one of Lavka's, which take no traffic and earn nothing. Anyone can write an owner
    /// reference, so it counts only from the control plane.
    pub(crate) fn new_tenant_pod(&self) -> Result<Option<&Pod>, Refusal> {
        let has_shelf = self.policy.lavka.as_ref().is_some_and(|settings| settings.shelf.is_some());
        Ok(self.new_pod()?.filter(|pod| !(has_shelf && crate::lavka::is_shelf(pod) && self.is_control_plane())))
    }

    /// The metadata of the request's subject.
    pub(crate) fn metadata(&self) -> Result<&Meta, Refusal> {
        if let Some(pod) = self.decoded_pod() {
            return Ok(&pod.metadata);
        }
        // Metadata takes little room however large the object is, so any object can be judged by its ticket.
        let read = || serde_json::from_str(text(self.request.subject())?).map_err(Refusal::unreadable);
        let subject = self.subject.get_or_init(read);
        subject.as_ref().map(|object| &object.metadata).map_err(Clone::clone)
    }

    pub(crate) fn is_control_plane(&self) -> bool {
        self.view.is_control_plane(&self.request.user_info)
    }

    /// The subject's name. The request has none when a collection is deleted, or a name is yet to be generated.
    pub(crate) fn name(&self) -> &str {
        match self.metadata() {
            Ok(metadata) if !metadata.name.is_empty() => &metadata.name,
            Ok(metadata) if self.request.name.is_empty() => &metadata.generate_name,
            _ => &self.request.name,
        }
    }

    /// The request in a few words, such as "update deployments/web/scale".
    pub(crate) fn change(&self) -> String {
        let Request { operation, resource, sub_resource, .. } = self.request;
        let slash = if sub_resource.is_empty() { "" } else { "/" };
        let change = format!("{} {}/{}{slash}{sub_resource}", operation.verb(), resource.resource, self.name());
        crate::text::line(&change, 400)
    }
}
