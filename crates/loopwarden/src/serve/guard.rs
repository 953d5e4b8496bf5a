//! Who may ask.

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::http::{Request, Response};

pub struct Guard {
    /// Beside `localhost` and any address.
    pub names: Vec<String>,
    pub token: Option<String>,
}

/// It takes the same time wherever the two differ.
fn same(given: &[u8], token: &[u8]) -> bool {
    let differences = given.iter().zip(token).fold(0, |sum, (a, b)| std::hint::black_box(sum | (a ^ b)));
    given.len() == token.len() && differences == 0
}

/// A bearer token, or the password that a browser has asked for.
fn credential(authorization: &str) -> Option<Vec<u8>> {
    let (scheme, value) = authorization.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(value.trim().into()),
        "basic" => STANDARD.decode(value.trim()).ok()?.splitn(2, |byte| *byte == b':').nth(1).map(Into::into),
        _ => None,
    }
}

impl Guard {
    /// A web page can point a name of its own at this machine, but it cannot pass for an address.
    fn knows(&self, host: &str) -> bool {
        let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
        let is = |known: &str| name.trim_end_matches('.').eq_ignore_ascii_case(known);
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || is("localhost")
            || self.names.iter().any(|known| is(known))
    }

    pub fn refusal(&self, request: &Request) -> Option<Response> {
        if !matches!(request.headers("host").collect::<Vec<_>>()[..], [host] if self.knows(host)) {
            return Some(Response::refusal("403 Forbidden", "this host name is not known; pass it to --allow-host"));
        }
        let token = self.token.as_ref()?.as_bytes();
        let admitted = request.headers("authorization").filter_map(credential).any(|given| same(&given, token));
        let challenge = || "WWW-Authenticate: Basic realm=\"loopwarden\", charset=\"UTF-8\"".into();
        (!admitted).then(|| {
            Response::refusal("401 Unauthorized", "give the token as a bearer token, or as the password")
                .with(challenge())
        })
    }
}
