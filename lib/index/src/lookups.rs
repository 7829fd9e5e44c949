//! What the controllers and the API look up. Each answer is a copy, so nobody holds the lock while waiting.

use std::net::IpAddr;
use std::sync::Arc;

use jiff::Timestamp;
use rules::policy::Policy;
use rules::quantity::Millicores;
use rules::selector::Selector;
use rules::services::budget::Ground;
use rules::services::hiring::{Candidate, Employee, Employer, Post};
use rules::services::search::Listing;
use rules::services::search::scheduler::{Load, Site};
use rules::services::taxi::{self, Demand};
use rules::services::tracker::{Grant, Ticket};

use crate::{
    Applicant, Index, Occupant, Snapshot, StoredApproval, StoredCaptcha, StoredConnector, StoredFloor, StoredParcel,
    StoredPassport, StoredPolicy,
};

impl Index {
    pub fn snapshot(&self, name: &str) -> Option<Snapshot> {
        self.state.read().namespaces.get(name)?.snapshot()
    }

    pub fn namespaces(&self) -> Vec<String> {
        let state = self.state.read();
        state.namespaces.iter().filter(|(_, one)| one.object.is_some()).map(|(name, _)| name.clone()).collect()
    }

    pub fn created(&self, namespace: &str) -> Option<Timestamp> {
        Some(self.state.read().namespaces.get(namespace)?.object.as_ref()?.created)
    }

    /// The namespace's policy, unless the namespace is not eligible for one.
    pub fn policy(&self, name: &str) -> Option<Arc<StoredPolicy>> {
        self.state.read().namespaces.get(name)?.policy.clone().filter(|stored| stored.eligible)
    }

    pub fn floor(&self, name: &str) -> Option<Arc<StoredFloor>> {
        self.state.read().floors.get(name).cloned()
    }

    pub fn connector(&self, name: &str) -> Option<Arc<StoredConnector>> {
        self.state.read().connectors.get(name).cloned()
    }

    /// By their names.
    pub fn connectors(&self) -> Vec<Arc<StoredConnector>> {
        self.state.read().connectors.values().cloned().collect()
    }

    /// Each namespace that is enabled, and is not being deleted.
    pub fn governed(&self) -> Vec<(String, Arc<StoredPolicy>)> {
        let state = self.state.read();
        let living = state.namespaces.iter().filter(|(_, one)| one.object.as_ref().is_some_and(|it| !it.terminating));
        living.filter_map(|(name, one)| Some((name.clone(), one.policy.clone().filter(|it| it.eligible)?))).collect()
    }

    pub fn is_selected(&self, name: &str, selector: &Selector) -> bool {
        let state = self.state.read();
        let object = state.namespaces.get(name).and_then(|namespace| namespace.object.as_ref());
        object.is_some_and(|object| selector.selects(&object.other_labels))
    }

    /// The namespace and the ticket of each approval that the connector has made.
    pub fn approvals_from(&self, connector: &str) -> Vec<(String, Ticket)> {
        let is_its = |grant: &Grant| grant.source.as_ref().is_some_and(|source| source.connector == connector);
        let state = self.state.read();
        let all = state.namespaces.iter().flat_map(|(name, one)| one.grants.iter().map(move |grant| (name, grant)));
        all.filter(|(_, (_, grant))| is_its(grant)).map(|(name, (ticket, _))| (name.clone(), ticket.clone())).collect()
    }

    pub fn grant(&self, namespace: &str, ticket: &Ticket) -> Option<Grant> {
        self.state.read().namespaces.get(namespace)?.grants.get(ticket).cloned()
    }

    /// The demand that the namespace's quota follows, and when it will next change if no pod does.
    pub fn demand(&self, name: &str, settings: &taxi::Settings, now: Timestamp) -> (Demand, Option<Timestamp>) {
        let state = self.state.read();
        state.namespaces.get(name).map(|namespace| state.demand(namespace, settings, now)).unwrap_or_default()
    }

    /// The namespace's unit, its budget for the quarter, and who shares that.
    pub fn ground(&self, name: &str, quarter: &str) -> Ground {
        let state = self.state.read();
        let unit_of =
            |name: &str| state.namespaces.get(name)?.object.as_ref()?.other_labels.get(crds::names::label::UNIT);
        let own = state.neighbours.get(name).unwrap_or(&state.no_neighbours).known.clone();
        let floors =
            state.namespaces.get(name).and_then(|one| Some(one.policy.as_ref()?.floors.clone())).unwrap_or_default();
        let Some(unit) = unit_of(name) else { return Ground { own, floors, ..Ground::default() } };
        let budgets = state.budgets.values().filter(|budget| budget.unit == *unit && budget.quarter == quarter);
        let others = state.neighbours.iter().filter(|(other, _)| *other != name && unit_of(other) == Some(unit));
        Ground {
            unit: Some(unit.clone()),
            approved: budgets.map(|budget| budget.rv).reduce(|sum, rv| sum + rv),
            own,
            floors,
            elsewhere: others.flat_map(|(_, stored)| stored.known.footprints()).map(|(_, one)| one.rv()).sum(),
        }
    }

