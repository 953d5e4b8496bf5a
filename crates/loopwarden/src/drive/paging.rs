//! From a step's pages to the outbox.

use loopwarden_core::machine::Effect;
use loopwarden_core::machine::incident::Letter;
use loopwarden_core::machine::outbox::{self, Route};

use super::Driver;

impl Driver<'_> {
    /// The channels of our own config, and those of the loop's supervisor.
    pub fn routes(&self) -> Vec<Route> {
        let mut routes = self.context.config.routes();
        let theirs = self
            .state
            .post()
            .iter()
            .flat_map(|post| &post.routes)
            .filter(|route| routes.iter().all(|own| own.id != route.id))
            .cloned()
            .collect::<Vec<_>>();
        routes.extend(theirs);
        routes
    }

    /// On a watcher's first tick, the other loops have no state yet.
    fn has_company(&self) -> bool {
        let of_glob =
            self.state.post().and_then(|post| post.pane.as_ref()).is_some_and(|pane| pane.pattern != pane.target);
        of_glob || self.context.config.r#loop.len() > 1 || self.context.store.has_several_loops()
    }

    /// Says whether there was anything to post.
    pub(super) fn post_pages(&self, effects: &[Effect]) -> bool {
        let letter = |effect: &Effect| {
            if let Effect::Page(page) = effect { Some(self.state.letter(&self.name, page)) } else { None }
        };
        let letters: Vec<Letter> = effects.iter().filter_map(letter).collect();
        let routes = if letters.is_empty() { Vec::new() } else { self.routes() };
        if !routes.is_empty() {
            let gather = outbox::gather(self.state.timing.tick, self.has_company());
            letters.iter().for_each(|letter| self.context.store.post(&routes, letter, gather));
        }
        !routes.is_empty()
    }
}
