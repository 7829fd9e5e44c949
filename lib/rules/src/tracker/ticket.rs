use std::fmt;
use std::str::FromStr;

use crate::text::quoted;

/// A ticket such as `DEPLOY-1922`, held in upper case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Ticket(String);

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0} is not a ticket such as QUEUE-123")]
pub struct BadTicket(String);

impl Ticket {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name of the ticket's `Approval`.
    pub fn object_name(&self) -> String {
        self.0.to_ascii_lowercase()
    }
}

impl FromStr for Ticket {
    type Err = BadTicket;

    fn from_str(text: &str) -> Result<Self, BadTicket> {
        let ticket = text.trim();
        let well_formed = ticket.split_once('-').is_some_and(|(queue, number)| {
            queue.len() <= 32
                && queue.starts_with(|c: char| c.is_ascii_alphabetic())
                && queue.bytes().all(|b| b.is_ascii_alphanumeric())
                && (1..=12).contains(&number.len())
                && number.bytes().all(|b| b.is_ascii_digit())
        });
        if well_formed { Ok(Self(ticket.to_ascii_uppercase())) } else { Err(BadTicket(quoted(text))) }
    }
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
