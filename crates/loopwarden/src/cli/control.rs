use anyhow::Result;
use loopwarden_core::machine::Fact;

use super::YES;
use crate::context::Context;
use crate::drive::Driver;
use crate::probe::disk::Watchlist;
use crate::store::document::Access;
use crate::view::console::print_line;

#[derive(clap::Args)]
pub struct Reason {
    /// Why, for `status` and the log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub fn pause(context: &Context, Reason { reason }: Reason) -> Result<u8> {
    let mut driver = Driver::current(context, Access::Update);
    driver.order(Fact::Pause { reason })?;
    let running = if driver.state.run.is_running() { "; its current iteration goes on" } else { "" };
    print_line(&format!("{} is paused until `loopwarden resume`{running}", driver.name));
    Ok(YES)
}

pub fn resume(context: &Context) -> Result<u8> {
    let mut driver = Driver::current(context, Access::Update);
    let watched = Watchlist::of(context).paths().iter().map(|path| path.to_string_lossy().into()).collect();
    driver.order(Fact::Resume { watched })?;
    match &driver.gate().reasons[..] {
        [] => print_line(&format!("{} may run", driver.name)),
        reasons => print_line(&format!("{} is resumed, but still halted: {}", driver.name, reasons.join("; "))),
    }
    Ok(YES)
}

pub fn stop(context: &Context, Reason { reason }: Reason) -> Result<u8> {
    let mut driver = Driver::current(context, Access::Update);
    driver.order(Fact::Stop { reason })?;
    let when = if driver.state.runner().is_some() {
        "ends after its current iteration"
    } else {
        "is stopped; real progress starts it again"
    };
    print_line(&format!("{} {when}", driver.name));
    Ok(YES)
}
