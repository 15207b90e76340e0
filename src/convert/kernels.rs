//! Modules of the library's own kernels, which a bridge loads when they are first needed.

use std::marker::PhantomData;

use crate::bridge::{Api, Backend, Bridge, Located, Module};
use crate::error::Result;

/// A module as the bridge caches it: on the usual route, or with `ON_STREAM` on that of a loan.
struct Cached<K, A: Api, const ON_STREAM: bool>(Module<A>, PhantomData<fn() -> K>);

fn cached<K: OwnKernels, A: Api, const ON_STREAM: bool>(gpu: &mut Bridge<A>) -> Result<Module<A>> {
    let load = |gpu: &mut Bridge<A>| {
        let route = if ON_STREAM { Some(gpu.backend.link()?.route()) } else { None };
        Ok(Cached::<K, A, ON_STREAM>(gpu.own_module(K::PTX, K::NAME, route)?, PhantomData))
    };
    gpu.with_cached(load, |_, Cached(module, _)| Ok(module.clone()))
}

pub(super) trait OwnKernels: Sized + 'static {
    const NAME: &str;
    const PTX: &str;

    /// The module whose kernels run on a stream.
    fn on_stream<A: Api>(gpu: &mut Bridge<A>) -> Result<Module<A>> {
        cached::<Self, A, true>(gpu)
    }

    /// The module on the bridge's usual route.
    fn on_usual_route<A: Api>(gpu: &mut Bridge<A>) -> Result<Module<A>> {
        cached::<Self, A, false>(gpu)
    }

    /// The module for work on this memory, which is recorded if the graphics API can reach that.
    fn for_memory<A: Api>(gpu: &mut Bridge<A>, memory: &Located<'_, A::Backend>) -> Result<Module<A>> {
        match memory {
            Located::Buffer(_) if gpu.backend.can_record().is_ok() => Self::on_usual_route(gpu),
            _ => Self::on_stream(gpu),
        }
    }
}
