//! Runs programs as a user would type them.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

/// A program that has finished.
#[must_use = "say whether it should have worked"]
#[derive(Debug)]
pub struct Run {
    pub line: String,
    pub success: bool,
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

pub fn kubeconfig() -> PathBuf {
    let missing = "there is no cluster: YANETES_E2E_KUBECONFIG is not set. `cargo xtask e2e` starts one and sets it";
    std::env::var_os("YANETES_E2E_KUBECONFIG").expect(missing).into()
}

/// The command for a line, with the cluster's kubeconfig. Our own programs are those beside the running one.
pub fn command(line: &str) -> Command {
    let words = shlex::split(line).expect("the line's quotes match");
    let own = std::env::current_exe().expect("the running program has a path");
    let beside = own.ancestors().skip(1).take(2).map(|folder| folder.join(&words[0])).find(|path| path.is_file());
    let mut command = Command::new(beside.unwrap_or_else(|| words[0].clone().into()));
    command.args(&words[1..]).current_dir(repository());
    // Every lab has the same address, which is what these programs tell clusters apart by.
    let cache = repository().join("target/cache").join(std::env::var("LAB_NAME").unwrap_or_default());
    command.env("KUBECONFIG", kubeconfig()).env("KUBECACHEDIR", cache.join("kubectl")).env("XDG_CACHE_HOME", cache);
    command
}

pub fn run(line: &str) -> Run {
    run_with(line, "")
}

pub fn run_with(line: &str, input: impl ToString) -> Run {
    finish(line, command(line), &input.to_string())
}

/// What to do when the scenario ends, however it does.
pub enum AtEnd {
    Kill(Child),
    Run(String),
}

impl Drop for AtEnd {
    fn drop(&mut self) {
        match self {
            Self::Kill(child) => drop((child.kill(), child.wait())),
            Self::Run(line) => drop(run(line)),
        }
    }
}

/// Starts a server.
pub fn start(line: &str) -> AtEnd {
    AtEnd::Kill(command(line).spawn().expect("the program starts"))
}

/// Repeats a read and the write that rests on it, for as long as somebody else writes in between.
#[track_caller]
pub fn unopposed(mut act: impl FnMut() -> Run) -> Run {
    crate::eventually("nobody else writes meanwhile", || {
        let done = act();
        let is_conflict = !done.success && done.stderr.contains("the object has been modified");
        if is_conflict { Err(done.stderr) } else { Ok(done) }
    })
}

pub fn finish(line: &str, mut command: Command, input: &str) -> Run {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap_or_else(|error| panic!("cannot start `{line}`: {error}"));
    let mut stdin = child.stdin.take().expect("it is piped");
    let output = std::thread::scope(|scope| {
        // A program may stop reading, and its exit status says whether that is a fault.
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().expect("the program can be waited for")
    });
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_owned();
    Run {
        line: line.into(),
        success: output.status.success(),
        status: output.status.code(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

impl Run {
    /// Its output, given that it worked.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.success, "`{}` failed:\n{}\n{}", self.line, self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        let text = self.ok();
        serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error}: {text}"))
    }

    /// Asserts that it failed, without a panic, and said each of these things.
    #[track_caller]
    pub fn fails(self, saying: &[&str]) -> Self {
        assert!(
            !self.success && !self.stderr.contains("panicked"),
            "`{}` should have failed cleanly: {self:#?}",
            self.line
        );
        self.said(saying)
    }

    /// Asserts that it worked, and said each of these things on either stream.
    #[track_caller]
    pub fn says(self, things: &[&str]) {
        self.said(things).ok();
    }

    #[track_caller]
    pub fn refused(self, saying: &[&str]) {
        drop(self.fails(saying));
    }

    #[track_caller]
    fn said(self, things: &[&str]) -> Self {
        for thing in things {
            assert!(self.stdout.contains(thing) || self.stderr.contains(thing), "expected {thing:?} in {self:#?}");
        }
        self
    }

    /// For `eventually`.
    pub fn result(self) -> Result<String, String> {
        if self.success { Ok(self.stdout) } else { Err(format!("`{}`: {} {}", self.line, self.stdout, self.stderr)) }
    }
}
