//! Whose usage a command spends. Loops on one account share their readings of it.

use xxhash_rust::xxh3::Xxh3;

use super::{CLIENTS, Client};

/// One client's login.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Account {
    pub client: &'static str,
    pub id: u64,
}

impl Account {
    /// `None` for a client that reports no usage. `client` is the one that the command is known to start, and
    /// `inherited` gives the value of a variable that the command does not set itself.
    pub fn of(
        command: &[String],
        client: Option<&'static Client>,
        is_fallback: bool,
        inherited: impl Fn(&str) -> Vec<u8>,
    ) -> Option<Self> {
        let client = match client {
            Some(client) if client.reports_usage => client,
            // A loop's own script most likely starts the client that its reserve is meant for.
            None if !is_fallback => CLIENTS.iter().find(|client| client.reports_usage)?,
            _ => return None,
        };
        let mut id = Xxh3::new();
        for name in client.account_variables {
            let assignment = format!("{name}=");
            let mut words = command.iter().flat_map(|argument| argument.split_whitespace());
            id.update(assignment.as_bytes());
            match words.find_map(|word| word.strip_prefix(&assignment)) {
                Some(value) => id.update(value.as_bytes()),
                None => id.update(&inherited(name)),
            }
        }
        Some(Self { client: client.name, id: id.digest() })
    }
}
