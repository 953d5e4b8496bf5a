//! What a profile inherits, and how its patterns read a client's own messages.

use std::collections::BTreeMap;

use loopwarden_core::agent::clients::{CLIENTS, ParseContext, Parser};
use loopwarden_core::agent::event::{ClientEvent, Failure};
use loopwarden_core::agent::screen::{AUTO, Kind, ProfileSpec, Profiles, Reader, Screen};
use loopwarden_core::base::time::Wall;
use serde_json::{Value, json};

use crate::night::In;

fn profiles(tables: &[(&str, Value)]) -> Profiles {
    let spec = |table: &Value| serde_json::from_value::<ProfileSpec>(table.clone()).unwrap();
    Profiles::new(&tables.iter().map(|(name, table)| (name.to_string(), vec![spec(table)])).collect::<BTreeMap<_, _>>())
}

fn is_limit(profiles: &Profiles, agent: &str, text: &str) -> bool {
    let reader = Reader { profiles, agent, known: None, nudge: "", zones: &In("UTC") };
    reader.read(&Screen { text: text.into(), ..Screen::default() }, Wall::EPOCH).kind == Kind::Limit
}

#[test]
fn every_shipped_pattern_compiles() {
    let clients = CLIENTS.iter().map(|client| (client.name, client.profile));
    for (name, text) in clients.chain([("generic", include_str!("../../profiles/generic.toml"))]) {
        assert_eq!(toml::from_str::<ProfileSpec>(text).unwrap().check(), Ok(()), "{name}");
    }
}

#[test]
fn patterns_that_name_the_same_group_are_all_used() {
    let profiles = profiles(&[("own", json!({"limit": ["^(?<what>tokens) are spent", "^out of (?<what>credit)"]}))]);
    assert!(is_limit(&profiles, "own", "Tokens are spent") && is_limit(&profiles, "own", "Out of credit"));
}

#[test]
fn whatever_extends_whatever_a_profile_has_its_own_its_parents_and_the_generic_patterns() {
    let names = ["generic", "claude", "codex"];
    for choice in 0..27 {
        let parents = [choice % 3, choice / 3 % 3, choice / 9].map(|index| names[index]);
        let table = |(name, parent)| (name, json!({"extends": parent, "limit": [format!("^{name} is spent")]}));
        let profiles = profiles(&names.into_iter().zip(parents).map(table).collect::<Vec<_>>());
        for (name, parent) in names.into_iter().zip(parents) {
            assert!(is_limit(&profiles, name, "Usage limit reached"), "{name} of {parents:?}");
            for source in [name, parent, "generic"] {
                assert!(is_limit(&profiles, name, &format!("{source} is spent")), "{name} of {parents:?}");
            }
        }
    }
}

#[test]
fn a_profile_inherits_nothing_from_its_child_and_can_drop_what_it_inherits() {
    let child = json!({"extends": "codex", "replace": ["limit"], "limit": ["^spent"]});
    let profiles = profiles(&[("claude", child)]);
    assert!(is_limit(&profiles, "claude", "spent") && !is_limit(&profiles, "codex", "spent"));
    assert!(!is_limit(&profiles, "claude", "Usage limit reached"));
}

fn failure(table: Value, error: &str, message: &str) -> Failure {
    let profiles = profiles(&[("claude", table)]);
    let context = ParseContext { now: Wall::EPOCH, zones: &In("UTC"), secrets: &Vec::new };
    let parser = Parser { context: &context, profile_of: &|client| profiles.for_messages(AUTO, client) };
    let payload = json!({"hook_event_name": "StopFailure", "error": error, "last_assistant_message": message});
    match parser.hook(payload.to_string().as_bytes(), None).unwrap().said.remove(0) {
        ClientEvent::Fails(failure) => failure,
        other => panic!("{other:?}"),
    }
}

#[test]
fn each_kind_of_pattern_reads_a_message_as_it_would_a_banner() {
    let own = || json!({"limit": ["^spent"], "auth": ["^badge lost"], "not_limit": ["spare"], "resumes": ["hold on"]});
    assert!(matches!(failure(json!({}), "unknown", "Spent"), Failure::Error(_)));
    assert!(matches!(failure(own(), "unknown", "Spent"), Failure::Limit { resumes: false, until: None, .. }));
    assert!(matches!(failure(own(), "unknown", "It failed.\nSpent, hold on"), Failure::Limit { resumes: true, .. }));
    assert!(matches!(failure(own(), "billing_error", "Spent, resets 3am"), Failure::Limit { until: Some(_), .. }));
    assert!(matches!(failure(own(), "billing_error", "Pay up"), Failure::Account(_)));
    assert!(matches!(failure(own(), "unknown", "Badge lost"), Failure::Account(_)));
    assert!(matches!(failure(own(), "unknown", "Spent, so on the spare"), Failure::Error(_)));
}
