//! Streams and events, and running their work as late as possible.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, Ordering::Release};

use crate::graphs::Node;
use crate::launches::Launch;
use crate::machine::{BLOCKED, Context, Handle, Machine, Status, find, remove, setting};
use crate::nccl::Kernel;
use crate::{Out, give};

/// As in the driver, a stream's queue has an end.
const QUEUE: usize = 1024;
const NOT_READY: u32 = 600;
const NON_BLOCKING: u32 = 1;
const DISABLE_TIMING: u32 = 2;

/// The legacy and the per-thread stream. Here they are ordinary ones, of the first card to use them.
const DEFAULT_STREAMS: [Handle; 2] = [1, 2];

#[derive(Clone)]
pub enum Work {
    Copy { to: usize, from: usize, bytes: usize },
    Fill { to: usize, byte: u8, bytes: usize },
    Store { to: usize, value: u32 },
    Launch(Launch),
    Collective(Kernel),
    Graph(Vec<Node>),
    Wait(Point),
}

/// The end of a stream's first `count` pieces of work.
#[derive(Clone, Copy)]
pub struct Point {
    stream: Handle,
    count: usize,
}

pub struct Stream {
    context: Context,
    priority: i32,
    queue: VecDeque<Work>,
    done: usize,
    /// Its work still runs.
    destroyed: bool,
    /// A test holds up whoever adds work to it.
    pub full: bool,
}

impl Stream {
    fn new(context: Context, priority: i32) -> Self {
        Self { context, priority, queue: VecDeque::new(), done: 0, destroyed: false, full: false }
    }

    pub fn queued(&self) -> usize {
        self.queue.iter().filter(|work| !matches!(work, Work::Wait(_))).count()
    }
}

pub struct Event {
    context: Context,
    timed: bool,
    point: Option<Point>,
}

impl Machine {
    /// The end of a stream of the current context.
    pub fn end_of(&mut self, stream: Handle) -> Status<Point> {
        if DEFAULT_STREAMS.contains(&stream) {
            let context = self.context()?;
            self.streams.entry(stream).or_insert_with(|| Stream::new(context, 0));
        }
        let Stream { context, done, destroyed, ref queue, .. } = *find(&mut self.streams, stream);
        let count = done + queue.len();
        if destroyed {
            misuse!("stream {stream:#x} is used after it was destroyed");
        }
        self.ensure_current("a stream", context).map(|()| Point { stream, count })
    }

    pub fn submit(&mut self, stream: Handle, work: Work) -> Status {
        let end = self.end_of(stream)?;
        if self.captures.contains_key(&stream) {
            return self.capture(stream, work);
        }
        if self.streams[&stream].full && !matches!(work, Work::Wait(_)) {
            return Err(BLOCKED);
        }
        self.run(Point { count: end.count.saturating_sub(QUEUE), ..end });
        find(&mut self.streams, stream).queue.push_back(work);
        Ok(())
    }

    pub fn run(&mut self, until: Point) {
        while let stream = find(&mut self.streams, until.stream)
            && stream.done < until.count
        {
            stream.done += 1;
            let (context, work) = (stream.context, stream.queue.pop_front().unwrap());
            self.perform(context, &work);
        }
    }

    pub fn perform(&mut self, context: Context, work: &Work) {
        match *work {
            _ if self.faults.contains_key(&context) => {}
            Work::Copy { to, from, bytes } => self.copy(to, from, bytes),
            Work::Fill { to, byte, bytes } => self.fill(to, byte, bytes),
            Work::Launch(ref launch) => self.run_kernel(context, launch),
            Work::Store { to, value } => {
                // SAFETY: `locate` checks the range. The host may be reading it.
                unsafe { AtomicU32::from_ptr(self.locate(to, 4).1.cast()) }.store(value, Release)
            }
            Work::Collective(ref kernel) => self.run_collective(context, kernel),
            Work::Graph(ref nodes) => self.run_graph(context, nodes),
            Work::Wait(point) => self.run(point),
        }
    }

    fn synchronize(&mut self, point: Option<Point>) -> Status {
        point.into_iter().for_each(|point| self.run(point));
        self.context().map(drop)
    }

