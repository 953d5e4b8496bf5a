use loopwarden_core::base::time::Wall;
use loopwarden_core::base::when::parse_date;
use loopwarden_core::select::{
    Artifact, Backlog, Choice, Cover, Holder, Key, Kind, Lane, Lease, Ledger, SelectPolicy, Settlement, Task,
    TaskState, Work,
};

use crate::night::{In, START, at, span};

fn task(id: &str, requires: &[&str]) -> Task {
    Task { id: id.into(), requires: requires.iter().map(|id| (*id).into()).collect(), ..Task::default() }
}

fn lane(name: &str, score: f64) -> Lane {
    Lane { name: name.into(), score, ..Lane::default() }
}

fn covered(artifact: Artifact) -> Lane {
    Lane {
        cover: Some(Cover { unit: "sweep.timer".into(), path: "proof".into(), fresh_for: span("180m"), artifact }),
        ..lane("sweep", 8.0)
    }
}

fn holder(name: &str) -> Holder {
    Holder { name: name.into(), ..Holder::default() }
}

struct Board {
    work: Work,
    ledger: Ledger,
    now: Wall,
}

impl Board {
    fn new(tasks: Vec<Task>, lanes: Vec<Lane>) -> Self {
        Self {
            work: Work { backlog: Backlog::new(tasks), lanes, ..Work::default() },
            ledger: Ledger::default(),
            now: at(START),
        }
    }

    fn choose(&mut self, name: &str) -> Choice {
        self.work.read_at = self.now;
        self.ledger.tidy(|_| false, self.now);
        self.work.choose(&self.ledger, &holder(name), &SelectPolicy::default(), self.now)
    }

    fn claim(&mut self, name: &str) -> Option<Key> {
        let key = self.choose(name).pick?.key;
        self.ledger.claim(&key, &holder(name), span("1h"), self.now).unwrap();
        Some(key)
    }

    fn settle(&mut self, key: &Key, name: &str, outcome: Settlement) -> Result<String, String> {
        self.ledger
            .settle(key, &holder(name), outcome, &SelectPolicy::default(), self.now)
            .map(|cool_down| cool_down.to_string())
    }

    fn order(&mut self) -> Vec<String> {
        let choice = self.choose("a");
        let first = choice.pick.into_iter().map(|pick| pick.key.id);
        let others = choice.runners_up.into_iter().map(|next| next.key.id);
        first.chain(others).collect()
    }

    fn pass(&mut self, time: &str) {
        self.now = self.now + span(time);
    }
}

#[test]
fn the_order_is_tier_then_priority_then_work_unblocked_then_age_then_score() {
    let priority =
        |id, word: &str| Task { priority: Some((Task::rank_of(word).unwrap(), word.into())), ..task(id, &[]) };
    let created = |id, day| Task { created: Some(at(day)), ..task(id, &[]) };
    let tasks = vec![
        priority("low", "low"),
        task("undated", &[]),
        created("new", "2026-04-01T00:00:00Z"),
        created("old", "2026-01-01T00:00:00Z"),
        task("opens-one", &[]),
        task("opens-two", &[]),
        priority("urgent", "urgent"),
        Task { state: TaskState::Active, ..priority("begun", "low") },
        task("x", &["opens-one"]),
        task("y", &["opens-two"]),
        task("z", &["y"]),
    ];
    let mut board = Board::new(tasks, vec![lane("chores", 1.0), lane("docs", 9.0)]);
    assert_eq!(
        board.order(),
        ["begun", "urgent", "opens-two", "opens-one", "old", "new", "undated", "low", "docs", "chores"]
    );
    assert_eq!(board.choose("a").runners_up[1].reason, "ready, unblocks 2 tasks; begun is in an earlier tier");
}

