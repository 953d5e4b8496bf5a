//! Which changes to a text make it new.

use loopwarden_core::base::volatile::steady_digest;

#[test]
fn ids_durations_and_timestamps_make_nothing_new() {
    let pairs = [
        ("1 failed in 0.42s", "1 failed in 11.07s"),
        ("done after 3 minutes 4 seconds", "done after 12 minutes 59 seconds"),
        (r#"{"stdout":"ok\n12ms","durationMs":31}"#, r#"{"stdout":"ok\n7ms","durationMs":4005}"#),
        ("[2026-04-15T10:00:01Z] queued", "[2026-04-16T03:12:44.120Z] queued"),
        ("at 9:05 it is 1776215520", "at 23:59:01 it is 1776219999"),
        ("request req_011CTq8Zk4vW2nXb9aLm", "request req_02xY7pQ1mN4bV8cZ3kJh"),
        ("trace 3f9a1c0e pid=412", "trace b07d44e2 pid=9"),
        (r#""request_id":"abcdefghij""#, r#""request_id":"zyxwvutsrq""#),
        ("job 123e4567-e89b-12d3-a456-426614174000", "job 00000000-0000-4000-8000-000000000001"),
        ("<Lexer at 0x7f3a2c10>", "<Lexer at 0x55d0e1a8>"),
    ];
    for (one, other) in pairs {
        assert_eq!(steady_digest(one), steady_digest(other), "{one}");
    }
}

#[test]
fn counts_names_and_places_do() {
    let pairs = [
        ("running, 40 of 9600 rows", "running, 80 of 9600 rows"),
        ("1234567 rows", "1234999 rows"),
        ("src/part12.c", "src/part13.c"),
        ("lex.c:120:7 error", "lex.c:131:7 error"),
        ("id 5", "id 6"),
        ("45%", "46%"),
        ("test_parser_case_0001", "test_parser_case_0002"),
    ];
    for (one, other) in pairs {
        assert_ne!(steady_digest(one), steady_digest(other), "{one}");
    }
}
