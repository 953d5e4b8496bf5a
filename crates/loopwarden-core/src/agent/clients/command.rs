//! What a command line says of the client that it starts.

use super::{CLIENTS, Client};

/// A way to start a client in which it prints nothing until its turn is over.
#[derive(Debug)]
pub(super) struct SilentOutput {
    /// Judges by the words of the command.
    pub is_chosen: fn(&[&str]) -> bool,
    pub better_flags: &'static str,
}

/// Something about a command that its user may not have meant.
#[derive(Debug, PartialEq)]
pub struct Warning {
    pub problem: String,
    pub remedy: String,
}

/// The first client that a word of the command names, so that it is also found behind `sh -c`, `nice` or `docker run`.
pub fn client_of(command: &[String]) -> Option<&'static Client> {
    words_of(command).find_map(|word| CLIENTS.iter().find(|client| names(word, client)))
}

/// Likewise for the text of a script, whose comments do not count.
pub fn client_in_script(script: &str) -> Option<&'static Client> {
    let code = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    client_of(&Vec::from_iter(code.map(str::to_owned)))
}

/// `set_variables` are the names of the variables that the command inherits. Their values never get here.
pub fn warnings(command: &[String], set_variables: &[String]) -> Vec<Warning> {
    let Some(client) = client_of(command) else { return Vec::new() };
    let name = client.name;
    let words: Vec<&str> = words_of(command).collect();
    let own_words = &words[words.iter().position(|word| names(word, client)).unwrap_or(0)..];
    let mut warnings = Vec::new();
    if let Some(silent) = client.silent_output.as_ref().filter(|silent| (silent.is_chosen)(own_words)) {
        warnings.push(Warning {
            problem: format!(
                "with these flags {name} prints nothing until it is done, so a long turn may be ended as hung"
            ),
            remedy: format!("give it `{}`", silent.better_flags),
        });
    }
    for variable in client.key_variables {
        // A command that names the variable sets or removes it on purpose.
        if set_variables.iter().any(|set| set == variable) && !words.contains(variable) {
            warnings.push(Warning {
                problem: format!("{variable} is set, so {name} may bill that API key and not a subscription"),
                remedy: "unset it, unless you mean to pay for each token".into(),
            });
        }
    }
    warnings
}

fn names(word: &str, client: &Client) -> bool {
    word.rsplit('/').next() == Some(client.program())
}

/// A script for a shell is split too, and so is `--flag=value`.
fn words_of(command: &[String]) -> impl Iterator<Item = &str> {
    let ends_word = |c: char| c.is_whitespace() || ";|&()'\"=".contains(c);
    command.iter().flat_map(move |argument| argument.split(ends_word)).filter(|word| !word.is_empty())
}
