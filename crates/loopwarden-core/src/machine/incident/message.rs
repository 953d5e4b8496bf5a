//! An agent's own pages, which must not become a flood.

use serde::{Deserialize, Serialize};

use super::{Cause, Page, Phase};
use crate::machine::Effect;
use crate::machine::step::Cx;
use crate::machine::text::{excerpt, mask};
use crate::machine::time::{Awake, Span};

const MOST: usize = 5;
const WINDOW: Span = Span::hours(1);

/// When each recent one was sent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Messages(Vec<Awake>);

impl Messages {
    pub(in crate::machine) fn send(&mut self, text: &str, cx: &mut Cx) {
        self.0.retain(|sent| cx.clock.since(*sent) < WINDOW);
        let effect = match self.0.first().filter(|_| self.0.len() >= MOST) {
            Some(oldest) => Effect::Refuse(format!(
                "a loop may send {MOST} messages in {WINDOW}; the next may go in {}",
                (*oldest + WINDOW).since(cx.clock)
            )),
            None => {
                self.0.push(cx.clock);
                let summary = excerpt(&mask(text, &[]), 800);
                Effect::Page(Page { event: Phase::Notice, cause: Cause::Message, summary, since: cx.now })
            }
        };
        cx.effects.push(effect);
    }
}
