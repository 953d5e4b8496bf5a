//! Tasks in little more memory than their text takes. A plan of 16 MiB may hold half a million.

use super::{Task, TaskState};

/// Each task is packed when it is added, and unpacked whenever it is asked for.
#[derive(Debug, Default)]
pub struct TaskList {
    bytes: Vec<u8>,
    rows: Vec<Row>,
    /// The file and the section, once for each run of tasks that share them.
    places: Vec<(Option<String>, Option<String>)>,
}

#[derive(Clone, Copy, Debug)]
struct Row {
    start: usize,
    place: u32,
    state: TaskState,
    has_requirements: bool,
}

const PACKED_BY_US: &str = "these bytes were packed by `push`";

impl TaskList {
    /// Room that is never written to takes no memory, while a list that grows leaves its smaller copies in the heap.
    pub fn with_capacity(tasks: usize, bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), rows: Vec::with_capacity(tasks), places: Vec::new() }
    }

    pub fn push(&mut self, mut task: Task) {
        let place = (task.place.take(), task.section.take());
        if self.places.last() != Some(&place) {
            self.places.push(place);
        }
        self.rows.push(Row {
            start: self.bytes.len(),
            place: (self.places.len() - 1) as u32,
            state: task.state,
            has_requirements: !task.requires.is_empty(),
        });
        self.bytes = postcard::to_extend(&task, std::mem::take(&mut self.bytes)).expect("a vector takes any bytes");
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn get(&self, index: usize) -> Task {
        let Row { start, place, state, .. } = self.rows[index];
        let task: Task = postcard::from_bytes(&self.bytes[start..]).expect(PACKED_BY_US);
        let (place, section) = self.places[place as usize].clone();
        Task { place, section, state, ..task }
    }

    pub fn id(&self, index: usize) -> &str {
        postcard::from_bytes(&self.bytes[self.rows[index].start..]).expect(PACKED_BY_US)
    }

    pub fn state(&self, index: usize) -> TaskState {
        self.rows[index].state
    }

    pub(super) fn has_requirements(&self, index: usize) -> bool {
        self.rows[index].has_requirements
    }

    pub fn iter(&self) -> impl Iterator<Item = Task> {
        (0..self.len()).map(|index| self.get(index))
    }
}

impl Extend<Task> for TaskList {
    fn extend<I: IntoIterator<Item = Task>>(&mut self, tasks: I) {
        for task in tasks {
            self.push(task);
        }
    }
}

impl FromIterator<Task> for TaskList {
    fn from_iter<I: IntoIterator<Item = Task>>(tasks: I) -> Self {
        let mut list = Self::default();
        list.extend(tasks);
        list
    }
}
