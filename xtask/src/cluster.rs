//! Where a cluster comes from. None of the ways reads or changes the user's own kubeconfig.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::build::{self, Build, Profile};
use crate::{image, tools};

const KIND_NODES: &str = "kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes: [{role: control-plane}, {role: worker}, {role: worker}]
containerdConfigPatches:
  - |-
    [plugins.'io.containerd.grpc.v1.cri'.registry]
    config_path = '/etc/containerd/certs.d'
";

const SECOND: &str = "yanetes-second";
const SECOND_KUBECONFIG: &str = "YANETES_E2E_SECOND_KUBECONFIG";

enum Source {
    /// Somebody else's, which is neither started nor stopped here.
    Given(PathBuf),
    Kind,
    Lab,
}

pub(crate) struct Cluster<'a> {
    sh: &'a Shell,
    name: &'static str,
    source: Source,
    /// In the lab.
    nodes: u8,
}

impl<'a> Cluster<'a> {
    pub(crate) fn choose(sh: &'a Shell, name: &'static str) -> Result<Self> {
        let source = if let Some(kubeconfig) = std::env::var_os("YANETES_E2E_KUBECONFIG") {
            Source::Given(std::path::absolute(kubeconfig)?)
        } else if cmd!(sh, "docker info").quiet().ignore_stdout().ignore_stderr().run().is_ok() {
            Source::Kind
        } else {
            let check = sh.cmd(sh.current_dir().join("e2e/lab")).arg("check").ignore_status().output()?;
            ensure!(
                check.status.success(),
                "there is no cluster to be had: YANETES_E2E_KUBECONFIG is not set, Docker does not run, and as for the {}",
                String::from_utf8_lossy(&check.stderr).trim()
            );
            Source::Lab
        };
        Ok(Self { sh, name, source, nodes: 2 })
    }

    pub(crate) fn with_nodes(self, nodes: u8) -> Self {
        Self { nodes, ..self }
    }

