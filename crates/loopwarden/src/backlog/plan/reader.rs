//! One pass over a plan whose shape is known.

use anyhow::Result;
use loopwarden_core::select::{MEDIUM_RANK, Task, TaskState};

use super::heading::Priority;
use super::section::Sections;
use super::shape::Shape;
use super::status::{Marked, state_of_field, struck_out, without_done_remark};
use super::table::Table;
use crate::backlog::Found;
use crate::backlog::markdown::{Head, Kind, Line, Lines, Outline, field, has_open_task, id_of, words_of};

const LONGEST_LABEL: usize = 80;
const MARK_IT: &str = "When it is done, mark it so in that file, and keep its words as they are. If it has a box, \
                       change `[ ]` to `[x]`. If it has a status, set that to `Done`. Otherwise put ✅ before its words.";
/// A bullet with one of these labels is a remark.
const REMARKS: &str = "note, notes, status, state, priority, file, files, spec, specs, owner, date, updated, last \
                       updated, goal, why, depends on, dependencies, estimate, effort, acceptance, see";
const NOTHING: &str = ", none, n a, nothing, empty, tbd, none yet, nothing yet, none currently, none remaining";

pub struct Rules {
    pub state_of: fn(&str) -> TaskState,
    /// It is a spec's list of steps: they go in the file's order, and a plain bullet is never one.
    pub is_spec: bool,
    /// Its name says that it is a plan.
    pub is_plan: bool,
    /// Its name says that all of it is a list of tasks.
    pub is_column: bool,
}

pub struct Reader<'a> {
    rules: Rules,
    shape: Shape,
    sections: Sections<'a>,
    outline: Outline<'a>,
    table: Option<Table>,
    is_after_row: bool,
    /// Of the outermost items of the list that is being read.
    list_indent: Option<usize>,
    /// One of those has a box, and no other text has come since.
    is_after_box: bool,
    /// For tasks under no priority heading. They do not go ahead of a numbered priority above them.
    default_rank: i64,
    has_task_without_box: bool,
    /// The line of the first open box that a heading or a label has put out of play.
    passed_over: Option<usize>,
}

/// A line such as `**High priority**` or `Files to change:`.
fn is_label(line: &Line) -> bool {
    let bold = line.text.strip_prefix("**").and_then(|text| text.trim_end_matches(':').strip_suffix("**"));
    let is_set_off = bold.is_some_and(|text| !text.contains("**")) || line.text.ends_with(':');
    line.kind == Kind::Text && line.indent == 0 && line.text.len() <= LONGEST_LABEL && is_set_off
}

fn is_remark(text: &str) -> bool {
    let is_listed = |list: &str, words: &str| list.split(", ").any(|known| known == words);
    let words = words_of(text);
    // As in "None: all is done".
    let is_nothing = is_listed(NOTHING, &words) || words.starts_with("none ") && !words.starts_with("none of ");
    let is_legend = text.starts_with("`[");
    is_nothing || is_legend || words == "x" || field(text).is_some_and(|(label, _)| is_listed(REMARKS, &label))
}

impl<'a> Reader<'a> {
    pub fn read(text: &'a str, shown: &'a str, rules: Rules) -> Result<Found> {
        let mut reader = Self {
            shape: Shape::of(text),
            sections: Sections::new(text, rules.is_column),
            rules,
            outline: Outline::new(text, shown),
            table: None,
            is_after_row: false,
            list_indent: None,
            is_after_box: false,
            default_rank: MEDIUM_RANK.into(),
            has_task_without_box: false,
            passed_over: None,
        };
        let mut lines = Lines::new(text);
        while let Some(line) = lines.next() {
            reader.read_line(&line, &lines);
            reader.is_after_row = line.kind == Kind::Row;
        }
        let mut found = reader.outline.finish(&lines)?;
        found.how_to_finish = reader.has_task_without_box.then(|| MARK_IT.into());
        if let Some(number) = reader.passed_over.filter(|_| !has_open_task(&found)) {
            let why = "it is an acceptance criterion, or stands under a heading that is marked as done";
            found.warnings.push(format!("{shown}:{number}: this open box is not taken as work, since {why}"));
        }
        Ok(found)
    }

    fn read_line(&mut self, line: &Line<'a>, following: &Lines<'a>) {
        if line.indent == 0 && matches!(line.kind, Kind::Heading { .. } | Kind::Text) {
            self.is_after_box = false;
        }
        if line.is_criterion {
            return self.read_criterion(line);
        }
        if let Some((mark, text)) = line.checkbox() {
            return self.read_box(line, mark, text);
        }
        let section = self.sections.current();
        match line.kind {
            Kind::Heading { level } => self.read_heading(line, level, following),
            Kind::Bullet => self.read_bullet(line),
            Kind::Row if self.shape.takes_tables() => self.read_row(line),
            _ if is_label(line) && !section.is_task && !section.is_in_task => {
                self.sections.enter(Sections::LABEL_LEVEL, line.text, following.clone());
                self.list_indent = None;
                self.add(line);
            }
            _ => self.add(line),
        }
    }

