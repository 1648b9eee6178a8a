//! Bounds the memory and the threads of the reviews under way.
//!
//! Parsed JSON can be 90 times the size of its text, so a limit on the text is not enough. Each object is
//! measured before it is parsed, and its review waits until that much memory is free.

use std::fmt;
use std::sync::LazyLock;

use axum::http::StatusCode;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Semaphore, SemaphorePermit};

/// The most that one object may take once parsed. A spec at its own limit of 1 MiB stays under this.
/// A review holds two objects at a time, so all large reviews together take twice as much.
pub(crate) const MAX_PARSED_BYTES: usize = 96 << 20;
/// Objects up to this size, as nearly all are, have a budget of their own and never wait for larger ones.
const SMALL_PARSED_BYTES: usize = 1 << 20;

// Static, because the memory is that of the process, whichever router a review comes through.
static SMALL_BUDGET: Semaphore = Semaphore::const_new(8 << 20);
static LARGE_BUDGET: Semaphore = Semaphore::const_new(MAX_PARSED_BYTES);

/// All large reviews compute on this one thread. The allocator keeps freed memory for the thread that used
/// it, so on several threads even reviews that come one after the other would add up.
static LARGE_THREAD: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).thread_name("large-reviews").build());

/// A JSON object with any field is a B-tree, whose smallest node has room for eleven.
const OBJECT_BYTES: usize = 640;
/// A key or value, with its share of the allocator's overhead.
const VALUE_BYTES: usize = 64;

/// Memory that a review may use until this is dropped.
#[derive(Debug)]
pub(crate) struct Reservation {
    pub lane: Lane,
    _permit: SemaphorePermit<'static>,
}

/// Small reviews never wait for large ones.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Lane {
    Small,
    Large,
}

impl Lane {
    /// Runs work whose length depends on a user's object, away from the thread that serves the connections.
    pub(crate) async fn compute<T: Send + 'static>(
        self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, StatusCode> {
        let task = match self {
            Self::Small => tokio::task::spawn_blocking(work),
            Self::Large => {
                LARGE_THREAD.as_ref().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?.spawn(async { work() })
            }
        };
        task.await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    }
}

/// Waits for room to review an object of this parsed size. Returns `None` if it is over the limit.
pub(crate) async fn reserve(parsed_bytes: usize) -> Option<Reservation> {
    if parsed_bytes > MAX_PARSED_BYTES {
        return None;
    }
    let (lane, budget) = if parsed_bytes <= SMALL_PARSED_BYTES {
        (Lane::Small, &SMALL_BUDGET)
    } else {
        (Lane::Large, &LARGE_BUDGET)
    };
    Some(Reservation { lane, _permit: budget.acquire_many(parsed_bytes.try_into().ok()?).await.ok()? })
}

/// About how many bytes `json` takes as a `serde_json::Value`, found without building one.
pub(crate) fn parsed_size(json: &RawValue) -> serde_json::Result<usize> {
    let Overhead(overhead) = serde_json::from_str(json.get())?;
    Ok(overhead + json.get().len())
}

/// What a parsed value takes beyond its text.
struct Overhead(usize);

impl<'de> Deserialize<'de> for Overhead {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(VALUE_BYTES))
    }
}

impl<'de> Visitor<'de> for Overhead {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        let mut fields = 0;
        while let Some((Self(key), Self(value))) = map.next_entry()? {
            fields += key + value;
        }
        Ok(if fields == 0 { self } else { Self(self.0 + OBJECT_BYTES + fields) })
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self(item)) = items.next_element()? {
            self.0 += item;
        }
        Ok(self)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn size_of_list(item: &str, text_bytes: usize) -> usize {
        let list = format!("[{}]", vec![item; text_bytes / (item.len() + 1)].join(","));
        parsed_size(&RawValue::from_string(list).unwrap()).unwrap()
    }

    #[test]
    fn the_densest_specs_of_one_mebibyte_fit_and_larger_ones_do_not() {
        // No field of a pod has a shorter name than `ip`.
        for item in [r#"{"ip":""}"#, r#"{"key":"a"}"#, "{}", r#""""#, "1"] {
            assert!(size_of_list(item, 1 << 20) < MAX_PARSED_BYTES, "{item}");
        }
        assert!(size_of_list(r#"{"key":"a"}"#, 3 << 19) > MAX_PARSED_BYTES);
        assert!(size_of_list(&format!("{:?}", "{[,".repeat(1000)), 3 << 20) < 4 << 20, "text is only text");
    }

    #[tokio::test]
    async fn a_large_review_holds_up_only_other_large_ones() {
        assert!(reserve(MAX_PARSED_BYTES + 1).await.is_none());
        let first = reserve(MAX_PARSED_BYTES).await.unwrap();
        let mut second = Box::pin(reserve(SMALL_PARSED_BYTES + 1));
        assert!((&mut second).now_or_never().is_none());
        assert!(reserve(SMALL_PARSED_BYTES).now_or_never().flatten().is_some());
        drop(first);
        assert!(second.await.is_some());
    }
}
