// Paints with the colour in a storage buffer.
@group(0) @binding(0) var<storage, read> colour: u32;

@fragment
fn main() -> @location(0) vec4f {
    return unpack4x8unorm(colour);
}
