//! The loops' commands and panes, the hooks, and the work.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use loopwarden_core::base::text::{count, some_of};
use loopwarden_core::gate::quota::ReserveOutlook;
use loopwarden_core::select::{Ledger, TaskState};

use super::{Checkup, command_warnings};
use crate::command::run::check_program;
use crate::config::LoopTable;
use crate::config::target::Target;
use crate::context::Context;
use crate::drive::snapshot::Snapshot;
use crate::drive::survey::survey;
use crate::drive::usage::client_behind;
use crate::probe::index_lock;
use crate::probe::tmux::{self, Server};
use crate::setup::init::is_used_in;
use crate::setup::install::{HookClient, hook_program};
use crate::store::document::Access;
use crate::sys::file::{LARGEST_SOURCE, read_file};
use crate::{backlog, claims, sys};

const MOST_TASK_FAULTS: usize = 10;

impl Checkup {
    pub(super) fn loops(&mut self, context: &Context) {
        let config = &context.config;
        self.commands("[defaults]", &config.defaults);
        if let Some(fault) = index_lock::stale(&context.project) {
            self.fail("git", fault, "remove that file");
        }
        if config.r#loop.is_empty() {
            self.quota_reserve("[defaults]", &config.defaults);
        }
        let mut servers = BTreeMap::new();
        for (name, table) in &config.r#loop {
            self.commands(name.as_str(), table);
            self.quota_reserve(name.as_str(), &context.settings(name).keys);
            if let Some(target) = &table.tmux {
                let socket = context.settings(name).keys.tmux_socket.map(|socket| socket.0);
                let server =
                    servers.entry(socket).or_insert_with_key(|socket| tmux::look(socket.as_deref(), |_| Vec::new()));
                self.pane(name.as_str(), target, server);
            }
            if let Some(file) = &table.heartbeat {
                self.heartbeat(name.as_str(), &file.0);
            }
        }
    }

    fn quota_reserve(&mut self, owner: &str, keys: &LoopTable) {
        if keys.quota_reserve.is_none() {
            return;
        }
        let command = keys.command.as_ref().map_or(&[][..], |command| &command.argv);
        let client = client_behind(command);
        let outlook = ReserveOutlook::of_client(client);
        let detail = format!("{owner}: {}", outlook.describe(client.map_or("the command", |client| client.name)));
        match outlook {
            ReserveOutlook::Kept => self.ok("quota", detail),
            ReserveOutlook::NotKept | ReserveOutlook::Unknown => self.warn("quota", detail, ReserveOutlook::REMEDY),
        }
    }

    fn heartbeat(&mut self, name: &str, file: &Path) {
        let subject = format!("{name}: {}", file.display());
        match fs::metadata(file) {
            Ok(_) => self.ok("heartbeat", subject),
            Err(error) => {
                self.warn("heartbeat", format!("{subject}: {error}"), "have the agent touch it, or correct `heartbeat`")
            }
        }
    }

    fn commands(&mut self, owner: &str, table: &LoopTable) {
        let LoopTable { command, restart, on_halt, progress, done_when, verify, after, freeze, thaw, kill, .. } = table;
        let lines = [
            ("command", command),
            ("restart", restart),
            ("on_halt", on_halt),
            ("progress", progress),
            ("done_when", done_when),
            ("verify", verify),
            ("after", after),
            ("freeze", freeze),
            ("thaw", thaw),
            ("kill", kill),
        ];
        let lines = lines.into_iter().filter_map(|(key, line)| Some((key, line.as_ref()?)));
        let fallbacks = table.fallback.iter().flatten().map(|line| ("fallback", line));
        for (key, line) in lines.chain(fallbacks) {
            match check_program(line.argv[0].as_ref()) {
                Ok(()) => self.ok("command", format!("{owner}: `{key}` runs {}", line.argv[0])),
                Err(error) => {
                    self.fail("command", format!("{owner}: {error:#}"), format!("install it, or correct `{key}`"))
                }
            }
        }
        for warning in command.iter().flat_map(|command| command_warnings(&command.argv)) {
            self.warn("client", format!("{owner}: {}", warning.problem), warning.remedy);
        }
        if let Some(file) = &table.prompt_file {
            self.prompt(owner, &file.0);
        }
    }

    fn prompt(&mut self, owner: &str, file: &Path) {
        match read_file(file, LARGEST_SOURCE) {
            Ok(_) => self.ok("prompt", file.display()),
            Err(error) => self.fail(
                "prompt",
                format!("{owner}: {}: {error}", file.display()),
                "write it, or correct `prompt_file`",
            ),
        }
    }

    fn pane(&mut self, name: &str, target: &Target, server: &Result<Server, String>) {
        let panes = match server {
            Ok(server) => &server.panes,
            Err(why) => {
                return self.fail(
                    "tmux",
                    format!("{name}: {why}"),
                    "install tmux or revive its server, or correct `tmux_socket`",
                );
            }
        };
        let mut sessions: Vec<&str> = panes.iter().map(|pane| pane.session.as_str()).collect();
        sessions.dedup();
        let remedy = match &sessions[..] {
            [] => "start the agent's tmux session, or correct `tmux_socket`".into(),
            _ => format!("start it, or correct `tmux`; the sessions are {}", some_of(&sessions)),
        };
        match panes.iter().filter(|pane| target.matches(pane) && pane.exited.is_none()).count() {
            0 => self.fail("tmux", format!("{name}: no live pane matches `{target}`"), remedy),
            found => self.ok("tmux", format!("{name}: `{target}` matches {}", count(found, "pane"))),
        }
    }

    pub(super) fn hooks(&mut self, context: &Context) {
        for client in HookClient::all() {
            if is_used_in(client.client, &context.project) {
                self.hook(client, &context.project);
            }
        }
    }

    fn hook(&mut self, client: HookClient, project: &Path) {
        let name = client.name();
        let file = client.setup.settings_file;
        let remedy = format!("run `loopwarden install {name}`");
        let settings = text_or_nothing(&project.join(file));
        if let Err(error) = client.merge(&settings, None) {
            return self.fail("hooks", format!("{file}: {error:#}"), format!("mend the file, and {remedy}"));
        }
        let local_settings = text_or_nothing(&project.join(file.replace(".json", ".local.json")));
        match hook_program(&(settings + &local_settings)) {
            None => self.warn("hooks", format!("{name} does not report its naps, dialogs and limits"), remedy),
            Some(program) if Path::new(&program).is_file() => self.ok("hooks", format!("{name} has the hook")),
            Some(program) => self.fail("hooks", format!("{name} calls {program}, which is gone"), remedy),
        }
    }

    pub(super) fn work(&mut self, context: &Context, snapshot: &Snapshot, ledger: Option<anyhow::Result<Ledger>>) {
        if context.config.has_tasks() {
            self.tasks(context);
        }
        if let Some(ledger) = ledger {
            self.claims(ledger);
        }
        self.etcd_endpoints(context);
        self.artifacts(snapshot);
        if context.config.drift.is_some() {
            self.drift(context);
        }
    }

    fn tasks(&mut self, context: &Context) {
        let config = &context.config;
        let found = match backlog::read(config, &context.project, &config.commands()) {
            Ok(found) => found,
            Err(error) => return self.fail("tasks", format!("{error:#}"), "mend the source, or correct [tasks]"),
        };
        let backlog = found.backlog;
        let all = count(backlog.tasks().len(), "task");
        let ready = backlog.ready(sys::wall()).count();
        let active = backlog.tasks().iter().filter(|task| task.state == TaskState::Active).count();
        self.ok("tasks", format!("{all}; {ready} can be worked on, {active} active"));
        for fault in found.warnings.into_iter().chain(backlog.faults()).take(MOST_TASK_FAULTS) {
            self.warn("tasks", fault, "mend that task");
        }
    }

    fn claims(&mut self, ledger: anyhow::Result<Ledger>) {
        match ledger {
            Ok(ledger) => self.ok("claims", format!("{} held", ledger.live(sys::wall()).count())),
            Err(error) => self.fail("claims", format!("{error:#}"), "bring their store back, or correct [claims]"),
        }
    }

    fn etcd_endpoints(&mut self, context: &Context) {
        for (endpoint, answer) in claims::try_endpoints(&context.config) {
            if answer.is_ok() {
                self.ok("etcd", format!("{endpoint} answers"));
            } else {
                self.warn("etcd", format!("{endpoint} gives no claims"), "bring it back, or take it out of [claims]");
            }
        }
    }

    fn artifacts(&mut self, snapshot: &Snapshot) {
        for lane in snapshot.lanes.iter().filter(|lane| lane.unit.is_some()) {
            let detail = format!("{}: {}", lane.lane, lane.reason);
            if lane.covered {
                self.ok("artifact", detail);
            } else {
                let remedy = format!("check its timer, which should run `loopwarden cover {} -- CMD`", lane.lane);
                self.fail("artifact", detail, remedy);
            }
        }
    }

    fn drift(&mut self, context: &Context) {
        let config = &context.config;
        let drifts = survey(config, &context.project, Access::Read, &config.commands()).survey.drifts;
        if drifts.is_empty() {
            self.ok("drift", "every number that is shown is true, or will be repaired");
        }
        for drift in drifts {
            self.fail("drift", drift.evidence, "correct the number, or its [[drift]] table");
        }
    }
}

fn text_or_nothing(file: &Path) -> String {
    let bytes = read_file(file, LARGEST_SOURCE).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}
