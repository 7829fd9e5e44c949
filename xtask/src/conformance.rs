//! `cargo xtask conformance`: the tests of upstream's etcd3 store, on etcd as the control and on yapi; then Porcupine.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::build::Build;
use crate::check::beside;
use crate::tools;

const UPSTREAM: &str = "k8s.io/apiserver";
const SUITE: &str = "pkg/storage/etcd3";
const WORK: &str = "target/conformance";

/// After [`compile`].
pub(crate) fn run(sh: &Shell, build: &Build, ydb: Option<&str>, flags: &[String]) -> Result<()> {
    let (sh, work) = (&tools::go(sh)?, sh.current_dir().join(WORK));
    sh.set_var("YAPI", build.program("yapi")?);
    sh.set_var("YAPI_FLAGS", flags.join("\n"));
    sh.set_var("YDB_CONNECTION_STRING", ydb.unwrap_or_default());

    let control = |sh: &Shell| play(sh, &work, "etcd");
    beside(sh, control, || play(sh, &work, "yapi"))?;
    let [etcd, yapi] = ["etcd", "yapi"].map(|store| sh.read_file(work.join(format!("{store}.log"))));
    println!(
        "{}",
        judge(&etcd?, &yapi?).map_err(|error| error.context(format!("see the logs in {}", work.display())))?
    );
    Ok(cmd!(sh, "go test -count=1 -v ./history").run()?)
}

/// Builds upstream's tests twice from a copy of their module: as they are, and with our package for starting the store.
pub(crate) fn compile(sh: &Shell) -> Result<()> {
    let (sh, work) = (&tools::go(sh)?, &sh.current_dir().join(WORK));
    cmd!(sh, "go mod download {UPSTREAM}").quiet().run()?;
    let (original, copy) =
        (cmd!(sh, "go list -m").args(["-f", "{{.Dir}}", UPSTREAM]).quiet().read()?, work.join("apiserver"));
    sh.remove_path(work)?;
    sh.create_dir(work)?;
    cmd!(sh, "cp -r {original} {copy}").quiet().run()?;
    cmd!(sh, "chmod -R u+w {copy}").quiet().run()?;
    cmd!(sh, "cp go.mod go.sum {work}").quiet().run()?;
    cmd!(sh, "go mod edit -replace {UPSTREAM}={copy} {work}/go.mod").quiet().run()?;
    cmd!(sh, "go test -c -vet=off -modfile {work}/go.mod -o {work}/etcd {UPSTREAM}/{SUITE}").run()?;
    sh.copy_file("testserver/testserver.go", copy.join(SUITE).join("testserver/test_server.go"))?;
    Ok(cmd!(sh, "go test -c -vet=off -modfile {work}/go.mod -o {work}/yapi {UPSTREAM}/{SUITE}").run()?)
}

fn play(sh: &Shell, work: &Path, store: &str) -> Result<()> {
    let output = cmd!(sh, "{work}/{store} -test.v -test.timeout=60m").ignore_status().output()?;
    Ok(sh.write_file(work.join(format!("{store}.log")), [output.stdout, output.stderr].concat())?)
}

fn with_verdict<'a>(log: &'a str, verdict: &str) -> BTreeSet<&'a str> {
    let named = |line: &'a str| line.trim_start().strip_prefix("--- ")?.strip_prefix(verdict)?.split(' ').nth(1);
    log.lines().filter_map(named).collect()
}

/// Every test that passes on etcd must pass on yapi.
fn judge(etcd: &str, yapi: &str) -> Result<String> {
    ensure!(etcd.lines().any(|line| line == "PASS"), "the control fails: {:?}", with_verdict(etcd, "FAIL"));
    let (control, ours) = (with_verdict(etcd, "PASS"), with_verdict(yapi, "PASS"));
    let missing: Vec<_> = control.difference(&ours).copied().collect();
    ensure!(!control.is_empty() && missing.is_empty(), "these pass on etcd and not on yapi:\n{}", missing.join("\n"));
    let skipped = with_verdict(etcd, "SKIP");
    Ok(format!("{} tests and subtests pass on both. Skipped on etcd: {skipped:?}", control.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yapi_is_held_to_what_passes_on_etcd() {
        let etcd = "--- SKIP: TestC (0.1s)\n    --- PASS: TestA/b (0.1s)\nPASS\n";
        assert!(judge(etcd, etcd).unwrap().starts_with("1 tests"));
        for yapi in ["    --- FAIL: TestA/b (0.1s)\nFAIL\n", "    --- SKIP: TestA/b (0.1s)\nPASS\n", "panic"] {
            assert!(judge(etcd, yapi).unwrap_err().to_string().ends_with("\nTestA/b"));
        }
        assert!(judge("--- PASS: TestA (0.1s)\nFAIL\n", "--- PASS: TestA (0.1s)\n").is_err());
    }
}
