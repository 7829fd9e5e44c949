//! The names that the operator, the client, the chart and users' own tools share.

/// The API group of every kind.
pub const GROUP: &str = "yanetes.io";
/// The `apiVersion` that every kind is stored in.
pub const API_VERSION: &str = "yanetes.io/v1";
/// The start of every label, annotation and pod condition.
pub const PREFIX: &str = "yanetes.io/";
/// The name of a namespace's one `NamespacePolicy`.
pub const POLICY: &str = "yanetes";
/// The name of the ResourceQuota and of the LimitRange that Taxi keeps.
pub const TAXI_QUOTA: &str = "yanetes-taxi";
/// The name of a namespace's one `PlusLedger`.
pub const LEDGER: &str = "yanetes";
/// The name of the DaemonSet that Lavka keeps.
pub const LAVKA_SHELF: &str = "yanetes-lavka";
/// The key of the `NoSchedule` taint on a node that is being interviewed.
pub const NODE_TAINT: &str = "yanetes.io/interview";
/// The name of the API's Service.
pub const API_SERVICE: &str = "yanetes-api";
/// The name of the admission policy, and of its binding, that keeps passports true.
pub const PASSPORT_POLICY: &str = "yanetes-passports";
/// The name of the CRD whose conversion webhook gives the operator's namespace and certificate to anyone signed in.
pub const PRODUCTS_CRD: &str = "products.yanetes.io";
/// The name of both webhook configurations.
pub const WEBHOOKS: &str = "yanetes";
/// The name of the operator's Deployment, service account and leader Lease.
pub const OPERATOR: &str = "superapp";
/// The `schedulerName` of pods that are placed by rank.
pub const SCHEDULER_PROFILE: &str = "yanetes-1922";
/// The name of the scheduler's Deployment, service account and certificate's Secret.
pub const SCHEDULER: &str = "yanetes-scheduler";
/// The name of the meter's Deployment, service account and Secret.
pub const METER: &str = "yanetes-meter";
/// The name of the ConfigMap, in the operator's namespace, that holds the chart's `sizing` values.
pub const SIZING_SETTINGS: &str = "yanetes-sizing";
/// The key of those values, which are JSON.
pub const SIZING_SETTINGS_KEY: &str = "settings.json";
/// With a namespace's name after it, the name of the ConfigMap there in which the meter publishes that one's figures.
pub const FIGURES_PREFIX: &str = "yanetes-figures-";
/// The key of those figures, which are JSON.
pub const FIGURES_KEY: &str = "figures.json";
/// The name of the Secret, in the operator's namespace, that holds the connectors' credentials.
pub const CONNECTORS_SECRET: &str = "yanetes-connectors";
/// The name of the OpenReports `Report` of a namespace's findings.
pub const REPORT: &str = "yanetes";
/// The label selector that finds the operator's pods.
pub const OPERATOR_SELECTOR: &str = "app.kubernetes.io/name=superapp,app.kubernetes.io/part-of=yanetes";
/// The condition of a policy or an approval that is true once every replica acts on it.
pub const IN_FORCE: &str = "InForce";
/// The condition of a connector that is true while its last exchange worked.
pub const CONNECTED: &str = "Connected";
/// The reason for which a policy is not in force while enforcement is lifted.
pub const GLASS_BROKEN: &str = "GlassBroken";
/// The reason for which a policy is not in force where the cluster drops Lavka's image volumes.
pub const NO_IMAGE_VOLUMES: &str = "NoImageVolumes";
/// The field manager of a write that brings its ticket annotation, though the object may have it already.
pub const TICKET_MANAGER: &str = "ya-ticket";
/// Starts the warning by which a dry run learns of the refusal that the real write would meet.
pub const WOULD_BE_REFUSED: &str = "The real write would be refused. ";
/// The condition of a ledger that is true while every credited pod is marked.
pub const SETTLED: &str = "Settled";
/// The condition that marks a pod which has earned its Plus point.
pub const PLUS_EARNED: &str = "yanetes.io/PlusEarned";

