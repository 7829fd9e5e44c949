//! `yapi restore`.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;

use yapi_engine::Engine;

use super::format::Decoder;
use super::load::{Bump, Loader};
use super::{Error, Result, STREAM, Summary};

#[derive(Debug, clap::Args)]
pub struct Restore {
    /// A file from `yapi backup`, or `-` for standard input
    file: PathBuf,
    #[command(flatten)]
    bump: Bump,
}

impl Restore {
    pub fn run(&self, engine: &dyn Engine) -> Result<Summary> {
        if self.file.as_os_str() == STREAM {
            if io::stdin().is_terminal() {
                return Err(Error::Terminal);
            }
            return self.copy("standard input".into(), io::stdin().lock(), engine);
        }
        let name = self.file.display().to_string();
        let file = File::open(&self.file).map_err(|error| Error::Read(name.clone(), error))?;
        self.copy(name, file, engine)
    }

    fn copy(&self, name: String, input: impl Read, engine: &dyn Engine) -> Result<Summary> {
        let (mut decoder, header) = Decoder::start(name, input)?;
        let mut loader = Loader::start(engine, "Restored", header.objects)?;
        for _ in 0..header.objects {
            loader.object(decoder.object()?)?;
        }
        for _ in 0..header.leases {
            loader.lease(decoder.lease()?)?;
        }
        decoder.finish()?;
        loader.finish(self.bump.raise(header.revision)?)
    }
}
