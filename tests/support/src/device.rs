//! A renderer's own instance and device, for a bridge to attach to.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use cuglass::ash::{self, ext, vk};
use cuglass::cudarc::driver::CudaStream;
use cuglass::vulkan::{self, DeviceInfo, Host, Requirements};

static ENTRY: LazyLock<ash::Entry> = LazyLock::new(|| {
    // NVIDIA's driver can be loaded only some thirty times. This leaves an instance that keeps it loaded.
    vulkan::devices().unwrap();
    // SAFETY: the Vulkan loader has no initialiser with preconditions.
    unsafe { ash::Entry::load() }.unwrap()
});

/// The loader and its drivers are not reliable when instances come and go on several threads at once.
static LOADER: Mutex<()> = Mutex::new(());

#[derive(Clone, Copy, PartialEq)]
pub enum Driver {
    Nvidia,
    Lavapipe,
}

/// Collects the validation layer's errors. Dropping it fails the test if there were any, or if the
/// device is still alive, which means that something leaked.
#[derive(Default)]
pub struct Validation(Arc<Mutex<Vec<String>>>);

impl Validation {
    /// Forgets the errors so far that have these words.
    pub fn forgive(&self, words: &str) {
        self.0.lock().unwrap().retain(|error| !error.contains(words));
    }
}

impl Drop for Validation {
    fn drop(&mut self) {
        let errors = self.0.lock().unwrap().clone();
        let first = errors[..errors.len().min(3)].join("\n\n");
        if std::thread::panicking() {
            eprintln!("{first}");
        } else {
            assert!(errors.is_empty(), "{} validation errors:\n{first}", errors.len());
            assert_eq!(Arc::strong_count(&self.0), 1, "the device was never released");
        }
    }
}

unsafe extern "system" fn collect(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    errors: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes a valid message, and the list that `Messenger` keeps alive.
    let (message, errors) = unsafe { ((*data).message_as_c_str(), &*errors.cast::<Mutex<Vec<String>>>()) };
    errors.lock().unwrap().push(message.unwrap_or_default().to_string_lossy().into_owned());
    vk::FALSE
}

/// Passes an instance's validation errors to a list. It must be dropped before the instance.
struct Messenger {
    functions: ext::debug_utils::Instance,
    raw: vk::DebugUtilsMessengerEXT,
    _errors: Arc<Mutex<Vec<String>>>,
}

impl Messenger {
    fn new(instance: &ash::Instance, Validation(errors): &Validation) -> Self {
        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
            .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
            .pfn_user_callback(Some(collect))
            .user_data(Arc::as_ptr(errors).cast_mut().cast());
        let functions = ext::debug_utils::Instance::new(&ENTRY, instance);
        // SAFETY: an instance with validation has the extension, and the messenger keeps the list alive.
        let raw = unsafe { functions.create_debug_utils_messenger(&info, None) }.unwrap();
        Self { functions, raw, _errors: errors.clone() }
    }
}

impl Drop for Messenger {
    fn drop(&mut self) {
        // SAFETY: the instance is still alive.
        unsafe { self.functions.destroy_debug_utils_messenger(self.raw, None) }
    }
}

struct Owner {
    instance: ash::Instance,
    device: ash::Device,
    messenger: Option<Messenger>,
}

impl Drop for Owner {
    fn drop(&mut self) {
        let _alone = LOADER.lock();
        // SAFETY: everything made on the device holds this owner, or was dropped before it.
        unsafe {
            self.device.destroy_device(None);
            self.messenger = None;
            self.instance.destroy_instance(None);
        }
    }
}

/// Devices that tests take in turn, by name. NVIDIA's driver makes one device at a time, however many processes ask.
static SHARED: Mutex<BTreeMap<&str, (Host, Validation)>> = Mutex::new(BTreeMap::new());

/// [`open`] for tests that run on one thread: the device of this name stays open until [`close_shared`].
pub fn open_shared(
    name: &'static str,
    driver: Driver,
    validation: &Validation,
    edit: impl FnOnce(Requirements) -> Requirements,
) -> Host {
    let mut shared = SHARED.lock().unwrap();
    let (host, _) = shared.entry(name).or_insert_with(|| {
        let until_closed = Validation::default();
        (open(driver, Some(&until_closed), edit), until_closed)
    });
    let owner = (Messenger::new(&host.instance, validation), host.owner.clone());
    Host { owner: Some(Arc::new(owner)), ..host.clone() }
}

/// Destroys the shared devices, and fails if the validation layer finds an object left on one.
pub fn close_shared() {
    let shared = std::mem::take(&mut *SHARED.lock().unwrap());
    for (host, validation) in shared.into_values() {
        // Each test has judged its own errors.
        validation.0.lock().unwrap().clear();
        drop(host);
    }
}

