//! The user's own Helm.

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, Stdio};

use rustix::process::{Pid, kill_process};
use tokio::process::Command;

use crate::connection::Connection;
use crate::interruptions::Interruptions;
use crate::{Error, Result};

const PROGRAM: &str = "helm";

pub(crate) fn missing(error: std::io::Error) -> Error {
    Error::Input(format!("cannot run {PROGRAM}: {error}. Install Helm 3 or 4, and put it on the PATH."))
}

/// A command of Helm's that reaches the same cluster, as the same user, as we do.
pub(crate) fn command(name: &str, connection: &Connection) -> Command {
    let mut command = Command::new(PROGRAM);
    command.arg(name);
    connection.kubeconfig.iter().for_each(|file| _ = command.arg("--kubeconfig").arg(file));
    // Through the environment, so that a flag that the user gave Helm is not given twice.
    let groups = Some(connection.groups.join(",")).filter(|groups| !groups.is_empty());
    let settings = [
        ("HELM_NAMESPACE", &connection.namespace),
        ("HELM_KUBECONTEXT", &connection.context),
        ("HELM_KUBEASUSER", &connection.user),
        ("HELM_KUBEASGROUPS", &groups),
    ];
    command.envs(settings.into_iter().filter_map(|(variable, value)| Some((variable, value.as_ref()?))));
    command
}

/// What the command prints, or nothing if it fails.
pub(super) async fn ask(command: &mut Command) -> Result<Option<String>> {
    let output = command.stdin(Stdio::null()).output().await.map_err(missing)?;
    Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end().into()))
}

pub(super) async fn ask_plainly(arguments: &[&str]) -> Result<String> {
    Ok(ask(Command::new(PROGRAM).args(arguments)).await?.unwrap_or_default())
}

/// Runs the command to its end, whatever signals we get meanwhile: an interrupted Helm still has writes to make.
pub(super) async fn run(command: &mut Command) -> Result<ExitCode> {
    let mut interruptions = Interruptions::listen()?;
    let mut child = command.spawn().map_err(missing)?;
    let pid = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    loop {
        let signal = tokio::select! {
            status = child.wait() => {
                let status = status.map_err(missing)?;
                return Ok(ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8));
            }
            signal = interruptions.next() => signal,
        };
        // It may just have ended, and then `wait` says how.
        let _ = pid.map(|pid| kill_process(pid, signal));
    }
}
