//! `yapi salvage`.

use std::path::PathBuf;

use yapi_engine::Engine;

use super::load::{Bump, Loader};
use super::{Result, Summary};
use crate::embedded::Wreck;

#[derive(Debug, clap::Args)]
pub struct Salvage {
    /// The folder that yapi refuses as damaged. It is not changed
    #[arg(value_name = "DAMAGED_DIR")]
    folder: PathBuf,
    #[command(flatten)]
    bump: Bump,
}

impl Salvage {
    pub fn run(&self, engine: &dyn Engine) -> Result<Summary> {
        let wreck = Wreck::open(&self.folder)?;
        let mut loader = Loader::start(engine, "Salvaged", 0)?;
        for key in wreck.objects(|object| loader.object(object))? {
            eprintln!("Lost: {}", key.escape_ascii());
        }
        wreck.leases()?.into_iter().try_for_each(|lease| loader.lease(lease))?;
        if wreck.reached > wreck.revision {
            eprintln!("Lost: the changes of revisions {} to {}", wreck.revision + 1, wreck.reached);
        }
        loader.finish(self.bump.raise(wreck.reached)?)
    }
}
