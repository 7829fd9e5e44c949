//! Reads manifests as kubectl reads them.

pub(crate) mod yaml;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::Value;

pub const MAX_FILE_BYTES: usize = 32 * 1024 * 1024;

#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Error {
    place: String,
    cause: String,
}

#[derive(Args, Default)]
pub struct Files {
    /// A manifest, a folder of them, or - for standard input. It can be repeated.
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    pub(crate) paths: Vec<PathBuf>,
    /// Read folders within folders too.
    #[arg(short = 'R', long)]
    recursive: bool,
}

/// One object, with a name or a `generateName`.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest(pub Value);

impl Manifest {
    fn text(&self, pointer: &str) -> Option<&str> {
        self.0.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn api_version(&self) -> &str {
        self.text("/apiVersion").unwrap_or_default()
    }

    pub fn group(&self) -> &str {
        self.api_version().split_once('/').map_or("", |(group, _)| group)
    }

    pub fn kind(&self) -> &str {
        self.text("/kind").unwrap_or_default()
    }

    pub fn name(&self) -> Option<&str> {
        self.text("/metadata/name")
    }

    pub fn namespace(&self) -> Option<&str> {
        self.text("/metadata/namespace")
    }

    /// Such as `Deployment/web`.
    pub fn label(&self) -> String {
        format!("{}/{}", self.kind(), self.name().or(self.text("/metadata/generateName")).unwrap_or_default())
    }

    pub fn annotate(&mut self, key: &str, value: &str) {
        self.0["metadata"]["annotations"][key] = value.into();
    }

    fn check(&self) -> Result<(), String> {
        for field in ["apiVersion", "kind"] {
            self.text(&format!("/{field}")).ok_or_else(|| format!("an object has no {field}"))?;
        }
        if !self.kind().chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(format!("{} is not a kind", rules::text::quoted(self.kind())));
        }
        let name = self.name().or(self.text("/metadata/generateName"));
        let name = name.ok_or_else(|| format!("a {} has no metadata.name, or one that is not text", self.kind()))?;
        for step in self.api_version().splitn(2, '/').chain(self.namespace()).chain([name]) {
            crate::cluster::name(step)?;
        }
        let metadata = &self.0["metadata"];
        if !(metadata["namespace"].is_null() || metadata["namespace"].is_string()) {
            return Err(format!("{}: metadata.namespace is not text; put it in quotes", self.label()));
        }
        for map in ["annotations", "labels"].into_iter().filter(|map| !metadata[map].is_null()) {
            let entries =
                metadata[map].as_object().ok_or_else(|| format!("{}: metadata.{map} is not a map", self.label()))?;
            if let Some((key, value)) = entries.iter().find(|(_, value)| !value.is_string() && !value.is_null()) {
                return Err(format!(
                    "{}: metadata.{map}.{key} reads as {value}, which is not text; put it in quotes",
                    self.label()
                ));
            }
        }
        Ok(())
    }
}

impl Files {
    /// Every object in the files, or the first fault in any of them.
    pub fn read(&self) -> Result<Vec<Manifest>, Error> {
        let mut manifests = Vec::new();
        for path in &self.paths {
            manifests.extend(read(path, self.recursive)?);
        }
        if manifests.is_empty() {
            let place = self.paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");
            return Err(Error { place, cause: "there is no object here".into() });
        }
        Ok(manifests)
    }
}

pub fn read(path: &Path, recursive: bool) -> Result<Vec<Manifest>, Error> {
    let is_stdin = path == Path::new("-");
    let place = if is_stdin { "standard input".into() } else { path.display().to_string() };
    let fault = |cause: &dyn ToString| Error { place: place.clone(), cause: cause.to_string() };
    if !is_stdin && path.is_dir() {
        let entries =
            path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(|error| fault(&error))?;
        // Like kubectl, this follows no link to a folder, so it cannot go round in circles.
        let wanted = entries.iter().filter(|entry| match entry.path().is_dir() {
            true => recursive && entry.file_type().is_ok_and(|kind| kind.is_dir()),
            false => entry.path().extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json"),
        });
        let mut paths: Vec<PathBuf> = wanted.map(std::fs::DirEntry::path).collect();
        paths.sort();
        return Ok(paths.iter().map(|path| read(path, recursive)).collect::<Result<Vec<_>, _>>()?.concat());
    }
    let source: Box<dyn Read> =
        if is_stdin { Box::new(std::io::stdin()) } else { Box::new(File::open(path).map_err(|e| fault(&e))?) };
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| fault(&error))?;
    parse(&bytes).map_err(|cause| fault(&cause))
}

fn parse(bytes: &[u8]) -> Result<Vec<Manifest>, String> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20));
    }
    // A byte order mark picks UTF-16, which is what Windows PowerShell's `>` writes.
    let (text, encoding, damaged) = encoding_rs::UTF_8.decode(bytes);
    if damaged {
        let line = text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1;
        return Err(format!("line {line} is not {}; save the file as UTF-8", encoding.name()));
    }
    let json =
        text.trim_start().starts_with('{').then(|| serde_json::Deserializer::from_str(&text).into_iter().collect());
    let documents: Vec<Value> = match json {
        Some(Ok(documents)) => documents,
        // YAML's flow style also starts with a brace.
        Some(Err(json)) => {
            yaml::documents(&text).map_err(|yaml| format!("it is neither JSON ({json}) nor YAML ({yaml})"))?
        }
        None => yaml::documents(&text)?,
    };
    let mut manifests = Vec::new();
    documents.into_iter().try_for_each(|document| flatten(document, &mut manifests))?;
    Ok(manifests)
}

fn flatten(mut document: Value, manifests: &mut Vec<Manifest>) -> Result<(), String> {
    let item_kind = document["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
    match (item_kind, document.get_mut("items").map(Value::take)) {
        _ if document.is_null() => Ok(()),
        _ if !document.is_object() => Err("a document is not a Kubernetes object".into()),
        (Some(_), Some(Value::Null)) => Ok(()),
        (Some(kind), Some(Value::Array(items))) => items.into_iter().try_for_each(|mut item| {
            // The API server leaves these out of the items of a typed list.
            if item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null() {
                (item["kind"], item["apiVersion"]) = (kind.as_str().into(), document["apiVersion"].clone());
            }
            flatten(item, manifests)
        }),
        (_, items) => {
            items.into_iter().for_each(|items| document["items"] = items);
            let manifest = Manifest(document);
            manifest.check().map(|()| manifests.push(manifest))
        }
    }
}

#[cfg(test)]
mod tests;
