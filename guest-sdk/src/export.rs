//! The [`export!`](crate::export!) macro, and the entry points that it expands to.

use serde::de::DeserializeOwned;

use crate::{Event, Result, Verdict, params};

/// Makes a function the module's filter.
///
/// `export!(f)` takes a `fn(&Event, &Params) -> Result<Verdict>`. `Params` is any type that
/// deserializes; it is parsed once, and params that do not fit it are refused when the rule is saved.
///
/// Two options may follow, in this order:
///
/// - `configure = g` takes a `fn(Params) -> Result<State>`. It runs once, and `f` gets `&State`.
/// - `heap = bytes` is the free heap that an event finds, 16 KiB by default. An event that needs
///   more still runs, but memory then grows, which costs the host a new instance.
///
/// ```
/// use std::collections::BTreeSet;
///
/// use bucketsieve_sdk::{Event, Result, Verdict};
///
/// #[derive(serde::Deserialize)]
/// struct Params {
///     teams: String,
/// }
///
/// fn configure(params: Params) -> Result<BTreeSet<String>> {
///     Ok(params.teams.split(',').map(String::from).collect())
/// }
///
/// fn by_team(event: &Event, teams: &BTreeSet<String>) -> Result<Verdict> {
///     let team = event.metadata("team").unwrap_or_default();
///     Ok(Verdict::keep_if(teams.contains(&*team)))
/// }
///
/// bucketsieve_sdk::export!(by_team, configure = configure, heap = 64 * 1024);
/// ```
#[macro_export]
macro_rules! export {
    (@or $value:expr $(, $default:expr)?) => {
        $value
    };
    ($filter:expr $(, configure = $configure:expr)? $(, heap = $heap:expr)? $(,)?) => {
        const _: () = {
            // Native builds export nothing, but still check the types.
            #[cfg_attr(target_arch = "wasm32", unsafe(export_name = "configure"))]
            extern "C" fn __bucketsieve_configure() {
                $crate::export::configure(
                    $filter,
                    $crate::export!(@or $($configure,)? ::core::result::Result::Ok),
                    $crate::export!(@or $($heap,)? $crate::export::DEFAULT_HEAP),
                );
            }
            let _ = __bucketsieve_configure;

            #[cfg(target_arch = "wasm32")]
            #[unsafe(export_name = "filter")]
            extern "C" fn __bucketsieve_filter() {
                $crate::export::filter();
            }
        };
    };
}

/// Enough to read and rewrite an event of a few KiB.
pub const DEFAULT_HEAP: usize = 16 * 1024;

/// A filter together with its state.
pub(crate) type Configured = Box<dyn Fn(&Event) -> Result<Verdict>>;

pub(crate) fn bind<P: DeserializeOwned, S: 'static>(
    filter: impl Fn(&Event, &S) -> Result<Verdict> + 'static,
    configure: impl FnOnce(P) -> Result<S>,
    params: &str,
) -> Result<Configured> {
    let state = configure(params::parse(params)?)?;
    Ok(Box::new(move |event| filter(event, &state)))
}

#[cfg(not(target_arch = "wasm32"))]
pub fn configure<P: DeserializeOwned, S: 'static>(
    _filter: impl Fn(&Event, &S) -> Result<Verdict> + 'static,
    _configure: impl FnOnce(P) -> Result<S>,
    _heap: usize,
) {
}

#[cfg(target_arch = "wasm32")]
pub use entry::{configure, filter};

#[cfg(target_arch = "wasm32")]
mod entry {
    use std::{cell::RefCell, hint::black_box, panic::PanicHookInfo};

    use super::{Configured, DeserializeOwned, Event, Result, Verdict, bind};
    use crate::{abi, log};

    thread_local! {
        static FILTER: RefCell<Option<Configured>> = const { RefCell::new(None) };
    }

    pub fn configure<P: DeserializeOwned, S: 'static>(
        filter: impl Fn(&Event, &S) -> Result<Verdict> + 'static,
        configure: impl FnOnce(P) -> Result<S>,
        heap: usize,
    ) {
        std::panic::set_hook(Box::new(log_panic));
        match bind(filter, configure, &abi::params()) {
            Ok(configured) => FILTER.set(Some(configured)),
            Err(error) => return abi::fail(&error.to_string()),
        }
        // The allocator keeps what is freed, so this growth becomes part of the host's snapshot.
        drop(black_box(Vec::<u8>::with_capacity(heap)));
    }

    pub fn filter() {
        let json = abi::event();
        let verdict = FILTER.with_borrow(|filter| match filter {
            Some(filter) => filter(&Event::new(&json)),
            None => Err("the filter is not configured".into()),
        });
        match verdict {
            Ok(verdict) => abi::answer(&verdict),
            Err(error) => abi::fail(&error.to_string()),
        }
    }

    /// A trap follows, and the host adds the last error line to its reason.
    fn log_panic(info: &PanicHookInfo) {
        let message = info.payload_as_str().unwrap_or("no message");
        match info.location() {
            Some(place) => log::error(format_args!("panicked at {place}: {message}")),
            None => log::error(format_args!("panicked: {message}")),
        }
    }
}