    fn lab(&self) -> Cmd<'_> {
        self.sh.cmd(self.sh.current_dir().join("e2e/lab")).env("LAB_NAME", self.name).quiet()
    }

    fn kind(&self, arguments: &[&str]) -> Result<Cmd<'_>> {
        tools::KIND.require(self.sh)?;
        Ok(self.sh.cmd("kind").args(arguments).env("KUBECONFIG", self.kubeconfig()).env("KIND_CLUSTER_NAME", self.name))
    }

    fn kubeconfig(&self) -> PathBuf {
        match &self.source {
            Source::Given(kubeconfig) => kubeconfig.clone(),
            _ => self.sh.current_dir().join(format!("target/{}.kubeconfig", self.name)),
        }
    }

    fn is_up(&self) -> Result<bool> {
        Ok(match self.source {
            Source::Given(_) => true,
            Source::Kind => self.kind(&["get", "clusters"])?.read()?.lines().any(|name| name == self.name),
            Source::Lab => self.lab().arg("is-up").run().is_ok(),
        })
    }

    pub(crate) fn is_lab(&self) -> bool {
        matches!(self.source, Source::Lab)
    }

    /// The `LAB_STORE` that the lab was started with, if it is up.
    pub(crate) fn lab_store(&self) -> Result<Option<String>> {
        Ok(self.is_up()?.then(|| self.lab().arg("store").read()).transpose()?)
    }

    /// Starts the cluster unless it is up, and puts this build's images on its nodes.
    pub(crate) fn prepare(&self, build: &Build) -> Result<()> {
        if !self.is_up()? {
            eprintln!("Starting the cluster {}", self.name);
            match self.source {
                Source::Kind => {
                    let image = std::env::var("YANETES_KIND_IMAGE").ok().map(|image| format!("--image={image}"));
                    self.kind(&["create", "cluster", "--config=-", "--wait=5m"])?
                        .args(image)
                        .stdin(KIND_NODES)
                        .run()?;
                }
                _ => self.lab().args(["up", &self.nodes.to_string()]).run()?,
            }
        }
        for image in [image::ACTOR, image::PRODUCT] {
            let written = image.write(self.sh, build)?;
            self.load(&written.archive)?;
            // The product comes last. Its tag stays the same, so this is what rolls a running operator over.
            self.sh.set_var("YANETES_E2E_IMAGE_ID", written.id);
        }
        Ok(())
    }

    pub(crate) fn load(&self, archive: &Path) -> Result<()> {
        match self.source {
            Source::Given(_) => eprintln!("The cluster must already have the image in {}", archive.display()),
            Source::Kind => self.kind(&["load", "image-archive"])?.arg(archive).run()?,
            Source::Lab => self.lab().arg("load").arg(archive).run()?,
        }
        Ok(())
    }

    /// Adds what only the scenarios need: metrics servers, Gitea, Tank, an image in a registry, and a second API server.
    pub(crate) fn prepare_scenarios(&self, build: &Build) -> Result<()> {
        // Nothing can be installed from inside the lab.
        cmd!(self.sh, "meter/servers all").quiet().ignore_stdout().run()?;
        cmd!(self.sh, "xtask/conda install gitea").quiet().ignore_stdout().run()?;
        match self.source {
            Source::Given(_) => {}
            Source::Kind => {
                let second = Self { name: SECOND, source: Source::Kind, ..*self };
                if !second.is_up()? {
                    second.kind(&["create", "cluster"])?.run()?;
                }
                self.sh.set_var(SECOND_KUBECONFIG, second.kubeconfig());
            }
            Source::Lab => self.sh.set_var(SECOND_KUBECONFIG, self.lab().arg("second").read()?),
        }
        let tank = self.sh.current_dir().join("target/image/tank.tar");
        cmd!(self.sh, "tank/build image {tank}").quiet().run()?;
        self.load(&tank)?;
        let stock = image::STOCK.write(self.sh, build)?.archive;
        // A cluster that has stayed up has pulled the last run's.
        let tag =
            if matches!(self.source, Source::Given(_)) { "dev".into() } else { format!("run-{}", std::process::id()) };
        self.sh.set_var("YANETES_E2E_STOCK_TAG", &tag);
        match self.source {
            Source::Given(_) => eprintln!("The cluster's registries must have the image in {}", stock.display()),
            Source::Kind => cmd!(self.sh, "e2e/kind-registries up").arg(self.name).arg(&stock).arg(tag).run()?,
            Source::Lab => {
                self.lab().arg("push").arg(&stock).args(["yanetes.local/stock:dev", &format!("stock:{tag}")]).run()?
            }
        }
        Ok(())
    }

    /// Finds an etcd and an API server for scenarios to start for themselves.
    pub(crate) fn prepare_storage(&self) -> Result<()> {
        self.sh.set_var("YANETES_E2E_ETCD", cmd!(self.sh, "yapi/servers etcd").read()?);
        if self.is_lab() { Ok(()) } else { tools::API_SERVER.require(self.sh) }
    }

    /// Adds the hosted control plane's images. Other clusters pull upstream's.
    pub(crate) fn prepare_backend(&self, build: &Build) -> Result<()> {
        if self.is_lab() {
            self.lab().arg("control-plane-images").run()?;
        }
        self.load(&image::YAPI.write(self.sh, build)?.archive)
    }

    /// Empties the lab's volumes whose claims have gone, so that a cluster which stays up does not run out.
    pub(crate) fn recycle_volumes(&self) -> Result<()> {
        if self.is_lab() { Ok(self.lab().arg("recycle-volumes").run()?) } else { Ok(()) }
    }

    pub(crate) fn down(&self) -> Result<()> {
        match self.source {
            Source::Given(_) => {}
            Source::Kind => {
                cmd!(self.sh, "e2e/kind-registries down").arg(self.name).run()?;
                self.kind(&["delete", "clusters", self.name, SECOND])?.run()?;
            }
            Source::Lab => self.lab().arg("down").run()?,
        }
        Ok(())
    }

    /// Does the work with no earlier cluster of this name, and leaves none.
    pub(crate) fn anew(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.down()?;
        let result = work();
        result.and(self.down())
    }

    /// Runs a command that reaches the cluster through `KUBECONFIG`, with the profile's programs on its PATH.
    pub(crate) fn run(&self, profile: Profile, command: &[impl AsRef<OsStr>]) -> Result<()> {
        ensure!(self.is_up()?, "the cluster {} is not up. Run `cargo xtask demo` or `cargo xtask e2e`", self.name);
        tools::add_to_path(self.sh, build::folder(profile)?)?;
        // The scenarios refuse to run without this variable, so they never take a kubeconfig by accident.
        let shell = ["sh", "-c", r#"YANETES_E2E_KUBECONFIG=$KUBECONFIG exec "$@""#, "sh"];
        let prepared = match self.source {
            Source::Lab => self.lab().arg("run").args(shell),
            _ => {
                tools::KUBECTL.require(self.sh)?;
                tools::HELM.require(self.sh)?;
                self.sh.cmd(shell[0]).args(&shell[1..]).env("KUBECONFIG", self.kubeconfig())
            }
        };
        // Unlike xshell's own runner, this passes the terminal on.
        let status = Command::from(prepared.args(command)).status()?;
        ensure!(status.success(), "the command failed ({status})");
        Ok(())
    }
}
