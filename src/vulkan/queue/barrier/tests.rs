use crate::vulkan::queue::barrier::*;

const SAMPLED: Layout = Layout::SHADER_READ_ONLY_OPTIMAL;
/// Each step that begins a use, with the step that ends it.
const PAIRS: [[BarrierPoint; 2]; 5] = [
    [BarrierPoint::BeforeKernels, BarrierPoint::AfterKernels],
    [BarrierPoint::BeforeKernels, BarrierPoint::AfterLastKernels],
    [BarrierPoint::BeforeFirstKernels, BarrierPoint::AfterLastKernels],
    [BarrierPoint::BeforeCopy, BarrierPoint::AfterCopy],
    [BarrierPoint::Release, BarrierPoint::Acquire],
];

fn image_in(resting_layout: Layout) -> ImageState {
    ImageState { resting_layout, queue_family: 2, ..Default::default() }
}

fn transition(point: BarrierPoint, image: ImageState, access: Access) -> Option<(Layout, Layout)> {
    let mut barrier = Barrier::new(point, true);
    barrier.add_image(image, access);
    barrier.images.first().map(|barrier| (barrier.old_layout, barrier.new_layout))
}

#[test]
fn an_image_is_general_while_it_is_used_and_back_at_rest_afterwards() {
    for [before, after] in PAIRS {
        assert_eq!(transition(before, image_in(SAMPLED), Access::ReadWrite), Some((SAMPLED, Layout::GENERAL)));
        assert_eq!(transition(after, image_in(SAMPLED), Access::ReadWrite), Some((Layout::GENERAL, SAMPLED)));
    }
}

#[test]
fn only_a_kernel_that_overwrites_discards_the_contents() {
    for [before, _] in PAIRS {
        let (old, _) = transition(before, image_in(SAMPLED), Access::Overwrite).unwrap();
        let is_kernel = matches!(before, BarrierPoint::BeforeKernels | BarrierPoint::BeforeFirstKernels);
        assert_eq!(old == Layout::UNDEFINED, is_kernel, "{before:?}");
    }
}

#[test]
fn a_co_owned_image_is_lent_in_its_resting_layout() {
    let image = ImageState { is_co_owned: true, ..image_in(SAMPLED) };
    for point in [BarrierPoint::Release, BarrierPoint::Acquire] {
        assert_eq!(transition(point, image, Access::ReadWrite), Some((SAMPLED, SAMPLED)));
    }
}

#[test]
fn a_hand_off_passes_each_resource_to_the_external_family_and_back() {
    let external = vk::QUEUE_FAMILY_EXTERNAL;
    for (point, families) in [(BarrierPoint::Release, (2, external)), (BarrierPoint::Acquire, (external, 2))] {
        let mut barrier = Barrier::new(point, false);
        barrier.add_image(image_in(Layout::GENERAL), Access::Read);
        barrier.add_buffer(vk::Buffer::null(), 2);
        let image = barrier.images[0];
        let buffer = barrier.buffers[0];
        assert_eq!((image.src_queue_family_index, image.dst_queue_family_index), families);
        assert_eq!((buffer.src_queue_family_index, buffer.dst_queue_family_index), families);
        assert!(barrier.global().is_none());
    }
}

#[test]
fn kernels_on_general_images_cost_one_global_barrier_or_under_wgpu_none() {
    for (point, is_needed) in [(BarrierPoint::BeforeKernels, true), (BarrierPoint::BeforeFirstKernels, false)] {
        let mut barrier = Barrier::new(point, true);
        barrier.add_image(image_in(Layout::GENERAL), Access::ReadWrite);
        barrier.add_buffer(vk::Buffer::null(), 2);
        assert!(barrier.images.is_empty() && barrier.buffers.is_empty());
        assert_eq!([barrier.global().is_some(), !barrier.is_needless()], [is_needed; 2]);
    }
}

#[test]
fn a_written_buffer_is_made_visible_to_every_kind_of_read() {
    for point in [BarrierPoint::AfterKernels, BarrierPoint::Acquire] {
        assert!(Barrier::new(point, false).to.1.contains(Flags::MEMORY_READ));
        let (_, for_images) = Barrier::new(point, true).to;
        assert!(for_images.contains(Flags::SHADER_READ) && !for_images.contains(Flags::MEMORY_READ));
    }
}

#[test]
fn given_layouts_replace_the_resting_one_of_their_image_alone() {
    let listed = ImageState { raw: vk::Handle::from_raw(7), ..image_in(Layout::GENERAL) };
    let layouts = [ImageLayouts { image: listed.raw, before: Layout::COLOR_ATTACHMENT_OPTIMAL, after: SAMPLED }];
    let surroundings = Surroundings { layouts: &layouts, is_other_queue: false };
    assert_eq!(AMID_WORK.map(|point| surroundings.layout(point, &listed)), [layouts[0].before, SAMPLED]);
    assert_eq!(AMID_WORK.map(|point| surroundings.layout(point, &image_in(Layout::GENERAL))), [Layout::GENERAL; 2]);
}
