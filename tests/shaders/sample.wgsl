// What the `sample_all` kernel does, for the texture at binding `choice.binding`.
struct Probe { at: vec3f, lod: f32, dx: vec2f, dy: vec2f, layer: i32, mode: i32 }
struct Choice { binding: u32 }

var<immediate> choice: Choice;
@group(0) @binding(0) var flat: texture_2d<f32>;
@group(0) @binding(1) var volume: texture_3d<f32>;
@group(0) @binding(2) var layers: texture_2d_array<f32>;
@group(0) @binding(3) var cube: texture_cube<f32>;
@group(0) @binding(4) var cubes: texture_cube_array<f32>;
@group(0) @binding(5) var settings: sampler;
@group(0) @binding(6) var<storage, read> probes: array<Probe>;
@group(0) @binding(7) var<storage, read_write> values: array<vec4f>;

fn sample(p: Probe) -> vec4f {
    switch p.mode {
        case 1: { return textureSampleGrad(flat, settings, p.at.xy, p.dx, p.dy); }
        case 2: { return textureGather(0, flat, settings, p.at.xy); }
        case 3: { return textureGather(1, flat, settings, p.at.xy); }
        case 4: { return textureGather(2, flat, settings, p.at.xy); }
        case 5: { return textureGather(3, flat, settings, p.at.xy); }
        default: {}
    }
    switch choice.binding {
        case 0u: { return textureSampleLevel(flat, settings, p.at.xy, p.lod); }
        case 1u: { return textureSampleLevel(volume, settings, p.at, p.lod); }
        case 2u: { return textureSampleLevel(layers, settings, p.at.xy, p.layer, p.lod); }
        case 3u: { return textureSampleLevel(cube, settings, p.at, p.lod); }
        default: { return textureSampleLevel(cubes, settings, p.at, p.layer, p.lod); }
    }
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    values[id.x] = sample(probes[id.x]);
}
