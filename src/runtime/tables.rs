//! Constant tables that operations keep on a device between calls.
//!
//! A table is an ordinary storage. So its readers on any stream wait for the work that fills it,
//! and a graph or queued work that reads it keeps it after it has been forgotten here.

use std::sync::{Arc, Mutex};

use super::{Device, Storage, capture};
use crate::backend::lock;
use crate::{DType, Result};

/// What each device keeps at most. Beyond that, the tables used longest ago are forgotten.
pub const MOST_BYTES: usize = 256 << 20;
const MOST_TABLES: usize = 256;

/// All that a table's contents depend on.
#[derive(Clone, Copy, PartialEq)]
pub struct Key {
    pub numbers: [u64; 2],
    pub dtype: DType,
    pub name: &'static str,
    pub device: Device,
}

/// The one that was used last is last.
static TABLES: Mutex<Vec<(Key, Arc<Storage>)>> = Mutex::new(Vec::new());

/// The table for `key`. If there is none, `make` runs for real, even during a capture.
pub fn get_or_make(key: Key, make: impl FnOnce() -> Result<Arc<Storage>>) -> Result<Arc<Storage>> {
    let find = |tables: &mut Vec<(Key, Arc<Storage>)>| {
        let place = tables.iter().rposition(|(known, _)| *known == key)?;
        tables[place..].rotate_left(1);
        tables.last().map(|(_, table)| table.clone())
    };
    if let Some(table) = find(&mut lock(&TABLES)) {
        return Ok(table);
    }
    let table = capture::suspended(make)?;
    let mut tables = lock(&TABLES);
    if table.bytes > MOST_BYTES || find(&mut tables).is_some() {
        return Ok(table);
    }
    tables.push((key, table.clone()));
    let own = tables.iter().filter(|(known, _)| known.device == key.device);
    let (mut count, mut bytes) =
        own.fold((0, 0), |(count, bytes), (_, table)| (count + 1, bytes + table.bytes));
    let is_excess = |(known, table): &mut (Key, Arc<Storage>)| {
        let is_excess = known.device == key.device && (count > MOST_TABLES || bytes > MOST_BYTES);
        if is_excess {
            (count, bytes) = (count - 1, bytes - table.bytes);
        }
        is_excess
    };
    let _freed_without_the_lock: Vec<_> = tables.extract_if(.., is_excess).collect();
    drop(tables);
    Ok(table)
}

/// Forgets all of a device's tables.
pub fn clear(device: Device) {
    let _freed_without_the_lock: Vec<_> =
        lock(&TABLES).extract_if(.., |(key, _)| key.device == device).collect();
}
