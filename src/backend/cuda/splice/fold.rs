//! From each thread's accumulators to a total that all of its row's threads know.

use cuda_std::__private::{ReduceKernel, THREADS};
use cuda_std::warp::WARP_SIZE;
use smallvec::smallvec;

use super::Joiner;
use super::reduce::{Gathering, Team};
use super::spot::Lanes;
use super::text::{Reg, Words, emit, make};
use crate::backend::plan::{Cluster, Direction, Header, Piece, Static, fold_halves};

/// The bytes from one word of a value in shared memory to the next: each has a bank for every thread.
const PLANE: usize = 4 * THREADS as usize;

impl Joiner<'_> {
    /// Returns the finished total; or, if another pass follows, the accumulators of the row's leader.
    pub(super) fn conclude(&mut self, team: &Team, total: Gathering<'_>) -> Lanes {
        let Gathering { kernel, mut accumulators, .. } = total;
        if let Direction::Interleaved(_) = team.sweep.direction {
            accumulators = vec![self.fold_own(kernel, accumulators)];
        }
        // The fold's slots, and then the results'. The leader's own slot is never written in the fold.
        let words = kernel.accumulator_bytes.max(kernel.output.size()).div_ceil(4);
        let array = self.text.shared(PLANE * words * accumulators.len());
        self.fold_threads(team, kernel, &accumulators, array);

        let finishes = !team.sweep.chunked || team.sweep.cluster.is_some();
        let leader = make!(self, Word, "mul.lo.u32", "{},{}", team.sharer, team.spacing);
        let leader = make!(self, Word, "sub.u32", "{},{leader}", team.thread);
        let cluster = team.sweep.cluster.map(|cluster| (cluster, self.text.shared(PLANE * words)));
        let mut end = self.text.only_if(team.leads);
        if team.sweep.direction == Direction::Along {
            accumulators = vec![self.fold_own(kernel, accumulators)];
        }
        if let Some((cluster, partial)) = cluster {
            self.write_shared("", partial, &accumulators);
            self.text.place(end);
            self.sync_cluster();
            end = self.text.only_if(team.leads);
            accumulators = vec![self.fold_cluster(kernel, cluster, partial)];
        }
        if !finishes {
            self.text.place(end);
            return accumulators.into_iter().map(|words| smallvec![words]).collect();
        }

        let count: Words = [0, 4]
            .map(|half| {
                make!(self, Word, "ld.param.b32", "[$words+{}]", 8 * Header::Count as usize + half)
            })
            .into();
        let finish = |total: &Words| self.call(Piece::Finish(kernel), &[total, &count]).remove(0);
        let results: Vec<Words> = accumulators.iter().map(finish).collect();
        self.text.place(end);
        self.broadcast(team, leader, array, &results);
        results.into_iter().map(|words| smallvec![words]).collect()
    }

    /// Gives all of a row's threads the `results` of its `leader`, and orders their earlier loads
    /// before its stores.
    fn broadcast(&mut self, team: &Team, leader: Reg, array: Reg, results: &[Words]) {
        let done = self.text.label();
        if team.sweep.direction != Direction::Across && team.sweep.cluster.is_none() {
            let in_one_warp = make!(self, Flag, "setp.le.u32", "{},{WARP_SIZE}", team.sharers);
            let otherwise = self.text.only_if(in_one_warp);
            let lane = make!(self, Word, "and.b32", "{leader},{}", WARP_SIZE - 1);
            emit!(self, "bar.warp.sync 0xffffffff");
            for word in results.iter().flatten() {
                emit!(self, "shfl.sync.idx.b32 {word},{word},{lane},31,0xffffffff");
            }
            emit!(self, "bra {done}");
            self.text.place(otherwise);
        }
        let home = make!(self, Word, "mad.lo.u32", "{leader},4,{array}");
        self.write_shared(&format!("@{} ", team.leads), home, results);
        emit!(self, "bar.sync 0");
        if team.sweep.cluster.is_some() {
            self.arrive();
        }
        emit!(self, "@!{} bra {done}", team.exists);
        for (result, read) in results.iter().zip(self.read_shared("shared", home, results)) {
            self.replace("", result, &read);
        }
        self.text.place(done);
    }

    fn merge(&mut self, kernel: Static<ReduceKernel>, low: &Words, high: &Words) -> Words {
        self.call(Piece::Merge(kernel), &[low, high]).remove(0)
    }

    fn fold_own(&mut self, kernel: Static<ReduceKernel>, accumulators: Vec<Words>) -> Words {
        fold_halves(accumulators, |low, high| self.merge(kernel, &low, &high))
    }

    fn write_shared(&mut self, guard: &str, address: Reg, values: &[Words]) {
        for (plane, word) in values.iter().flatten().enumerate() {
            emit!(self, "{guard}st.shared.b32 [{address}+{}],{word}", plane * PLANE);
        }
    }

    /// Reads what `write_shared` wrote of values of the sizes of `like`.
    fn read_shared(&mut self, space: &str, address: Reg, like: &[Words]) -> Vec<Words> {
        let values: Vec<Words> =
            like.iter().map(|words| self.text.words(4 * words.len())).collect();
        for (plane, word) in values.iter().flatten().enumerate() {
            emit!(self, "ld.{space}.b32 {word},[{address}+{}]", plane * PLANE);
        }
        values
    }

    /// Folds in halves over the sharers: through shared memory while they are in different warps,
    /// and then by shuffles.
    fn fold_threads(
        &mut self,
        team: &Team,
        kernel: Static<ReduceKernel>,
        totals: &[Words],
        array: Reg,
    ) {
        let Team { sharer, spacing, .. } = *team;
        let half = make!(self, Word, "shr.u32", "{},1", team.sharers);
        let slot = make!(self, Word, "mad.lo.u32", "{},4,{array}", team.thread);
        for within_warp in [false, true] {
            let (again, done) = (self.text.label(), self.text.label());
            if within_warp {
                // A warp whose first thread has dropped out has no other left.
                let first = make!(self, Word, "shfl.sync.idx.b32", "{sharer},0,31,0xffffffff");
                let is_out = make!(self, Flag, "setp.gt.u32", "{first},{half}");
                emit!(self, "@{is_out} bra {done}");
            }
            self.text.place(again);
            let distance = make!(self, Word, "mul.lo.u32", "{half},{spacing}");
            let ends = make!(
                self,
                Flag,
                "setp.lt.u32",
                "{distance},{}",
                if within_warp { 1 } else { WARP_SIZE }
            );
            emit!(self, "@{ends} bra {done}");
            let takes = make!(self, Flag, "setp.lt.and.u32", "{sharer},{half},{}", team.exists);

            let (others, end): (Vec<Words>, _);
            if within_warp {
                let mut shuffle = |word: &Reg| {
                    make!(self, Word, "shfl.sync.down.b32", "{word},{distance},31,0xffffffff")
                };
                others =
                    totals.iter().map(|words| words.iter().map(&mut shuffle).collect()).collect();
                end = self.text.only_if(takes);
            } else {
                let upper = make!(self, Word, "sub.u32", "{sharer},{half}");
                let gives = make!(self, Flag, "setp.lt.u32", "{upper},{half}");
                self.write_shared(&format!("@{gives} "), slot, totals);
                emit!(self, "bar.sync 0");
                end = self.text.only_if(takes);
                let partner = make!(self, Word, "mad.lo.u32", "{distance},4,{slot}");
                others = self.read_shared("shared", partner, totals);
            }
            for (total, other) in totals.iter().zip(&others) {
                let merged = self.merge(kernel, total, other);
                self.replace("", total, &merged);
            }
            self.text.place(end);
            emit!(self, "shr.u32 {half},{half},1");
            emit!(self, "bra {again}");
            self.text.place(done);
        }
    }

    /// Tells the cluster that this block has started, or that it has read the others' partial
    /// results. Nobody may exit before that, but nobody need wait for it any sooner.
    pub(super) fn arrive(&mut self) {
        emit!(self, "barrier.cluster.arrive.relaxed");
    }

    /// Ends the wait that [`arrive`](Self::arrive) began.
    pub(super) fn await_cluster(&mut self) {
        emit!(self, "barrier.cluster.wait");
    }

    fn sync_cluster(&mut self) {
        self.await_cluster();
        emit!(self, "barrier.cluster.arrive");
        self.await_cluster();
    }

    /// Combines the blocks' partial results as a second pass would.
    fn fold_cluster(
        &mut self,
        kernel: Static<ReduceKernel>,
        cluster: Cluster,
        partial: Reg,
    ) -> Words {
        let identity = |_| self.call(Piece::Identity(kernel), &[]).remove(0);
        let mut slots: Vec<Words> = (0..cluster.slots).map(identity).collect();
        for block in 0..cluster.blocks {
            let address = make!(self, Word, "mapa.shared::cluster.u32", "{partial},{block}");
            let theirs = self.read_shared("shared::cluster", address, &slots[..1]);
            slots[block % cluster.slots] =
                self.merge(kernel, &slots[block % cluster.slots], &theirs[0]);
        }
        self.fold_own(kernel, slots)
    }
}
