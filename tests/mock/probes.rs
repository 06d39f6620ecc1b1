//! What tests can ask of the mock, besides the driver's calls.

use crate::machine::{Handle, UNBLOCKED, find};
use crate::streams::Stream;
use crate::{Out, Text, give};

export! {
    fn mockCalls(machine, function: Text, count: Out<usize>) {
        give(count, machine.calls.get(function.get().as_str()).copied().unwrap_or(0))
    }

    fn mockQueued(machine, count: Out<usize>) {
        give(count, machine.streams.values().map(Stream::queued).sum())
    }

    fn mockLaunches(machine, part: Text, count: Out<usize>) {
        let part = part.get();
        let named = machine.functions.values().filter(|function| function.name.contains(&part));
        give(count, named.map(|function| function.launches).sum())
    }

    fn mockBlock(machine, stream: Handle) {
        find(&mut machine.streams, stream).full = true;
        Ok(())
    }

    fn mockUnblock(machine, stream: Handle) {
        find(&mut machine.streams, stream).full = false;
        UNBLOCKED.notify_all();
        Ok(())
    }

    fn mockHoldCompiler(machine, held: bool) {
        machine.compiler_held = held;
        UNBLOCKED.notify_all();
        Ok(())
    }

    fn mockBlocked(machine, count: Out<usize>) {
        give(count, machine.blocked)
    }

    // The next peak starts from what is allocated now.
    fn mockTakePeak(machine, device: Out<usize>, host: Out<usize>) {
        let mut peaks = [0; 2];
        for (owner, usage) in &mut machine.usage {
            peaks[usize::from(owner.is_none())] += std::mem::replace(&mut usage.peak, usage.now);
        }
        give(device, peaks[0]).and(give(host, peaks[1]))
    }
}
