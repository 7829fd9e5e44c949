//! Takes stock of the source namespace: what goes, and what is left behind.

use clap::Args;
use futures::StreamExt;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, ListParams};
use serde::Serialize;
use serde_json::{Value, json};

use super::asset::Asset;
use super::carrier::is_carrier;
use super::fate::{self, Fate, Fates, MADE_AGAIN};
use super::needs::{self, Stayer};
use super::object::{self, kind, name, own_subject};
use crate::cluster::Cluster;
use crate::discovery::{self, Resource};
use crate::json::{items, text};
use crate::{Result, error};

/// Without these a sale would only seem to have worked.
const ESSENTIAL: [&str; 5] = ["serviceaccounts", "secrets", "configmaps", "services", "deployments"];

#[derive(Args)]
pub(super) struct Choice {
    /// Copy only these kinds or objects, such as deploy,svc,configmap/settings.
    #[arg(long, value_name = "KIND[/NAME]", value_delimiter = ',')]
    only: Vec<String>,
    /// Leave these kinds or objects behind, such as quota,pvc/cache.
    #[arg(long, value_name = "KIND[/NAME]", value_delimiter = ',')]
    except: Vec<String>,
}

#[derive(Serialize)]
pub struct LeftBehind {
    pub resource: String,
    pub reason: &'static str,
}

/// A kind, or one object of it.
struct Pattern(ApiResource, Option<String>);

/// The kinds of the source, and which objects are wanted.
pub(super) struct Catalogue {
    /// Each with why it cannot be copied, if it cannot.
    kinds: Vec<(Resource, Option<&'static str>)>,
    silent_groups: Vec<String>,
    only: Vec<Pattern>,
    except: Vec<Pattern>,
}

#[derive(Default)]
pub(super) struct Stock {
    /// In the order of their creation.
    pub(super) assets: Vec<Asset>,
    pub(super) left: Vec<LeftBehind>,
    /// The names of the token Secrets.
    pub(super) tokens: Vec<String>,
    /// The pods that have not finished, each with the UID of the asset that makes it.
    pub(super) pods: Vec<(Value, Option<String>)>,
    /// Whether an earlier run has left pods of its own.
    pub(super) has_carriers: bool,
}

pub(super) fn api(cluster: &Cluster, namespace: &str, resource: &ApiResource) -> Api<DynamicObject> {
    Api::namespaced_with(cluster.client.clone(), namespace, resource)
}

pub(super) async fn objects(cluster: &Cluster, namespace: &str, resource: &ApiResource) -> kube::Result<Vec<Value>> {
    let collection = kube::core::Request::new(api(cluster, namespace, resource).resource_url());
    let objects = listing::all::<DynamicObject>(&cluster.client, collection, ListParams::default()).await?;
    // The items of a list do not say what they are.
    let typed = |object: DynamicObject| {
        let mut object = json!(object);
        (object["apiVersion"], object["kind"]) = (json!(resource.api_version), json!(resource.kind));
        object
    };
    Ok(objects.into_iter().map(typed).collect())
}

fn is_of(resource: &ApiResource, object: &Value) -> bool {
    resource.group == object::group(object) && object["kind"] == resource.kind
}

async fn patterns(source: &Cluster, texts: &[String]) -> Result<Vec<Pattern>> {
    let pattern = async |text: &String| {
        let (kind, name) = text.split_once('/').map_or((&**text, None), |(kind, name)| (kind, Some(name.into())));
        Ok(Pattern(discovery::by_name(&source.client, kind).await?.api, name))
    };
    futures::future::try_join_all(texts.iter().map(pattern)).await
}

impl Catalogue {
    pub(super) async fn read(source: &Cluster, target: &Cluster, choice: &Choice) -> Result<Self> {
        let (ours, theirs) =
            tokio::try_join!(discovery::in_namespaces(&source.client), discovery::in_namespaces(&target.client))?;
        let mut kinds: Vec<(Resource, Option<&str>)> = Vec::new();
        for (resource, verbs) in ours.resources {
            let can = |verb: &str| verbs.iter().any(|each| each == verb);
            // Events are many, and the metrics API stores nothing.
            let is_event = resource.api.plural == "events" && ["", "events.k8s.io"].contains(&&*resource.api.group);
            if !can("list") || is_event || resource.api.group == "metrics.k8s.io" {
                continue;
            }
            let obstacle = match theirs.resources.iter().any(|(other, _)| other.api == resource.api) {
                _ if !can("create") => Some("its kind cannot be created"),
                false => Some("the target does not serve its kind"),
                true => None,
            };
            // The first version that both clusters serve is the one.
            let is_namesake = |other: &Resource| other.label("") == resource.label("");
            match kinds.iter_mut().find(|(other, _)| is_namesake(other)) {
                Some(known) if known.1.is_some() && obstacle.is_none() => *known = (resource, obstacle),
                Some(_) => {}
                None => kinds.push((resource, obstacle)),
            }
        }
        let (only, except) = tokio::try_join!(patterns(source, &choice.only), patterns(source, &choice.except))?;
        Ok(Self { kinds, silent_groups: ours.silent_groups, only, except })
    }

    /// The resource of an object that was listed.
    pub(super) fn resource(&self, object: &Value) -> Option<&ApiResource> {
        self.kinds.iter().map(|(resource, _)| &resource.api).find(|resource| is_of(resource, object))
    }

