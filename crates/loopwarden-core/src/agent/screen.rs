//! Reading a terminal screen: what the agent is doing, and whether any of it is new.
//!
//! [`Reader::read`] turns text into a [`ScreenReading`]. `ScreenHistory` compares readings over time.

mod banner;
mod choice;
mod content;
mod explain;
mod fault;
mod frame;
mod history;
mod layout;
mod line;
mod message;
mod profile;
mod rewrite;
mod ring;

use std::fmt;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use self::content::Content;
pub use self::explain::{Explanation, LineUse, PatternMatch};
use self::fault::Fault;
pub use self::history::{Movement, ScreenHistory};
use self::layout::Layout;
pub(crate) use self::message::MessageReading;
use self::profile::Key;
pub use self::profile::{AUTO, Profile, ProfileSpec, Profiles};
pub(crate) use self::ring::REPEATS_IN_A_RING;
use super::event::ClientEvent;
use crate::base::reset::{self, Zones};
use crate::base::text::{excerpt, mask};
use crate::base::time::Wall;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Busy,
    Idle,
    Dialog,
    Limit,
    Auth,
    FullContext,
    Error,
    #[default]
    Unknown,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A screen as it was captured.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Screen {
    pub text: String,
    pub title: String,
    /// Columns and rows, where known.
    pub size: Option<(u16, u16)>,
}

/// What one screen says.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ScreenReading {
    pub kind: Kind,
    /// When a usage limit resets.
    pub until: Option<Wall>,
    pub evidence: String,
    /// The client that the screen belongs to. `None` is the generic profile.
    pub agent: Option<String>,
    /// The client says that it will go on by itself after the limit.
    pub resumes: bool,
    /// The client says that the wake-up it had scheduled will not come.
    #[serde(skip)]
    pub(crate) wake_cancelled: bool,
    /// Keys would go to a prompt, as far as can be told: the input box is there, or the program is line-based
    /// and asks nothing.
    #[serde(skip)]
    pub takes_prompt: bool,
    pub tokens: Option<u64>,
    /// The client says that tasks of its own run in the background.
    #[serde(skip)]
    pub(crate) has_background: bool,
    #[serde(skip)]
    is_in_overage: bool,
    /// The session's, in US dollars. `None` too if the body is the one that was known.
    #[serde(skip)]
    cost: Option<f64>,
    /// Stands for the words that gave `until`.
    #[serde(skip)]
    pub(crate) reset_wording: u64,
    /// `None` if the body is the one that was known.
    #[serde(skip)]
    content: Option<Content>,
    /// Stands for the body and the patterns that read it, if they found no banner there.
    #[serde(skip)]
    calm_body: Option<u64>,
    #[serde(skip)]
    pub(crate) body: u64,
    #[serde(skip)]
    raw: u64,
    /// Changes when the screen is resized.
    #[serde(skip)]
    shape: u64,
}

impl ScreenReading {
    /// What the client says on its screen that others say in a stream. A notice of overage may go while the overage
    /// lasts, so a screen never tells of its end.
    pub fn said(&self) -> Vec<ClientEvent> {
        let overage = self.is_in_overage.then_some(ClientEvent::Overage(true));
        overage.into_iter().chain(self.cost.map(ClientEvent::TotalCost)).collect()
    }
}

/// Reads the screens of one loop.
pub struct Reader<'a> {
    pub profiles: &'a Profiles,
    /// A profile's name, or [`AUTO`].
    pub agent: &'a str,
    /// What earlier screens have shown.
    pub known: Option<&'a ScreenHistory>,
    /// What we type ourselves. Its echo is no progress.
    pub nudge: &'a str,
    pub zones: &'a dyn Zones,
}

/// A screen's kind, and what gave it.
#[derive(Clone, Debug)]
struct Decision {
    kind: Kind,
    evidence: String,
    /// The key, and the text that one of its patterns matches.
    matched: Option<(Key, String)>,
}

impl Decision {
    fn by(kind: Kind, key: Key, text: &str) -> Self {
        Self { kind, evidence: text.into(), matched: Some((key, text.into())) }
    }

    fn shown_as(self, evidence: String) -> Self {
        Self { evidence, ..self }
    }
}

const LONGEST_EVIDENCE: usize = 240;