/// Opens a device. `edit` may change what it enables.
pub fn open(driver: Driver, validation: Option<&Validation>, edit: impl FnOnce(Requirements) -> Requirements) -> Host {
    open_with_queues(driver, validation, edit, false).0
}

/// Opens a device that also has a queue with compute and no graphics, and gives that one's family.
pub fn open_with_compute_queue(driver: Driver, validation: &Validation) -> (Host, u32) {
    let (host, family) = open_with_queues(driver, Some(validation), |all| all, true);
    (host, family.expect("the device has a family for compute alone"))
}

fn open_with_queues(
    driver: Driver,
    validation: Option<&Validation>,
    edit: impl FnOnce(Requirements) -> Requirements,
    wants_compute_queue: bool,
) -> (Host, Option<u32>) {
    let _alone = LOADER.lock();
    let application = vk::ApplicationInfo::default().api_version(Requirements::API_VERSION);
    // SAFETY: no layer is named.
    let offered = unsafe { ENTRY.enumerate_instance_extension_properties(None) }.unwrap();
    let wanted = Requirements::presenting(&offered).into_iter().chain(validation.map(|_| ext::debug_utils::NAME));
    let extensions: Vec<_> = wanted.map(|name| name.as_ptr()).collect();
    let layers = [c"VK_LAYER_KHRONOS_validation".as_ptr()];
    let mut hazards = vk::ValidationFeaturesEXT::default()
        .enabled_validation_features(&[vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION]);
    let mut info =
        vk::InstanceCreateInfo::default().application_info(&application).enabled_extension_names(&extensions);
    if validation.is_some() {
        // Kept loaded, the layer's functions stay at one address, for `boundary`, which has a thunk for each.
        // SAFETY: the layer has no initialiser with preconditions.
        std::mem::forget(unsafe { libloading::Library::new("libVkLayer_khronos_validation.so") });
        info = info.enabled_layer_names(&layers).push_next(&mut hazards);
    }
    // SAFETY: each object is made from valid ones, with only what they offer, and `Owner` destroys them in order.
    unsafe {
        let instance = ENTRY.create_instance(&info, None).expect("Vulkan has a driver and the validation layer");
        let messenger = validation.map(|validation| Messenger::new(&instance, validation));
        let handles = instance.enumerate_physical_devices().unwrap();
        let infos: Vec<_> = handles.iter().map(|&device| DeviceInfo::of(&instance, device).unwrap()).collect();
        let physical_device = handles[match driver {
            Driver::Nvidia => vulkan::pair(&cuglass::cuda::devices().unwrap(), &infos).unwrap().1,
            Driver::Lavapipe => {
                infos.iter().position(|info| info.name.contains("llvmpipe")).expect("lavapipe is installed")
            }
        }];
        let mut enabled = edit(Requirements::of(&instance, physical_device).unwrap());
        enabled.features.fragment_stores_and_atomics = vk::TRUE;
        let only_computes = |family: &vk::QueueFamilyProperties| {
            family.queue_flags & (vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE) == vk::QueueFlags::COMPUTE
        };
        let families = instance.get_physical_device_queue_family_properties(physical_device);
        let compute = families.iter().position(only_computes).filter(|_| wants_compute_queue).map(|at| at as u32);
        let queue_in =
            |family| vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0]);
        let queues = Vec::from_iter([0].into_iter().chain(compute).map(queue_in));
        let device = enabled
            .create_device(&instance, physical_device, vk::DeviceCreateInfo::default().queue_create_infos(&queues))
            .unwrap();
        let host = Host {
            queue: device.get_device_queue(0, 0),
            queue_family: 0,
            physical_device,
            enabled,
            debug_names: validation.is_some(),
            owner: Some(Arc::new(Owner { instance: instance.clone(), device: device.clone(), messenger })),
            instance,
            device,
        };
        (host, compute)
    }
}

/// A new stream on the first GPU. The first call starts CUDA, which then stays started.
pub fn stream() -> Arc<CudaStream> {
    static KEEPS_CUDA_STARTED: OnceLock<Arc<CudaStream>> = OnceLock::new();
    let new_stream = || cuglass::cuda::devices().unwrap()[0].new_stream().unwrap();
    KEEPS_CUDA_STARTED.get_or_init(new_stream);
    new_stream()
}

/// A bridge on lavapipe with no CUDA, on a device that can present or not.
pub fn presenting_bridge(validation: &Validation, presents: bool) -> vulkan::Bridge {
    let host = open(Driver::Lavapipe, Some(validation), |mut all| {
        all.extensions.extend(presents.then_some(ash::khr::swapchain::NAME));
        all
    });
    // SAFETY: the host owns its objects, and nothing else has the queue.
    unsafe { vulkan::Bridge::without_cuda(host, Default::default()) }.unwrap()
}
