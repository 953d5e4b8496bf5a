//! What a command line tells of its client and its account.

use loopwarden_core::agent::clients::{Account, CLIENTS, client_in_script, client_of, warnings};

fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).into()).collect()
}

fn problems(command: &[&str], variables: &[&str]) -> String {
    warnings(&strings(command), &strings(variables)).into_iter().map(|warning| warning.problem).collect()
}

#[test]
fn a_client_is_found_behind_any_wrapper() {
    let name_in = |command: &[&str]| client_of(&strings(command)).map(|client| client.name);
    assert_eq!(name_in(&["/opt/bin/claude", "-p", "ask codex"]), Some("claude"));
    assert_eq!(name_in(&["sh", "-c", "cat PROMPT.md|codex exec -"]), Some("codex"));
    assert_eq!(name_in(&["./claude-loop.sh"]), None);
    assert_eq!(client_in_script("  # once claude\ncodex exec -").map(|client| client.name), Some("codex"));
}

#[test]
fn only_a_format_that_is_silent_until_the_end_is_warned_of() {
    for silent in ["claude -p", "claude --print --output-format=json", "gemini -o json -p go"] {
        assert!(problems(&["sh", "-c", silent], &[]).contains("prints nothing"), "{silent}");
    }
    for talkative in ["mkdir -p out; claude", "gemini -p 'write json'"] {
        assert_eq!(problems(&["sh", "-c", talkative], &[]), "", "{talkative}");
    }
    for client in CLIENTS {
        assert_eq!(problems(client.headless_command, &[]), "", "{}", client.name);
    }
}

#[test]
fn only_a_key_that_the_client_inherits_and_would_take_is_warned_of() {
    let key = ["ANTHROPIC_API_KEY"];
    assert!(problems(&["claude"], &key).starts_with("ANTHROPIC_API_KEY is set"));
    assert_eq!(problems(&["env", "-u", "ANTHROPIC_API_KEY", "claude"], &key), "");
    assert_eq!(problems(&["codex"], &key), "");
}

fn account(line: &str, is_fallback: bool, home: &str) -> Option<Account> {
    let command = [line.to_owned()];
    let inherited = |name: &str| if name == "HOME" { home.into() } else { Vec::new() };
    Account::of(&command, client_of(&command), is_fallback, inherited)
}

#[test]
fn the_variables_of_a_command_come_before_those_that_it_inherits() {
    assert_ne!(account("claude", false, "/a"), account("claude", false, "/b"));
    assert_eq!(account("env HOME=/b claude", false, "/a"), account("claude", false, "/b"));
}

#[test]
fn an_unknown_script_shares_an_account_only_as_the_loops_own_command() {
    assert_eq!(account("./agent.sh", false, "/a").unwrap(), account("claude", true, "/a").unwrap());
    assert_eq!([account("./agent.sh", true, "/a"), account("codex", false, "/a")], [None, None]);
}
