//! Which commits count as lost when history is rewritten.

use loopwarden_core::review::lost_work::{Commit, Lines, Rewrite};

fn lines(text: &str) -> Lines {
    Lines::of_text(text.as_bytes())
}

fn commit(authorship: &str, added: &str) -> Commit {
    Commit { authorship: authorship.into(), files: [b"file".to_vec()].into(), added: lines(added) }
}

#[test]
fn a_brace_that_survives_saves_no_commit() {
    let text = "fn parse() {\n}";
    let dropped = vec![commit("1", text)];
    let mut rewrite = Rewrite { dropped, new: Vec::new(), at_old_head: lines(text), in_work_tree: lines("}") };
    assert_eq!(rewrite.lost_commits(), 1);
    rewrite.in_work_tree = lines("  fn parse() {");
    assert_eq!(rewrite.lost_commits(), 0);
}

#[test]
fn a_successor_excuses_only_the_commit_that_is_most_like_it() {
    let dropped = vec![commit("1", "first"), commit("1", "second")];
    let new = vec![commit("1", "second")];
    let mut rewrite = Rewrite { dropped, new, at_old_head: lines("first\nsecond"), ..Rewrite::default() };
    assert_eq!(rewrite.lost_commits(), 1);
    rewrite.new.push(commit("1", "reworded"));
    assert_eq!(rewrite.lost_commits(), 0);
}

#[test]
fn an_overwritten_commit_counts_only_beside_a_lost_one() {
    let dropped = vec![commit("2", "final"), commit("1", "draft")];
    let mut rewrite = Rewrite { dropped, at_old_head: lines("final"), ..Rewrite::default() };
    assert_eq!(rewrite.lost_commits(), 2);
    rewrite.new.push(commit("3", "final"));
    assert_eq!(rewrite.lost_commits(), 0);
}
