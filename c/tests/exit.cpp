// Objects last until the process exits. scripts/test-c looks for the picture of each viewer.
#include <cuglass.hpp>

#include "expect.h"

namespace {

// These are destroyed after the driver and the validation layer have shut down.
std::optional<cuglass::Viewer> global_viewer;
std::optional<cuglass::Bridge> global_bridge;
std::optional<cuglass::Image> image_of_a_destroyed_bridge;

cuglass::Viewer showing_a_frame(const char* out, const CuglassOptions& options) {
    cuglass::Viewer viewer({"", 8, 8, out, 0, &options, nullptr, false, 0});
    viewer.show(cuglass::Image(viewer.gpu(), 8, 8));
    return viewer;
}

}  // namespace

int main() try {
    CuglassOptions options{};
    options.without_cuda = true;
    static const auto* never_destroyed = new cuglass::Viewer(showing_a_frame("kept.png", options));
    global_viewer = showing_a_frame("global.png", options);
    global_bridge.emplace(options);
    image_of_a_destroyed_bridge.emplace(cuglass::Bridge(options), 8, 8);
    OK(cuglass_viewer_save(*never_destroyed, "earlier.png"));
} catch (...) {
    expect_at(false, "no exception", __LINE__);
}