#[test]
fn every_task_that_is_not_ready_says_why() {
    let state = |id, state| Task { state, ..task(id, &[]) };
    let tasks = vec![
        state("done", TaskState::Done),
        state("cancelled", TaskState::Cancelled),
        state("expired", TaskState::Expired),
        state("broken", TaskState::Broken),
        task("free", &["done", "cancelled", "https://example.org/1"]),
        task("a", &["expired", "broken", "nowhere"]),
        Task { wait: Some(at("2026-04-15T12:00:00Z")), ..task("b", &[]) },
        Task { waiting_for: Some("CI".into()), ..task("c", &[]) },
        Task { decision: true, ..task("d", &[]) },
        state("e", TaskState::Someday),
    ];
    let choice = Board::new(tasks, Vec::new()).choose("a");
    let reasons: Vec<&str> = choice.unavailable.iter().map(|out| out.reason.as_str()).collect();
    let expected = [
        "requires expired (expired), broken (unreadable), nowhere (missing)",
        "waits for another 2h",
        "waiting for CI",
        "needs an operator's decision",
        "its state is someday",
    ];
    assert_eq!(choice.pick.unwrap().key.id, "free");
    assert_eq!(reasons, expected);
    assert_eq!(choice.warnings, ["task a requires nowhere, which is missing"]);
}

#[test]
fn cycles_are_reported_without_what_merely_waits_on_them() {
    let tasks =
        vec![task("tail", &["a"]), task("a", &["ok", "b"]), task("b", &["a"]), task("me", &["me"]), task("ok", &[])];
    assert_eq!(
        Backlog::new(tasks).faults(),
        ["tasks require each other in a cycle: a, b", "tasks require each other in a cycle: me"]
    );
    let chain = (0..50_000).map(|n| task(&n.to_string(), &[&((n + 1) % 50_000).to_string()])).collect();
    assert!(Backlog::new(chain).faults()[0].ends_with("and 49994 more"));
}

#[test]
fn only_a_fresh_artifact_covers_a_lane() {
    let ago = |time| at(START) - span(time);
    let future = at(START) + span("1m");
    for fresh in [vec![ago("18m")], vec![ago("9h"), ago("18m20s"), future]] {
        let choice = Board::new(Vec::new(), vec![covered(Ok(fresh))]).choose("a");
        assert!(choice.pick.is_none());
        assert_eq!(choice.unavailable[0].reason.as_str(), "sweep.timer already ran it 18m ago; reopens in 2h42m");
    }
    assert!(Board::new(Vec::new(), vec![covered(Ok(vec![ago("180m")]))]).order().is_empty());
    for (artifact, warning) in [
        (Ok(vec![ago("181m")]), "sweep.timer has gone quiet"),
        (Ok(Vec::new()), "missing"),
        (Ok(vec![future]), "future"),
        (Err("denied".into()), "denied"),
    ] {
        let choice = Board::new(Vec::new(), vec![covered(artifact)]).choose("a");
        assert!(choice.pick.is_some() && choice.warnings[0].contains(warning), "{choice:?}");
    }
}

#[test]
fn recent_picks_give_a_lesser_lane_its_turn() {
    let mut board = Board::new(Vec::new(), vec![lane("big", 8.0), lane("small", 5.0)]);
    let picks = [(); 4].map(|()| {
        let key = board.claim("a").unwrap();
        board.settle(&key, "a", Settlement::Productive).unwrap();
        key.id
    });
    assert_eq!(picks, ["big", "big", "small", "big"]);
}

#[test]
fn dry_passes_cool_down_for_longer_each_time_until_one_is_productive() {
    let mut board = Board::new(Vec::new(), vec![lane("only", 1.0)]);
    let cool_downs = [
        Settlement::Noop,
        Settlement::Blocked,
        Settlement::Released,
        Settlement::Failed,
        Settlement::Productive,
        Settlement::Noop,
    ]
    .map(|outcome| {
        let key = board.claim("a").unwrap();
        let cool_down = board.settle(&key, "a", outcome).unwrap();
        assert_eq!(board.choose("b").pick.is_none(), cool_down != "0s");
        board.pass(&cool_down);
        cool_down
    });
    assert_eq!(cool_downs, ["30m", "1h", "0s", "2h", "0s", "30m"]);
}

