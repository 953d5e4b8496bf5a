//! The parts of a task's `position`, which is three numbers that are compared in turn.

use loopwarden_core::select::Task;

/// The tasks that go first, by priority, and then the others, by priority.
pub fn by_priority(task: &Task, goes_first: bool, default_rank: i16) -> i64 {
    let rank = task.priority.as_ref().map_or(default_rank, |(rank, _)| *rank as i16);
    let group = if goes_first { 0 } else { 1 << 16 };
    group + i64::from(rank)
}

/// The first three numbers of an id such as `3.1`. A missing one is 0, and a part that is no number goes last.
pub fn numbers_of(id: &str) -> [i64; 3] {
    let mut numbers = [0; 3];
    for (number, part) in numbers.iter_mut().zip(id.split('.')) {
        *number = part.parse().unwrap_or(i32::MAX).into();
    }
    numbers
}

/// One number that sorts by `first`, and then by `second`.
pub fn pair(first: i64, second: i64) -> i64 {
    (first << 31) + second
}