impl Reader<'_> {
    pub fn read(&self, screen: &Screen, now: Wall) -> ScreenReading {
        self.with_layout(screen, |layout, shape| self.read_layout(screen, layout, shape, now).0)
    }

    /// `read` also gets a number that changes when the screen is resized.
    fn with_layout<T>(&self, screen: &Screen, read: impl FnOnce(&Layout, u64) -> T) -> T {
        let text = line::tidy(&screen.text);
        let (lines, rule_width) = line::split(&text);
        let known_agent = self.known.and_then(|known| known.agent.as_deref());
        let texts = lines.iter().map(|line| line.text);
        let profile = self.profiles.choose(self.agent, known_agent, screen.title.trim(), texts);
        let shape = match screen.size {
            Some((columns, rows)) => u64::from(columns) << u16::BITS | u64::from(rows),
            None => rule_width as u64,
        };
        let layout = Layout::of(&lines, profile);
        let main_column = if layout.is_framed { frame::without_side_bar(&text) } else { None };
        let Some(main_column) = main_column else { return read(&layout, shape) };
        let (lines, _) = line::split(&main_column);
        read(&Layout { is_framed: true, ..Layout::of(&lines, profile) }, shape)
    }

    fn read_layout(&self, screen: &Screen, layout: &Layout, shape: u64, now: Wall) -> (ScreenReading, Decision) {
        let profile = layout.profile;
        // Most ticks change only the status line, and sifting the body is most of the work.
        let body = hash_all(layout.body.iter().map(|line| line.text).chain(profile.client()));
        let is_body_known = self.known.is_some_and(|known| known.body == body);
        let read_body = body ^ profile.fingerprint;
        let is_body_calm = self.known.is_some_and(|known| known.calm_body == Some(read_body));
        let mut faults = if is_body_calm { Vec::new() } else { layout.faults_in_body() };
        let calm_body = faults.is_empty().then_some(read_body);
        faults.extend(layout.faults_in_footer());

        let mut reading = ScreenReading {
            agent: profile.client().map(str::to_owned),
            raw: xxh3_64(screen.text.as_bytes()),
            shape,
            tokens: layout.status_lines().find_map(|line| tokens(profile, line.text)),
            content: (!is_body_known).then(|| Content::of(layout, self.nudge)),
            body,
            calm_body,
            wake_cancelled: layout.is_wake_cancelled(),
            has_background: layout.has_background(),
            is_in_overage: layout.is_in_overage(),
            cost: if is_body_known { None } else { cost(layout) },
            ..ScreenReading::default()
        };
        let decision = classify(layout, &faults, screen.title.trim());
        let decision = self.read_limit(decision, layout, &faults, now, &mut reading);
        if layout.is_framed && decision.kind == Kind::Busy && reading.tokens.is_none() {
            reading.tokens = layout.footer.iter().find_map(|line| tokens(profile, line.text));
        }
        reading.kind = decision.kind;
        reading.evidence = excerpt(&mask(&decision.evidence, &[]), LONGEST_EVIDENCE);
        reading.takes_prompt = decision.kind != Kind::Dialog && layout.doubt_about_keys().is_none();
        (reading, decision)
    }

    /// Puts what a limit's banner says into `reading`. Of several, the first that names a reset decides.
    fn read_limit(
        &self,
        decision: Decision,
        layout: &Layout,
        faults: &[Fault],
        now: Wall,
        reading: &mut ScreenReading,
    ) -> Decision {
        if !matches!(decision.kind, Kind::Limit | Kind::Dialog) {
            return decision;
        }
        let is_limit = decision.kind == Kind::Limit;
        reading.resumes = is_limit && layout.promises_to_resume();
        let mut limits = faults.iter().filter(|fault| fault.decision.kind == Kind::Limit);
        let with_reset = limits.find_map(|fault| Some((fault, reset::parse(&fault.joined, now, self.zones)?)));
        let Some((fault, reset)) = with_reset else { return decision };
        reading.until = Some(reset.at);
        reading.reset_wording = reset.wording;
        if is_limit { fault.decision.clone() } else { decision }
    }
}

fn classify(layout: &Layout, faults: &[Fault], title: &str) -> Decision {
    let profile = layout.profile;
    if let Some(dialog) = layout.dialog() {
        return dialog;
    }
    if layout.input.is_none() && profile.matches(Key::DialogTitle, title) {
        return Decision::by(Kind::Dialog, Key::DialogTitle, title);
    }
    let first_of = |kind| faults.iter().find(|fault| fault.decision.kind == kind);
    let lasting = [Kind::Auth, Kind::FullContext, Kind::Limit].into_iter().find_map(first_of);
    if let Some((line, key)) = layout.busy_line() {
        // A client that retries a failed login does so within its turn.
        let outweighs = |fault: &Fault| !layout.is_in_turn(line) || fault.is_retried && fault.is_in_footer;
        if !lasting.is_some_and(outweighs) {
            return Decision::by(Kind::Busy, key, line.text);
        }
    }
    if let Some(fault) = lasting.or_else(|| first_of(Kind::Error)) {
        return fault.decision.clone();
    }
    if profile.matches(Key::BusyTitle, title) && !layout.has_background() {
        return Decision::by(Kind::Busy, Key::BusyTitle, title);
    }
    let last_words = layout.body.last().or(layout.input).map_or("", |line| line.text).to_owned();
    match layout.input {
        Some(input) => Decision::by(Kind::Idle, Key::Input, input.text).shown_as(last_words),
        None => Decision { kind: Kind::Unknown, evidence: last_words, matched: None },
    }
}

fn tokens(profile: &Profile, text: &str) -> Option<u64> {
    let found = profile.captures(Key::Tokens, text)?;
    let number: f64 = found.get(1)?.as_str().replace(',', "").parse().ok()?;
    let scale = match found.get(2).map(|unit| unit.as_str()) {
        Some("k" | "K") => 1e3,
        Some("m" | "M") => 1e6,
        _ => 1.0,
    };
    Some((number * scale) as u64)
}

fn cost(layout: &Layout) -> Option<f64> {
    let found = layout.all.iter().rev().find_map(|line| layout.profile.captures(Key::Cost, line.text))?;
    found.get(1)?.as_str().parse().ok().filter(|dollars: &f64| dollars.is_finite() && *dollars >= 0.0)
}

fn hash_all<'a>(parts: impl IntoIterator<Item = &'a str>) -> u64 {
    let mut hasher = Xxh3::new();
    for part in parts {
        hasher.update(part.as_bytes());
        hasher.update(b"\n");
    }
    hasher.digest()
}
