//! Reads, writes and sums a volume's files, by commands in a carrier. Everything is streamed.

use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{AttachParams, AttachedProcess};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::{Error, Result, error};

/// Where a carrier has its claims, each under its name.
pub(super) const MOUNTS: &str = "/volumes";
const BUFFER: usize = 256 << 10;

// A volume's root and its `lost+found` are the file system's own, and a socket is its process's.
const DESCRIBE: &str = "find . -mindepth 1 ! -type s ! -path ./lost+found -exec stat -c '%f %u %g %t %T %N' {} +
    find . -type f -exec sha256sum {} +
    echo end";
const ANY: &str = "find . -mindepth 1 ! -path ./lost+found -print -quit";
const UNREADABLE: &str = r#"find . ! -type l -exec sh -c 'for f; do [ -r "$f" ] || [ ! -e "$f" ] || echo "$f"; done' sh {} + 2>/dev/null || true"#;
const EMPTY: &str = r"find . -mindepth 1 ! -path ./lost+found -type d ! -perm -700 -exec chmod u+rwx {} \;
    find . -mindepth 1 -maxdepth 1 ! -path ./lost+found -exec rm -rf {} +";
/// BusyBox's tar cuts an ID of over 24 bits short, and OpenShift's are.
const LARGE_ID: &str = r"find . -exec stat -c '%u %g' {} + | grep '[0-9]\{8\}' || true";
const SYNC: &str = "sync -f . 2>/dev/null || sync";

/// A claim, as a running carrier has it.
pub(super) struct Volume {
    pub(super) pods: Api<Pod>,
    pub(super) pod: String,
    pub(super) container: &'static str,
    pub(super) claim: String,
    pub(super) is_root: bool,
}

