//! Picks clusters by their labels, in the words of `kubectl -l`. A value may also be any context's name.

use std::str::FromStr;

use rules::text::{is_label_key, quoted};

use super::Member;

#[derive(Clone, Debug, Default)]
pub(crate) struct Selector(Vec<Term>);

#[derive(Clone, Debug)]
struct Term {
    key: String,
    /// With none, any value will do.
    values: Vec<String>,
    is_negated: bool,
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut is_in_list = false;
        let terms = text.split(|c| {
            is_in_list = c == '(' || (is_in_list && c != ')');
            c == ',' && !is_in_list
        });
        let read = |text: &str| {
            let forms = "KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), KEY or !KEY";
            Term::read(text.trim()).ok_or_else(|| format!("{} is not {forms}", quoted(text)))
        };
        terms.filter(|text| !text.trim().is_empty()).map(read).collect::<Result<_, _>>().map(Self)
    }
}

impl Term {
    fn read(text: &str) -> Option<Self> {
        let (key, values, is_negated) = if let Some((start, list)) = text.split_once('(') {
            let (key, verb) = start.trim().split_once(' ').filter(|(_, verb)| matches!(verb.trim(), "in" | "notin"))?;
            (key, list.strip_suffix(')')?.split(',').collect(), verb.trim() == "notin")
        } else if let Some((key, value)) = text.split_once('=') {
            (key.trim_end_matches('!'), vec![value.trim_start_matches('=')], key.ends_with('!'))
        } else {
            (text.trim_start_matches('!'), Vec::new(), text.starts_with('!'))
        };
        let (key, values) = (key.trim().to_owned(), Vec::from_iter(values.iter().map(|value| value.trim().to_owned())));
        (is_label_key(&key) && !values.iter().any(String::is_empty)).then_some(Self { key, values, is_negated })
    }
}

impl Selector {
    pub(crate) fn selects(&self, member: &Member) -> bool {
        self.0.iter().all(|Term { key, values, is_negated }| {
            member.label(key).is_some_and(|its| values.is_empty() || values.iter().any(|value| value == its))
                != *is_negated
        })
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|term| term.key.as_str())
    }

    /// An exclusion that excludes nothing is a typo, and would select what it was meant to spare.
    pub(super) fn check_exclusions(&self, members: &[Member]) -> Result<(), String> {
        for Term { key, values, .. } in self.0.iter().filter(|term| term.is_negated) {
            if let Some(value) = values.iter().find(|value| members.iter().all(|one| one.label(key) != Some(value))) {
                return Err(format!("no cluster of the fleet has {key}={value}, so there is none to leave out"));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use crate::connection::Connection;
    use crate::fleet::file;

    const FLEET: &str = "clusters:
      - {context: a, labels: {stage: test, region: west}}
      - {context: 'arn:aws:eks:eu:1:cluster/b', labels: {stage: prod}}
      - {context: c, labels: {stage: prod, region: east}}";

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        connection: Connection,
    }

    fn selected(selector: &str) -> Result<String, String> {
        let (fleet, line) = (file::parse(FLEET, ".".as_ref())?, Line::parse_from(["ya"]));
        let members = fleet.select(&selector.parse()?, &line.connection).map_err(|error| error.to_string())?;
        Ok(members.iter().filter_map(|member| member.context.chars().last()).collect())
    }

    #[test]
    fn each_of_kubectls_forms_selects_as_it_does_there() {
        for (selector, contexts) in [
            ("", "abc"),
            ("stage=prod", "bc"),
            (" stage == prod , region != east ", "b"),
            ("region in (west, east),stage notin (test)", "c"),
            ("region", "ac"),
            ("!region", "b"),
            ("context!=arn:aws:eks:eu:1:cluster/b", "ac"),
        ] {
            assert_eq!(selected(selector).as_deref(), Ok(contexts), "{selector}");
        }
    }

    #[test]
    fn a_typo_selects_nothing() {
        for (selector, cause) in [
            ("stag!=prod", "has a label stag"),
            ("stage!=Prod", "none to leave out"),
            ("stage=production", "none of the fleet's clusters"),
            ("stage in prod", "is not KEY=VALUE"),
            ("stage in (prod", "is not KEY=VALUE"),
            ("stage=", "is not KEY=VALUE"),
        ] {
            assert!(selected(selector).unwrap_err().contains(cause), "{selector}: {:?}", selected(selector));
        }
    }
}
