//! Reads the fleet file, and adds to it with its comments kept.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use rules::text::{is_label_key, is_label_value, is_unprintable, line, quoted};
use serde::Deserialize;
use serde_json::json;
use serde_saphyr::Spanned;

use super::{CONTEXT, Fleet, Member, STAGE};
use crate::{Error, Result, manifest};

const USUAL_STAGES: [&str; 5] = ["dev", "test", "staging", "canary", "prod"];
const MAX_CLUSTERS: usize = 1000;
const MAX_BYTES: usize = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    stages: Option<Vec<Spanned<String>>>,
    chart: Option<String>,
    values: Option<Vec<PathBuf>>,
    floors: Option<PathBuf>,
    clusters: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    context: Spanned<String>,
    labels: Option<BTreeMap<String, Spanned<String>>>,
    values: Option<Vec<PathBuf>>,
}

pub(crate) fn read(path: &Path) -> Result<Fleet> {
    if !path.exists() {
        let advice = "Run `ya fleet add CONTEXT` to start one, or name yours with --fleet-file or $YA_FLEET.";
        return Err(Error::Input(format!("there is no fleet file {}. {advice}", path.display())));
    }
    parse(&manifest::text(path)?, path).map_err(|cause| Error::Input(format!("{}: {cause}", path.display())))
}

fn at<T>(value: &Spanned<T>, cause: String) -> String {
    format!("line {}: {cause}", value.referenced.line())
}

/// The files that it names are beside `path`.
pub(crate) fn parse(text: &str, path: &Path) -> Result<Fleet, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("it is larger than {} MiB", MAX_BYTES >> 20));
    }
    let written = serde_saphyr::from_str_with_options(text, serde_saphyr::options! { with_snippet: false });
    let written: Option<Written> = written.map_err(|error| line(&error.to_string(), 300))?;
    let Written { stages, chart, values, floors, clusters } = written.unwrap_or_default();
    let (stages, entries) = (read_stages(stages)?, clusters.unwrap_or_default());
    if let Some(extra) = entries.get(MAX_CLUSTERS) {
        return Err(at(&extra.context, format!("a fleet has at most {MAX_CLUSTERS} clusters")));
    }
    let beside = |file: PathBuf| path.parent().unwrap_or(path).join(file);
    let all_beside = |files: Option<Vec<PathBuf>>| files.into_iter().flatten().map(beside).collect();

    let (mut members, mut lines, mut spellings) = (Vec::new(), HashMap::new(), HashMap::new());
    for Entry { context, labels, values } in entries {
        if context.value.trim().is_empty() || context.value.contains(is_unprintable) {
            return Err(at(&context, format!("{} is not the name of a context", quoted(&context.value))));
        } else if let Some(first) = lines.insert(context.value.clone(), context.referenced.line()) {
            return Err(at(&context, format!("the context {} is on line {first} already", context.value)));
        }
        for (key, value) in labels.iter().flatten() {
            check_label(key, &value.value, &stages, &mut spellings).map_err(|cause| at(value, cause))?;
        }
        let labels = labels.into_iter().flatten().map(|(key, value)| (key, value.value)).collect();
        members.push(Member { context: context.value, labels, values: all_beside(values) });
    }
    members.sort_by_key(|one| stages.iter().position(|stage| Some(&**stage) == one.stage()).unwrap_or(usize::MAX));
    // Any other is a reference of Helm's, such as a URL.
    let chart = chart.map(|chart| match beside(chart.clone().into()) {
        file if file.exists() => file.display().to_string(),
        _ => chart,
    });
    Ok(Fleet { stages, chart, values: all_beside(values), floors: floors.map(beside), members })
}

fn read_stages(written: Option<Vec<Spanned<String>>>) -> Result<Vec<String>, String> {
    let Some(written) = written else { return Ok(USUAL_STAGES.map(String::from).into()) };
    let mut stages = Vec::new();
    for stage in written {
        if stages.contains(&stage.value) {
            return Err(at(&stage, format!("the stage {} is listed twice", quoted(&stage.value))));
        }
        stages.push(stage.value);
    }
    Ok(stages)
}

/// `spellings` has those of the labels so far. A selector would pass over a cluster that has another.
fn check_label(
    key: &str,
    value: &str,
    stages: &[String],
    spellings: &mut HashMap<String, String>,
) -> Result<(), String> {
    let rule = "up to 63 Latin letters, digits, dots, dashes and underscores";
    if !is_label_key(key) {
        return Err(format!("{} is not a label's key: {rule}", quoted(key)));
    } else if value.is_empty() || !is_label_value(value) {
        return Err(format!("{} is not a value of the label {key}: {rule}", quoted(value)));
    } else if key == CONTEXT {
        return Err(format!("every cluster has the label {CONTEXT} already, with its context's name"));
    } else if key == STAGE && !stages.iter().any(|stage| stage == value) {
        let known = line(&stages.join(", "), 300);
        return Err(format!("{value} is not one of the stages: {known}. List yours in order, as `stages: [A, B]`"));
    }
    spellings.entry(STAGE.into()).or_insert_with(|| STAGE.into());
    for spelt in [key.to_owned(), format!("{key}={value}")] {
        let first = spellings.entry(spelt.to_lowercase()).or_insert_with(|| spelt.clone());
        if *first != spelt {
            return Err(format!("{spelt} differs from {first} only in letter case. Spell them alike"));
        }
    }
    Ok(())
}

