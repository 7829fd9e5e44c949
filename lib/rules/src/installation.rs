//! What the platform team chose in the chart.

use crds::names::{OPERATOR, SCHEDULER};

use crate::admission::User;
use crate::quantity::Millicores;

/// Kubernetes' own users.
const KUBERNETES_USERS: [&str; 3] = ["system:kube-controller-manager", "system:kube-scheduler", "system:apiserver"];
/// Every service account of this namespace counts too, as do these of ours.
const SYSTEM: &str = "kube-system";
const OUR_ACCOUNTS: [&str; 2] = [OPERATOR, SCHEDULER];
pub(crate) const BY_NODE: &str = "(has(request.userInfo.groups) && 'system:nodes' in request.userInfo.groups)";

/// The opposite of `is_control_plane` in CEL, which holds in the API server, and so while we are down.
pub(crate) fn by_person() -> String {
    let ours = OUR_ACCOUNTS.map(|name| format!("system:serviceaccount:$NAMESPACE:{name}"));
    let users: serde_json::Value = KUBERNETES_USERS.map(String::from).into_iter().chain(ours).collect();
    format!(
        "!(request.userInfo.username.startsWith('system:serviceaccount:{SYSTEM}:') || request.userInfo.username in {users} \
         || {BY_NODE} || $BY_TRUSTED)"
    )
}

#[derive(Clone, Debug)]
pub struct Installation {
    /// The namespace that `superapp` runs in.
    pub namespace: String,
    /// The user names of add-on controllers that count as the control plane, or prefixes that end in `*`.
    pub trusted_controllers: Vec<String>,
    /// The namespaces that may be enabled: names, or prefixes that end in `*`.
    pub eligible_namespaces: Vec<String>,
    /// Those of them that still may not, such as a distribution's own.
    pub reserved_namespaces: Vec<String>,
    pub max_taxi_base: Option<Millicores>,
    /// The most that Plus may add to a base. Unset, it is that base.
    pub max_plus_bonus: Option<Millicores>,
    /// Our own image, which helper pods run.
    pub image: String,
    pub tank_image: Option<String>,
    /// The Secrets in our own namespace that those two are pulled with.
    pub pull_secrets: Vec<String>,
    /// The cluster gives each pod its user, as OpenShift does, and refuses a pod that chooses one.
    pub assigns_users: bool,
    pub sizing: sizing::Settings,
}

impl Default for Installation {
    fn default() -> Self {
        Self {
            namespace: "yanetes-system".into(),
            trusted_controllers: Vec::new(),
            eligible_namespaces: vec!["*".into()],
            reserved_namespaces: Vec::new(),
            max_taxi_base: None,
            max_plus_bonus: None,
            image: String::new(),
            tank_image: None,
            pull_secrets: Vec::new(),
            assigns_users: false,
            sizing: sizing::Settings::default(),
        }
    }
}

/// A pattern is a name, or a prefix that ends in `*`.
pub fn is_among(name: &str, patterns: &[impl AsRef<str>]) -> bool {
    patterns
        .iter()
        .map(AsRef::as_ref)
        .any(|pattern| pattern.strip_suffix('*').map_or(name == pattern, |prefix| name.starts_with(prefix)))
}

impl Installation {
    pub fn is_eligible(&self, namespace: &str) -> bool {
        namespace != SYSTEM
            && namespace != self.namespace
            && is_among(namespace, &self.eligible_namespaces)
            && !is_among(namespace, &self.reserved_namespaces)
    }

    pub fn is_operator(&self, user: &User<'_>) -> bool {
        user.service_account() == Some((&self.namespace, OPERATOR))
    }

    /// Whether the chart names the user.
    pub fn names_controller(&self, user: &User<'_>) -> bool {
        is_among(&user.username, &self.trusted_controllers)
    }

    /// Whether the name is enough. An account's name, or one that only fits a prefix, may be of its bearer's choosing.
    pub fn trusts_by_name(&self, user: &User<'_>) -> bool {
        let is_listed = self.trusted_controllers.iter().any(|name| *name == user.username && !name.ends_with('*'));
        is_listed && user.service_account().is_none()
    }

    /// Apart from the trusted controllers.
    pub fn is_control_plane(&self, user: &User<'_>) -> bool {
        let is_trusted =
            |(namespace, name)| namespace == SYSTEM || (namespace == self.namespace && OUR_ACCOUNTS.contains(&name));
        KUBERNETES_USERS.contains(&&*user.username) || user.service_account().is_some_and(is_trusted) || user.is_node()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_namespaces_are_never_eligible() {
        let everything = Installation::default();
        assert!(everything.is_eligible("shop"));
        assert!(!everything.is_eligible("kube-system"));
        assert!(!everything.is_eligible("yanetes-system"));

        let some = Installation { eligible_namespaces: vec!["team-*".into(), "shop".into()], ..everything };
        let eligible = ["team-a", "shop", "shop-2", "a-team-a"].map(|name| some.is_eligible(name));
        assert_eq!(eligible, [true, true, false, false]);
    }

    #[test]
    fn a_reserved_namespace_is_not_eligible_even_by_name() {
        let installation = Installation {
            eligible_namespaces: vec!["*".into(), "d8-system".into()],
            reserved_namespaces: vec!["d8-*".into()],
            ..Installation::default()
        };
        assert_eq!(["d8-system", "d8", "shop"].map(|name| installation.is_eligible(name)), [false, true, true]);
    }

    #[test]
    fn lookalikes_are_not_the_control_plane() {
        let is = |name: &str| Installation::default().is_control_plane(&User::named(name));
        assert!(is("system:serviceaccount:kube-system:replicaset-controller"));
        assert!(is("system:serviceaccount:yanetes-system:superapp"));
        assert!(!is("system:serviceaccount:kube-system-2:default"));
        assert!(!is("system:serviceaccount:shop:superapp"));
        assert!(!is("system:node:not-in-the-group"));
    }
}
