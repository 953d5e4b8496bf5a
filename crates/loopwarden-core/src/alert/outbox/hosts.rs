//! What the host was called when each open incident was first sent.
//!
//! Hosts with loops of one name need different keys at a service, so the host's name is part of an incident's key. A
//! laptop's name changes with its network, and the key must not.

use serde::{Deserialize, Serialize};

use super::Route;
use crate::base::list::keep_last;

const MOST_INCIDENTS: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct FirstHost {
    /// The channel's name, which outlasts a move of its config.
    channel: String,
    incident: String,
    host: String,
}

impl FirstHost {
    fn is_of(&self, route: &str, incident: &str) -> bool {
        self.channel == Route::name_in(route) && self.incident == incident
    }
}

/// Oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct FirstHosts(Vec<FirstHost>);

impl FirstHosts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get_or_insert(&mut self, route: &str, incident: &str, host: &str) -> String {
        if let Some(first) = self.0.iter().find(|first| first.is_of(route, incident)) {
            return first.host.clone();
        }
        self.0.push(FirstHost { channel: Route::name_in(route).into(), incident: incident.into(), host: host.into() });
        keep_last(&mut self.0, MOST_INCIDENTS);
        host.into()
    }

    pub fn remove(&mut self, route: &str, incident: &str) {
        self.0.retain(|first| !first.is_of(route, incident));
    }

    pub fn restore(&mut self, lost: &Self) {
        self.0.retain(|own| !lost.0.iter().any(|first| first.channel == own.channel && first.incident == own.incident));
        self.0.splice(..0, lost.0.iter().cloned());
        keep_last(&mut self.0, MOST_INCIDENTS);
    }
}
