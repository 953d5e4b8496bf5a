//! What each service is sent, within its limits and with nothing in it that the service would obey.

use loopwarden_core::alert::{Cause, Page, PagePhase, Severity};
use loopwarden_core::base::text::excerpt;
use loopwarden_core::base::time::Span;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::Address;
use super::wording::Wording;
use crate::config::notify::Kind;
use crate::sys;
use crate::view::escape_markdown;
use crate::view::escape_tags;

/// How long Alertmanager believes an alert that is not sent again. A timer may run `watch --once` seldom, and a
/// watcher that dies must not resolve anything soon.
const ALERT_LIFE: Span = Span::hours(1);
const NOTICE_LIFE: Span = Span::mins(15);

const LONGEST_SLACK_TEXT: usize = 4000;
const LONGEST_DISCORD_TEXT: usize = 2000;
const LONGEST_TELEGRAM_TEXT: usize = 4096;
/// At this many bytes a message becomes an attachment.
const NTFY_ATTACHMENT_SIZE: usize = 4096;
const LONGEST_PAGERDUTY_SUMMARY: usize = 1024;
const LONGEST_PAGERDUTY_SOURCE: usize = 200;

/// Neither Discord nor Telegram says what it counts, and this is the larger number.
fn utf16_length(text: &str) -> usize {
    text.encode_utf16().count()
}

pub fn body(kind: Kind, address: &Address, wording: &Wording) -> Value {
    match kind {
        Kind::Webhook | Kind::Command => wording.json(),
        Kind::Ntfy => ntfy(address, wording),
        Kind::Slack => slack(wording),
        Kind::Discord => discord(wording),
        Kind::Telegram => telegram(address, wording),
        Kind::PagerDuty => pagerduty(address, wording),
        Kind::Alertmanager => json!([alert(wording)]),
    }
}

/// The title and the body as one text, which is at most `longest` once it is escaped.
fn chat_text(wording: &Wording, escape: fn(&str) -> String, longest: usize) -> String {
    let render = |body: &str| escape(&format!("{}\n{body}", wording.title));
    wording.fitted(render, |text| utf16_length(text) <= longest)
}

fn slack(wording: &Wording) -> Value {
    let text = chat_text(wording, escape_tags, LONGEST_SLACK_TEXT);
    json!({ "text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false })
}

fn discord(wording: &Wording) -> Value {
    const SUPPRESS_EMBEDS: u8 = 4;
    let content = chat_text(wording, escape_markdown, LONGEST_DISCORD_TEXT);
    json!({ "content": content, "allowed_mentions": { "parse": [] }, "flags": SUPPRESS_EMBEDS })
}

fn telegram(address: &Address, wording: &Wording) -> Value {
    // Even in plain text, Telegram turns @name into a mention. A word joiner prevents that.
    let escape = |text: &str| text.replace('@', "@\u{2060}");
    let text = chat_text(wording, escape, LONGEST_TELEGRAM_TEXT);
    json!({
        "chat_id": address.recipient, "text": text, "link_preview_options": { "is_disabled": true },
        "disable_notification": wording.notification.severity() == Severity::Notice,
    })
}

fn ntfy(address: &Address, wording: &Wording) -> Value {
    let (priority, tag) = match (wording.notification.event, wording.notification.severity()) {
        (PagePhase::Resolved, _) => (2, "white_check_mark"),
        (_, Severity::Notice) => (2, "information_source"),
        (_, Severity::Warning) => (4, "warning"),
        (_, Severity::Critical) => (5, "rotating_light"),
    };
    let message = wording.fitted(str::to_owned, |text| text.len() < NTFY_ATTACHMENT_SIZE);
    json!({
        "topic": address.recipient, "title": wording.title, "message": message, "priority": priority, "tags": [tag],
    })
}

fn pagerduty(address: &Address, wording: &Wording) -> Value {
    let notification = wording.notification;
    let routing_key = &address.recipient;
    let dedup_key = format!("{:08x}:{}", xxh3_64(wording.first_host.as_bytes()) as u32, notification.id);
    if notification.event == PagePhase::Resolved {
        return json!({ "routing_key": routing_key, "dedup_key": dedup_key, "event_action": "resolve" });
    }
    let severity = match notification.severity() {
        Severity::Notice => "info",
        Severity::Warning => "warning",
        Severity::Critical => "critical",
    };
    let summary = format!("{}: {}", wording.title, wording.summary);
    let payload = json!({
        "summary": summary[..summary.floor_char_boundary(LONGEST_PAGERDUTY_SUMMARY)],
        "source": excerpt(wording.host, LONGEST_PAGERDUTY_SOURCE),
        "severity": severity,
        "timestamp": notification.since,
        "component": notification.loops.first(),
        "class": notification.cause,
        "custom_details": wording.json(),
    });
    json!({
        "routing_key": routing_key, "dedup_key": dedup_key, "event_action": "trigger", "client": "loopwarden",
        "payload": payload,
    })
}

/// The labels are the alert's identity, so they hold nothing that changes during an incident.
fn alert(wording: &Wording) -> Value {
    let notification = wording.notification;
    let ends = match notification.event {
        PagePhase::Resolved => notification.at.max(notification.since),
        PagePhase::Notice => sys::wall() + NOTICE_LIFE,
        PagePhase::Firing | PagePhase::Reminder => sys::wall() + ALERT_LIFE,
    };
    let mut labels = json!({
        "alertname": "Loopwarden", "host": wording.first_host, "loop": Page::loop_in(&notification.id),
        "cause": notification.cause, "severity": notification.severity(),
    });
    if notification.cause == Cause::Message {
        labels["id"] = json!(notification.id);
    }
    let annotations = json!({ "summary": wording.title, "description": wording.body(), "loops": wording.loops() });
    json!({ "labels": labels, "annotations": annotations, "startsAt": notification.since, "endsAt": ends.whole() })
}
