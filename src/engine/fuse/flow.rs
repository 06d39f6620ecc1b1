//! Which records' results each record can see, and which results matter at all.

use std::ops::Range;

use super::super::record::Record;

/// An output of a record.
pub struct Write {
    pub record: usize,
    pub port: usize,
    pub span: Range<usize>,
    /// The first later record that writes all the same elements.
    superseded_by: usize,
}

pub struct Flow {
    /// For each slot, in order.
    writes: Vec<Vec<Write>>,
    needed: Vec<bool>,
    /// For each record, a bit for each port that must be stored whatever is fused.
    stored: Vec<u16>,
}

pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

impl Flow {
    pub fn new(records: &[Record], live: &[bool]) -> Self {
        let mut writes: Vec<Vec<Write>> = live.iter().map(|_| Vec::new()).collect();
        for (number, record) in records.iter().enumerate() {
            for (port, target) in record.writes() {
                let ((span, is_dense), earlier) =
                    (record.span(port), &mut writes[target.slot as usize]);
                for old in earlier.iter_mut().filter(|old| old.superseded_by == usize::MAX) {
                    let covers =
                        is_dense && span.start <= old.span.start && old.span.end <= span.end;
                    if covers
                        || span == old.span
                            && record.moves(port).eq(records[old.record].moves(old.port))
                    {
                        old.superseded_by = number;
                    }
                }
                earlier.push(Write { record: number, port, span, superseded_by: usize::MAX });
            }
        }
        let mut flow =
            Self { writes, needed: vec![false; records.len()], stored: vec![0; records.len()] };
        for (writes, _) in flow.writes.iter().zip(live).filter(|(_, live)| **live) {
            for write in writes.iter().filter(|write| write.superseded_by == usize::MAX) {
                flow.stored[write.record] |= 1 << write.port;
            }
        }
        flow.keep_users_functions(records);
        for (number, record) in records.iter().enumerate().rev() {
            flow.needed[number] |= flow.stored[number] != 0;
            for (port, source) in record.reads().filter(|_| flow.needed[number]).collect::<Vec<_>>()
            {
                let seen = flow.visible(source.slot, record.span(port).0, number);
                for writer in seen.map(|write| write.record).collect::<Vec<_>>() {
                    flow.needed[writer] = true;
                }
            }
        }
        flow
    }

    /// A user's function may panic, so it has to run on every element even if nobody wants the
    /// results. It is stored unless a reader that must itself run whole reads all of them.
    fn keep_users_functions(&mut self, records: &[Record]) {
        let elements =
            |record: &Record, port| record.moves(port).map(|(len, _)| len).product::<u64>();
        // For each record, whether it stands for such a function still.
        let mut owes: Vec<bool> =
            records.iter().map(|record| !record.function.is_built_in()).collect();
        if !owes.contains(&true) {
            return;
        }
        for (number, record) in records.iter().enumerate() {
            for (port, source) in record.reads().filter(|(_, source)| source.is_streamed()) {
                let Some(write) =
                    self.visible(source.slot, record.span(port).0, number).next_back()
                else {
                    continue;
                };
                let reads_all = record.span(port).0 == write.span
                    && elements(record, port) == elements(&records[write.record], write.port);
                if reads_all && owes[write.record] && self.stored[write.record] == 0 {
                    (owes[write.record], owes[number]) = (false, true);
                }
            }
        }
        for (number, record) in records.iter().enumerate().filter(|&(number, _)| owes[number]) {
            if self.stored[number] == 0 {
                self.stored[number] = 1 << record.input_count();
            }
        }
    }

    /// The writes, oldest first, that a read of `span` by record `reader` may see.
    pub fn visible(
        &self,
        slot: u16,
        span: Range<usize>,
        reader: usize,
    ) -> impl DoubleEndedIterator<Item = &Write> {
        self.writes[slot as usize].iter().filter(move |write| {
            write.record < reader && write.superseded_by >= reader && overlap(&write.span, &span)
        })
    }

    /// The writes to `span` by `reader` and the records after it.
    pub fn later(
        &self,
        slot: u16,
        span: Range<usize>,
        reader: usize,
    ) -> impl Iterator<Item = &Write> {
        let writes = self.writes[slot as usize].iter();
        writes.filter(move |write| write.record >= reader && overlap(&write.span, &span))
    }

    pub fn is_needed(&self, record: usize) -> bool {
        self.needed[record]
    }

    pub fn must_store(&self, record: usize) -> bool {
        self.stored[record] != 0
    }

    /// For each record, a bit for each port that must be stored.
    pub fn stored(&self) -> &[u16] {
        &self.stored
    }
}
