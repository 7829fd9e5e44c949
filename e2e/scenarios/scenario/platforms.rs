//! The controllers of managed clusters, played by accounts of their names.

use yanetes_e2e::namespace::Namespace;
use yanetes_e2e::objects::{parked_pod, service};

#[test]
fn their_control_planes_go_on_in_a_museum() {
    let shop = Namespace::new("platforms");
    shop.editor.create(format!("{}{}", parked_pod("web", "1m"), service("web", 8080))).ok();
    let pull_secrets = "system:serviceaccount:openshift-infra:serviceaccount-pull-secrets-controller";
    // Rights in one namespace are what a tenant could give an account of that name.
    shop.kubectl(&format!("create rolebinding lookalike --clusterrole edit --user {pull_secrets} --user eks:tenant"))
        .ok();
    shop.owner.ya("enable tracker").ok();
    shop.owner.ya("museum on").ok();
    let by = |name: &str, line: &str| shop.user(&format!("{name} --as-group system:masters")).kubectl(line);

    by("eks:vpc-resource-controller", "annotate pod web vpc.amazonaws.com/pod-eni=[]").ok();
    by("system:controller:glbc", "annotate service web cloud.google.com/neg-status={}").ok();
    by(pull_secrets, "create secret generic default-dockercfg").ok();
    by("system:serviceaccount:d8-system:deckhouse", "create secret generic copied").ok();
    by("system:serviceaccount:d8-istio:istiod-v1x25x2", "create configmap istio-ca-root-cert").ok();

    for person in ["eks-admin", "system:admin", "system:serviceaccount:openshift-gitops:argocd"] {
        by(person, "annotate pod web example.test/note=1").refused(&["Museum: "]);
    }
    for lookalike in [pull_secrets, "eks:tenant"] {
        shop.user(lookalike).kubectl("create secret generic other").refused(&["Museum: "]);
    }
}
