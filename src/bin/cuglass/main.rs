//! The `cuglass` program.

mod demo;
mod doctor;
mod failure;
mod memory;
mod picture;
mod progress;
mod run;

use std::process::ExitCode;

use clap::{Parser, Subcommand, ValueEnum};
use cuglass::viewer::ViewerOptions;
use cuglass::vulkan::{Bridge, Options};
use cuglass::{Route, demos};

/// CUDA kernels that draw straight into Vulkan images.
///
/// With no command, shows the fluid demo in a window or, with no display, saves its last frame.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, after_help = failure::EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    fluid: demo::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Show a demo
    Demo {
        name: demos::Name,
        #[command(flatten)]
        args: demo::Args,
    },
    /// Run a kernel over a picture
    #[command(after_help = run::KERNEL_HELP)]
    Run(run::Args),
    /// List drivers and devices, and try each route
    Doctor,
}

#[derive(Clone, Copy, ValueEnum)]
enum Pin {
    Recorded,
    Lent,
    Staged,
}

#[derive(clap::Args)]
struct GpuArgs {
    /// Insist on a route [default: the fastest that works]
    #[arg(long)]
    route: Option<Pin>,
}

impl GpuArgs {
    fn open_with(&self, open: fn(Options) -> cuglass::Result<Bridge>) -> cuglass::Result<Bridge> {
        let route = self.route.map(|pin| match pin {
            Pin::Recorded => Route::Recorded,
            Pin::Lent => Route::Lent,
            Pin::Staged => Route::Staged,
        });
        let gpu = open(Options { route, allow_staged: true, ..Default::default() })?;
        let report = gpu.report()?;
        if route.is_none() && report.route == Route::Staged {
            log::warn!("every frame is copied through host memory, which is slow: {}", report.reason);
        }
        Ok(gpu)
    }
}

#[derive(clap::Args)]
struct OutputArgs {
    /// Serve the frames to browsers, and print the link; --serve=PORT or --serve=ADDRESS:PORT says where
    #[arg(long, value_name = "PLACE", num_args = 0..=1, require_equals = true, default_missing_value = "auto")]
    serve: Option<String>,
    /// Open the window even with --out
    #[arg(long)]
    window: bool,
    /// The frames in a second of a video [default: 60]
    #[arg(long)]
    fps: Option<f64>,
}

impl OutputArgs {
    /// A viewer's default options, with these.
    fn viewer_options(&self) -> ViewerOptions {
        let usual = ViewerOptions::default();
        ViewerOptions {
            serve: self.serve.clone().or(usual.serve),
            window_with_files: self.window,
            fps: self.fps,
            ..usual
        }
    }
}

fn parse_size(text: &str) -> Result<(u32, u32), String> {
    let side = |text: &str| text.trim().parse().ok().filter(|side| (1..=picture::MAX_SIDE).contains(side));
    let size = text.split_once(['x', 'X', '×']).and_then(|(width, height)| side(width).zip(side(height)));
    size.ok_or_else(|| format!("expected WIDTHxHEIGHT, such as 1280x720, each from 1 to {}", picture::MAX_SIDE))
}

/// Prints the library's warnings.
struct Warnings;

impl log::Log for Warnings {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.target().starts_with("cuglass")
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            eprintln!("warning: {}", record.args());
        }
    }

    fn flush(&self) {}
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    if log::set_logger(&Warnings).is_ok() {
        log::set_max_level(log::LevelFilter::Warn);
    }
    let outcome = match cli.command {
        None => demo::main(demos::Name::Fluid, &cli.fluid),
        Some(Command::Demo { name, args }) => demo::main(name, &args),
        Some(Command::Run(args)) => run::main(&args),
        Some(Command::Doctor) => doctor::main(),
    };
    outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
