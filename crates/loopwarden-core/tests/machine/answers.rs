//! What a service's answer means for a page.

use loopwarden_core::alert::outbox::Delivery::{Closed, Delivered, Redirected, Refused, Retry};
use loopwarden_core::alert::outbox::Service::{Discord, Ntfy, Other, PagerDuty, Slack, TelegramChat, TelegramGroup};
use loopwarden_core::alert::outbox::ServiceAnswer;
use loopwarden_core::base::time::Span;

#[test]
fn the_service_and_the_status_decide_what_becomes_of_a_page() {
    let cases = [
        (Other, 200, Delivered { spacing: Span::ZERO }),
        (Ntfy, 299, Delivered { spacing: Span::ZERO }),
        (Discord, 204, Delivered { spacing: Span(500) }),
        (PagerDuty, 202, Delivered { spacing: Span(500) }),
        (Slack, 200, Delivered { spacing: Span::secs(1) }),
        (TelegramChat, 200, Delivered { spacing: Span::secs(1) }),
        (TelegramGroup, 200, Delivered { spacing: Span::secs(3) }),
        (Other, 300, Redirected),
        (Other, 399, Redirected),
        (Other, 408, Retry { after: None }),
        (Other, 425, Retry { after: None }),
        (Other, 429, Retry { after: None }),
        (Other, 500, Retry { after: None }),
        (Discord, 599, Retry { after: None }),
        (Other, 199, Refused),
        (Other, 400, Refused),
        (Other, 499, Refused),
        (Slack, 404, Refused),
        (Discord, 401, Refused),
        (Discord, 404, Closed),
    ];
    for (service, status, expected) in cases {
        let answer = ServiceAnswer { service, status, error_code: None, asked_waits: &[] };
        assert_eq!(answer.judge(), expected, "{answer:?}");
    }
}

#[test]
fn a_retry_waits_as_long_as_is_asked_or_as_ntfy_is_known_to_need() {
    let cases = [
        (Slack, 429, None, vec![Span::secs(2)], Some(Span::secs(2))),
        (Other, 503, None, vec![Span::secs(2), Span::secs(9), Span::secs(4)], Some(Span::secs(9))),
        (Ntfy, 429, None, vec![], Some(Span::secs(5))),
        (Ntfy, 429, Some(42901), vec![], Some(Span::secs(5))),
        (Ntfy, 429, Some(42908), vec![], Some(Span::hours(1))),
        (Ntfy, 429, Some(42908), vec![Span::ZERO], Some(Span::ZERO)),
        (Ntfy, 503, Some(42908), vec![], None),
        (Discord, 429, Some(42908), vec![], None),
    ];
    for (service, status, error_code, asked_waits, after) in cases {
        let answer = ServiceAnswer { service, status, error_code, asked_waits: &asked_waits };
        assert_eq!(answer.judge(), Retry { after }, "{answer:?}");
    }
}
