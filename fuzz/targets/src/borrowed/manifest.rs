#[path = "../../../../ya/src/manifest/object.rs"]
mod object;
#[path = "../../../../ya/src/manifest/yaml.rs"]
mod yaml;

pub(crate) fn objects(input: &[u8]) -> Result<Vec<serde_json::Value>, String> {
    Ok(object::parse(input)?.into_iter().map(|manifest| manifest.0).collect())
}

pub(crate) fn parse(input: &[u8]) {
    object::parse(input).into_iter().flatten().for_each(|mut manifest| manifest.annotate("a", "b"));
}
