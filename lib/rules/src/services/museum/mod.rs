//! Museum: nothing may be touched, until an owner says so or by the calendar.

mod admission;
mod clock;
mod declaration;
mod window;

use crds::policy::Museum;
use jiff::{Timestamp, Zoned};

pub use self::window::{Showing, Window};
use crate::floor::Sources;
use crate::policy::Invalid;

/// A calendar in which one window leads into another this many times may have no gap at all.
const LONGEST_RELAY: usize = 100;

#[derive(Debug)]
pub struct Settings {
    by_hand: bool,
    pub windows: Vec<Window>,
}

/// What makes a namespace a museum at some moment.
pub struct Freeze<'a> {
    settings: &'a Settings,
    now: Timestamp,
    pub by_hand: bool,
    pub windows: Vec<&'a Window>,
}

impl Settings {
    pub fn read(museum: &Museum) -> Result<Self, Invalid> {
        let windows = museum.windows.iter().enumerate().map(|(index, window)| {
            Window::read(format!("museum.windows[{index}]"), window).map_err(|(field, cause)| Invalid {
                fix: Some("Correct the window; `ya museum schedule --help` has examples"),
                ..Invalid::new(format!("museum.windows[{index}].{field}"), cause)
            })
        });
        Ok(Self { by_hand: museum.enabled, windows: windows.collect::<Result<_, _>>()? })
    }

    /// When a window next begins or ends.
    pub fn next_change(&self, now: Timestamp) -> Option<Timestamp> {
        let showings = self.windows.iter().filter_map(|window| window.showing(now));
        showings
            .flat_map(|showing| [showing.start, showing.end])
            .map(|time| time.timestamp())
            .filter(|time| *time > now)
            .min()
    }

    pub fn freeze(&self, now: Timestamp) -> Option<Freeze<'_>> {
        let windows: Vec<_> = self.windows.iter().filter(|window| window.end_if_on(now).is_some()).collect();
        (self.by_hand || !windows.is_empty()).then_some(Freeze { settings: self, now, by_hand: self.by_hand, windows })
    }
}

/// For services whose own changes of a namespace can wait.
pub fn is_frozen(policy: &crate::policy::Policy, now: Timestamp) -> bool {
    !policy.audits(crds::policy::Service::Museum)
        && policy.of::<Settings>().is_some_and(|own| own.freeze(now).is_some())
}

impl Freeze<'_> {
    /// The next moment that no window covers, if it ends by itself at all.
    pub fn end(&self) -> Option<Zoned> {
        let last_end = |time| self.settings.windows.iter().filter_map(|window| window.end_if_on(time)).max();
        let mut end = last_end(self.now).filter(|_| !self.by_hand)?;
        for _ in 0..LONGEST_RELAY {
            match last_end(end.timestamp()) {
                Some(later) => end = later,
                None => return Some(end),
            }
        }
        None
    }

    /// What follows "is a museum": until when, and why.
    pub fn terms(&self) -> String {
        let until = self.end().map(|end| format!(" until {}", show(&end))).unwrap_or_default();
        let windows: Vec<_> = self.windows.iter().map(|window| window.title()).collect();
        match windows.len() {
            0 => until,
            1 => format!("{until}, by its window {}", windows[0]),
            _ => format!("{until}, by its windows {}", crate::text::some_of(windows)),
        }
    }

    /// A floor that is behind it, so that no owner can end it.
    pub fn floor<'s>(&self, sources: &'s Sources) -> Option<&'s str> {
        let fields = self.windows.iter().map(|window| &*window.field).chain(self.by_hand.then_some("museum.enabled"));
        fields.filter_map(|field| sources.get(field)).map(String::as_str).next()
    }

    /// The commands by which an owner ends it now.
    pub fn way_out(&self, namespace: &str) -> String {
        let names: Vec<_> = self.windows.iter().map(|window| window.name.as_str()).collect();
        let cancel = (!names.is_empty()).then(|| format!("cancel {}", names.join(" ")));
        let steps = self.by_hand.then(|| "off".to_owned()).into_iter().chain(cancel);
        steps.map(|step| format!("ya -n {namespace} museum {step}")).collect::<Vec<_>>().join(" && ")
    }
}

/// A time on its own zone's clocks.
pub fn show(time: &Zoned) -> String {
    time.strftime(if time.second() == 0 { "%a %F %H:%M %Q" } else { "%a %F %T %Q" }).to_string()
}

#[cfg(test)]
mod tests;
