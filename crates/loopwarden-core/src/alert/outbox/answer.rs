//! What a service's HTTP answer means for a page: delivered, try again, or never.

use crate::base::time::Span;

/// ntfy's code for a daily quota that is used up.
const NTFY_DAILY_QUOTA: u64 = 42908;
const NTFY_QUOTA_WAIT: Span = Span::hours(1);
const NTFY_RATE_WAIT: Span = Span::secs(5);

const NOT_FOUND: u64 = 404;
const REQUEST_TIMEOUT: u64 = 408;
const TOO_EARLY: u64 = 425;
const TOO_MANY_REQUESTS: u64 = 429;

/// Who has answered, as far as the rules differ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    Ntfy,
    Slack,
    Discord,
    TelegramChat,
    TelegramGroup,
    PagerDuty,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct ServiceAnswer<'a> {
    pub service: Service,
    /// HTTP's, or the one that the service gives in its place.
    pub status: u64,
    /// The service's own, finer code for an error.
    pub error_code: Option<u64>,
    /// Each wait that the headers or the body ask for.
    pub asked_waits: &'a [Span],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delivery {
    /// The service wants this much time before the next page.
    Delivered { spacing: Span },
    /// Without a time, the outbox's own backoff applies.
    Retry { after: Option<Span> },
    /// The page is dropped, since redirects are not followed.
    Redirected,
    /// The page is dropped.
    Refused,
    /// The page is dropped, and no other may be sent to that address.
    Closed,
}

impl Service {
    fn spacing(self) -> Span {
        match self {
            // A group takes 20 messages a minute.
            Self::TelegramGroup => Span::secs(3),
            Self::Slack | Self::TelegramChat => Span::secs(1),
            Self::Discord | Self::PagerDuty => Span(500),
            Self::Ntfy | Self::Other => Span::ZERO,
        }
    }
}

impl ServiceAnswer<'_> {
    pub fn judge(&self) -> Delivery {
        match self.status {
            200..300 => Delivery::Delivered { spacing: self.service.spacing() },
            300..400 => Delivery::Redirected,
            REQUEST_TIMEOUT | TOO_EARLY | TOO_MANY_REQUESTS | 500.. => Delivery::Retry { after: self.retry_after() },
            // Discord bans an address that keeps calling a webhook that is gone.
            NOT_FOUND if self.service == Service::Discord => Delivery::Closed,
            _ => Delivery::Refused,
        }
    }

    fn retry_after(&self) -> Option<Span> {
        if let Some(longest) = self.asked_waits.iter().max() {
            return Some(*longest);
        }
        if self.service != Service::Ntfy || self.status != TOO_MANY_REQUESTS {
            return None;
        }
        let is_quota_spent = self.error_code == Some(NTFY_DAILY_QUOTA);
        Some(if is_quota_spent { NTFY_QUOTA_WAIT } else { NTFY_RATE_WAIT })
    }
}