/// Labels.
pub mod label {
    /// On a namespace that has a policy.
    pub const ENABLED: &str = "yanetes.io/enabled";
    /// On a namespace for the first write of our labels, which the API server admits only if there is a policy.
    pub const ENABLING: &str = "yanetes.io/enabling";
    /// `broken` on a namespace where enforcement is lifted. The webhooks leave such a namespace out.
    pub const GLASS: &str = "yanetes.io/glass";
    /// On an enabled namespace: `enforce` or `audit`.
    pub const MODE: &str = "yanetes.io/mode";
    /// On a namespace whose new pods admission changes.
    pub const PODS: &str = "yanetes.io/pods";
    /// On a namespace whose writes admission judges.
    pub const WRITES: &str = "yanetes.io/writes";
    /// On a museum.
    pub const MUSEUM: &str = "yanetes.io/museum";
    /// On a namespace where exec, attach and port-forward need a ticket.
    pub const SESSIONS: &str = "yanetes.io/sessions";
    /// On a namespace that its budget binds.
    pub const BUDGET: &str = "yanetes.io/budget";
    /// On a namespace that a floor selects, and on the blank policy that the operator makes there if it has none.
    pub const FLOOR: &str = "yanetes.io/floor";
    /// The namespace labels that only the operator may write.
    pub const OF_NAMESPACES: [&str; 9] = [ENABLED, ENABLING, MODE, PODS, WRITES, MUSEUM, SESSIONS, BUDGET, FLOOR];
    /// Those of them whose value is `audit`, and not `true`, while no service that is enforced needs them.
    pub const BY_MODE: [&str; 3] = [WRITES, MUSEUM, SESSIONS];
    /// On a `Career` with a revision that the operator is watching, or holding.
    pub const OPEN: &str = "yanetes.io/open";
    /// On what the operator makes in users' namespaces.
    pub const MANAGED: &str = "yanetes.io/managed";
    /// On the dry run by which the operator learns that the API server calls the webhooks for a namespace.
    pub const PROBE: &str = "yanetes.io/probe";
    /// On the Lease in which a replica acknowledges what it has seen.
    pub const REPLICA: &str = "yanetes.io/replica";
    /// `ru` or `intl`: where `ya split` puts the object.
    pub const MARKET: &str = "yanetes.io/market";
    /// On the Lease that holds an account's captcha. Its value is the account's namespace.
    pub const CAPTCHA: &str = "yanetes.io/captcha";
    /// On the pods that the operator makes (`lavka`, `probe` or `tank`), and on its Leases of `traffic`.
    pub const HELPER: &str = "yanetes.io/helper";
    /// On a node: `pending` while it is interviewed, and `passed` afterwards.
    pub const NODE_INTERVIEW: &str = "yanetes.io/interview";
    /// On a namespace: the business unit that the meter charges for it.
    pub const UNIT: &str = "yanetes.io/unit";
    /// On a pod: the language whose presets size it.
    pub const LANGUAGE: &str = "yanetes.io/language";
    /// On a pod: `small`, `medium` or `large`.
    pub const SIZE: &str = "yanetes.io/size";
    /// On the ConfigMap of a namespace's figures. Its value is that namespace.
    pub const FIGURES: &str = "yanetes.io/figures";
    /// On what `ya deploy` makes: the `name` in `app.toml`.
    pub const APP: &str = "yanetes.io/app";
    /// On what `ya deploy` makes: the environment of `app.toml`.
    pub const ENVIRONMENT: &str = "yanetes.io/environment";
    /// On the Lease and the Secret that `ya fleet rollout` keeps for a ticket.
    pub const ROLLOUT: &str = "yanetes.io/rollout";
    /// On the nodes that Comfort+ pods run on.
    pub const TARIFF: &str = "yanetes.io/tariff";
}

