//! `yapi backup`.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use yapi_engine::{Detail, Engine, Head, Limit, Span};

use super::format::{Encoder, Header};
use super::{Error, Result, STREAM, Summary, progress};

const PAGE: Limit = Limit { rows: 1000, bytes: 4 << 20 };

#[derive(Debug, clap::Args)]
pub struct Backup {
    /// The file to create, or `-` for standard output
    file: PathBuf,
}

impl Backup {
    pub fn run(&self, engine: &dyn Engine) -> Result<Summary> {
        if self.file.as_os_str() == STREAM {
            if io::stdout().is_terminal() {
                return Err(Error::Terminal);
            }
            return copy(engine, "standard output", io::stdout().lock());
        }
        let name = self.file.display().to_string();
        if self.file.symlink_metadata().is_ok() {
            return Err(Error::Exists(name));
        }
        let failed = |error| Error::Write(name.clone(), error);
        let folder = self.file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let folder_handle = File::open(folder).map_err(failed)?;
        // Only its owner can read a temporary file.
        let partial = tempfile::Builder::new().prefix(".yapi-partial-").tempfile_in(folder).map_err(failed)?;
        let summary = copy(engine, &name, partial.as_file())?;
        partial.as_file().sync_all().map_err(failed)?;
        partial.persist_noclobber(&self.file).map_err(|refusal| failed(refusal.error))?;
        folder_handle.sync_all().map_err(failed)?;
        Ok(summary)
    }
}

fn copy(engine: &dyn Engine, name: &str, output: impl Write) -> Result<Summary> {
    let failed = |error| Error::Write(name.into(), error);
    let mut view = engine.read()?;
    let (head, leases) = (view.head()?, view.leases(i64::MAX)?);
    if head.loading {
        return Err(Error::Unfinished);
    }
    // Opening a mistyped folder creates a database, and a backup of that would pass for a good one.
    if head == Head::NEW && leases.is_empty() {
        return Err(Error::Unused);
    }
    let header = Header { revision: head.revision, objects: view.count(&Span::ALL)?, leases: leases.len() as u64 };
    let mut encoder = Encoder::start(output, &header).map_err(failed)?;
    let mut summary = Summary { leases: leases.len(), revision: head.revision, ..Summary::new("Backed up") };
    let progress = progress(header.objects);
    let mut rest = Some(Span::ALL);
    while let Some(span) = rest {
        let page = view.scan(&span, Detail::Whole, PAGE)?;
        for object in &page.rows {
            encoder.object(object).map_err(failed)?;
            summary.count(object);
        }
        progress.set_position(summary.objects);
        rest = page.rows.last().filter(|_| page.more).map(|last| span.after(&last.key));
    }
    if summary.objects != header.objects {
        let text = format!("the database counted {} objects and gave {}", header.objects, summary.objects);
        return Err(yapi_engine::Error::Failed(text).into());
    }
    leases.iter().try_for_each(|lease| encoder.lease(lease)).and_then(|()| encoder.finish()).map_err(failed)?;
    Ok(summary)
}
