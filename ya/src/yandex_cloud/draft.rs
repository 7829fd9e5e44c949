//! A copy of the kubeconfig for `yc` to write in.
//!
//! `yc` makes each context that it writes the current one. Were it given the real file, the user's kubectl would lead
//! to another cluster meanwhile, and for good after an interruption.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use kube::config::Kubeconfig;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::{Error, Result};

const CURRENT: &str = "current-context:";

pub(super) struct Draft {
    /// All the user's files, merged.
    pub(super) before: Kubeconfig,
    target: PathBuf,
    original: String,
    copy: NamedTempFile,
}

fn unusable(file: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Kubeconfig(format!("{}: {cause}", file.display()))
}

fn text_of(file: &Path) -> io::Result<String> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        text => text,
    }
}

fn parse(file: &Path, text: &str) -> Result<Kubeconfig> {
    match text.trim() {
        "" => Ok(Kubeconfig::default()),
        _ => Kubeconfig::from_yaml(text).map_err(|error| unusable(file, error)),
    }
}

impl Draft {
    /// Copies the first file that exists, whose entries win over the others'.
    pub(super) fn of(files: &[PathBuf]) -> Result<Self> {
        let mut before = Kubeconfig::default();
        for file in files {
            let text = text_of(file).map_err(|error| unusable(file, error))?;
            before = before.merge(parse(file, &text)?).map_err(|error| unusable(file, error))?;
        }
        let none = || Error::Kubeconfig("there is none. Name one with --kubeconfig or $KUBECONFIG".into());
        let file = files.iter().find(|file| file.exists()).or(files.first()).ok_or_else(none)?;
        let copy = || {
            // A link stays a link.
            let target = fs::canonicalize(file).or_else(|_| std::path::absolute(file))?;
            let folder = target.parent().unwrap_or(&target);
            fs::create_dir_all(folder)?;
            let (original, copy) = (text_of(&target)?, NamedTempFile::new_in(folder)?);
            fs::write(copy.path(), &original)?;
            Ok(Self { before, target, original, copy })
        };
        copy().map_err(|error: io::Error| unusable(file, error))
    }

    pub(super) fn path(&self) -> &Path {
        self.copy.path()
    }

    /// Puts the copy in the file's place, with the current context that the file had.
    pub(super) fn save(self) -> Result<()> {
        let Self { target, original, copy, .. } = self;
        let failed = |error: io::Error| unusable(&target, error);
        let written = text_of(copy.path()).map_err(failed)?;
        if written == original {
            return Ok(());
        }
        let current = parse(&target, &original)?.current_context.unwrap_or_default();
        // By lines, since a typed kubeconfig would drop the fields that it does not know.
        let others: String =
            written.lines().filter(|line| !line.starts_with(CURRENT)).flat_map(|l| [l, "\n"]).collect();
        let text = format!("{others}{CURRENT} {}\n", json!(current));
        if !parse(&target, &text).is_ok_and(|new| new.current_context.unwrap_or_default() == current) {
            return Err(unusable(&target, "yc wrote a layout in which the current context cannot be kept"));
        }
        if text_of(&target).map_err(failed)? != original {
            return Err(unusable(&target, "something else changed it meanwhile. Try again"));
        }
        fs::write(copy.path(), text).map_err(failed)?;
        if let Ok(old) = fs::metadata(&target) {
            fs::set_permissions(copy.path(), old.permissions()).map_err(failed)?;
        }
        copy.persist(&target).map(drop).map_err(|error| failed(error.error))
    }
}