    fn unwanted(&self, object: &Value) -> Option<&'static str> {
        let is_meant = |Pattern(resource, meant): &Pattern| {
            is_of(resource, object) && meant.as_ref().is_none_or(|meant| meant == name(object))
        };
        if self.except.iter().any(is_meant) || !(self.only.is_empty() || self.only.iter().any(is_meant)) {
            return Some("you have left it out");
        }
        self.kinds.iter().find(|(resource, _)| is_of(&resource.api, object))?.1
    }

    pub(super) async fn take_stock(&self, source: &Cluster) -> Result<Stock> {
        source.require_namespace().await?;
        let list = async |kind: &Resource| objects(source, &source.namespace, &kind.api).await;
        // A list of Endpoints draws a warning that they are deprecated, so it is made only if some may be copied.
        let kinds = self.kinds.iter().map(|(kind, _)| kind);
        let (endpoints, mut kinds): (Vec<_>, Vec<_>) = kinds.partition(|kind| kind.label("") == "endpoints/");
        let looks: Vec<_> = kinds.iter().map(|kind| list(kind)).collect();
        let mut lists: Vec<_> = futures::stream::iter(looks).buffered(8).collect().await;
        if lists.iter().flatten().flatten().any(fate::has_own_endpoints) {
            lists.extend(futures::future::join_all(endpoints.iter().map(|kind| list(kind))).await);
            kinds.extend(endpoints);
        }
        let has_sets = lists.iter().flatten().flatten().any(|object| kind(object) == "StatefulSet");
        let mut unseen = vec![LeftBehind { resource: "event/*".into(), reason: "events are only a record" }];
        let mut all = Vec::new();
        for (resource, list) in kinds.into_iter().zip(lists) {
            let (plural, is_builtin) = (&*resource.api.plural, !resource.api.group.contains('.'));
            // A StatefulSet would start on new and empty claims, and might take the old ones with it.
            let is_essential = ESSENTIAL.contains(&plural) || (has_sets && plural == "persistentvolumeclaims");
            let reason = match list {
                Ok(list) => {
                    all.extend(list);
                    continue;
                }
                Err(error) if is_builtin && (is_essential || error::code(&error) != Some(403)) => {
                    return Err(error.into());
                }
                Err(error) if error::code(&error) == Some(403) => "you cannot list this kind, so there may be some",
                Err(_) => "the list of this kind failed, so there may be some",
            };
            unseen.push(LeftBehind { resource: resource.label("*"), reason });
        }
        let reason = "this API does not answer, so there may be some";
        unseen.extend(self.silent_groups.iter().map(|group| LeftBehind { resource: format!("*.{group}/*"), reason }));
        let mut stock = Stock::of(&all, &|object| self.unwanted(object));
        stock.left.extend(unseen);
        Ok(stock)
    }
}

impl Stock {
    pub(super) fn of(objects: &[Value], unwanted: &dyn Fn(&Value) -> Option<&'static str>) -> Self {
        let tokens = objects.iter().filter(|object| object["type"] == "kubernetes.io/service-account-token");
        let mut stock = Self {
            tokens: tokens.map(|token| name(token).into()).collect(),
            has_carriers: objects.iter().any(is_carrier),
            ..Self::default()
        };
        let (fates, mut others) = (Fates::new(objects, unwanted), Vec::new());
        for object in objects.iter().filter(|object| !is_carrier(object)) {
            let owners = object::owners(object).filter_map(|owner| Some(fates.carried_owner(owner)?.into())).collect();
            let fate = fates.of(object);
            let (reason, maker) = match fate {
                Fate::Carried => {
                    let anchor = own_anchor(object, &fates);
                    stock.assets.push(Asset { owners, anchor, ..Asset::new(object, &stock.tokens) });
                    continue;
                }
                Fate::MadeBy(root) => (MADE_AGAIN, Some(root.to_owned())),
                Fate::Stays(reason) | Fate::Idle(reason) => (reason, None),
            };
            stock.left.push(LeftBehind { resource: object::label(object), reason });
            if kind(object) == "Pod" && !object::has_finished(object) {
                stock.pods.push((object.clone(), maker.clone()));
            }
            if !matches!(fate, Fate::Idle(_)) {
                others.push(Stayer { object: object.clone(), owners, maker });
            }
        }
        stock.assets.sort_by_key(|asset| asset.rank);
        needs::anchor(&mut stock.assets, &others);
        stock
    }
}

/// Why a move does not delete the object, whatever else stays.
fn own_anchor(object: &Value, fates: &Fates<'_>) -> Option<String> {
    if let Some(maker) = fate::maker(object).filter(|maker| fates.carried_owner(maker).is_none()) {
        return Some(format!("{}/{} would make it again", text(&maker["kind"]).to_lowercase(), text(&maker["name"])));
    }
    let is_outsider = |subject| own_subject(subject, text(&object["metadata"]["namespace"]), "").is_none();
    match kind(object) {
        "RoleBinding" if items(&object["subjects"]).any(is_outsider) => {
            Some("it also binds people or other namespaces, and the copy does not".into())
        }
        kind if matches!(kind, "Endpoints" | "EndpointSlice") || fate::has_own_endpoints(object) => {
            Some("endpoints of your own making may be good only here".into())
        }
        _ => None,
    }
}