    fn read_criterion(&mut self, line: &Line) {
        // Under a heading of their own rank, they are those of the whole plan, and not of the task above them.
        if let Some(level) = line.heading_level()
            && self.sections.leave(level)
        {
            self.outline.close_at_heading(level);
        }
        if line.checkbox().is_some_and(|(mark, _)| mark.is_empty()) {
            self.passed_over.get_or_insert(line.number);
        }
        self.outline.add(line);
    }

    fn read_heading(&mut self, line: &Line<'a>, level: usize, following: &Lines<'a>) {
        self.list_indent = None;
        self.outline.close_at_heading(level);
        self.sections.leave(level);
        self.outline.set_section(self.sections.current().text);
        self.sections.enter(level, line.text, following.clone());
        let section = self.sections.current();
        if let Some(priority) = section.priority.filter(|priority| priority.is_number) {
            self.default_rank = priority.rank.max(MEDIUM_RANK.into());
        }
        let is_phase_of_spec = self.rules.is_spec && !section.heading.is_numbered_task();
        if !is_phase_of_spec && self.shape.takes_heading(section) {
            let is_done = section.own_state().is_none() && section.contents.is_ticked_off();
            let state = if is_done && !section.contents.has_boxes { TaskState::Done } else { TaskState::Todo };
            self.begin_without_box(line, task_named(&section.heading.title, state), None);
            self.sections.mark_as_task();
        } else {
            self.outline.add(line);
        }
        self.outline.set_section(Some(line.text));
    }

    fn read_box(&mut self, line: &Line, mark: &str, text: &str) {
        self.note_item(line);
        self.is_after_box |= self.list_indent == Some(line.indent);
        let text = if (self.rules.state_of)(mark) == TaskState::Done { without_done_remark(text) } else { text };
        let struck = struck_out(text);
        let state = match (self.rules.state_of)(mark) {
            TaskState::Todo if struck.is_some() => TaskState::Cancelled,
            state => state,
        };
        if state.is_open() && self.sections.current().state == Some(TaskState::Done) {
            self.passed_over.get_or_insert(line.number);
        }
        let task = self.placed(line, task_named(struck.unwrap_or(text), state), None);
        self.outline.begin(line, Head { task, ..Head::default() });
    }

    fn read_bullet(&mut self, line: &Line) {
        // In a list of tasks, a box is optional.
        let is_among_boxes = self.is_after_box && field(line.text).is_none();
        let is_in_list = is_among_boxes || self.shape.takes_bullets(self.sections.current(), self.rules.is_plan);
        let is_listed = is_in_list && !self.rules.is_spec;
        self.note_item(line);
        if self.list_indent != Some(line.indent) || !is_listed || is_remark(line.text) {
            return self.add(line);
        }
        let Marked { title, state } = Marked::of(line.text);
        self.begin_without_box(line, task_named(&title, state.unwrap_or_default()), None);
    }

    fn read_row(&mut self, line: &Line) {
        if !self.is_after_row {
            self.table = Table::with_header(line.text);
        } else if let Some((task, priority)) = self.table.as_ref().and_then(|table| table.task(line.text)) {
            self.begin_without_box(line, task, priority);
        }
    }

    fn note_item(&mut self, line: &Line) {
        self.list_indent = Some(self.list_indent.map_or(line.indent, |outermost| outermost.min(line.indent)));
    }

    /// A line that is no task may be the status of a bullet.
    fn add(&mut self, line: &Line) {
        let is_beneath_item = self.list_indent.is_some_and(|indent| line.indent > indent);
        let is_in_task = self.sections.current().is_task || self.sections.current().is_in_task;
        let Some(owner) = self.outline.add(line).filter(|owner| owner.follows_subtasks) else { return };
        if is_beneath_item && !is_in_task && line.kind != Kind::Code && owner.task.state.is_open() {
            owner.task.state = state_of_field(line.text).unwrap_or(owner.task.state);
        }
    }

    fn begin_without_box(&mut self, line: &Line, task: Task, priority: Option<Priority>) {
        let task = self.placed(line, task, priority);
        self.has_task_without_box = true;
        self.outline.begin(line, Head { task, follows_subtasks: true, ..Head::default() });
    }

    /// With the state and the position that its section and its parent give it.
    fn placed(&self, line: &Line, task: Task, priority: Option<Priority>) -> Task {
        let section = self.sections.current();
        let of_parent = self.outline.parent_of(line, None).map(|parent| parent.task.state);
        // An open box under a ticked one is still to do.
        let of_parent =
            of_parent.filter(|state| !matches!(state, TaskState::Todo | TaskState::Done | TaskState::Broken));
        let state = match of_parent.or(section.state) {
            Some(outer) if task.state == TaskState::Todo => outer,
            Some(outer) if task.state.is_open() && outer.satisfies() => outer,
            _ => task.state,
        };
        let rank = priority.or(section.priority).map_or(self.default_rank, |priority| priority.rank);
        let position = [i64::from(state != TaskState::Active), if self.rules.is_spec { 0 } else { rank }, 0];
        Task { state, position: Some(position), ..task }
    }
}

fn task_named(title: &str, state: TaskState) -> Task {
    Task { id: id_of(title), title: title.into(), state, ..Task::default() }
}
