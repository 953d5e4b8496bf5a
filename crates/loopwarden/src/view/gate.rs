//! The gate's verdict, in words.

use loopwarden_core::machine::gate::{Gate, Verdict};
use loopwarden_core::machine::text::plain;
use loopwarden_core::machine::units::Bytes;

use super::console::{Colour, paint};

/// The evidence, and then a line that is only the verdict.
pub fn render(gate: &Gate) -> String {
    let mut text = format!("{}, iteration {}\n", gate.name, gate.iteration);
    for volume in gate.disk.iter().flat_map(|disk| &disk.volumes) {
        if let Some(bytes) = volume.bytes {
            let (free, total, line) = (Bytes(bytes.free), Bytes(bytes.total), Bytes(bytes.halt_below));
            text += &format!("disk: {free} of {total} free on {}; halts below {line}\n", volume.path);
        }
    }
    let diagnosis = gate.disk.iter().flat_map(|disk| &disk.diagnosis);
    text.extend(gate.warnings.iter().map(|warning| format!("warning: {warning}\n")));
    text.extend(gate.reasons.iter().map(|reason| format!("halted: {reason}\n")));
    text.extend(diagnosis.map(|finding| format!("  {finding}\n")));
    let verdict = match gate.verdict {
        Verdict::Running => paint(Colour::Green, "RUNNING"),
        Verdict::Halted => paint(Colour::Red, "HALTED"),
    };
    format!("{}{verdict}\n", plain(&text))
}
