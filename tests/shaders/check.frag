#version 450
// check.wgsl, for OpenGL.
layout(location = 0) uniform uvec2 frame; // its number, and a delay
layout(binding = 0) uniform sampler2D image;
layout(binding = 0) buffer Count { uint wrong; };
out vec4 colour;

void main() {
    uint slow = 1u;
    for (uint i = 0u; i < frame.y; i++) slow = (slow * 1664525u + (slow >> 7u)) | 1u;
    colour = texelFetch(image, ivec2(gl_FragCoord.xy / 128.0 * textureSize(image, 0)) + int(slow == 0u), 0);
    if (packUnorm4x8(colour) != frame.x) atomicAdd(wrong, 1u);
}