impl Volume {
    fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::Input(format!("the files of persistentvolumeclaim/{} in pod/{}: {cause}", self.claim, self.pod))
    }

    /// Starts a script that either reads its input or writes its output.
    async fn start(&self, script: &str, reads: bool) -> Result<AttachedProcess> {
        let streams = AttachParams::default().container(self.container).stdin(reads).stdout(!reads);
        let streams = streams.max_stdin_buf_size(BUFFER).max_stdout_buf_size(BUFFER);
        let command = ["sh", "-ec", &format!("cd \"$1\"\n{script}"), "sh", &format!("{MOUNTS}/{}", self.claim)];
        self.pods.exec(&self.pod, command, &streams).await.map_err(|error| self.fault(error::describe(&error)))
    }

    async fn output(&self, script: &str) -> Result<(impl AsyncBufRead + Unpin + use<>, AttachedProcess)> {
        let mut process = self.start(script, false).await?;
        let output = process.stdout().ok_or_else(|| self.fault("there is no output"))?;
        Ok((BufReader::with_capacity(BUFFER, output), process))
    }

    /// A stream that just ends may have been cut, so only a reported success counts.
    async fn finish(&self, mut process: AttachedProcess) -> Result<()> {
        let (Some(mut errors), Some(status)) = (process.stderr(), process.take_status()) else {
            return Err(self.fault("there is no status"));
        };
        let complaint = beginning(&mut errors).await.map_err(|error| self.fault(error))?;
        match status.await {
            Some(status) if status.status.as_deref() == Some("Success") => Ok(()),
            Some(status) if complaint.is_empty() => Err(self.fault(status.message.unwrap_or_default())),
            Some(_) => Err(self.fault(complaint)),
            None => Err(self.fault("the connection ended before the command did")),
        }
    }

    /// Runs a script, and returns the first file that it names, if any.
    async fn first(&self, script: &str) -> Result<Option<String>> {
        let (mut output, process) = self.output(script).await?;
        let names = async { beginning(&mut output).await.map_err(|error| self.fault(error)) };
        let (name, ()) = tokio::try_join!(names, self.finish(process))?;
        Ok(Some(name).filter(|name| !name.is_empty()))
    }

    pub(super) async fn any_file(&self) -> Result<Option<String>> {
        self.first(ANY).await
    }

    pub(super) async fn unreadable_file(&self) -> Result<Option<String>> {
        self.first(UNREADABLE).await
    }

    /// A file whose owner this user, with these two groups, could not give to a copy.
    pub(super) async fn foreign_file(&self, [user, group, other]: [u64; 3]) -> Result<Option<String>> {
        let foreign = format!(r"\( ! -user {user} -o ! -group {group} ! -group {other} \)");
        self.first(&format!("find . -mindepth 1 ! -path ./lost+found {foreign} -print -quit 2>/dev/null || true")).await
    }

    /// Of every name, type, mode, owner, link and content.
    pub(super) async fn checksum(&self) -> Result<String> {
        let (output, process) = self.output(DESCRIBE).await?;
        let sum = async { sum(output).await.map_err(|error| self.fault(error)) };
        let (sum, ()) = tokio::try_join!(sum, self.finish(process))?;
        sum.ok_or_else(|| self.fault("their list was cut short"))
    }

    /// Replaces the files with the source's, and returns how many bytes that took. BusyBox's tar leaves a symbolic link
    /// to whoever unpacks it. Unless it is root, it also sets no special modes, and cannot fill a read-only directory.
    pub(super) async fn fill(&self, source: &Self) -> Result<u64> {
        self.first(EMPTY).await?;
        if !self.is_root {
            self.pipe(source, "find . -type d -print0", "xargs -0 mkdir -p").await?;
        }
        let (pack, unpack) = ("tar -c --numeric-owner -f - .", "umask 0; tar -x -p --numeric-owner -f -");
        let bytes = self.pipe(source, pack, unpack).await?;
        let has_large_ids = self.is_root && source.first(LARGE_ID).await?.is_some();
        self.carry_over(source, if has_large_ids { "! -type s" } else { "-type l" }, "%u:%g", "chown -h").await?;
        if has_large_ids {
            self.pipe(source, "stat -c %u:%g .", r#"chown "$(cat)" ."#).await?;
        }
        // A new owner takes the special modes away, too.
        if !self.is_root || has_large_ids {
            self.carry_over(source, r"\( -type d -o -perm -2000 -o -perm -4000 \)", "%a", "chmod").await?;
        }
        self.first(SYNC).await?;
        Ok(bytes)
    }

    /// Has a command give the files that a test finds what `stat` says of their sources.
    async fn carry_over(&self, source: &Self, test: &str, format: &str, command: &str) -> Result<u64> {
        let pairs = format!(r#"for fact in $(stat -c {format} "$@"); do printf "%s\0%s\0" "$fact" "$1"; shift; done"#);
        let list = format!("find . -depth -mindepth 1 ! -path ./lost+found {test} -exec sh -ec '{pairs}' sh {{}} +");
        self.pipe(source, &list, &format!("xargs -0 -r -n 2 {command}")).await
    }

    async fn pipe(&self, source: &Self, there: &str, here: &str) -> Result<u64> {
        let ((mut output, sender), mut receiver) = tokio::try_join!(source.output(there), self.start(here, true))?;
        let mut input = receiver.stdin().ok_or_else(|| self.fault("there is no input"))?;
        let pump = async {
            let bytes = tokio::io::copy_buf(&mut output, &mut input).await.map_err(|error| self.fault(error))?;
            // This closes the command's input alone, by the protocol that Kubernetes speaks from 1.30 on.
            input.shutdown().await.map_err(|error| self.fault(error))?;
            Ok(bytes)
        };
        Ok(tokio::try_join!(pump, source.finish(sender), self.finish(receiver))?.0)
    }
}

/// The start of a stream's first line. The rest is read too, or its writer would wait.
async fn beginning(stream: &mut (impl AsyncReadExt + Unpin)) -> std::io::Result<String> {
    let mut start = Vec::new();
    (&mut *stream).take(300).read_to_end(&mut start).await?;
    tokio::io::copy(stream, &mut tokio::io::sink()).await?;
    Ok(String::from_utf8_lossy(&start).lines().next().unwrap_or_default().into())
}

/// Adds up the SHA-256 of each line, as file systems list files in different orders, and sorting millions of them
/// would take memory. There is no sum unless the last line is `end`.
async fn sum(mut lines: impl AsyncBufRead + Unpin) -> std::io::Result<Option<String>> {
    let (mut total, mut line, mut is_whole) = ([0u8; 32], Vec::new(), false);
    while lines.read_until(b'\n', &mut line).await? > 0 {
        let mut carry = 0;
        for (byte, more) in total.iter_mut().zip(Sha256::digest(&line)) {
            [*byte, carry] = (u16::from(*byte) + u16::from(more) + u16::from(carry)).to_le_bytes();
        }
        is_whole = line == b"end\n";
        line.clear();
    }
    Ok(is_whole.then(|| total.iter().map(|byte| format!("{byte:02x}")).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_sum_ignores_order_and_nothing_else() {
        let of = async |text: &str| sum(text.as_bytes()).await.unwrap();
        let whole = of("a\nb\nend\n").await;
        assert!(whole.is_some());
        assert_eq!(of("b\na\nend\n").await, whole);
        for other in ["a\nend\n", "a\nc\nend\n", "a\nb\nb\nb\nend\n", "ab\nend\n"] {
            assert_ne!(of(other).await, whole, "{other}");
        }
        assert_eq!(of("a\nb\n").await, None);
    }
}
