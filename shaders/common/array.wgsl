// An array's own numbers, in a buffer. One that is larger than a binding can be is bound in parts.
#include view
#include doubles

@group(0) @binding(4) var<storage, read> part_0: array<u32>;
@group(0) @binding(5) var<storage, read> part_1: array<u32>;
@group(0) @binding(6) var<storage, read> part_2: array<u32>;
@group(0) @binding(7) var<storage, read> part_3: array<u32>;
@group(0) @binding(8) var<storage, read> part_4: array<u32>;
@group(0) @binding(9) var<storage, read> part_5: array<u32>;
@group(0) @binding(10) var<storage, read> part_6: array<u32>;
@group(0) @binding(11) var<storage, read> part_7: array<u32>;

// `Element` in src/convert/element.rs. A complex number is a pair of floats or of doubles.
const U8 = 0u;
const U16 = 1u;
const F16 = 2u;
const BF16 = 3u;
const F32 = 4u;
const F64 = 5u;
const BOOL = 6u;
const I8 = 7u;
const I16 = 8u;
const I32 = 9u;
const U32 = 10u;
const I64 = 11u;

fn word(index: u32) -> u32 {
    if !is_in_parts() { return part_0[index]; }
    let within = index & ((1u << view.part_shift) - 1u);
    switch index >> view.part_shift {
        case 0u: { return part_0[within]; }
        case 1u: { return part_1[within]; }
        case 2u: { return part_2[within]; }
        case 3u: { return part_3[within]; }
        case 4u: { return part_4[within]; }
        case 5u: { return part_5[within]; }
        case 6u: { return part_6[within]; }
        default: { return part_7[within]; }
    }
}

fn byte(index: u32) -> u32 { return (word(index / 4u) >> (index % 4u * 8u)) & 0xffu; }
fn half_word(index: u32) -> u32 { return (word(index / 2u) >> (index % 2u * 16u)) & 0xffffu; }
fn two_words(index: u32) -> vec2u { return vec2u(word(2u * index), word(2u * index + 1u)); }

fn from_short(whole: i32) -> vec2u { return from_float(bitcast<u32>(f32(whole))); }

fn element_at(index: u32, kind: u32) -> vec2u {
    if kind == U8 || kind == BOOL { return from_short(i32(byte(index))); }
    if kind == I8 { return from_short(bitcast<i32>(byte(index) << 24u) >> 24u); }
    if kind == U16 { return from_short(i32(half_word(index))); }
    if kind == I16 { return from_short(bitcast<i32>(half_word(index) << 16u) >> 16u); }
    if kind == F16 { return from_half(half_word(index)); }
    if kind == BF16 { return from_float(half_word(index) << 16u); }
    if kind == F32 { return from_float(word(index)); }
    if kind == F64 { return two_words(index); }
    if kind == U32 { return from_unsigned(vec2u(word(index), 0u)); }
    if kind == I32 {
        let lower = word(index);
        return from_signed(vec2u(lower, select(0u, ~0u, lower >= SIGN)));
    }
    if kind == I64 { return from_signed(two_words(index)); }
    return from_unsigned(two_words(index));
}

// One channel at a cell, row and column.
fn number(at: vec3u, channel: u32) -> vec2u {
    var index = view.values.first + channel * view.values.channel_stride;
    var in_batch = at;
    if is_grid() {
        in_batch.x = at.x / view.values.maps;
        index += at.x % view.values.maps * view.values.map_stride;
    }
    return element_at(index + dot(in_batch, view.values.strides), element());
}
