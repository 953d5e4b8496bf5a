//! The back end for several machines.
//!
//! Each claim is a key on a lease, so that etcd's clock ends it and no host's. Every change is one transaction, which
//! goes through only if the key `turn` is as it was read.

use std::hash::{BuildHasher, RandomState};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use loopwarden_core::base::time::Span;
use loopwarden_core::select::{Claim, Key, Ledger};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::gateway::{Gateway, Refusal, Unreachable};
use super::{Claims, is_dead};
use crate::config::Config;
use crate::sys;
use crate::sys::console::warn;

const VERSION: u64 = 1;
/// Enough for an election, and less than makes a supervisor overdue.
const TIMEOUT: Duration = Duration::from_secs(8);
const BRIEF_TIMEOUT: Duration = Duration::from_secs(2);
const REVOKE_TIMEOUT: Duration = Duration::from_millis(300);
const LONGEST_TTL_SECONDS: u64 = 1 << 32;
/// The pause after a lost race is random, up to a bound that doubles a few times.
const BACKOFF_MILLIS: u64 = 10;
const MOST_DOUBLINGS: u64 = 5;

pub struct EtcdClaims {
    gateway: Gateway,
    /// It ends in `/`.
    prefix: String,
    site: Option<String>,
    give_up_at: Option<Instant>,
}

/// The project's keys at one revision.
#[derive(Default)]
struct Reading {
    ledger: Ledger,
    /// Each claim that is stored, dead or alive, with its lease.
    leases: Vec<(Key, Value)>,
    /// The stored form of all but the claims.
    stored_ledger: String,
    /// The mark of the last update, and its revision.
    last_mark: String,
    revision: Option<Value>,
}

/// A lease is kept for the next attempt while it is young. Granting one takes as long as the rest of an attempt.
struct GrantedLease {
    id: Value,
    ttl: Span,
    asked_at: Instant,
}

impl GrantedLease {
    fn suits(&self, claim: &Claim) -> bool {
        let is_young = self.asked_at.elapsed() < self.ttl.divided_by(8).into();
        self.ttl == claim.ttl && is_young
    }
}

/// One update, across its attempts.
struct Update<'a> {
    etcd: &'a EtcdClaims,
    deadline: Instant,
    /// What it writes to the key `turn`.
    mark: String,
    granted: Option<GrantedLease>,
}

#[derive(PartialEq)]
enum Attempt {
    Done,
    TryAgain,
}

fn decoded(field: &Value) -> Option<String> {
    let bytes = STANDARD.decode(field.as_str()?).ok()?;
    String::from_utf8(bytes).ok()
}

fn put_request(key: String, value: &str) -> Value {
    json!({ "request_put": { "key": key, "value": STANDARD.encode(value) } })
}

fn stored(value: &impl Serialize) -> String {
    json!({ "v": VERSION, "value": value }).to_string()
}

#[derive(Default, Deserialize)]
struct Stored<'a> {
    v: Option<u64>,
    /// Left as text, so that the code that reads a ledger from a file reads this one too.
    #[serde(borrow)]
    value: Option<&'a RawValue>,
}

/// What is damaged fails open. What is newer must not be overwritten.
fn restored<T: DeserializeOwned>(key: &str, text: &str) -> Result<Option<T>> {
    let stored: Stored = serde_json::from_slice(text.as_bytes()).unwrap_or_default();
    let version = stored.v.unwrap_or(VERSION);
    ensure!(
        version <= VERSION,
        "{key} in etcd was written by a newer loopwarden (format {version}); upgrade this host"
    );
    let value = stored.value.and_then(|value| serde_json::from_slice(value.get().as_bytes()).ok());
    if value.is_none() {
        warn!("{key} in etcd is damaged, and is ignored");
    }
    Ok(value)
}

impl EtcdClaims {
    pub fn new(config: &Config, site: Option<String>) -> Self {
        // One project's keys must not lie beneath another's.
        let project = config.project_name().unwrap_or_default().replace('%', "%25").replace('/', "%2F");
        Self {
            gateway: Gateway::new(config.claims.clone()),
            prefix: format!("/loopwarden/{project}/"),
            site,
            give_up_at: None,
        }
    }

    /// For a caller that can do without the answer.
    pub fn read_briefly(mut self) -> Result<Ledger> {
        self.give_up_at(Instant::now() + BRIEF_TIMEOUT);
        self.read()
    }

    fn deadline(&self) -> Instant {
        let latest = Instant::now() + TIMEOUT;
        self.give_up_at.map_or(latest, |deadline| deadline.min(latest))
    }

    fn key(&self, name: &str) -> String {
        STANDARD.encode(format!("{}{name}", self.prefix))
    }

    fn claim_key(&self, key: &Key) -> String {
        self.key(&format!("claims/{}/{}", key.kind, key.id))
    }

    fn load(&self, deadline: Instant) -> Result<Reading> {
        // `0` is the character after `/`.
        let end = STANDARD.encode(format!("{}0", &self.prefix[..self.prefix.len() - 1]));
        let answer = self.gateway.call("kv/range", &json!({ "key": self.key(""), "range_end": end }), deadline)?;
        let mut reading = Reading::default();
        let mut claims = Vec::new();
        for pair in answer["kvs"].as_array().into_iter().flatten() {
            let key = decoded(&pair["key"]).unwrap_or_default();
            let value = decoded(&pair["value"]).unwrap_or_default();
            match key.strip_prefix(&self.prefix).unwrap_or_default() {
                "turn" => {
                    reading.last_mark = value;
                    reading.revision = Some(pair["mod_revision"].clone());
                }
                "ledger" => reading.ledger = restored(&key, &value)?.unwrap_or_default(),
                name if name.starts_with("claims/") && pair["lease"].is_string() => {
                    if let Some(claim) = restored::<Claim>(&key, &value)? {
                        reading.leases.push((claim.key.clone(), pair["lease"].clone()));
                        claims.push(claim);
                    }
                }
                _ => {}
            }
        }
        reading.stored_ledger = stored(&reading.ledger);
        for claim in claims {
            reading.ledger.add_leased(claim);
        }
        reading.ledger.tidy(|holder| holder.site == self.site && is_dead(holder), sys::wall());
        Ok(reading)
    }

