use std::collections::VecDeque;
use std::io::{self, BufWriter, Write};

use anyhow::Result;
use loopwarden_core::machine::LoopName;
use loopwarden_core::machine::text::plain;

use super::YES;
use crate::context::Context;
use crate::view::event::{Head, describe_line};

#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    /// Only the last N events
    #[arg(short = 'n', long, value_name = "N")]
    last: Option<usize>,
}

pub fn main(context: &Context, only: Option<&LoopName>, args: &Args) -> Result<u8> {
    let events = context.store.journal().filter_map(|line| Some((serde_json::from_slice::<Head>(&line).ok()?, line)));
    let mut events = events.filter(|(head, _)| only.is_none_or(|name| name.as_str() == head.name));
    let mut kept = VecDeque::new();
    if let Some(last) = args.last {
        for event in events.by_ref() {
            kept.push_back(event);
            kept.drain(..kept.len().saturating_sub(last));
        }
    }
    let mut out = BufWriter::new(io::stdout().lock());
    let written = kept.into_iter().chain(events).try_for_each(|(head, line)| match args.json {
        true => out.write_all(&line).and_then(|()| out.write_all(b"\n")),
        false => writeln!(out, "{}", plain(&describe_line(&head, &line))),
    });
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(YES),
    }
}
