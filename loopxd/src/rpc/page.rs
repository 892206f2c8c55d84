//! The bounds on a page of a list.

use loopx_proto::{ErrorCode, Refusal, limits};
use serde::Serialize;

use super::Result;
use crate::store::to_json;

pub(super) const PAGE_BYTES: usize = 1 << 20;

pub(super) fn size(limit: Option<u32>) -> Result<usize> {
    match limit.map_or(100, |limit| limit as usize) {
        0 => Err(Refusal::invalid("limit must be at least 1")),
        limit if limit > limits::PAGE => Err(Refusal::new(
            ErrorCode::LimitExceeded,
            format!("limit is {limit}; a page holds at most {}", limits::PAGE),
        )
        .hint("Ask for less, and follow `cursor`.")),
        limit => Ok(limit),
    }
}

pub(super) fn bytes(max_bytes: Option<u32>) -> Result<usize> {
    match max_bytes.map_or(64 << 10, |bytes| bytes as usize) {
        bytes @ 1_024..=PAGE_BYTES => Ok(bytes),
        _ => Err(Refusal::invalid(format!("max_bytes: expected 1024 to {PAGE_BYTES}"))),
    }
}

/// Keeps what fits, and at least one. Returns the last that was kept, if any was not.
pub(super) fn cut<T: Serialize>(items: &mut Vec<T>, limit: usize, max_bytes: usize) -> Option<&T> {
    let (found, mut bytes) = (items.len(), 1);
    let fitting = items.iter().take(limit).take_while(|item| {
        bytes += to_json(item).len() + 1;
        bytes <= max_bytes
    });
    items.truncate(fitting.count().max(1));
    items.last().filter(|_| items.len() < found)
}