    fn grant(&self, ttl: Span, deadline: Instant) -> Result<GrantedLease> {
        let asked_at = Instant::now();
        let seconds = ttl.0.div_ceil(1000).min(LONGEST_TTL_SECONDS);
        let answer = self.gateway.call("lease/grant", &json!({ "TTL": seconds }), deadline)?;
        let id = answer.get("ID").cloned().context("etcd granted no lease")?;
        Ok(GrantedLease { id, ttl, asked_at })
    }
}

impl Update<'_> {
    fn attempt(&mut self, change: &mut dyn FnMut(&mut Ledger)) -> Result<Attempt> {
        let mut reading = self.etcd.load(self.deadline)?;
        // It went through after all, and its answer was lost.
        if reading.last_mark == self.mark {
            return Ok(Attempt::Done);
        }
        change(&mut reading.ledger);
        let claims = reading.ledger.take_claims();
        let requests = self.requests(&reading, &claims)?;
        if requests.is_empty() {
            return Ok(Attempt::Done);
        }
        match self.commit(requests, reading.revision) {
            Ok(answer) if answer["succeeded"] == true => {
                self.revoke_unused(&reading.leases, &claims);
                Ok(Attempt::Done)
            }
            Ok(_) => Ok(Attempt::TryAgain),
            // A short lease may run out during an election.
            Err(error) if error.downcast_ref().is_some_and(Refusal::is_not_found) => {
                self.granted = None;
                Ok(Attempt::TryAgain)
            }
            Err(error) => Err(error),
        }
    }

    /// What makes etcd hold `claims` and the reading's changed ledger.
    fn requests(&mut self, reading: &Reading, claims: &[Claim]) -> Result<Vec<Value>> {
        let mut requests = Vec::new();
        for claim in claims.iter().filter(|claim| !claim.is_leased()) {
            let mut request = put_request(self.etcd.claim_key(&claim.key), &stored(claim));
            request["request_put"]["lease"] = self.lease_for(claim)?;
            requests.push(request);
        }
        for (key, _) in &reading.leases {
            let has_ended = claims.iter().all(|claim| claim.key != *key);
            if has_ended {
                requests.push(json!({ "request_delete_range": { "key": self.etcd.claim_key(key) } }));
            }
        }
        let stored_ledger = stored(&reading.ledger);
        if stored_ledger != reading.stored_ledger {
            requests.push(put_request(self.etcd.key("ledger"), &stored_ledger));
        }
        Ok(requests)
    }

    fn lease_for(&mut self, claim: &Claim) -> Result<Value> {
        if let Some(lease) = &self.granted
            && lease.suits(claim)
        {
            return Ok(lease.id.clone());
        }
        let lease = self.etcd.grant(claim.ttl, self.deadline)?;
        let id = lease.id.clone();
        self.granted = Some(lease);
        Ok(id)
    }

    /// Carries out the requests if the key `turn` is still at `revision`.
    fn commit(&self, mut requests: Vec<Value>, revision: Option<Value>) -> Result<Value> {
        let turn = self.etcd.key("turn");
        let revision = revision.unwrap_or(json!("0"));
        let is_unchanged = json!({ "key": turn, "target": "MOD", "result": "EQUAL", "mod_revision": revision });
        requests.push(put_request(turn, &self.mark));
        self.etcd.gateway.call("kv/txn", &json!({ "compare": [is_unchanged], "success": requests }), self.deadline)
    }

    /// An empty lease ends by itself too, so a failure here is nothing.
    fn revoke_unused(&self, leases: &[(Key, Value)], claims: &[Claim]) {
        let deadline = self.deadline.min(Instant::now() + REVOKE_TIMEOUT);
        for (key, lease) in leases {
            let is_kept = claims.iter().find(|claim| claim.key == *key).is_some_and(Claim::is_leased);
            // An earlier attempt may have gone through unanswered, with the very lease that is in use now.
            let is_reused = self.granted.as_ref().is_some_and(|granted| granted.id == *lease);
            if !is_kept && !is_reused {
                let _ = self.etcd.gateway.call("lease/revoke", &json!({ "ID": lease }), deadline);
            }
        }
    }
}

impl Claims for EtcdClaims {
    fn read(&self) -> Result<Ledger> {
        self.load(self.deadline()).map(|reading| reading.ledger)
    }

    fn update(&self, change: &mut dyn FnMut(&mut Ledger)) -> Result<()> {
        let deadline = self.deadline();
        let random = RandomState::new();
        let mark = format!("{:x}", random.hash_one(0));
        let mut update = Update { etcd: self, deadline, mark, granted: None };
        let mut failures: u64 = 0;
        while update.attempt(change)? == Attempt::TryAgain {
            failures += 1;
            let bound = BACKOFF_MILLIS << failures.min(MOST_DOUBLINGS);
            let pause = Duration::from_millis(random.hash_one(failures) % bound);
            if Instant::now() + pause >= deadline {
                bail!(Unreachable("other hosts kept changing the claims first".into()));
            }
            thread::sleep(pause);
        }
        Ok(())
    }

    fn give_up_at(&mut self, deadline: Instant) {
        self.give_up_at = Some(deadline);
    }
}
