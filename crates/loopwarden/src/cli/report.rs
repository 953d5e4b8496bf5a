use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::when::parse_past;

use super::YES;
use super::status::scope::{ProjectFlag, Scope};
use crate::command::hook::secrets_in_environment;
use crate::context::Context;
use crate::drive::report::iteration::details_of_failures;
use crate::probe::zones::SystemZones;
use crate::sys;
use crate::sys::console::{print, print_json, say};
use crate::view::report::{Report, USUAL_PERIOD, html, text};

#[derive(clap::Args)]
pub struct Args {
    /// How far back, or from when: 12h, 7d, 22:00 or 2026-04-15
    #[arg(long, value_name = "WHEN", default_value = USUAL_PERIOD)]
    since: String,
    #[command(flatten)]
    project: ProjectFlag,
    /// List everything, however long a list gets
    #[arg(long)]
    all: bool,
    /// Print it as Markdown, such as for the body of a pull request
    #[arg(long, group = "form")]
    markdown: bool,
    /// Write it as one self-contained page; - is stdout
    #[arg(long, group = "form", value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print it as JSON
    #[arg(long, group = "form")]
    json: bool,
}

pub fn main(context: &Context, only: Option<&LoopName>, args: &Args) -> Result<u8> {
    let from = parse_past(&args.since, sys::wall(), &SystemZones).context("--since")?;
    let scope = Scope::new(context, only, &args.project)?;
    let names = scope.names()?;

    let context = &scope.context;
    let report = Report::of(context, scope.selection(), names, from, args.all);
    match &args.html {
        Some(file) if file == "-" => print(&page(context, &report)),
        Some(file) => {
            fs::write(file, page(context, &report)).with_context(|| format!("cannot write {}", file.display()))?;
            say!("wrote {}", file.display());
        }
        None if args.json => print_json(&report.json()),
        None if args.markdown => print(&text::markdown(&report)),
        None => print(&text::plain(&report)),
    }
    Ok(YES)
}

fn page(context: &Context, report: &Report) -> String {
    let mut details = details_of_failures(context, report);
    let secrets = secrets_in_environment();
    for detail in &mut details {
        detail.mask_secrets(&secrets);
    }
    html::render(report, html::Kind::File(&details))
}
