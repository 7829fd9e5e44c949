//! Which half of a split each object goes to.

use std::collections::BTreeSet;

use crds::names::label::MARKET;
use rules::text::{digest, quoted};

use super::asset::Asset;
use super::needs;
use super::object::Rank;
use crate::{Error, Result};

pub(super) const MARKETS: [&str; 2] = ["ru", "intl"];

fn selects(service: &Asset, workload: &Asset) -> bool {
    workload.rank == Rank::Workload && needs::selects(&service.declared, &workload.declared)
}

/// The Services and workloads that hang together with the one at `start`.
fn group(assets: &[Asset], start: usize) -> BTreeSet<usize> {
    let (mut members, mut unvisited) = (BTreeSet::from([start]), vec![start]);
    while let Some(one) = unvisited.pop().map(|index| &assets[index]) {
        let linked = assets.iter().enumerate().filter(|(_, other)| selects(one, other) || selects(other, one));
        unvisited.extend(linked.map(|(index, _)| index).filter(|index| members.insert(*index)));
    }
    members
}

fn labelled(asset: &Asset) -> Result<Option<&'static str>> {
    let Some(text) = asset.declared["metadata"]["labels"][MARKET].as_str() else { return Ok(None) };
    let market = MARKETS.into_iter().find(|market| *market == text);
    market
        .map(Some)
        .ok_or_else(|| Error::Input(format!("{}: {MARKET} is {}, and not ru or intl", asset.label(), quoted(text))))
}

/// The markets of each asset.
pub(super) fn divide(assets: &[Asset]) -> Result<Vec<Vec<&'static str>>> {
    let mut markets = vec![Vec::new(); assets.len()];
    for start in 0..assets.len() {
        if !markets[start].is_empty() {
            continue;
        }
        let members = group(assets, start);
        let labels =
            members.iter().map(|index| Ok(labelled(&assets[*index])?.map(|market| (market, assets[*index].label()))));
        let labels: Vec<_> = labels.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        if let Some((_, other)) = labels.iter().find(|(market, _)| *market != labels[0].0) {
            return Err(Error::Input(format!(
                "{} and {other} must stay together, and their labels {MARKET} differ",
                labels[0].1
            )));
        }
        let workloads = members.iter().map(|index| &assets[*index]).filter(|asset| asset.rank == Rank::Workload);
        let first = workloads.min_by_key(|asset| (asset.kind() != "Deployment", &asset.name));
        let chosen = match (labels.first(), first.map(|asset| &asset.name)) {
            (Some((market, _)), _) => vec![*market],
            (None, Some(name)) => vec![MARKETS[usize::from(digest(name).as_bytes()[0] >= b'8')]],
            (None, None) => MARKETS.into(),
        };
        members.iter().for_each(|index| markets[*index].clone_from(&chosen));
    }
    // A claim follows the workloads that mount it, and an autoscaler or a route follows what it names.
    for (index, asset) in assets.iter().enumerate() {
        let leads = |other: &Asset| match (asset.rank, other.rank) {
            (Rank::Claim, Rank::Workload) => needs::mounts(&other.declared, &asset.name),
            (Rank::Other, Rank::Service | Rank::Workload) => needs::names(&asset.declared, &other.declared),
            _ => false,
        };
        let led: Vec<_> =
            assets.iter().zip(&markets).filter(|(other, _)| leads(other)).flat_map(|(_, to)| to).collect();
        if !led.is_empty() && labelled(asset)?.is_none() {
            markets[index] = MARKETS.into_iter().filter(|market| led.contains(&market)).collect();
        }
    }
    // Whatever its label, configuration goes wherever it is needed. ServiceAccounts come first, and pass the need on.
    for (index, asset) in assets.iter().enumerate().filter(|(_, asset)| asset.rank < Rank::Service) {
        let is_elsewhere = |other: usize| markets[other].iter().any(|market| !markets[index].contains(market));
        if (0..assets.len()).any(|other| is_elsewhere(other) && needs::uses(&assets[other].declared, asset)) {
            markets[index] = MARKETS.into();
        }
    }
    Ok(markets)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::object::sample;
    use super::*;

    fn asset(kind: &str, name: &str, market: Option<&str>, labels: Value) -> Asset {
        let spec = match kind {
            "Service" => json!({"selector": labels}),
            _ => json!({"template": {"metadata": {"labels": labels}}}),
        };
        let fields = json!({"metadata": {"labels": market.map(|market| json!({MARKET: market}))}, "spec": spec});
        Asset::new(&sample(&format!("v1 {kind} {name}"), fields), &[])
    }

    #[test]
    fn claims_and_autoscalers_follow_their_workload() {
        let mut assets = [
            asset("PersistentVolumeClaim", "data-db-0", None, Value::Null),
            asset("StatefulSet", "db", Some("intl"), Value::Null),
            asset("HorizontalPodAutoscaler", "db", None, Value::Null),
        ];
        assets[1].declared["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}}]);
        assets[2].declared["spec"] = json!({"scaleTargetRef": {"kind": "StatefulSet", "name": "db"}});
        assert_eq!(divide(&assets).unwrap(), [["intl"]; 3]);
    }

    #[test]
    fn a_service_stays_with_all_that_it_selects_and_configuration_goes_to_both() {
        let assets = |canary| {
            [
                asset("ConfigMap", "shared", None, Value::Null),
                asset("Secret", "local", Some("ru"), Value::Null),
                asset("Service", "external", None, Value::Null),
                asset("Service", "all", None, json!({"app": "web"})),
                asset("Service", "new", Some("intl"), json!({"track": "canary"})),
                asset("Deployment", "web", None, json!({"app": "web"})),
                asset("Deployment", "canary", canary, json!({"app": "web", "track": "canary"})),
            ]
        };
        let markets: Vec<String> = divide(&assets(None)).unwrap().iter().map(|markets| markets.join("+")).collect();
        assert_eq!(markets, ["ru+intl", "ru", "ru+intl", "intl", "intl", "intl", "intl"]);
        assert!(
            divide(&assets(Some("ru")))
                .unwrap_err()
                .to_string()
                .contains("service/new and deployment/canary must stay together")
        );
        assert!(divide(&assets(Some("eu"))).unwrap_err().to_string().contains("\"eu\", and not ru or intl"));
    }

    #[test]
    fn labelled_configuration_also_goes_where_it_is_used() {
        let mut assets = [asset("Secret", "key", Some("ru"), Value::Null), asset("Deployment", "a", None, Value::Null)];
        assets[1].declared["spec"]["template"]["spec"] = json!({"volumes": [{"secret": {"secretName": "key"}}]});
        assert_eq!(divide(&assets).unwrap(), [vec!["ru", "intl"], vec!["intl"]]);
    }

    /// The SHA-256 of `web` starts with 4, and that of `a` with c.
    #[test]
    fn the_rule_for_the_unlabelled_is_the_documented_one() {
        let market = |name| divide(&[asset("Deployment", name, None, Value::Null)]).unwrap().concat();
        assert_eq!((market("web"), market("a")), (vec!["ru"], vec!["intl"]));
    }
}
