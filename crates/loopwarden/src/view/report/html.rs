//! A report as a page: a file that loads nothing, or a page of `serve`. The templates escape every value.

mod charts;

use askama::Template;
use loopwarden_core::base::outcome::Outcome;
use loopwarden_core::base::text::excerpt;

use self::charts::{FreeSpace, Timeline};
use super::history::Tally;
use super::list::{Item, LONGEST_LINE, Link, Section};
use super::summary::{LoopSummary, iteration_item};
use super::{Report, headline, sections};
use crate::view::page::{Frame, Refresh, in_url, iteration_path, loop_path};
use crate::view::show::page::Detail;
use crate::view::snapshot::Selection;
use crate::view::words;

const LONGEST_HOST: usize = 200;
const REFRESH_SECONDS: u32 = 10;
/// Of each of a loop's lists, where other loops are shown too.
const MOST_AT_A_GLANCE: usize = 5;
const MOST_ON_LOOP_PAGE: usize = 100;
/// With more loops than this, the timeline comes before them, as an overview.
const MOST_LOOPS_BEFORE_TIMELINE: usize = 3;

pub enum Kind<'a> {
    /// With the details of its failed iterations.
    File(&'a [Detail]),
    /// `since` is the period as the reader gave it.
    Overview { since: Option<&'a str> },
    /// `before` is where its list of iterations starts.
    Loop { name: &'a str, since: Option<&'a str>, before: Option<u64> },
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    frame: Frame,
    report: &'a Report,
    kind: Kind<'a>,
    host: String,
    headline: String,
    needs: Section,
    projects: Vec<ProjectSummaries>,
    total: Tally,
    /// The outcomes that occur, trouble first.
    columns: Vec<Outcome>,
    sections: Vec<Section>,
}

struct ProjectSummaries {
    title: String,
    summaries: Vec<LoopSummary>,
}

#[derive(Template)]
#[template(path = "list.html")]
struct List<'a> {
    page: &'a Page<'a>,
    section: &'a Section,
    /// The items after so many are behind a click.
    shown: usize,
    /// The page that has those that are left out.
    rest: Option<String>,
}

impl List<'_> {
    fn first_items(&self) -> &[Item] {
        &self.section.items[..self.shown.min(self.section.items.len())]
    }

    fn folded_items(&self) -> &[Item] {
        &self.section.items[self.first_items().len()..]
    }
}