/// The text with one more cluster at the end of its list.
pub(crate) fn with(
    text: &str,
    path: &Path,
    context: &str,
    labels: &BTreeMap<String, String>,
) -> Result<String, String> {
    let (before, mut lines) = (parse(text, path)?, Vec::from_iter(text.lines().map(str::to_owned)));
    let start = lines.iter().position(|line| line.starts_with("clusters:")).unwrap_or(lines.len());
    if start == lines.len() {
        lines.push("clusters:".into());
    }
    lines[start] = lines[start].replacen(" []", "", 1);
    let is_remark = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
    let list = lines[start + 1..].iter().take_while(|line| is_remark(line) || line.starts_with([' ', '-']));
    let list: Vec<_> = list.enumerate().filter(|(_, line)| !is_remark(line)).collect();
    let indent = " ".repeat(list.first().map_or(2, |(_, line)| line.len() - line.trim_start().len()));
    let end = start + 1 + list.last().map_or(0, |(index, _)| index + 1);

    let pairs: Vec<_> = labels.iter().map(|(key, value)| format!("{}: {}", scalar(key), scalar(value))).collect();
    let entry = [format!("- context: {}", scalar(context)), format!("  labels: {{{}}}", pairs.join(", "))];
    let alone = format!("stages: {}\nclusters:\n{}", json!(before.stages), entry.join("\n"));
    let without_line = |cause: String| cause.split_once(": ").map_or(cause.clone(), |(_, cause)| cause.into());
    parse(&alone, path).map_err(without_line)?;
    lines.splice(end..end, entry.iter().map(|line| format!("{indent}{line}")));

    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let new = lines.join(newline) + newline;
    let by_hand = |cause| format!("cannot add {context} to the list as it is written, so add it by hand ({cause})");
    parse(&new, path).map(|_| new).map_err(by_hand)
}

/// Quoted, unless every reader of YAML takes it for text.
fn scalar(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./@".contains(c))
        && manifest::yaml::documents(text).is_ok_and(|read| read == [json!(text)]);
    if is_word { text.into() } else { json!(text).to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Result<Fleet, String> {
        parse(text, "ops/fleet.yaml".as_ref())
    }

    #[test]
    fn clusters_come_in_the_order_of_their_stages_and_labels_stay_text() {
        let text = "floors: floor.yaml\nclusters:\n- context: none\n- context: p\n  labels: {stage: prod, zone: 010, pci: no}\n\
                    - context: 1.10\n  labels: {stage: test}";
        let fleet = parsed(text).unwrap();
        assert_eq!(Vec::from_iter(fleet.members.iter().map(|one| &*one.context)), ["1.10", "p", "none"]);
        assert_eq!((fleet.members[1].label("zone"), fleet.members[1].label("pci")), (Some("010"), Some("no")));
        assert_eq!(fleet.floors.unwrap(), Path::new("ops/floor.yaml"));
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        for (rest, cause) in [
            ("- context: a", "on line 2 already"),
            ("- contxt: b", "contxt"),
            ("- context: ''", "not the name"),
            ("- {context: b, labels: {stage: production}}", "not one of the stages"),
            ("- {context: b, labels: {Stage: prod}}", "letter case"),
            ("- {context: b, labels: {region: West}}", "letter case"),
            ("- {context: b, labels: {region: far west}}", "not a value"),
            ("- {context: b, labels: {region: a, region: b}}", "duplicate"),
            ("- {context: b, labels: {context: c}}", "already"),
            ("- {context: b, labels: [prod]}", "expected"),
            ("  labels: {}", "expected"),
            ("stages: [a, a]", "twice"),
            ("flors: floor.yaml", "flors"),
        ] {
            let error = parsed(&format!("clusters:\n- {{context: a, labels: {{region: west}}}}\n{rest}")).unwrap_err();
            assert!(error.contains("line 3") && error.contains(cause), "{rest}: {error}");
        }
        assert!(parsed("clusters:\n- context: a\n---\nclusters:\n- context: b").is_err());
    }

    #[test]
    fn a_new_cluster_goes_after_the_others_and_nothing_else_changes() {
        let labels = [("stage".into(), "test".into()), ("pci".into(), "no".into())].into();
        let entry = |indent| format!("{indent}- context: \"a: b\"\n{indent}  labels: {{pci: \"no\", stage: test}}\n");
        for (start, end, indent) in [
            ("# Ours\nclusters:\n- context: x # old\n", "\n# Why\nfloors: f.yaml\n", ""),
            ("clusters:\n    # Ours\n\n    - context: x\n      labels: {}\n", "", "    "),
            ("clusters:\n", "chart: c\n", "  "),
        ] {
            for newline in ["\n", "\r\n"] {
                let new = with(&format!("{start}{end}").replace('\n', newline), "f".as_ref(), "a: b", &labels);
                assert_eq!(new.unwrap(), format!("{start}{}{end}", entry(indent)).replace('\n', newline));
            }
        }
        for empty in ["", "clusters: []"] {
            assert_eq!(with(empty, "f".as_ref(), "a: b", &labels).unwrap(), format!("clusters:\n{}", entry("  ")));
        }
        assert!(with("clusters: [{context: x}]", "f".as_ref(), "a", &labels).unwrap_err().contains("by hand"));
    }
}
