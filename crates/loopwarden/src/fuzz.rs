//! Our parsers on arbitrary bytes: none may panic or hang, and each keeps a promise. cargo-fuzz calls these, and so do
//! the property tests.

mod project;
mod scratch;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use jiff::tz::TimeZone;
use loopwarden_core::agent::clients::{CLIENTS, parse_line};
use loopwarden_core::agent::screen::{AUTO, Profiles, Reader, Screen};
use loopwarden_core::base::hours::Hours;
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::role::Role;
use loopwarden_core::base::text::{excerpt, mask, plain};
use loopwarden_core::base::time::{Now, Span, Wall};
use loopwarden_core::base::units::{Bytes, Threshold};
use loopwarden_core::base::when::{parse_date, parse_future, parse_past};
use loopwarden_core::gate::quota::Usage;
use loopwarden_core::review::telling_end;
use loopwarden_core::select::{Backlog, Holder, Ledger, SelectPolicy, Work};
use loopwarden_core::state::State;
use loopwarden_core::step::{Fact, Policy, step};

pub use self::project::{backlog, git, record};
use self::scratch::Scratch;
use crate::command::hook::parse_context;
use crate::command::replay::Replay;
use crate::command::run::stream_parser::StreamParser;
use crate::config::Config;
use crate::context::Context;
use crate::probe::zones::SystemZones;
use crate::setup::install::HookClient;
use crate::store::Store;
use crate::store::document::Access;
use crate::sys;
use crate::view::stream::readable_log;

const NOW: Now = Now { wall: Wall::from_seconds(1_776_247_200), awake: Span::hours(1), boot: 1 };
const LONGEST_EVIDENCE: usize = 240;
const LONGEST_TELLING_END: usize = 5000;
static PROFILES: LazyLock<Profiles> = LazyLock::new(|| Config::default().profiles());

fn is_harmless(text: &str) -> bool {
    !text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t'))
}

fn steps_and_survives_storing(state: &mut State, role: Role, facts: &[Fact]) {
    let mut policy = Policy::default();
    policy.timing.quota_reserve = Some(20.0);
    step(state, role, facts, &policy, NOW);
    state.status(&LoopName::fit("a"));
    serde_json::from_slice::<State>(&serde_json::to_vec(state).unwrap()).unwrap();
}

pub fn screen(bytes: &[u8]) {
    let screen = Screen { text: String::from_utf8_lossy(bytes).into(), ..Screen::default() };
    let clients = CLIENTS.iter().map(|client| client.name);
    for agent in [AUTO].into_iter().chain(clients) {
        let reader = Reader { profiles: &PROFILES, agent, known: None, nudge: "Go on.", zones: &SystemZones };
        let reading = reader.read(&screen, NOW.wall);
        assert!(is_harmless(&reading.evidence));
        assert!(reading.evidence.chars().count() <= LONGEST_EVIDENCE);
        steps_and_survives_storing(&mut State::default(), Role::Watcher, &[Fact::Screen(Box::new(reading))]);
    }
    assert!(is_harmless(&plain(&screen.text)));
    assert!(is_harmless(&excerpt(&mask(&screen.text, &[]), 50)));
}

/// Reset times, and the times that people type.
pub fn times(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let banner = Screen { text: format!("You've hit your limit · {text}"), ..Screen::default() };
    Reader { profiles: &PROFILES, agent: AUTO, known: None, nudge: "", zones: &SystemZones }.read(&banner, NOW.wall);
    assert!(parse_future(&text, NOW.wall, &SystemZones).iter().all(|time| *time > NOW.wall));
    assert!(parse_past(&text, NOW.wall, &SystemZones).iter().all(|time| *time <= NOW.wall));
    let _ = parse_date(&text, &SystemZones);
}

/// Sizes and durations. What we print of one can be typed back.
pub fn units(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(span) = text.parse::<Span>() {
        assert!(span.to_string().parse::<Span>().unwrap() <= span);
    }
    if let Ok(size) = text.parse::<Bytes>().map(|size| Bytes(size.0.min(1 << 62))) {
        size.to_string().parse::<Bytes>().unwrap();
    }
    let thresholds = [Threshold::parse_bytes(&text), Threshold::parse_count(&text)];
    for threshold in thresholds.into_iter().flatten() {
        let _ = threshold.of(u64::MAX);
    }
}

/// One range to a line. The openings are in order and apart, also in the week in which the clocks change.
pub fn hours(bytes: &[u8]) {
    let ranges: Vec<String> = String::from_utf8_lossy(bytes).lines().map(Into::into).collect();
    let Ok(hours) = Hours::try_from(ranges) else { return };
    assert!(is_harmless(&hours.to_string()));
    let stored = Hours::try_from(Vec::from(hours.clone())).unwrap();
    assert_eq!(stored, hours);
    let changing = TimeZone::posix("CET-1CEST,M4.3.6,M10.5.0/3").unwrap();
    for zone in [TimeZone::UTC, changing] {
        let openings: Vec<_> = hours.openings(NOW.wall, &zone).collect();
        assert!(!openings.is_empty());
        assert!(openings.iter().all(|opening| opening.from < opening.until && NOW.wall < opening.until));
        assert!(openings.is_sorted_by(|earlier, later| earlier.until < later.from));
    }
}

