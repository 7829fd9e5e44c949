//! YAML as kubectl's 1.1 reader understands it, within budgets.
//!
//! The library's 1.1 options come close. What is left depends on whether a scalar was quoted and on where a merge key
//! stands, so each node is read together with its place in the text.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};
use serde_saphyr::{DuplicateKeyPolicy, MergeKeyPolicy, NonFiniteFloatPolicy, Spanned, UserMessageFormatter};

const TRUE: [&str; 8] = ["y", "Y", "yes", "Yes", "YES", "on", "On", "ON"];
const FALSE: [&str; 8] = ["n", "N", "no", "No", "NO", "off", "Off", "OFF"];

const MAX_EVENTS: usize = 4_000_000;

type Placed = Spanned<Node>;

enum Node {
    Scalar(Value),
    NotFinite,
    List(Vec<Placed>),
    Map(Vec<(Placed, Placed)>),
}

pub(crate) fn documents(text: &str) -> Result<Vec<Value>, String> {
    // The library recurses in large frames, and the depth that we allow needs more stack than a thread is given.
    std::thread::scope(|scope| {
        let reader = std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, || read(text));
        reader.map_err(|error| error.to_string())?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn read(text: &str) -> Result<Vec<Value>, String> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_documents: 10_000,
            max_nodes: 2_000_000,
            max_events: MAX_EVENTS,
            max_depth: 100,
            enforce_alias_anchor_ratio: false,
        },
        legacy_octal_numbers: true,
        strict_booleans: true,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        merge_keys: MergeKeyPolicy::AsOrdinary,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        with_snippet: false,
    };
    refuse_compound_keys(text)?;
    let documents: Vec<Placed> = serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(0, |place| place.line() as usize);
        rules::text::line(&error.render_with_formatter(&UserMessageFormatter), 300) + pasted(text, line)
    })?;
    let plain = plain_scalars(text);
    documents.into_iter().map(|document| to_json(document, &plain)).collect()
}

/// The library copies a key that is a map or a list, and does so again for each such key within it.
fn refuse_compound_keys(text: &str) -> Result<(), String> {
    // For each open map, whether a key comes next. A list has `None`.
    let (mut open, mut compound_anchors) = (Vec::<Option<bool>>::new(), HashSet::new());
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok).take(MAX_EVENTS) {
        let (is_compound, opens) = match event {
            Event::MappingStart { anchor_id, .. } | Event::SequenceStart { anchor_id, .. } => {
                compound_anchors.insert(anchor_id);
                (true, Some(matches!(event, Event::MappingStart { .. }).then_some(true)))
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                open.pop();
                continue;
            }
            Event::Alias { anchor_id, .. } => (compound_anchors.contains(&anchor_id), None),
            Event::Scalar { .. } => (false, None),
            _ => continue,
        };
        if let Some(Some(is_key)) = open.last_mut() {
            if *is_key && is_compound {
                return Err(format!("a key is not text, at line {}", span.start.line()));
            }
            *is_key = !*is_key;
        }
        open.extend(opens);
    }
    Ok(())
}

/// Names what a web page or a chat left in the text. The reader may stumble only on the next line.
fn pasted(text: &str, line: usize) -> &'static str {
    let mut near = text.lines().take(line).skip(line.saturating_sub(2));
    if near.clone().any(|line| line.starts_with("```")) {
        "; remove the lines of backticks"
    } else if near.any(|line| line.contains('\u{a0}')) {
        "; that line or the one before has a no-break space, so use ordinary spaces"
    } else {
        ""
    }
}

/// The scalars that were written with no quotes, no block indicator and no tag, by where they start.
type Plain<'a> = HashMap<u64, Cow<'a, str>>;

fn plain_scalars(text: &str) -> Plain<'_> {
    let events = Parser::new_from_str(text).map_while(Result::ok);
    let plain = events.filter_map(|(event, span)| match event {
        Event::Scalar { value: word, style: ScalarStyle::Plain { .. }, tag: None, .. } if !word.is_empty() => {
            Some((span.start.index() as u64, word))
        }
        _ => None,
    });
    plain.collect()
}

fn spelling<'a>(node: &Placed, plain: &'a Plain<'_>) -> Option<&'a str> {
    // A map starts where its first key does.
    let is_scalar = matches!(node.value, Node::Scalar(Value::String(_)) | Node::NotFinite);
    plain.get(&node.defined.span().offset()).filter(|_| is_scalar).map(|word| &**word)
}

fn to_json(node: Placed, plain: &Plain<'_>) -> Result<Value, String> {
    let line = node.referenced.line();
    let written = spelling(&node, plain);
    match written {
        Some(word) if TRUE.contains(&word) || FALSE.contains(&word) => return Ok(TRUE.contains(&word).into()),
        // Not an octal number, so kubectl falls back to a decimal one.
        Some(digits) if digits.trim_start_matches(['+', '-']).starts_with('0') && digits.parse::<i64>().is_ok() => {
            return Ok(digits.parse::<i64>().unwrap_or_default().into());
        }
        _ => {}
    }
    let entries = match node.value {
        Node::Scalar(value) => return Ok(value),
        // A number that is out of range, such as the commit 12e3456, is text. `.inf` has no place in JSON.
        Node::NotFinite => {
            let digits = written.filter(|written| written.contains(['e', 'E']));
            return digits.map(Value::from).ok_or_else(|| format!("the number at line {line} is not finite"));
        }
        Node::List(items) => return items.into_iter().map(|item| to_json(item, plain)).collect(),
        Node::Map(entries) => entries,
    };
    let mut fields = Map::new();
    for (key, value) in entries {
        let merges = spelling(&key, plain) == Some("<<");
        match (to_json(key, plain)?, to_json(value, plain)?) {
            // A merge overrides the keys before it. Within a list of maps, the first wins.
            (_, value) if merges => {
                let sources = if let Value::Array(sources) = value { sources } else { vec![value] };
                for source in sources.into_iter().rev() {
                    let Value::Object(source) = source else {
                        return Err(format!("only maps can be merged, in the map at line {line}"));
                    };
                    fields.extend(source);
                }
            }
            (Value::String(key), value) => drop(fields.insert(key, value)),
            (key @ (Value::Bool(_) | Value::Number(_)), value) => drop(fields.insert(key.to_string(), value)),
            _ => return Err(format!("a key is not text, in the map at line {line}")),
        }
    }
    Ok(fields.into())
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_none<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    /// kubectl writes `1.0` and `1e3` as integers, so they may stand where the API wants one.
    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        Ok(match value {
            _ if !value.is_finite() => Node::NotFinite,
            _ if value.fract() == 0.0 && value.abs() < 9e18 => Node::Scalar((value as i64).into()),
            _ => Node::Scalar(value.into()),
        })
    }

    fn visit_str<E>(self, value: &str) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Map)
    }
}
