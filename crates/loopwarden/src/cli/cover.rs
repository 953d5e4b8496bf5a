use std::ffi::OsString;

use anyhow::{Context as _, Result, bail};
use loopwarden_core::select::{Key, Kind, Ledger, Settlement};

use super::{YES, answer};
use crate::act::wrap::wrap;
use crate::claims::Unreachable;
use crate::config::suggest;
use crate::config::work::{CoveredBy, LaneTable};
use crate::context::Context;
use crate::drive::snapshot::read_lane;
use crate::sys;
use crate::sys::console::{print_json, print_line, say, warn};
use crate::view::snapshot::LaneStatus;

const RENEWALS_PER_LEASE: u64 = 3;

#[derive(clap::Args)]
pub struct Covered {
    /// The lane
    lane: String,
    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Cover {
    /// The lane
    lane: String,
    /// The timer's job
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

fn lane<'a>(context: &'a Context, name: &str) -> Result<(&'a LaneTable, Key)> {
    let lanes = &context.config.lane;
    let Some(table) = lanes.get(name) else {
        let remedy = if lanes.is_empty() {
            "the config has no [lane.NAME] table".into()
        } else {
            suggest(name, lanes.keys().map(String::as_str))
        };
        bail!("there is no lane `{name}`; {remedy}");
    };
    Ok((table, Key { id: name.into(), kind: Kind::Lane }))
}

pub fn covering<'a>(context: &'a Context, name: &str) -> Result<(&'a CoveredBy, Key)> {
    let (table, key) = lane(context, name)?;
    let missing = || format!("the lane `{name}` has no covered_by, so there is no artifact to set");
    Ok((table.covered_by.as_ref().with_context(missing)?, key))
}

pub fn covered(context: &Context, args: &Covered) -> Result<u8> {
    let (table, key) = lane(context, &args.lane)?;
    let ledger = match context.claims().read() {
        Err(error) if error.is::<Unreachable>() => {
            warn!("going by the artifact here: {error}");
            Ledger::default()
        }
        read => read?,
    };
    let status = read_lane(&key.id, table, &ledger);
    let LaneStatus { lane, covered, reason, until, .. } = &status;
    if args.json {
        print_json(&serde_json::json!({ "lane": lane, "covered": covered, "reason": reason, "until": until }));
    } else {
        print_line(&format!("{lane} is {}: {reason}", status.covered_or_open()));
    }
    Ok(answer(*covered))
}

pub fn cover(context: &Context, args: &Cover) -> Result<u8> {
    let (cover, key) = covering(context, &args.lane)?;
    let claims = context.claims();
    let holder = context.living_holder(cover.unit(), true);
    let ttl = context.config.ttl();
    let hold = || claims.transact(|ledger| ledger.claim(&key, &holder, ttl, sys::wall()));
    match hold() {
        Ok(Ok(())) => {}
        Ok(Err(rival)) => {
            say!("skipping {}: {rival}", key.id);
            return Ok(YES);
        }
        Err(error) => warn!("running without holding the lane: {error:#}"),
    }
    let code = wrap(&args.command, ttl.divided_by(RENEWALS_PER_LEASE).into(), || drop(hold()));
    let has_succeeded = matches!(code, Ok(YES));
    // Before the lane is let go, so that no agent finds it both free and stale.
    let touched = if has_succeeded { cover.touch() } else { Ok(()) };
    let outcome = if has_succeeded { Settlement::Productive } else { Settlement::Released };
    let tells_other_hosts = has_succeeded && context.config.shares_claims();
    let settled = claims.transact(|ledger| {
        if tells_other_hosts {
            ledger.note_cover(&key.id, sys::wall());
        }
        ledger.settle(&key, &holder, outcome, &context.config.select_policy(), sys::wall())
    });
    if let Err(error) = settled
        && tells_other_hosts
    {
        warn!("the lane stays open on other hosts: {error:#}");
    }
    if let Err(error) = touched {
        warn!("the lane stays open, since {} cannot be set: {error}", cover.artifact);
    }
    code
}