pub fn config(bytes: &[u8]) {
    let _ = toml::from_slice::<Config>(bytes);
}

/// A client's settings. Installing a second time changes nothing, and what we have written can be taken out.
pub fn settings(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for client in HookClient::all() {
        let line = client.hook_line("/opt/fuzzed/loopwarden", &[]);
        let Ok(installed) = client.merge(&text, Some(&line)) else { continue };
        assert_eq!(client.merge(&installed, Some(&line)).unwrap(), installed);
        assert!(!client.merge(&installed, None).unwrap().contains("/opt/fuzzed/"));
    }
}

/// One file, which each format reads whether or not it would recognise it.
pub fn tasks(bytes: &[u8]) {
    for found in crate::backlog::read_in_every_form(bytes) {
        picks_soundly(Backlog::from(found.tasks));
    }
}

fn picks_soundly(backlog: Backlog) {
    let work = Work { backlog, ..Work::default() };
    let choice = work.choose(&Ledger::default(), &Holder::default(), &SelectPolicy::default(), NOW.wall);
    assert!(choice.pick.is_none() || work.gridlock(NOW.wall).is_none());
    assert!(choice.pick.iter().all(|pick| is_harmless(&pick.key.id)));
}

/// Hook payloads, and one line of a client's stream.
pub fn client(bytes: &[u8]) {
    let context = parse_context();
    let line_events = parse_line(bytes, &context).unwrap_or_default();
    for client in CLIENTS {
        let hook = client.parse_hook_first(bytes, &context).unwrap_or_default();
        let mut facts = vec![Fact::Started { attended: false }];
        facts.extend(hook.said.into_iter().map(Fact::Said));
        facts.extend(line_events.iter().cloned().map(Fact::Said));
        steps_and_survives_storing(&mut State::default(), Role::Runner, &facts);
    }
}

/// All that a client prints. It reads the same wherever the reads happen to split.
pub fn stream(bytes: &[u8]) {
    let read = |size: usize| {
        let mut parser = StreamParser::new(Config::default().profiles(), AUTO, true);
        for chunk in bytes.chunks(size) {
            parser.feed(chunk);
        }
        parser.finish();
        parser
    };
    let mut parser = read(usize::MAX);
    let shown = parser.take_readable().unwrap();
    assert_eq!(read(7).take_readable().unwrap(), shown);
    // Only a line that is no event passes as it is.
    let is_event = |line: &[u8]| line.starts_with(b"{") && parse_line(line, &parse_context()).is_some();
    if bytes.split_inclusive(|byte| *byte == b'\n').all(is_event) {
        assert!(is_harmless(&String::from_utf8(shown).unwrap().replace("\r\n", "\n")));
    }
    parser.last_words();
    readable_log(&String::from_utf8_lossy(bytes));
    let mut facts = vec![Fact::Started { attended: false }];
    facts.extend(parser.take_events().into_iter().map(Fact::Said));
    steps_and_survives_storing(&mut State::default(), Role::Runner, &facts);
}

/// The readings of an account's quota that another loop has stored.
pub fn usage(bytes: &[u8]) {
    let Ok(usage) = serde_json::from_slice::<Usage>(bytes) else { return };
    usage.clone().merge(&usage, NOW.wall);
    let facts = [Fact::SharedUsage { command: 0, usage }, Fact::Iteration];
    steps_and_survives_storing(&mut State::default(), Role::Runner, &facts);
}

/// What the user's check prints.
pub fn verify(bytes: &[u8]) {
    let secret = "hunter2-hunter2";
    let output = String::from_utf8_lossy(bytes);
    // Repeated, even a short input is longer than what is kept.
    for times in [1, 2 * LONGEST_TELLING_END / (output.len() + 1)] {
        let told = telling_end(&output.repeat(times), &[secret.into()]);
        assert!(is_harmless(&told) && !told.contains(secret));
        assert!(told.chars().count() <= LONGEST_TELLING_END);
    }
}

/// The files of /proc and of cgroups, and the answers of macOS.
pub fn system(bytes: &[u8]) {
    sys::parse_as_every_answer(bytes, &Scratch::new().dir);
}

pub fn trace(bytes: &[u8]) {
    let store = Store::at(PathBuf::new());
    let context = Context {
        config: Config::default(),
        named_config: None,
        config_file: None,
        project: PathBuf::new(),
        store,
        named_loop: None,
    };
    let mut replay = Replay::new(&context, Default::default(), LoopName::fit("a"));
    for line in bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()) {
        let _ = replay.feed(line);
    }
}

/// As a state's JSON, and as the file around one. Whatever that held, what is saved next is read back.
pub fn state(bytes: &[u8]) {
    if let Ok(state) = serde_json::from_slice::<State>(bytes) {
        for role in [Role::Runner, Role::Watcher] {
            steps_and_survives_storing(&mut state.clone(), role, &[Fact::Iteration, Fact::Present]);
        }
    }
    let scratch = Scratch::new();
    let store = Store::at(scratch.dir.clone());
    let file = scratch.dir.join("a.state");
    fs::write(&file, bytes).unwrap();
    if let Ok((mut document, _)) = store.open::<serde_json::Value>(&file, Access::Update) {
        document.save(&"next").unwrap();
        drop(document);
        assert_eq!(store.peek::<String>(&file), "next");
    }
}
