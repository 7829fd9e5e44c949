//! What the lab's API server keeps its objects in.

use std::time::UNIX_EPOCH;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use xshell::Shell;

use crate::build::Build;
use crate::cluster::Cluster;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Store {
    Etcd,
    Yapi,
}

impl Store {
    /// Has the cluster start on this store, and removes one that is up on another.
    pub(crate) fn choose(self, sh: &Shell, cluster: &Cluster<'_>, build: &Build) -> Result<()> {
        if !cluster.is_lab() {
            ensure!(
                self == Self::Etcd,
                "only the lab can run on yapi, and this cluster is kind's or YANETES_E2E_KUBECONFIG's. \
                 See \"Clusters\" in CONTRIBUTING.md"
            );
            return Ok(());
        }
        let (name, wanted) = match (self, std::env::var("LAB_STORE").unwrap_or_default()) {
            (Self::Yapi, _) => {
                let program = build.program("yapi")?;
                // With the time in it, a new build is another store.
                let built = program.metadata()?.modified()?.duration_since(UNIX_EPOCH)?.as_secs();
                let flags = r#"--listen 127.0.0.1:2379 --admin-listen 127.0.0.1:2381 --data-dir "$LAB_STATE/yapi""#;
                sh.set_var("LAB_YAPI", program);
                ("yapi", format!(r#"exec "$LAB_YAPI" serve {flags} # {built}"#))
            }
            (Self::Etcd, own) => (if own.is_empty() { "etcd" } else { "" }, own),
        };
        // Both are always set, since the shell may have served another store. A scenario checks the name.
        sh.set_var("YANETES_E2E_STORE", name);
        sh.set_var("LAB_STORE", &wanted);
        if cluster.lab_store()?.is_some_and(|running| running != wanted) {
            eprintln!("Removing the cluster, which is up on another store or another build of it");
            cluster.down()?;
        }
        Ok(())
    }
}
