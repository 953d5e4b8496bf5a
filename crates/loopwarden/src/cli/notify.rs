use std::thread;

use anyhow::{Context as _, Result, ensure};
use loopwarden_core::alert::outbox::Receipt;
use loopwarden_core::alert::{Cause, Notification, Page, PagePhase};
use loopwarden_core::base::text::count;
use loopwarden_core::state::State;
use loopwarden_core::step::Fact;
use serde::Serialize;

use super::{YES, answer};
use crate::context::Context;
use crate::drive::Driver;
use crate::notify::deliverer::Deliverers;
use crate::notify::{Address, Channel, catch_panic};
use crate::store::document::Access;
use crate::store::outbox::Storage;
use crate::sys;
use crate::sys::console::{print_json, print_line, say, warn};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub struct Args {
    /// A message for the operator; a loop may send 5 an hour
    #[arg(group = "what", value_name = "TEXT")]
    words: Vec<String>,
    /// Send a test page on every channel, and report each answer
    #[arg(long, group = "what")]
    test: bool,
    /// Drop the pages that wait in the outbox
    #[arg(long, group = "what")]
    clear: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn main(context: &Context, args: &Args) -> Result<u8> {
    if args.test {
        test(context, args.json)
    } else if args.clear {
        clear(context, args.json)
    } else {
        message(context, &args.words.join(" "), args.json)
    }
}

fn message(context: &Context, text: &str, json: bool) -> Result<u8> {
    ensure!(!text.trim().is_empty(), "the message is empty");
    let mut driver = Driver::current(context, Access::Update);
    let refusal = driver.order(Fact::Message(text.into()))?.refusal;
    match &refusal {
        Some(why) => say!("not sent: {why}"),
        None if driver.routes().iter().all(|route| route.min_severity > Cause::Message.severity()) => {
            warn!("no [[notify]] table takes a {}, so only the log has it", Cause::Message.severity());
        }
        None => Deliverers::drain(context),
    }
    if json {
        let outbox = context.store.undelivered();
        print_json(&serde_json::json!({ "loop": driver.name, "accepted": refusal.is_none(), "outbox": outbox }));
    }
    Ok(answer(refusal.is_none()))
}

fn clear(context: &Context, json: bool) -> Result<u8> {
    let dropped = context.store.change_outbox(Storage::File, |outbox| outbox.clear());
    let dropped = dropped.with_context(|| format!("cannot write the outbox in {}", context.store.dir().display()))?;
    if json {
        print_json(&serde_json::json!({ "dropped": dropped }));
    } else {
        print_line(&format!("dropped {}", count(dropped, "page")));
    }
    Ok(YES)
}

#[derive(Serialize)]
struct TestResult {
    channel: String,
    delivered: bool,
    answer: String,
}

fn test_notification(context: &Context) -> Notification {
    let summary = "This is a test from `loopwarden notify --test`. Nothing is wrong.".into();
    let page = Page { event: PagePhase::Notice, cause: Cause::Test, summary, since: sys::wall() };
    let notification = State::default().notification(&context.meant_loop(Access::Read), &page);
    Notification { at: page.since.whole(), next: None, ..notification }
}

/// It goes past the outbox and every `min_severity`.
fn send_test(channel: &Channel, notification: &Notification) -> Result<(), String> {
    let address = Address::of(&channel.table)?;
    match catch_panic(|| channel.send_test(&address, notification))? {
        Receipt::Delivered { .. } => Ok(()),
        Receipt::Retry { why, .. } | Receipt::Refused { why, .. } => Err(why),
    }
}

fn test_channel(context: &Context, channel: &Channel, notification: &Notification) -> TestResult {
    let name = channel.name().into();
    if let Err(why) = send_test(channel, notification) {
        return TestResult { channel: name, delivered: false, answer: why };
    }
    if channel.table.keys.command.as_ref().is_some_and(|command| command.as_written().contains("osascript")) {
        say!("{name}: osascript succeeds even if macOS shows nothing; if so, allow notifications from Script Editor");
    }
    if !context.store.undelivered().is_empty() {
        context.store.change_outbox(Storage::File, |outbox| outbox.proven(&channel.route.id));
    }
    TestResult { channel: name, delivered: true, answer: "delivered".into() }
}

fn test(context: &Context, json: bool) -> Result<u8> {
    let channels = Channel::all(&context.config);
    ensure!(!channels.is_empty(), "there is no channel to test; add a [[notify]] table to the config");
    let notification = test_notification(context);
    let results: Vec<TestResult> = thread::scope(|scope| {
        let threads: Vec<_> =
            channels.iter().map(|channel| scope.spawn(|| test_channel(context, channel, &notification))).collect();
        threads.into_iter().filter_map(|thread| thread.join().ok()).collect()
    });
    if json {
        print_json(&serde_json::json!({ "channels": results }));
    } else {
        for TestResult { channel, delivered, answer } in &results {
            let mark = if *delivered { "" } else { "FAILED: " };
            print_line(&format!("{channel}: {mark}{answer}"));
        }
    }
    let delivered = results.iter().filter(|result| result.delivered).count();
    if delivered > 0 {
        Deliverers::drain(context);
    }
    Ok(answer(delivered == channels.len()))
}
