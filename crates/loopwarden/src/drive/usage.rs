//! Sharing the readings of usage windows between the loops that use one account.

use std::env;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

pub use loopwarden_core::agent::clients::Account;
use loopwarden_core::agent::clients::{Client, client_in_script, client_of};
use loopwarden_core::gate::fallback::OWN;
use loopwarden_core::gate::quota::Usage;
use loopwarden_core::step::Fact;

use super::Driver;
use crate::store::document::Access;
use crate::sys::file::read_file;

/// Of a script, when it is searched for a client's name.
const LARGEST_SCRIPT: usize = 64 << 10;

/// The client that a command names, or else a script that it runs.
pub fn client_behind(command: &[String]) -> Option<&'static Client> {
    let in_script = |word: &String| {
        let path = Some(Path::new(word)).filter(|path| path.is_file())?;
        client_in_script(&String::from_utf8(read_file(path, LARGEST_SCRIPT).ok()?).ok()?)
    };
    client_of(command).or_else(|| command.iter().take(2).find_map(in_script))
}

fn account_of((place, command): (usize, &Vec<String>)) -> Option<Account> {
    let inherited = |name: &str| env::var_os(name).unwrap_or_default().into_vec();
    Account::of(command, client_behind(command), place != OWN, inherited)
}

impl Driver<'_> {
    /// For each of the loop's commands.
    pub fn accounts(&self) -> &[Option<Account>] {
        self.accounts.get_or_init(|| self.commands.iter().enumerate().map(account_of).collect())
    }

    fn usage_file(&self, place: usize) -> Option<PathBuf> {
        let account = (*self.accounts().get(place)?)?;
        Some(self.context.store.usage_file(account.client, account.id))
    }

    /// What any loop has last read, if this one has a reserve to keep. A reserve never ends a running command.
    pub(super) fn shared_usage(&self) -> Vec<Fact> {
        if self.settings.policy.timing.quota_reserve.is_none() || self.state.run.is_command_running() {
            return Vec::new();
        }
        let read = |place: usize| {
            let usage: Usage = self.context.store.peek(&self.usage_file(place)?);
            (!usage.is_empty()).then_some(Fact::SharedUsage { command: place, usage })
        };
        (0..self.commands.len()).filter_map(read).collect()
    }

    /// A reading that cannot be shared is still this loop's own.
    pub(super) fn share_usage(&self) {
        let place = self.state.commands.current();
        let Some(own) = self.state.commands.usage(place) else { return };
        let Some(file) = self.usage_file(place) else { return };
        if let Ok((mut document, mut shared)) = self.context.store.open::<Usage>(&file, Access::Update) {
            shared.merge(own, self.state.now());
            let _ = document.save(&shared);
        }
    }
}