impl Page<'_> {
    fn is_live(&self) -> bool {
        !matches!(self.kind, Kind::File(_))
    }

    fn is_of_all_loops(&self) -> bool {
        matches!(self.report.status.selection, Selection::All)
    }

    fn only_loop(&self) -> Option<&str> {
        if let Kind::Loop { name, .. } = self.kind { Some(name) } else { None }
    }

    fn details(&self) -> &[Detail] {
        if let Kind::File(details) = self.kind { details } else { &[] }
    }

    fn failures_without_details(&self) -> usize {
        let Kind::File(details) = self.kind else { return 0 };
        let failures = self.report.history.loops.values().flat_map(|record| record.achieved.failures());
        failures.filter(|past| past.can_be_shown).count().saturating_sub(details.len())
    }

    fn since(&self) -> Option<&str> {
        match self.kind {
            Kind::File(_) => None,
            Kind::Overview { since } | Kind::Loop { since, .. } => since,
        }
    }

    fn is_period(&self, since: &str) -> bool {
        self.since().unwrap_or(super::USUAL_PERIOD) == since
    }

    /// A link keeps the period.
    fn query(&self) -> String {
        self.since().map(|since| format!("?since={}", in_url(since))).unwrap_or_default()
    }

    /// `None` where the link would lead to this very page.
    fn page_of_loop(&self, name: &str) -> Option<String> {
        matches!(self.kind, Kind::Overview { .. }).then(|| loop_path(name) + &self.query())
    }

    fn href(&self, item: &Item) -> Option<String> {
        match (item.link.as_ref()?, &self.kind) {
            (Link::Loop(name), Kind::File(_)) => Some(format!("#loop-{}", in_url(name))),
            (Link::Loop(name), _) => self.page_of_loop(name),
            (Link::Iteration(name, iteration), Kind::File(details)) => {
                details.iter().find(|detail| detail.is_of(name, *iteration)).map(|detail| format!("#{}", detail.id()))
            }
            (Link::Iteration(name, iteration), _) => Some(iteration_path(name, *iteration)),
        }
    }

    fn list(&self, section: &Section) -> String {
        List { page: self, section, shown: usize::MAX, rest: None }.to_string()
    }

    fn list_of_loop(&self, summary: &LoopSummary, section: &Section) -> String {
        let shown = if self.only_loop().is_some() { 2 * MOST_AT_A_GLANCE } else { MOST_AT_A_GLANCE };
        List { page: self, section, shown, rest: self.page_of_loop(&summary.name) }.to_string()
    }

    /// On a loop's own page: every iteration, newest first, with a link to those that do not fit.
    fn iterations(&self) -> Option<String> {
        let Kind::Loop { name, since, before } = self.kind else { return None };
        let achieved = &self.report.history.loops.get(name)?.achieved;
        let newest_first = achieved.iterations.iter().rev().filter(|past| past.can_be_shown);
        let listed: Vec<_> = newest_first.filter(|past| before.is_none_or(|before| past.iteration < before)).collect();
        let items = listed.iter().map(|past| iteration_item(name, achieved, past));
        let section = Section::new("Every iteration", MOST_ON_LOOP_PAGE, items);
        let last = listed[..section.items.len()].last()?.iteration;
        let since = in_url(since.unwrap_or(super::USUAL_PERIOD));
        let rest = format!("{}?since={since}&before={last}#every-iteration", loop_path(name));
        Some(List { page: self, section: &section, shown: usize::MAX, rest: Some(rest) }.to_string())
    }

    fn command_for_all(&self) -> String {
        excerpt(&self.report.command_for_all(), LONGEST_LINE)
    }

    fn has_timeline_first(&self) -> bool {
        self.report.history.loops.len() > MOST_LOOPS_BEFORE_TIMELINE
    }

    fn tallies(&self) -> Vec<(String, &Tally)> {
        let loops = self.report.projects().into_iter().flat_map(|project| project.loops);
        let loops = loops.filter(|(_, record)| record.tally.iterations() > 0);
        loops.map(|(name, record)| (excerpt(name, LONGEST_LINE), &record.tally)).collect()
    }
}

fn frame(kind: &Kind, host: &str, needs: &Section) -> Frame {
    let (subject, script) = match kind {
        Kind::File(_) => ("loopwarden", None),
        // A relative address also works behind a proxy that adds to the path.
        Kind::Overview { .. } => ("loopwarden", Some("live.js")),
        Kind::Loop { name, .. } => (*name, Some("/live.js")),
    };
    let alarm = if needs.items.is_empty() { String::new() } else { format!("({}) ", needs.total()) };
    let refresh = script.map(|script| Refresh { script, seconds: REFRESH_SECONDS });
    Frame { title: format!("{alarm}{subject} on {host}"), refresh }
}

fn summaries(report: &Report, kind: &Kind) -> Vec<ProjectSummaries> {
    let most = match kind {
        Kind::File(_) => report.most_items(),
        Kind::Overview { .. } => MOST_AT_A_GLANCE,
        Kind::Loop { .. } => MOST_ON_LOOP_PAGE,
    };
    let mut projects = Vec::new();
    for project in report.projects() {
        let summaries = project.loops.iter().map(|(name, record)| LoopSummary::of(report, name, record, most));
        projects.push(ProjectSummaries { title: project.title(), summaries: summaries.collect() });
    }
    projects
}

pub fn render(report: &Report, kind: Kind) -> String {
    let host = excerpt(&report.host, LONGEST_HOST);
    let needs = sections::needs_you(report);
    let total = report.history.total();
    let mut columns: Vec<Outcome> = total.outcomes.keys().copied().collect();
    columns.sort_by_key(|outcome| !outcome.is_failure());
    let page = Page {
        frame: frame(&kind, &host, &needs),
        report,
        projects: summaries(report, &kind),
        kind,
        host,
        headline: headline::of(report),
        needs,
        total,
        columns,
        sections: vec![sections::incidents(report), sections::work(report), sections::lanes(report)],
    };
    page.to_string()
}
