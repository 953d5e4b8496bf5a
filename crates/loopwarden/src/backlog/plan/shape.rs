//! Which lines of a plan are its tasks. Most plans write them in one way, and use the others for notes and summaries.

use loopwarden_core::select::TaskState;

use super::heading::Numbering;
use super::section::{Section, Sections};
use super::table::Table;
use crate::backlog::markdown::{Kind, Lines};

/// The first that a file has is its shape.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Style {
    Boxes,
    /// Numbered, and with a state.
    MarkedHeadings,
    Table,
    Headings,
    /// Under headings such as "High priority".
    Columns,
    Bullets,
}

pub struct Shape {
    style: Style,
    /// The levels at which a heading has a state, as bits. The other headings there are open tasks.
    marked_levels: u8,
    /// Some `Task 1` heading has boxes or a state, so such headings do not just explain a list that is elsewhere.
    has_task_headings: bool,
    /// Some box is not a criterion, even if it is set aside.
    has_boxes: bool,
    has_subheadings: bool,
}

impl Shape {
    pub fn of(text: &str) -> Self {
        let mut shape = Self {
            style: Style::Bullets,
            marked_levels: 0,
            has_task_headings: false,
            has_boxes: false,
            has_subheadings: false,
        };
        let mut sections = Sections::new(text, false);
        let mut is_after_row = false;
        let mut lines = Lines::new(text);
        while let Some(line) = lines.next() {
            match line.kind {
                _ if line.is_criterion => {}
                Kind::Heading { level } => {
                    sections.leave(level);
                    let is_outer_set_aside = sections.current().is_set_aside();
                    sections.enter(level, line.text, lines.clone());
                    shape.note_heading(sections.current(), is_outer_set_aside);
                }
                Kind::Row if !is_after_row && Table::with_header(line.text).is_some() => shape.note(Style::Table),
                _ if line.checkbox().is_some() => shape.note_box(sections.current()),
                _ => {}
            }
            is_after_row = line.kind == Kind::Row;
        }
        shape
    }

    fn note(&mut self, style: Style) {
        if style < self.style {
            self.style = style;
        }
    }

    fn note_box(&mut self, section: &Section) {
        self.has_boxes = true;
        // A plan of any shape may keep boxes under "Completed".
        if !(section.is_set_aside() && section.heading.is_column) {
            self.note(Style::Boxes);
        }
    }

    fn note_heading(&mut self, section: &Section, is_outer_set_aside: bool) {
        let Section { heading, contents, .. } = section;
        self.has_subheadings |= !section.is_title;
        if section.is_title || heading.is_notes || is_outer_set_aside {
            return;
        }
        if heading.is_column {
            if !section.is_set_aside() {
                self.note(Style::Columns);
            }
            return;
        }
        let is_marked = section.own_state().is_some_and(|state| state != TaskState::Optional);
        if is_marked && !section.is_in_notes {
            self.marked_levels |= 1 << section.level;
        }
        if heading.is_numbered_task() {
            self.has_task_headings |= is_marked || contents.has_boxes || contents.has_criteria_boxes;
        }
        match heading.numbering {
            Some(_) if is_marked => self.note(Style::MarkedHeadings),
            Some(Numbering::Task | Numbering::Phase) => self.note(Style::Headings),
            _ if is_marked && !section.is_in_notes => self.note(Style::Headings),
            _ => {}
        }
    }

    pub fn takes_tables(&self) -> bool {
        self.style == Style::Table
    }

    pub fn takes_heading(&self, section: &Section) -> bool {
        let Section { heading, contents, .. } = section;
        if section.is_title || heading.is_column || self.takes_tables() {
            return false;
        }
        if heading.is_numbered_task() {
            return self.style != Style::Boxes || self.has_task_headings;
        }
        // With tasks under it, it is only their heading.
        if contents.has_boxes || contents.has_task_subheadings {
            return false;
        }
        let is_marked = section.own_state().is_some();
        if self.style == Style::Boxes {
            let has_own_box = section.text.is_some_and(|text| text.trim_start_matches("- ").starts_with("[ ]"));
            let is_listed = heading.numbering.is_some() || section.is_in_column && !section.is_in_task;
            let has_status = contents.state.is_some() && !heading.is_notes;
            return has_own_box || is_listed && (has_status || contents.has_criteria_boxes);
        }
        let has_marked_sibling = self.marked_levels & (1 << section.level) != 0;
        match heading.numbering {
            Some(Numbering::Phase) => is_marked || contents.has_text,
            Some(_) if has_marked_sibling || section.is_in_column => true,
            _ if section.is_in_notes => contents.state.is_some() && section.is_in_column,
            _ if is_marked || contents.has_criteria_boxes => true,
            _ if section.is_in_task => false,
            _ if has_marked_sibling => self.style == Style::Headings || section.is_in_column,
            _ => section.is_in_column && !contents.has_bullets && !contents.has_subheadings,
        }
    }

    /// Whether its outermost bullets are tasks. `is_plan` is whether the file's name says so.
    pub fn takes_bullets(&self, section: &Section, is_plan: bool) -> bool {
        if section.is_task || section.is_in_task || section.is_in_notes {
            return false;
        }
        match self.style {
            Style::Boxes if section.is_title => section.is_in_column && !self.has_subheadings,
            Style::Boxes | Style::Table => section.heading.is_only_column,
            // What stands between the title and the first heading introduces the plan.
            _ if section.is_title && self.has_subheadings && !section.is_in_column => false,
            Style::Bullets if is_plan && !self.has_boxes => true,
            _ => section.is_in_column,
        }
    }
}
