//! The programs of c/tests, c/src/tests and c/examples, as `scripts/c-programs --release` has built them.

use std::path::Path;
use std::process::Command;

use support::program::{self, Outcome};

fn run(folder: &Path, name: &str, args: &str, env: &[(&str, &str)]) -> Outcome {
    let mut command = Command::new("timeout");
    command.arg("120").arg(support::host_code::folder().join(name));
    program::run_command(command, folder, args, env)
}

fn passes(name: &str, env: &[(&str, &str)], words: &[&str]) {
    run(tempfile::tempdir().unwrap().path(), name, "--cuda", env).expect(0, words);
}

gpu_tests! {
    fn cpp_captures_recorded() {
        passes("test_cuda", &[], &["route 1"]);
    }

    fn cpp_captures_lent() {
        passes("test_cuda", &[("CUGLASS_ROUTE", "lent")], &["route 2"]);
    }

    fn failed_and_random_calls_leave_nothing() {
        let folder = tempfile::tempdir().unwrap();
        run(folder.path(), "test_calls", "--ignored --test-threads=1", &[]).expect(0, &["2 passed"]);
    }

    fn own_vulkan_device() {
        passes("test_vulkan", &[], &[]);
    }

    fn own_opengl_context() {
        passes("test_gl", &[], &[]);
    }

    fn viewer() {
        passes("test_viewer", &[], &[]);
    }

    fn the_examples_draw_the_same_on_both_routes() {
        for name in ["paint", "waves"] {
            let [recorded, lent] = ["recorded", "lent"].map(|route| {
                let folder = tempfile::tempdir().unwrap();
                run(folder.path(), name, "", &[("CUGLASS_ROUTE", route), ("CUGLASS_FRAMES", "100")]).expect(0, &[]);
                image::open(folder.path().join("cuglass.png")).unwrap().into_rgb8()
            });
            let colours = std::collections::HashSet::<_>::from_iter(recorded.pixels().map(|pixel| pixel.0));
            assert!(recorded == lent && colours.len() > 200, "{name} has {} colours", colours.len());
        }
    }
}
