//! A change that is a Helm release, and its undoing. `ya helm` writes it, so the ticket covers hooks and deletions.

use rules::services::tracker::Ticket;
use tokio::process::Command;

use super::objects::holds_data;
use crate::connection::Connection;
use crate::wiring::fleet::chart::{self, Release, Revision, timeout};
use crate::{Error, Result, rollout, wait};

fn helm(connection: &Connection, ticket: &Ticket, words: &[&str]) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe().map_err(Error::input)?);
    command.args(connection.flags()).args(["helm", "--ticket", ticket.as_str()]).args(words);
    Ok(command)
}

/// By this we know our revision, if we were killed before we could write that down.
fn description(ticket: &Ticket) -> String {
    format!("ya fleet rollout {ticket}")
}

/// The history once no Helm is at work on the release, or else what is pending. One whose `ya` was killed goes on.
pub(super) async fn settled(name: &str, connection: &Connection) -> Result<Result<Vec<Revision>, String>> {
    let look = async || {
        let history = chart::history(name, connection).await?;
        let pending = history.last().filter(|last| last.status.starts_with("pending"));
        let pending = pending.map(|last| format!("Helm's revision {} is {}", last.revision, last.status));
        Ok(pending.map_or(Ok(history), Err))
    };
    wait::until(rollout::patience(connection), look).await
}

/// `before` is the last revision that is not ours.
pub(super) async fn write(release: &Release, ticket: &Ticket, before: u64, history: &[Revision]) -> Result<()> {
    if history.iter().any(|one| one.revision > before && one.description == description(ticket)) {
        return Ok(());
    }
    let words: &[&str] = if history.is_empty() { &["--elements=false", "upgrade"] } else { &["upgrade"] };
    let flags = ["--description", &description(ticket), &timeout(&release.connection)];
    release.upgrade(helm(&release.connection, ticket, words)?, &flags).await.map(drop)
}

/// Goes back to the revision, or with none uninstalls. Returns why it does not, if it does not.
pub(super) async fn undo(name: &str, to: Option<u64>, ticket: &Ticket, connection: &Connection) -> Result<Vec<String>> {
    let history = match settled(name, connection).await? {
        Ok(history) => history,
        // That Helm has died, and only a rollback ends its revision.
        Err(_) => chart::history(name, connection).await?,
    };
    let is_back = |last: &Revision| {
        last.status == "deployed"
            && to.is_some_and(|to| last.revision == to || last.description == format!("Rollback to {to}"))
    };
    let Some(last) = history.last().filter(|last| !is_back(last)) else { return Ok(Vec::new()) };
    let is_anothers = |one: &Revision| {
        Some(one.revision) > to
            && ["deployed", "superseded"].contains(&&*one.status)
            && one.description != description(ticket)
    };
    if history.iter().any(is_anothers) {
        return Ok(vec![format!("The release {name} stays, as somebody else has changed it since.")]);
    }
    let earlier = match to {
        Some(to) => chart::installed(name, to, connection).await?,
        None => Vec::new(),
    };
    let now = chart::installed(name, last.revision, connection).await?;
    let doomed = now
        .iter()
        .filter(|one| holds_data(one) && one.0["metadata"]["annotations"]["helm.sh/resource-policy"] != "keep");
    if let Some(label) = doomed.map(|one| one.label()).find(|label| earlier.iter().all(|old| old.label() != *label)) {
        return Ok(vec![format!("The release {name} stays, as Helm would delete {label}, which may hold data.")]);
    }
    let (revision, timeout) = (to.map(|to| to.to_string()), timeout(connection));
    let words = match &revision {
        Some(revision) => vec!["rollback", &timeout, "--", name, revision],
        None => vec!["uninstall", &timeout, "--", name],
    };
    chart::output(&mut helm(connection, ticket, &words)?).await.map(|_| Vec::new())
}
