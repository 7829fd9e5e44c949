//! Format and lints. Warnings are errors.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::build::cargo;
use crate::tools;

const SCRIPTS: &[&str] = &[
    "e2e/screenshot",
    "meter/servers",
    "yapi/servers",
    "ya/tests/stand-ins/yc",
    "yapi/tests/fixtures/write",
    "model/build",
    ".ci/run",
    "e2e/demo",
    "e2e/go/peers",
    "e2e/kind-registries",
    "e2e/lab",
    "fuzz/run",
    "helm/tests/alerts",
    "tank/build",
    "xtask/conda",
    "xtask/protoc",
    "xtask/venv.sh",
];

/// Values that reach the parts of the templates that the defaults leave out.
const OTHER_VALUES: &str = "certificate.certManager.enabled=true,webhook.hostNetwork=true,log.json=true,taxi.maxBase=8,\
                            webhook.clientCA=-----BEGIN CERTIFICATE-----,priorityClassName=own,startupCheck=false,gkeAutopilot=true,\
                            meter.enabled=true,meter.secrets={key},meter.kubelets.ca=-----BEGIN CERTIFICATE-----,\
                            backend.enabled=true,backend.externalUrl=https://a.test,backend.extraNames={b.test},\
                            backend.ydb.connectionString=grpcs://ydb.test:2135/local,backend.ydb.secret=ydb,\
                            prometheus.rules=true,prometheus.serviceMonitor=true,\
                            scheduler.enabled=true,rank.model=x,plus.maxBonus=2,hiring.tank.image=tank:1,image.pullSecrets[0].name=key";

pub(crate) fn all(sh: &Shell) -> Result<()> {
    quick(sh)?;
    go(sh)?;
    clippy(sh, &[])
}

/// Those that compile nothing.
pub(crate) fn quick(sh: &Shell) -> Result<()> {
    cargo(sh).args(["fmt", "--all", "--check"]).run()?;
    // It is in a workspace of its own, since only the fuzzer links it.
    cmd!(sh, "rustfmt --check --edition 2024 fuzz/src/main.rs").run()?;
    tools::HELM.require(sh)?;
    cmd!(sh, "helm lint --strict --quiet helm/yanetes").run()?;
    cmd!(sh, "helm lint --strict --quiet helm/yanetes --set {OTHER_VALUES}").run()?;
    cmd!(sh, "helm/tests/alerts").run()?;
    tools::SHELLCHECK.require(sh)?;
    cmd!(sh, "shellcheck").args(SCRIPTS).run()?;
    tools::BIOME.require(sh)?;
    cmd!(sh, "biome lint --error-on-warnings lib/dashboard/page").run()?;
    cmd!(sh, "tank/build lint").run()?;
    cmd!(sh, "model/build lint").run()?;
    Ok(cmd!(sh, "meter/servers lint").run()?)
}

pub(crate) fn go(sh: &Shell) -> Result<()> {
    let go = tools::go(sh)?;
    let unformatted = cmd!(go, "gofmt -l .").read()?;
    ensure!(unformatted.is_empty(), "run gofmt on {unformatted}");
    Ok(cmd!(go, "go vet ./...").run()?)
}

pub(crate) fn clippy(sh: &Shell, flags: &[&str]) -> Result<()> {
    let clippy = cargo(sh).args(["clippy", "--locked", "--workspace", "--all-targets"]).args(flags);
    Ok(clippy.args(["--", "--deny", "warnings"]).run()?)
}
