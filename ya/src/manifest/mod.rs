//! Reads manifests as kubectl reads them.

mod object;
pub(crate) mod yaml;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;

pub use self::object::{MAX_FILE_BYTES, Manifest, parse};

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

impl Files {
    /// The same flags, for another path.
    pub(crate) fn only(&self, path: PathBuf) -> Self {
        Self { paths: vec![path], recursive: self.recursive }
    }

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
    if !is_stdin(path) && path.is_dir() {
        let entries =
            path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(|error| fault(path, error))?;
        // Like kubectl, this follows no link to a folder, so it cannot go round in circles.
        let wanted = entries.iter().filter(|entry| match entry.path().is_dir() {
            true => recursive && entry.file_type().is_ok_and(|kind| kind.is_dir()),
            false => entry.path().extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json"),
        });
        let mut paths: Vec<PathBuf> = wanted.map(std::fs::DirEntry::path).collect();
        paths.sort();
        return Ok(paths.iter().map(|path| read(path, recursive)).collect::<Result<Vec<_>, _>>()?.concat());
    }
    parse(&bytes(path)?).map_err(|cause| fault(path, cause))
}

/// Of a file that is no manifest.
pub fn text(path: &Path) -> Result<String, Error> {
    object::decode(&bytes(path)?).map(Into::into).map_err(|cause| fault(path, cause))
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn fault(path: &Path, cause: impl ToString) -> Error {
    let place = if is_stdin(path) { "standard input".into() } else { path.display().to_string() };
    Error { place, cause: cause.to_string() }
}

fn bytes(path: &Path) -> Result<Vec<u8>, Error> {
    let source: Box<dyn Read> = if is_stdin(path) {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path).map_err(|e| fault(path, e))?)
    };
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| fault(path, error))?;
    Ok(bytes)
}

#[cfg(test)]
mod tests;
