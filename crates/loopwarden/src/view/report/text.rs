//! A report for a terminal, and as Markdown.

use std::collections::BTreeSet;

use loopwarden_core::base::text::excerpt;
use loopwarden_core::state::Condition;

use super::list::{Item, Link, Section};
use super::picture::{cells, sparkline};
use super::summary::LoopSummary;
use super::{Report, headline, sections};
use crate::sys::columns::clip;
use crate::view::escape_tags;
use crate::view::layout::{DEFAULT_COLUMNS, columns, hanging, indented};
use crate::view::{escape_markdown, minute, words};

const NAME_COLUMN: usize = 18;
const LONGEST_NAME: usize = 100;
const LONGEST_TEXT: usize = 2000;

fn glyph(state: Condition) -> char {
    match state {
        Condition::Working => '#',
        Condition::Idle => '.',
        Condition::Quiet => 'z',
        Condition::Limited => 'L',
        Condition::Hung => '!',
        Condition::NeedsHuman => '?',
        Condition::Dead => 'X',
        Condition::Halted => 'H',
        Condition::Unknown | Condition::Overdue => 'U',
        Condition::Paused => 'P',
        Condition::Stopped => '_',
    }
}

/// A band of states for each loop, the free space beneath them, and a key.
fn timeline(report: &Report, width: usize) -> String {
    let period = report.pictured_period();
    let cell_count = width - NAME_COLUMN - 1;
    let start = minute(period.from);
    let room = cell_count.saturating_sub(start.len());
    let mut text = timeline_row("", &format!("{start}{:>room$}", minute(period.to)));
    let mut states = BTreeSet::new();
    for (name, record) in report.records() {
        let cells = cells(record, period, cell_count);
        states.extend(cells.iter().flatten().copied());
        let band: String = cells.into_iter().map(|cell| cell.map_or(' ', glyph)).collect();
        text += &timeline_row(name, &band);
    }
    for (volume, curve) in &report.history.volumes {
        text += &timeline_row(&format!("free on {volume}"), &sparkline(curve, period, cell_count));
    }
    for state in states.into_iter().rev() {
        text += &format!("  {}  {}: {}\n", glyph(state), words::state(state), words::meaning_of_state(state));
    }
    text
}

fn timeline_row(name: &str, band: &str) -> String {
    let name = clip(&excerpt(name, LONGEST_NAME), NAME_COLUMN);
    let row = format!("{name:NAME_COLUMN$} {band}");
    format!("{}\n", row.trim_end())
}

/// How one form writes each part.
struct Form {
    paragraph: fn(&str) -> String,
    project: fn(&str) -> String,
    summary: fn(&Report, &LoopSummary) -> String,
    list: fn(&Report, &Section) -> String,
    timeline: fn(&Report) -> String,
}

fn lay_out(report: &Report, form: &Form) -> String {
    let mut parts = vec![(form.paragraph)(&headline::of(report))];
    let needs = sections::needs_you(report);
    let all_clear = (form.paragraph)(&sections::all_clear(report));
    parts.push(if needs.items.is_empty() { all_clear } else { (form.list)(report, &needs) });
    let projects = report.projects();
    for project in &projects {
        if projects.len() > 1 {
            parts.push((form.project)(&project.title()));
        }
        for (name, record) in &project.loops {
            parts.push((form.summary)(report, &LoopSummary::of(report, name, record, report.most_items())));
        }
    }
    if projects.is_empty() {
        parts.push((form.paragraph)(&report.status.selection.describe_absence()));
    } else {
        parts.push((form.timeline)(report));
    }
    let others =
        [sections::incidents(report), sections::work(report), sections::lanes(report), sections::free_space(report)];
    let others = others.iter().filter(|section| !section.items.is_empty());
    parts.extend(others.map(|section| (form.list)(report, section)));
    parts.push((form.paragraph)(&format!("{} on {}, {}.", report.totals(), report.host, report.describe_period())));
    parts.join("\n")
}

fn time_by_loop(report: &Report) -> Vec<String> {
    let loops = report.records().into_iter().map(|(name, record)| (name, record.describe_time(report.to)));
    loops.filter(|(_, time)| !time.is_empty()).map(|(name, time)| format!("{name}: {time}")).collect()
}

fn on_one_line(item: &Item) -> String {
    if item.text.is_empty() { item.head.clone() } else { format!("{} — {}", item.head, item.text) }
}

