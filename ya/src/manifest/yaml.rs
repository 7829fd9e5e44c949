//! YAML as kubectl's 1.1 reader understands it, within budgets.

use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

pub(crate) fn documents(text: &str) -> Result<Vec<Value>, String> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_documents: 10_000,
            max_nodes: 2_000_000,
            max_events: 4_000_000,
            max_depth: 100,
            enforce_alias_anchor_ratio: false,
        },
        legacy_octal_numbers: true,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        with_snippet: false,
    };
    let mut documents: Vec<Value> = serde_saphyr::from_multiple_with_options(text, options)
        .map_err(|error| rules::text::line(&error.render_with_formatter(&serde_saphyr::UserMessageFormatter), 300))?;
    documents.iter_mut().for_each(whole_numbers);
    Ok(documents)
}

/// kubectl writes `1.0` and `1e3` as integers, so they may stand where the API wants one.
fn whole_numbers(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|n| n.fract() == 0.0 && n.abs() < 9e18) {
                *value = (whole as i64).into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(whole_numbers),
        Value::Object(fields) => fields.values_mut().for_each(whole_numbers),
        _ => {}
    }
}
