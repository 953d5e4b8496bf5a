//! What a client says of itself, through its hooks and its JSON output.

use serde::{Deserialize, Serialize};

use crate::base::time::{Span, Wall};

/// One statement by the client. What traces store of it never holds a prompt or a tool's content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClientEvent {
    TurnStarts,
    /// The model has produced something.
    Output,
    /// What the tool call with this id is, just before it starts or ends.
    Call(Call),
    ToolStarts {
        id: u64,
        timeout: Option<Span>,
        refusable: bool,
    },
    ToolEnds {
        id: u64,
        ok: bool,
    },
    ToolDenied,
    /// No tool is running any more. A denied one has no end of its own.
    NoTools,
    /// It has scheduled one more wake-up.
    WakesAt(Wall),
    /// The next of all its wake-ups.
    NextWake(Option<Wall>),
    /// It has ended its own loop.
    StopsLoop,
    Asks(String),
    TurnEnds,
    Interrupted,
    Fails(Failure),
    /// How many tasks it runs in the background.
    Background(usize),
    /// The result of a headless turn.
    Result(Report),
    /// Tokens beyond those reported so far.
    Used(Tokens),
    /// US dollars beyond those reported so far.
    Spent(f64),
    /// The running total of US dollars for the process.
    TotalCost(f64),
    SessionEnds {
        deliberate: bool,
    },
    /// Whether paid extra usage is being spent now.
    Overage(bool),
    /// The windows of its subscription that it has just reported on. Others are as they were.
    Usage(Vec<UsageWindow>),
}

/// Of one account, no more [`UsageWindow`]s are read or kept.
pub(crate) const MOST_WINDOWS: usize = 8;

/// A period in which a subscription allows so much use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UsageWindow {
    /// As the client calls it, such as `five_hour`.
    pub name: String,
    /// From 0 to 1.
    pub used: f64,
    pub resets: Option<Wall>,
}

/// Its input and its result are numbers that stand for their text, less what is volatile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    pub id: u64,
    pub tool: String,
    /// Its command or its file, for a page.
    #[serde(skip)]
    pub subject: String,
    /// `None` where the client gives it only at the start.
    pub input: Option<u64>,
    /// `None` at the start.
    pub result: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    Limit {
        evidence: String,
        until: Option<Wall>,
        resumes: bool,
    },
    /// A login or a balance.
    Account(String),
    /// The conversation no longer fits the model.
    FullContext(String),
    Error(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub ok: bool,
    /// A running total for the process, in US dollars.
    pub cost: Option<f64>,
    /// Its prompt, or at least one tool call, was refused.
    pub denied: bool,
}
