//! What the platform team chose in the chart.

use crds::names::{OPERATOR, SCHEDULER};

use crate::admission::User;
use crate::quantity::Millicores;

/// Kubernetes' own users. The chart's match conditions list the same, and a scenario holds the two together.
const KUBERNETES_USERS: [&str; 3] = ["system:kube-controller-manager", "system:kube-scheduler", "system:apiserver"];

#[derive(Clone, Debug)]
pub struct Installation {
    /// The namespace that `superapp` runs in.
    pub namespace: String,
    /// The user names of add-on controllers that count as the control plane.
    pub trusted_controllers: Vec<String>,
    /// The namespaces that may be enabled: names, or prefixes that end in `*`.
    pub eligible_namespaces: Vec<String>,
    pub max_taxi_base: Option<Millicores>,
    /// The most that Plus may add to a base. Unset, it is that base.
    pub max_plus_bonus: Option<Millicores>,
    /// Our own image, which helper pods run.
    pub image: String,
    pub tank_image: Option<String>,
    /// The Secrets in our own namespace that those two are pulled with.
    pub pull_secrets: Vec<String>,
    pub sizing: sizing::Settings,
}

impl Default for Installation {
    fn default() -> Self {
        Self {
            namespace: "yanetes-system".into(),
            trusted_controllers: Vec::new(),
            eligible_namespaces: vec!["*".into()],
            max_taxi_base: None,
            max_plus_bonus: None,
            image: String::new(),
            tank_image: None,
            pull_secrets: Vec::new(),
            sizing: sizing::Settings::default(),
        }
    }
}

impl Installation {
    pub fn is_eligible(&self, namespace: &str) -> bool {
        let matches = |pattern: &String| match pattern.strip_suffix('*') {
            Some(prefix) => namespace.starts_with(prefix),
            None => namespace == pattern,
        };
        namespace != "kube-system" && namespace != self.namespace && self.eligible_namespaces.iter().any(matches)
    }

    pub fn is_operator(&self, user: &User<'_>) -> bool {
        user.service_account() == Some((&self.namespace, OPERATOR))
    }

    /// Whether the chart names the user. A service account is trusted only once its rights have been checked too.
    pub fn names_controller(&self, user: &User<'_>) -> bool {
        self.trusted_controllers.iter().any(|name| *name == user.username)
    }

    /// Apart from the trusted controllers.
    pub fn is_control_plane(&self, user: &User<'_>) -> bool {
        KUBERNETES_USERS.contains(&&*user.username)
            || user.service_account().is_some_and(|(namespace, _)| namespace == "kube-system")
            || user.is_node()
            || self.is_operator(user)
            || user.service_account() == Some((&self.namespace, SCHEDULER))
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
    fn lookalikes_are_not_the_control_plane() {
        let is = |name: &str| Installation::default().is_control_plane(&User::named(name));
        assert!(is("system:serviceaccount:kube-system:replicaset-controller"));
        assert!(is("system:serviceaccount:yanetes-system:superapp"));
        assert!(!is("system:serviceaccount:kube-system-2:default"));
        assert!(!is("system:serviceaccount:shop:superapp"));
        assert!(!is("system:node:not-in-the-group"));
    }
}
