// Each workgroup finds the range of its share of the values. The shader that includes this has a function `number`.
#include colours
#include keys

@compute @workgroup_size(32, 8)
fn main(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let shape = view.values.shape;
    var keys = vec4u(0u);
    for (var cell = id.z; cell < shape.x; cell += groups.z) {
        for (var row = id.y; row < shape.y; row += 8u * groups.y) {
            for (var column = id.x; column < shape.z; column += 32u * groups.x) {
                for (var channel = 0u; channel < min(channels(), 3u); channel++) {
                    keys = joined(keys, keys_of(value(vec3u(cell, row, column), channel)));
                }
            }
        }
    }
    keys = joined_in_group(keys);
    if id.x % 32u == 0u && id.y % 8u == 0u { found.of_groups[(group.z * groups.y + group.y) * groups.x + group.x] = keys; }
}
