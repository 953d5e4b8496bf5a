//! `tell` and `inbox`.

use anyhow::Result;
use loopwarden_core::base::text::{count, plain};
use loopwarden_core::step::Fact;

use super::YES;
use super::control::addressed_loop;
use crate::context::Context;
use crate::drive::Driver;
use crate::store::document::Access;
use crate::sys::console::{json_line, print_line, try_print};

#[derive(clap::Args)]
pub struct Note {
    /// The note
    #[arg(required = true, value_name = "TEXT")]
    words: Vec<String>,
}

pub fn tell(context: &Context, note: &Note) -> Result<u8> {
    let text = note.words.join(" ");
    loopwarden_core::state::Inbox::default().accepts(&text)?;
    let mut driver = addressed_loop(context);
    driver.look()?;
    driver.state.inbox.accepts(&text)?;
    driver.order(Fact::Tell(text))?;
    print_line(&format!("{} has {} waiting", driver.name, count(driver.state.inbox.notes().len(), "note")));
    Ok(YES)
}

#[derive(clap::Args)]
pub struct Inbox {
    /// Leave the notes where they are
    #[arg(long)]
    peek: bool,
    /// Print the notes as JSON
    #[arg(long)]
    json: bool,
}

pub fn inbox(context: &Context, args: &Inbox) -> Result<u8> {
    let mut driver = Driver::current(context, Access::Read);
    driver.look()?;
    let notes = driver.state.inbox.notes().to_vec();
    let text = if args.json {
        json_line(&serde_json::json!({ "loop": driver.name, "notes": notes }))
    } else {
        notes.iter().map(|note| plain(note) + "\n").collect()
    };
    // They are taken only once they are out, so a failure repeats a note and never loses one.
    let is_printed = try_print(&text);
    if is_printed && !args.peek && !notes.is_empty() {
        driver.order_from_state(&|state| {
            let printed = state.inbox.notes().iter().take_while(|note| notes.contains(note));
            Ok(Fact::TakeNotes(printed.count().min(notes.len())))
        })?;
    }
    Ok(YES)
}
