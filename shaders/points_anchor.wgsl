// Finds the first finite value among points of doubles, the greatest exponent, and roughly the two ends.
#include camera
#include view
#include doubles
#include points

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if point_index(id) < view.count { survey(point_double(point_index(id), 3u), point_index(id)); }
}