pub fn plain(report: &Report) -> String {
    let form = Form {
        paragraph: |text| indented(0, text, usize::MAX),
        project: |title| indented(0, &format!("== {title} =="), usize::MAX),
        summary: plain_summary,
        list: plain_list,
        timeline: plain_timeline,
    };
    lay_out(report, &form)
}

fn plain_timeline(report: &Report) -> String {
    let times: String = time_by_loop(report).iter().map(|line| hanging("  ", 4, line, usize::MAX)).collect();
    format!("Timeline\n{}{times}", timeline(report, columns()))
}

fn plain_summary(report: &Report, summary: &LoopSummary) -> String {
    let mut text = indented(0, &format!("{}: {}", summary.name, summary.state), usize::MAX);
    for fact in &summary.facts {
        text += &indented(2, &fact.head, usize::MAX);
    }
    for section in summary.lists() {
        text += &format!("\n  {}\n", section.title);
        for (index, item) in section.items.iter().enumerate() {
            text += &hanging("  - ", 4, &on_one_line(item), usize::MAX);
            for line in &item.more {
                text += &indented(4, line, usize::MAX);
            }
            // One example shows how to look at any of them.
            if let Some(Link::Iteration(name, iteration)) = &item.link
                && item.is_trouble
                && index == 0
            {
                let command = format!("loopwarden show {iteration} --log --loop {name}{}", report.state_flag);
                text += &format!("    Next: {}\n", excerpt(&command, LONGEST_TEXT));
            }
        }
        text += &plain_rest(report, section);
    }
    text
}

fn plain_list(report: &Report, section: &Section) -> String {
    let mut text = format!("{}\n", section.title);
    for item in &section.items {
        text += &indented(2, &item.head, usize::MAX);
        let details = [&item.text].into_iter().chain(&item.more);
        for detail in details.filter(|detail| !detail.is_empty()) {
            text += &indented(4, detail, usize::MAX);
        }
        if let Some(next) = &item.next {
            text += &format!("    Next: {next}\n");
        }
    }
    text + &plain_rest(report, section)
}

fn plain_rest(report: &Report, section: &Section) -> String {
    match section.left_out {
        0 => String::new(),
        more => format!("  and {more} more: {}\n", excerpt(&report.command_for_all(), LONGEST_TEXT)),
    }
}

pub fn markdown(report: &Report) -> String {
    let form = Form {
        paragraph: |text| escape(text) + "\n",
        project: |title| format!("# {}\n", escape(title)),
        summary: markdown_summary,
        list: markdown_list,
        timeline: markdown_timeline,
    };
    lay_out(report, &form)
}

/// No line of the figure can be a fence, since each starts with a name or with spaces.
fn markdown_timeline(report: &Report) -> String {
    let times: String = time_by_loop(report).iter().map(|line| format!("- {}\n", escape(line))).collect();
    format!("## Timeline\n\n```text\n{}```\n\n{times}", timeline(report, DEFAULT_COLUMNS))
}

fn markdown_summary(report: &Report, summary: &LoopSummary) -> String {
    let mut text = format!("## {}: {}\n\n", escape(&summary.name), summary.state);
    for fact in &summary.facts {
        text += &format!("- {}\n", escape(&fact.head));
    }
    for section in summary.lists() {
        text += &format!("\n### {}\n\n", section.title);
        text += &markdown_items(report, section, |item| escape(&on_one_line(item)));
    }
    text
}

fn markdown_list(report: &Report, section: &Section) -> String {
    let first_line = |item: &Item| format!("**{}** {}", escape(&item.head), escape(&item.text));
    format!("## {}\n\n{}", section.title, markdown_items(report, section, first_line))
}

fn markdown_items(report: &Report, section: &Section, first_line: fn(&Item) -> String) -> String {
    let mut text = String::new();
    for item in &section.items {
        text += &format!("- {}\n", first_line(item));
        for line in &item.more {
            text += &format!("  - {}\n", escape(line));
        }
        if let Some(next) = &item.next {
            text += &format!("  - {}\n", escape(&format!("Next: {next}")));
        }
    }
    if section.left_out > 0 {
        text += &format!("- and {} more: {}\n", section.left_out, escape(&report.command_for_all()));
    }
    text
}

fn escape(text: &str) -> String {
    escape_markdown(&escape_tags(&excerpt(text, LONGEST_TEXT)))
}