    /// Each query lets one piece of work run, so that a loop of them ends.
    fn query(&mut self, point: Option<Point>) -> Status {
        let Some(point) = point else { return Ok(()) };
        let done = find(&mut self.streams, point.stream).done;
        self.synchronize(Some(Point { count: point.count.min(done + 1), ..point }))?;
        if done < point.count { Err(NOT_READY) } else { Ok(()) }
    }

    fn point_of(&mut self, event: Handle) -> Status<Option<Point>> {
        let Event { context, point, .. } = *find(&mut self.events, event);
        self.ensure_current("an event", context).map(|()| point)
    }
}

export! {
    fn cuCtxGetStreamPriorityRange(machine, least: Out<i32>, greatest: Out<i32>) {
        machine.context().and(give(least, 0)).and(give(greatest, -5))
    }

    fn cuCtxSynchronize(machine) {
        let context = machine.context()?;
        let ours = machine.streams.iter().filter(|(_, stream)| stream.context == context);
        let end = |(&stream, ours): (_, &Stream)| Point { stream, count: ours.done + ours.queue.len() };
        ours.rev().map(end).collect::<Vec<_>>().into_iter().try_for_each(|end| machine.synchronize(Some(end)))
    }

    fn cuStreamCreateWithPriority(machine, stream: Out<Handle>, flags: u32, priority: i32) {
        if flags != NON_BLOCKING {
            misuse!("a stream would wait for the legacy default stream");
        }
        let (context, handle) = (machine.context()?, machine.new_handle());
        machine.reserve(Some(context), setting("STREAM_BYTES", 0))?;
        machine.streams.insert(handle, Stream::new(context, priority));
        give(stream, handle)
    }

    fn cuStreamGetPriority(machine, stream: Handle, priority: Out<i32>) {
        give(priority, find(&mut machine.streams, stream).priority)
    }

    fn cuStreamDestroy_v2(machine, stream: Handle) {
        machine.end_of(stream)?;
        find(&mut machine.streams, stream).destroyed = true;
        machine.release(Some(machine.context()?), setting("STREAM_BYTES", 0));
        Ok(())
    }

    fn cuStreamSynchronize(machine, stream: Handle) {
        machine.end_of(stream).and_then(|end| machine.synchronize(Some(end)))
    }

    fn cuStreamQuery(machine, stream: Handle) {
        machine.end_of(stream).and_then(|end| machine.query(Some(end)))
    }

    fn cuStreamWaitEvent(machine, stream: Handle, event: Handle, _flags: u32) {
        let point = find(&mut machine.events, event).point.filter(|_| setting("WAITS", 1) == 1);
        point.map_or(Ok(()), |point| machine.submit(stream, Work::Wait(point)))
    }

    fn cuStreamWriteValue32_v2(machine, stream: Handle, to: usize, value: u32, _flags: u32) {
        machine.submit(stream, Work::Store { to, value })
    }

    fn cuEventCreate(machine, event: Out<Handle>, flags: u32) {
        let (context, handle) = (machine.context()?, machine.new_handle());
        let timed = flags & DISABLE_TIMING == 0;
        machine.events.insert(handle, Event { context, timed, point: None });
        give(event, handle)
    }

    fn cuEventDestroy_v2(machine, event: Handle) {
        machine.point_of(event).and_then(|_| remove(&mut machine.events, event))
    }

    fn cuEventRecord(machine, event: Handle, stream: Handle) {
        machine.point_of(event)?;
        find(&mut machine.events, event).point = Some(machine.end_of(stream)?);
        Ok(())
    }

    fn cuEventSynchronize(machine, event: Handle) {
        machine.point_of(event).and_then(|point| machine.synchronize(point))
    }

    fn cuEventQuery(machine, event: Handle) {
        machine.point_of(event).and_then(|point| machine.query(point))
    }

    // Each piece of work takes a millisecond.
    fn cuEventElapsedTime(machine, milliseconds: Out<f32>, start: Handle, end: Handle) {
        let mut time = |event| {
            let point = machine.point_of(event)?.filter(|_| find(&mut machine.events, event).timed);
            machine.query(point).and(point.map(|point| point.count as f32).ok_or(400))
        };
        give(milliseconds, time(end)? - time(start)?)
    }
}
