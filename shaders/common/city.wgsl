struct Frame { lens: Lens, time: f32 }
struct Corner { @builtin(position) position: vec4f, @location(0) point: vec3f, @location(1) normal: vec3f, @location(2) glow: vec3f, @location(3) top: f32 }

var<immediate> frame: Frame;
