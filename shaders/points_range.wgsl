// Finds the range of the points' values.
#include camera
#include view
#include doubles
#include points

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let index = point_index(id);
    if index >= view.count { return; }
    if found.reach > 0.0 && any(abs(point_position(index) - view.lens.eye.xyz) > vec3f(found.reach)) { return; }
    widen_range(point_value(index));
}
