//! `hook`: one statement by the client, one step, and perhaps a refusal.

pub mod binding;

use std::env;

use anyhow::Result;
use loopwarden_core::agent::clients::{ParseContext, ParsedHook};
use loopwarden_core::agent::event::ClientEvent;
use loopwarden_core::agent::screen::Profile;
use loopwarden_core::base::role::Role;
use loopwarden_core::base::text::names_secret;
use loopwarden_core::state::State;
use loopwarden_core::step::{Fact, SortedEffects};

use crate::drive::disk::StepRequest;
use crate::drive::{Driver, has_live_supervisor};
use crate::probe::zones::SystemZones;
use crate::store::document::Access;
use crate::sys;

/// Masking a shorter value would blot out ordinary words.
const SHORTEST_SECRET: usize = 8;

pub enum Answer {
    /// With the notes for the agent, if any.
    Allow(Vec<String>),
    Refuse(String),
}

/// For what a client says now.
pub fn parse_context() -> ParseContext<'static> {
    ParseContext { now: sys::wall(), zones: &SystemZones, secrets: &secrets_in_environment }
}

/// The profile that reads the messages in a `client`'s hook. Few hooks have one, so nothing is built beforehand.
pub fn profile_of(driver: &Driver, client: &str) -> Profile {
    let state = driver.context.state_of(&driver.name);
    // The supervisor has the loop's flags and its glob's table, so its choice of a profile goes first.
    let of_supervisor = state.agent().filter(|_| state.supervisor.is_some());
    let agent = of_supervisor.unwrap_or(driver.settings.agent());
    driver.context.config.profiles().for_messages(agent, client)
}

/// A hook inherits the client's environment, API key and all.
pub fn secrets_in_environment() -> Vec<String> {
    let secrets =
        env::vars_os().filter(|(name, value)| names_secret(&name.to_string_lossy()) && value.len() >= SHORTEST_SECRET);
    secrets.map(|(_, value)| value.to_string_lossy().into()).collect()
}

pub fn answer(driver: &mut Driver, hook: &ParsedHook) -> Result<Answer> {
    let facts: Vec<Fact> = hook.said.iter().cloned().map(Fact::Said).collect();
    let may_refuse = hook.said.iter().any(|event| matches!(event, ClientEvent::ToolStarts { refusable: true, .. }));
    let mut effects =
        if may_refuse { step_before_tool(driver, &facts)? } else { driver.step(Role::Bystander, facts.clone())? };
    if effects.diagnosis.is_some() {
        driver.step(Role::Bystander, vec![Fact::ExplainLater])?;
    }
    if !driver.saved && driver.state.disk.is_recovering() {
        driver.recover_unsaved(Role::Bystander)?;
        effects = driver.step(Role::Bystander, facts)?;
    }
    if let Some(why) = effects.refusal {
        return Ok(Answer::Refuse(why));
    }
    // Notes that could not be taken out of the inbox would come again with every call.
    let can_deliver_notes = hook.takes_context.is_some() && driver.saved;
    if !can_deliver_notes || driver.state.inbox.notes().is_empty() {
        return Ok(Answer::Allow(Vec::new()));
    }
    Ok(Answer::Allow(driver.order(Fact::TakeNotes(usize::MAX))?.notes))
}

/// A supervisor reads the disk anyway, and by its own config, which the client's directory may not have.
fn step_before_tool(driver: &mut Driver, facts: &[Fact]) -> Result<SortedEffects> {
    let if_supervised = |state: &State| has_live_supervisor(state).then(|| (Role::Bystander, facts.to_vec()));
    if let Some(effects) = driver.step_with(Access::Update, if_supervised)? {
        return Ok(effects);
    }
    let request = StepRequest { access: Access::Update, role: Role::Bystander, facts: facts.to_vec(), paced: true };
    driver.step_with_disk(&request)
}
