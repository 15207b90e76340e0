// The least and the greatest of many doubles, as keys: pairs of words that are ordered as the doubles are.
// A vec4u holds the complement of the least one's key and then the greatest one's key, so that both only ever rise.
// The key 0 stands for no value.
#include doubles

fn key_of(double: vec2u) -> vec2u { return select(double | vec2u(0u, SIGN), ~double, is_negative(double)); }
fn from_key(key: vec2u) -> vec2u { return select(~key, key ^ vec2u(0u, SIGN), key.y >= SIGN); }

fn greater_key(one: vec2u, other: vec2u) -> vec2u {
    return select(other, one, one.y > other.y || (one.y == other.y && one.x > other.x));
}

fn joined(one: vec4u, other: vec4u) -> vec4u { return vec4u(greater_key(one.xy, other.xy), greater_key(one.zw, other.zw)); }

// The keys of a range that holds this value alone, or nothing if it is not finite.
fn keys_of(double: vec2u) -> vec4u { return select(vec4u(0u), vec4u(~key_of(double), key_of(double)), is_bounded(double)); }

// naga would give an array of these a stride, which Vulkan forbids in a workgroup's memory.
var<workgroup> least_lower: atomic<u32>;
var<workgroup> least_upper: atomic<u32>;
var<workgroup> greatest_lower: atomic<u32>;
var<workgroup> greatest_upper: atomic<u32>;

// Joins the keys of all the invocations of a workgroup, each of which must call this.
fn joined_in_group(keys: vec4u) -> vec4u {
    atomicMax(&least_upper, keys.y);
    atomicMax(&greatest_upper, keys.w);
    workgroupBarrier();
    let upper = vec2u(atomicLoad(&least_upper), atomicLoad(&greatest_upper));
    atomicMax(&least_lower, select(0u, keys.x, keys.y == upper.x));
    atomicMax(&greatest_lower, select(0u, keys.z, keys.w == upper.y));
    workgroupBarrier();
    return vec4u(atomicLoad(&least_lower), upper.x, atomicLoad(&greatest_lower), upper.y);
}
