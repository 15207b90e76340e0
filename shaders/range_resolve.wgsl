// Joins the given ends of the range with what the workgroups have found.
#include view
#include keys

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) index: u32) {
    var keys = vec4u(0u);
    for (var group = index; group < view.groups; group += 64u) {
        keys = joined(keys, found.of_groups[group]);
    }
    keys = joined_in_group(keys);
    if index != 0u { return; }
    keys = select(vec4u(0u), keys, view.finds.xxyy != vec4u(0u));
    keys = joined(keys, vec4u(keys_of(view.given.xy).xy, keys_of(view.given.zw).zw));
    // The complement of a double's key is the key of its negation.
    if view.is_centred != 0u { keys = joined(keys, keys.zwxy); }
    // With no finite value, the range is 0 to 0.
    let low = select(from_key(~keys.xy), ZERO, keys.w == 0u);
    let high = select(from_key(keys.zw), ZERO, keys.w == 0u);
    found.ends = array(low, select(high, NAN, keys.w == 0u));
    found.top = top_of(low, high);
    found.span = distance_from(low, high, top_of(low, high));
}
