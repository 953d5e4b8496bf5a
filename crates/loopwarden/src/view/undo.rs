//! What an undo did, in words and as JSON.

use std::path::PathBuf;

use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::text::plain;
use serde_json::{Value, json};

use super::show::{in_repository, section, text_of};
use super::words::short_id;
use crate::record::undo::{Refusal, TakenBack, Undo};

fn names<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
    paths.into_iter().map(|path| text_of(path)).collect()
}

pub fn text(iteration: u64, undo: &Undo) -> String {
    let done = match undo {
        Undo::Done(done) => done,
        Undo::Refused(Refusal::Conflicts(paths)) => {
            let files = section("Later changes conflict with taking it back in", names(paths));
            return format!("iteration {iteration} is not taken back, and nothing has changed\n{files}");
        }
        Undo::Refused(refusal) => return plain(&format!("iteration {iteration} is not taken back: {refusal}\n")),
    };
    let mut text = if done.files.is_empty() {
        format!("there is nothing to take back of iteration {iteration}\n")
    } else {
        format!("iteration {iteration} is taken back\n")
    };
    let commit_line = |(dir, id): (&PathBuf, &String)| format!("{}{}", short_id(id), in_repository(&text_of(dir)));
    text += &section("New commit", done.commits.iter().map(commit_line).collect());
    text += &section("Taken back", names(&done.files));
    text += &section("Left as they are, since their content was not kept", names(&done.left));
    text += &section("Left as they are, since they lie outside the project's directory", done.outside.clone());
    if done.keeps_other_commits {
        text += "\nIt pulled, merged or changed branch. The commits that it did not make stay.\n";
    }
    text + &section("The files that were overwritten or deleted are copied to", names(&done.copies))
}

pub fn json(name: &LoopName, iteration: u64, undo: &Undo) -> Value {
    let nothing = TakenBack::default();
    let (result, done, refusal) = match undo {
        Undo::Done(done) if done.files.is_empty() => ("nothing", done, None),
        Undo::Done(done) => ("undone", done, None),
        Undo::Refused(refusal @ Refusal::Conflicts(_)) => ("conflict", &nothing, Some(refusal)),
        Undo::Refused(refusal) => ("refused", &nothing, Some(refusal)),
    };
    let conflicts = if let Some(Refusal::Conflicts(paths)) = refusal { names(paths) } else { Vec::new() };
    let commits = done.commits.iter().map(|(dir, id)| json!({ "id": id, "repository": text_of(dir) }));
    json!({
        "loop": name,
        "iteration": iteration,
        "result": result,
        "reason": refusal.map(Refusal::to_string),
        "conflicts": conflicts,
        "commits": commits.collect::<Vec<_>>(),
        "files": names(&done.files),
        "left": names(&done.left),
        "outside": done.outside,
        "keeps_other_commits": done.keeps_other_commits,
        "copies": done.copies.as_deref().map(text_of),
    })
}
