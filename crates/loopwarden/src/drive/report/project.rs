//! Which project a loop belongs to.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::text::some_of;
use loopwarden_core::state::State;

use crate::config::{self, Config};
use crate::context::Context;
use crate::probe::disk;
use crate::probe::paths::real_path;
use crate::probe::repository::{common_dir, is_linked, top_of};
use crate::store::Store;
use crate::store::document::Access;
use crate::view::snapshot::Snapshot;

/// All worktrees of a repository hold the same project, which is named by its place in the main checkout.
fn in_main_checkout(dir: &Path) -> PathBuf {
    if disk::unreachable(dir).is_some() {
        return dir.into();
    }
    let moved = top_of(dir).filter(|top| is_linked(top)).and_then(|top| {
        let common = common_dir(top)?;
        let main = if common.ends_with(".git") { common.parent()? } else { &common };
        Some(main.join(dir.strip_prefix(top).ok()?))
    });
    real_path(moved.as_deref().unwrap_or(dir))
}

/// Where the loop works, or last did. The operator's checkout stands in for a worktree that is gone.
fn work_dir(store: &Store, name: &LoopName, state: &State) -> Option<PathBuf> {
    let dir = Path::new(state.project().filter(|project| !project.is_empty())?);
    Some(place_of_removed_worktree(store, name, dir).unwrap_or(dir.into()))
}

/// Where `dir` is in the operator's checkout, if it was in the loop's own worktree and that is gone.
fn place_of_removed_worktree(store: &Store, name: &LoopName, dir: &Path) -> Option<PathBuf> {
    let worktree = store.worktree_dir(name);
    if worktree.exists() {
        return None;
    }
    let within = dir.strip_prefix(real_path(&worktree)).ok()?;
    Some(store.worktree_origin(name)?.checkout.join(within))
}

pub(super) fn of(context: &Context, name: &LoopName, state: &State) -> Option<PathBuf> {
    if let Some(dir) = work_dir(&context.store, name, state) {
        return Some(in_main_checkout(&dir));
    }
    // A loop that only `gate` has seen has recorded no project.
    let is_own =
        context.config.r#loop.contains_key(name) || *name == context.store.default_name(&context.project, Access::Read);
    is_own.then(|| in_main_checkout(&context.project))
}

/// The top of the checkout that the loop works in, if that is still there.
pub(super) fn checkout(store: &Store, name: &LoopName, state: &State) -> Option<PathBuf> {
    let dir = work_dir(store, name, state)?;
    if disk::unreachable(&dir).is_some() || !dir.exists() {
        return None;
    }
    top_of(&dir).map(Path::to_owned)
}

fn projects_by_loop(context: &Context) -> impl Iterator<Item = (LoopName, PathBuf)> {
    Snapshot::names(context).into_iter().filter_map(|name| {
        let project = of(context, &name, &context.state_of(&name))?;
        Some((name, project))
    })
}

/// The loops of the context's project.
pub fn loops(context: &Context) -> BTreeSet<LoopName> {
    let own = in_main_checkout(&context.project);
    projects_by_loop(context).filter(|(_, project)| *project == own).map(|(name, _)| name).collect()
}

/// The context of the project that `wanted` is in, or is the name of. The state directory stays the same.
pub fn enter(context: &Context, wanted: Option<&Path>) -> Result<Context> {
    let Some(wanted) = wanted else { return Ok(context.clone()) };
    let dir = find(context, wanted)?;
    let config_file = config::discover(&dir)?.filter(|_| dir.exists());
    let top = top_of(&dir).filter(|_| dir.exists());
    let project = config_file.as_deref().and_then(Path::parent).or(top).unwrap_or(&dir).to_owned();
    if project == context.project {
        return Ok(context.clone());
    }
    let config = Config::load(config_file.as_deref())?;
    Ok(Context { config, named_config: None, config_file, project, ..context.clone() })
}

fn find(context: &Context, wanted: &Path) -> Result<PathBuf> {
    let known: BTreeSet<PathBuf> = projects_by_loop(context).map(|(_, project)| project).collect();
    let named: Vec<&PathBuf> = known.iter().filter(|project| project.ends_with(wanted)).collect();
    let listed = |projects: Vec<&PathBuf>| some_of(&Vec::from_iter(projects.iter().map(|path| path.to_string_lossy())));
    let shown = wanted.display();
    match named[..] {
        _ if wanted.is_dir() => Ok(wanted.canonicalize()?),
        [only] => Ok(only.clone()),
        [] if known.is_empty() => bail!("--project: `{shown}` is no directory, and no loop has run yet"),
        [] => bail!("--project: `{shown}` is no directory; the projects are {}", listed(known.iter().collect())),
        _ => bail!("--project: `{shown}` could be any of {}", listed(named)),
    }
}