/// Annotations.
pub mod annotation {
    /// The ticket of a change.
    pub const TICKET: &str = "yanetes.io/ticket";
    /// On a workload: the ticket under which its pod template was last changed, for its pods. Admission writes it.
    pub const POD_TICKET: &str = "yanetes.io/pod-ticket";
    /// The team that a pod joins. It can be on the pod, or on its workload.
    pub const TEAM: &str = "yanetes.io/team";
    /// An owner's referral of a rejected pod. It names the pod's UID and the rejection, so it works once.
    pub const REFERRAL: &str = "yanetes.io/referral";
    /// When admission let a pod in with no gates on purpose. Without it, such a pod has skipped its interview.
    pub const INTERVIEW_WAIVED: &str = "yanetes.io/interview-waived";
    /// On a pod whose images were changed in place: the containers that ran the old ones, as JSON, until they have gone.
    pub const REPLACED_CONTAINERS: &str = "yanetes.io/replaced-containers";
    /// On a namespace: who last lifted enforcement there, why, and from when until when, as JSON.
    pub const LAST_BROKEN_GLASS: &str = "yanetes.io/last-broken-glass";
    /// On a Deployment that is being rolled back: its own `maxUnavailable`, which is 0 meanwhile.
    pub const MAX_UNAVAILABLE: &str = "yanetes.io/max-unavailable";
    /// The interview that a pod states for itself, as YAML.
    pub const INTERVIEW: &str = "yanetes.io/interview";
    /// The container that is interviewed. Admission sets it, unless the pod's author has.
    pub const INTERVIEW_CONTAINER: &str = "yanetes.io/interview-container";
    /// The number or name of the port that is interviewed.
    pub const INTERVIEW_PORT: &str = "yanetes.io/interview-port";
    /// The path that the interview asks for.
    pub const INTERVIEW_PATH: &str = "yanetes.io/interview-path";
    /// `http`, `https` or `tcp`.
    pub const INTERVIEW_PROTOCOL: &str = "yanetes.io/interview-protocol";
    /// `economy` or `comfort-plus`.
    pub const TARIFF: &str = "yanetes.io/tariff";
    /// The time within which a pod is promised delivery. Admission sets it.
    pub const DELIVERY_PROMISE: &str = "yanetes.io/delivery-promise";
    /// `Delivered` or `Late`. Only the operator sets it, and only once.
    pub const DELIVERY: &str = "yanetes.io/delivery";
    /// The time from a pod's creation to the first start of its last container.
    pub const DELIVERY_TIME: &str = "yanetes.io/delivery-time";
    /// On Lavka's DaemonSet and its pods: a digest of what they were made from.
    pub const STOCK: &str = "yanetes.io/stock";
    /// On Lavka's DaemonSet: the UID of the policy that it was made for.
    pub const STOCK_POLICY: &str = "yanetes.io/stock-policy";
    /// On a node and its probe pod: which interview this is. A new value starts the interview again.
    pub const ATTEMPT: &str = "yanetes.io/interview-attempt";
    /// `true` on a pod that takes an ad slot in search.
    pub const SPONSORED: &str = "yanetes.io/sponsored";
    /// On a namespace's Lease of traffic: the figures, as JSON.
    pub const TRAFFIC: &str = "yanetes.io/traffic";
    /// On what `ya sell` and `ya split` create: the source's UID and a digest of what was copied.
    pub const ORIGIN: &str = "yanetes.io/origin";
    /// On a captcha's Lease: the problem and the pass, as JSON.
    pub const CHALLENGE: &str = "yanetes.io/challenge";
    /// On a sized pod, and on what `ya deploy` makes: each container's values after each step, as JSON.
    pub const SIZING: &str = "yanetes.io/sizing";
    /// On a pod that sizing has resized in place: when, and which of its limits were raised, as JSON.
    pub const RESIZED: &str = "yanetes.io/resized";
    /// On what `ya deploy` makes: the figures that it was sized by, which stand in while the meter is down.
    pub const FIGURES: &str = "yanetes.io/figures";
    /// On what `ya deploy` makes: the kubeconfig context that it is for.
    pub const CLUSTER: &str = "yanetes.io/cluster";
    /// On the Lease of `ya fleet rollout`: how far it has come in this cluster, as JSON.
    pub const ROLLOUT: &str = "yanetes.io/rollout";
    /// On each CRD: the release that installed it.
    pub const VERSION: &str = "yanetes.io/version";
}

/// Readiness gates, and the pod conditions that open them.
pub mod gate {
    /// The load exercise.
    pub const ALGORITHMS: &str = "yanetes.io/Algorithms";
    /// No restart, and every container ready.
    pub const ADVANCED_CODE: &str = "yanetes.io/AdvancedCode";
    /// The policy's CEL rules.
    pub const ARCHITECTURE: &str = "yanetes.io/Architecture";
    /// An owning team.
    pub const TEAM_MATCHING: &str = "yanetes.io/TeamMatching";
    /// All of the above.
    pub const HIRED: &str = "yanetes.io/Hired";
}

/// Priority classes.
pub mod class {
    /// The start of each of our classes' names.
    pub const PREFIX: &str = "ya-";
    /// The class of an ordinary pod.
    pub const ECONOMY: &str = "ya-economy";
    /// The class of a Comfort+ pod.
    pub const COMFORT_PLUS: &str = "ya-comfort-plus";
    /// The class that no pod earns without Plus.
    pub const PLUS: &str = "ya-plus";
}
