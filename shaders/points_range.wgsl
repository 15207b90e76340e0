// Each workgroup finds the range of its share of the points' values.
#include points
#include keys

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    var keys = vec4u(0u);
    for (var index = id.x; index < point_count(); index += 256u * groups.x) {
        if view.reach > 0.0 && any(abs(point_position(index) - view.lens.eye) > vec3f(view.reach)) { continue; }
        for (var channel = 0u; channel < min(channels(), 3u); channel++) {
            keys = joined(keys, keys_of(value(vec3u(0u, 0u, index), channel)));
        }
    }
    keys = joined_in_group(keys);
    if id.x % 256u == 0u { found.of_groups[id.x / 256u] = keys; }
}