#[test]
fn the_pick_after_a_dry_one_is_another_even_when_its_cool_down_is_long_over() {
    let mut board = Board::new(Vec::new(), vec![lane("big", 99.0), lane("small", 1.0)]);
    let key = board.claim("a").unwrap();
    board.settle(&key, "a", Settlement::Noop).unwrap();
    board.pass("6h");
    assert_eq!(board.order(), ["small", "big"]);
}

#[test]
fn a_claim_is_its_holders_until_it_is_settled_or_runs_out() {
    let mut board = Board::new(vec![task("1", &[]), task("2", &[])], Vec::new());
    let since = board.now;
    let first = board.claim("a").unwrap();
    let second = board.claim("b").unwrap();
    assert_eq!(board.claim("c"), None);
    assert_eq!(board.claim("b"), Some(second.clone()));
    assert!(board.settle(&first, "b", Settlement::Noop).unwrap_err().contains("claimed by a"));

    board.pass("2h");
    assert_eq!(board.claim("c"), Some(first.clone()));
    assert_eq!(
        board.ledger.renew(&first, &holder("a"), since, board.now),
        Lease::Lost("its lease ran out, and c has the work now".into())
    );
    assert_eq!(board.ledger.renew(&second, &holder("b"), since, board.now), Lease::Held, "nobody took it meanwhile");
}

#[test]
fn a_lease_is_lost_though_the_loop_that_took_its_work_over_has_finished() {
    let mut board = Board::new(vec![task("1", &[])], Vec::new());
    let since = board.now;
    let key = board.claim("a").unwrap();
    board.pass("2h");
    board.claim("b").unwrap();
    board.settle(&key, "b", Settlement::Noop).unwrap();
    assert!(matches!(board.ledger.renew(&key, &holder("a"), since, board.now), Lease::Lost(_)));
}

#[test]
fn nothing_written_before_the_clock_was_set_back_locks_anything() {
    let mut board = Board::new(vec![task("1", &[]), task("2", &[])], Vec::new());
    board.claim("a");
    board.settle(&Key { id: "2".into(), kind: Kind::Task }, "b", Settlement::Noop).unwrap();
    board.now = board.now - span("365d");
    assert_eq!(board.choose("c").unavailable.len(), 0);
}

#[test]
fn a_task_that_was_finished_while_the_files_were_being_read_is_not_picked_again() {
    let mut board = Board::new(vec![task("1", &[])], Vec::new());
    let key = board.claim("a").unwrap();
    board.pass("1s");
    board.settle(&key, "a", Settlement::Productive).unwrap();
    for now in [board.now, board.now - span("1h")] {
        assert!(board.work.choose(&board.ledger, &holder("b"), &SelectPolicy::default(), now).pick.is_none());
    }
}

#[test]
fn the_usual_spellings_of_a_date_agree_and_an_ambiguous_one_is_refused() {
    let date = |text| parse_date(text, &In("Europe/Berlin"));
    for text in [
        "2026-04-15",
        "2026/4/15",
        "20260415",
        "15.04.2026",
        "15/04/2026",
        "4/15/26",
        "April 15, 2026",
        "Wed, 15 Apr 2026",
        "15th of April 2026",
        "15-Apr-2026",
        "2026-04-15 00:00",
    ] {
        assert_eq!(date(text), Ok(at("2026-04-14T22:00:00Z")), "{text}");
    }
    for text in [
        "2026-04-15T13:30:00Z",
        "2026-04-15 15:30",
        "2026-04-15 15:30:00 +02:00",
        "2026-04-15 13:30 UTC",
        "Apr 15, 2026 at 3:30 PM",
        "1776259800",
    ] {
        assert_eq!(date(text), Ok(at("2026-04-15T13:30:00Z")), "{text}");
    }
    assert_eq!(date("01.02.2026"), Ok(at("2026-01-31T23:00:00Z")));
    assert!(date("01/02/2026").unwrap_err().0.contains("day first or month first"));
    for text in ["soon", "2026-02-30", "2026-04-15 or later", "", "é"] {
        assert!(date(text).is_err(), "{text}");
    }
}
