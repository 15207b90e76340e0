//! The glue: a CUDA kernel as a post-processing step of each 3D camera.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use bevy::camera::{CameraMainTextureUsages, Hdr};
use bevy::core_pipeline::{Core3d, Core3dSystems};
use bevy::diagnostic::FrameCount;
use bevy::prelude::*;
use bevy::render::RenderApp;
use bevy::render::render_resource::{TextureId, TextureUsages};
use bevy::render::renderer::raw_vulkan_init::RawVulkanInitSettings;
use bevy::render::renderer::{RenderContext, RenderDevice, RenderQueue, ViewQuery};
use bevy::render::view::{ViewDepthStencilTexture, ViewTarget};
use cuglass::Sampling;
use cuglass::wgpu::{Bridge, Image, Kernel};

/// Insert this before `DefaultPlugins`, so that the device has what the bridge needs.
pub fn device_settings() -> RawVulkanInitSettings {
    let mut settings = RawVulkanInitSettings::default();
    // SAFETY: `configure` only adds what the adapter offers.
    unsafe {
        settings.add_create_device_callback(|args, adapter, _| {
            cuglass::wgpu::configure(args, adapter).expect("the adapter can share memory with CUDA");
        });
    }
    settings
}

/// A camera whose target kernels can write, and whose depth they can read.
pub fn camera() -> impl Bundle {
    let depth_texture_usages = (TextureUsages::RENDER_ATTACHMENT | TextureUsages::TEXTURE_BINDING).into();
    let usages = CameraMainTextureUsages::default().with(TextureUsages::STORAGE_BINDING);
    (Camera3d { depth_texture_usages, ..default() }, usages, Hdr, Msaa::Off)
}

#[derive(Resource)]
struct Effect {
    gpu: Bridge,
    kernel: Kernel,
    /// Each adopted texture, with the number of the frame that last used it.
    images: HashMap<TextureId, (Image, u32)>,
}

pub struct EffectPlugin;

impl Plugin for EffectPlugin {
    fn build(&self, app: &mut App) {
        app.sub_app_mut(RenderApp).add_systems(Core3d, apply.in_set(Core3dSystems::EarlyPostProcess));
    }

    fn finish(&self, app: &mut App) {
        let world = app.sub_app_mut(RenderApp).world_mut();
        let device = world.resource::<RenderDevice>().wgpu_device();
        let load = || -> cuglass::Result<Effect> {
            let stream = cuglass::wgpu::cuda_device(device)?.new_stream()?;
            let gpu = Bridge::attach(device, world.resource::<RenderQueue>(), stream)?;
            let kernel = gpu.module(include_str!("haze.ptx"))?.kernel("haze")?;
            Ok(Effect { gpu, kernel, images: HashMap::new() })
        };
        let effect = load().unwrap_or_else(|error| panic!("{error}"));
        world.insert_resource(effect);
    }
}

fn apply(
    view: ViewQuery<(&ViewTarget, &ViewDepthStencilTexture)>,
    frame: Res<FrameCount>,
    mut effect: ResMut<Effect>,
    mut context: RenderContext,
) -> Result {
    let Effect { gpu, kernel, images } = &mut *effect;
    let (target, depth) = view.into_inner();
    let write = target.post_process_write();
    let textures = [write.destination_texture, write.source_texture, depth.texture()];
    // Bevy replaces its textures at a resize. One that has gone unused for this long has left the queue's batch.
    images.retain(|_, (_, used)| frame.0.wrapping_sub(*used) < 4);
    for texture in textures {
        match images.entry(texture.id()) {
            Entry::Occupied(known) => known.into_mut().1 = frame.0,
            // SAFETY: the texture is this device's, and the map has no image for it.
            Entry::Vacant(new) => _ = new.insert((unsafe { gpu.adopt_texture(texture) }?, frame.0)),
        }
    }
    let ids = textures.map(|texture| texture.id());
    let [to, colour, depth] = images.get_disjoint_mut(ids.each_ref()).map(|known| &mut known.expect("it is adopted").0);
    // SAFETY: these are the kernel's arguments. Bevy submits the commands in order, while the map keeps the images.
    let commands = unsafe {
        gpu.record(|pass| {
            pass.run(
                kernel,
                to.grid(),
                (to.overwrite(), colour.texture(Sampling::LINEAR), depth.texture(Sampling::NEAREST)),
            )
        })
    }?;
    commands.into_iter().for_each(|commands| context.add_command_buffer(commands));
    Ok(())
}
