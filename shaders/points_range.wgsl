// Finds the range of the points' values.
#include camera
#include view
#include doubles
#include points

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if point_index(id) < view.count { widen_range(point_value(point_index(id))); }
}
