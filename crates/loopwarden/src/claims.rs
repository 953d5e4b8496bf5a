//! Where a project's claims are kept: in a file for one machine, or in etcd for several.

mod etcd;
mod file;
mod gateway;

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Instant;

use anyhow::{Context as _, Result};
use loopwarden_core::select::{Holder, Ledger};
use xxhash_rust::xxh3::xxh3_64;

use self::etcd::EtcdClaims;
use self::file::FileClaims;
pub use self::gateway::Unreachable;
use crate::config::Config;
use crate::context::Context;
use crate::sys;

/// It holds the host's name, and a process must stay one holder when that changes.
static PID_SPACE: LazyLock<String> = LazyLock::new(sys::pid_space);

/// A home for one project's [`Ledger`]. The rules stay in the core; a back end only makes their changes atomic.
pub trait Claims: Send {
    /// The ledger, less the claims of holders that are provably dead.
    fn read(&self) -> Result<Ledger>;

    /// Applies `change` as one atomic step. A back end that retries may call it more than once.
    fn update(&self, change: &mut dyn FnMut(&mut Ledger)) -> Result<()>;

    /// No later call waits beyond this.
    fn give_up_at(&mut self, _deadline: Instant) {}
}

impl dyn Claims {
    /// An update with a result.
    pub fn transact<T>(&self, mut change: impl FnMut(&mut Ledger) -> T) -> Result<T> {
        let mut result = None;
        self.update(&mut |ledger| result = Some(change(ledger)))?;
        result.context("the claims were not updated")
    }
}

/// A process that we cannot see, in another container say, is not provably anything.
fn is_dead(holder: &Holder) -> bool {
    let Some((pid_space, boot, process)) = &holder.process else { return false };
    if *pid_space != *PID_SPACE {
        return false;
    }
    *boot != sys::now().boot || !sys::is_alive(*process)
}

/// What other hosts have covered. Coverage fails open, so without etcd that is nothing.
pub fn covered_elsewhere(config: &Config) -> Ledger {
    if !config.shares_claims() || !config.has_covered_lane() {
        return Ledger::default();
    }
    EtcdClaims::new(config, None).read_briefly().unwrap_or_default()
}

/// Each etcd endpoint by itself, since fail-over hides one that is down.
pub fn try_endpoints(config: &Config) -> impl Iterator<Item = (String, Result<Ledger>)> {
    config.claims.etcd.iter().flatten().map(|url| {
        let mut alone = config.clone();
        alone.claims.etcd = Some(vec![url.clone()]);
        (crate::sys::net::host_of(url), EtcdClaims::new(&alone, None).read_briefly())
    })
}

impl Context {
    pub fn claims(&self) -> Box<dyn Claims> {
        match self.site() {
            Some(site) => Box::new(EtcdClaims::new(&self.config, Some(site))),
            None => Box::new(FileClaims::new(&self.store, self.config.project_name(), &self.project)),
        }
    }

    /// With the timers that are running. Coverage fails open, so a ledger that is not to be had soon is empty.
    pub fn ledger_for_coverage(&self) -> Ledger {
        if !self.config.has_covered_lane() {
            return Ledger::default();
        }
        let ledger = match self.site() {
            Some(site) => EtcdClaims::new(&self.config, Some(site)).read_briefly(),
            None => self.claims().read(),
        };
        ledger.unwrap_or_default()
    }

    /// Loops of one name are different loops on another host, or in another state directory.
    fn site(&self) -> Option<String> {
        if !self.config.shares_claims() {
            return None;
        }
        let state_dir: PathBuf = self.store.dir().components().collect();
        let mark = xxh3_64(state_dir.as_os_str().as_encoded_bytes());
        Some(format!("{} {mark:x}", self.config.host()))
    }

    /// A holder whose claims end with their lease.
    pub fn holder(&self, name: &str) -> Holder {
        let site = self.site();
        let name = if site.is_some() { format!("{name} on {}", self.config.host()) } else { name.into() };
        Holder { name, site, ..Holder::default() }
    }

    /// A holder whose claims also end with this process.
    pub fn living_holder(&self, name: &str, timer: bool) -> Holder {
        Holder { timer, process: Some((PID_SPACE.clone(), sys::now().boot, sys::this_process())), ..self.holder(name) }
    }
}