    pub fn candidate(&self, namespace: &str, name: &str) -> Option<Arc<Candidate>> {
        self.state.read().namespaces.get(namespace)?.pods.get(name)?.candidate.clone()
    }

    /// The live pods of one workload.
    pub fn staff(&self, namespace: &str, employer: Employer, workload: &str) -> Vec<Employee> {
        let state = self.state.read();
        let pods = state.namespaces.get(namespace).into_iter().flat_map(|namespace| namespace.pods.values());
        let is_its = |one: &&Employee| one.post.employer == employer && &*one.post.workload == workload;
        pods.filter_map(|pod| pod.employee.as_deref()).filter(is_its).cloned().collect()
    }

    /// Whether the pod that has the address is one of the revision's, and serves.
    pub fn serves_at(&self, namespace: &str, post: &Post, address: IpAddr) -> bool {
        let state = self.state.read();
        let pods = state.namespaces.get(namespace).into_iter().flat_map(|namespace| namespace.pods.values());
        pods.filter_map(|pod| pod.employee.as_deref()).any(|one| one.serves_at == Some(address) && one.post == *post)
    }

    pub fn is_open(&self, namespace: &str, career: &str) -> bool {
        self.state.read().namespaces.get(namespace).is_some_and(|namespace| namespace.careers.contains(career))
    }

    pub fn has_skipped_interview(&self, namespace: &str, name: &str) -> bool {
        let state = self.state.read();
        let namespace = state.namespaces.get(namespace);
        namespace
            .is_some_and(|namespace| namespace.pods.get(name).is_some_and(|pod| namespace.has_skipped_interview(pod)))
    }

    /// Whether the namespace's glass is broken.
    pub fn is_lifted(&self, name: &str) -> bool {
        self.state.read().namespaces.get(name).and_then(|one| one.object.as_ref()).is_some_and(|object| object.lifted)
    }

    pub fn occupant(&self, address: IpAddr) -> Option<Occupant> {
        self.state.read().addresses.get(&address).cloned()
    }

    /// The namespace's LimitRanges, whether or not its pods are sized.
    pub fn limits(&self, namespace: &str) -> Arc<rules::services::sizing::Limits> {
        let state = self.state.read();
        state.limit_ranges.get(namespace).map_or(&state.no_limits, |stored| &stored.together).clone()
    }

    pub fn approval(&self, namespace: &str, ticket: &Ticket) -> Option<StoredApproval> {
        self.state.read().namespaces.get(namespace)?.approvals.get(ticket).cloned()
    }

    /// Visits each enabled namespace with its policy and the number of pods that our gates hold.
    pub fn each_enabled(&self, mut visit: impl FnMut(&str, &Policy, usize)) {
        for (name, namespace) in &self.state.read().namespaces {
            if let Some(policy) = namespace.policy_in_effect().and_then(StoredPolicy::valid) {
                visit(name, policy, namespace.held);
            }
        }
    }

    /// The CPU that the namespace's points have bought.
    pub fn bought(&self, namespace: &str) -> Millicores {
        self.state.read().namespaces.get(namespace).map(|namespace| namespace.bought()).unwrap_or_default()
    }

    /// The points that the namespace has earned, and when each of its pods became Ready, if they may earn it more.
    pub fn earners(&self, namespace: &str) -> Option<(usize, Vec<Timestamp>)> {
        let state = self.state.read();
        let namespace = state.namespaces.get(namespace)?;
        namespace.object.as_ref().filter(|object| !object.terminating)?;
        Some((namespace.record_in_reach()?, namespace.earners.values().copied().collect()))
    }

    pub fn parcel(&self, namespace: &str, name: &str) -> Option<StoredParcel> {
        self.state.read().namespaces.get(namespace)?.parcels.get(name).cloned()
    }

    pub fn captcha(&self, lease: &str) -> Option<StoredCaptcha> {
        self.state.read().captchas.get(lease).cloned()
    }

    pub fn count_captchas(&self, namespace: &str) -> usize {
        self.state.read().captchas.values().filter(|captcha| captcha.namespace == namespace).count()
    }

    pub fn applicant(&self, node: &str) -> Option<Applicant> {
        self.state.read().applicants.get(node).cloned()
    }

    pub fn listing(&self, namespace: &str, pod: &str) -> Option<Arc<Listing>> {
        self.state.read().namespaces.get(namespace)?.listings.get(pod).cloned()
    }

    pub fn listings(&self, namespace: &str) -> Vec<(Arc<str>, Arc<Listing>)> {
        let state = self.state.read();
        let listings = state.namespaces.get(namespace).into_iter().flat_map(|namespace| &namespace.listings);
        listings.map(|(name, listing)| (name.clone(), listing.clone())).collect()
    }

    /// Looks at a node, and at what its pods request. `look` must be brief, as the watches wait for it.
    pub fn with_node<T>(&self, name: &str, look: impl FnOnce(&Site, Load) -> T) -> Option<T> {
        let state = self.state.read();
        state.nodes.get(name).and_then(|node| Some(look(node.site.as_ref()?, node.load)))
    }

    pub fn passports(&self) -> Vec<(String, StoredPassport)> {
        self.state.read().passports.iter().map(|(name, passport)| (name.clone(), passport.clone())).collect()
    }
}
