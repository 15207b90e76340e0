//! Draws rows of cubes offscreen, with a CUDA effect on the view's colour and depth, and saves `bevy.png`.

mod effect;

use std::time::Duration;

use bevy::app::ScheduleRunnerPlugin;
use bevy::camera::RenderTarget;
use bevy::prelude::*;
use bevy::render::RenderPlugin;
use bevy::render::render_resource::TextureFormat;
use bevy::render::view::screenshot::{Screenshot, ScreenshotCaptured, save_to_disk};
use bevy::window::ExitCondition;

/// Meshes and pipelines take a few frames to be ready.
const FRAME_TO_SAVE: u32 = 30;

#[derive(Resource)]
struct Target(Handle<Image>);

fn main() -> AppExit {
    let no_window = WindowPlugin { primary_window: None, exit_condition: ExitCondition::DontExit, ..default() };
    let rendering = RenderPlugin { synchronous_pipeline_compilation: true, ..default() };
    App::new()
        .insert_resource(effect::device_settings())
        .add_plugins(DefaultPlugins.set(no_window).set(rendering).add(ScheduleRunnerPlugin::run_loop(Duration::ZERO)))
        .add_plugins(effect::EffectPlugin)
        .add_systems(Startup, set_up)
        .add_systems(Update, save)
        .run()
}

fn set_up(
    mut commands: Commands,
    mut images: ResMut<Assets<Image>>,
    mut meshes: ResMut<Assets<Mesh>>,
    mut materials: ResMut<Assets<StandardMaterial>>,
) {
    let target = images.add(Image::new_target_texture(1280, 720, TextureFormat::Rgba8UnormSrgb, None));
    commands.insert_resource(Target(target.clone()));
    commands.spawn((
        effect::camera(),
        RenderTarget::Image(target.into()),
        bevy::core_pipeline::tonemapping::Tonemapping::AcesFitted,
        Transform::from_xyz(1.0, 2.5, 5.0).looking_at(Vec3::new(0.0, 0.0, -3.0), Vec3::Y),
    ));
    commands.spawn((DirectionalLight::default(), Transform::from_xyz(3.0, 5.0, 4.0).looking_at(Vec3::ZERO, Vec3::Y)));
    let cube = meshes.add(Cuboid::default());
    for row in 0..12 {
        let material = materials.add(Color::hsl(30.0 * row as f32, 0.8, 0.5));
        for column in -4..=4 {
            let place = Transform::from_xyz(2.0 * column as f32, 0.0, -2.0 * row as f32);
            commands.spawn((Mesh3d(cube.clone()), MeshMaterial3d(material.clone()), place));
        }
    }
}

fn save(mut commands: Commands, target: Res<Target>, mut frame: Local<u32>) {
    *frame += 1;
    if *frame == FRAME_TO_SAVE {
        let exit = |_: On<ScreenshotCaptured>, mut exit: MessageWriter<AppExit>| _ = exit.write(AppExit::Success);
        commands.spawn(Screenshot::image(target.0.clone())).observe(save_to_disk("bevy.png")).observe(exit);
    }
}
