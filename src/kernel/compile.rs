//! CUDA C++ to PTX.

use std::ffi::CString;

use super::code::MAX_CODE_BYTES;
use super::names::INSTANCE_COMMENT;
use super::nvrtc::{self, File, Nvrtc};
use super::{headers, includes};
use crate::cuda;
use crate::error::{ErrorKind, Result, ensure, error};

/// The remedy for a kernel that launches kernels.
pub(super) const LINK_DEVICE_RUNTIME: &str = "a kernel that launches kernels must be linked with CUDA's \
    device runtime: \
    build it with `nvcc -arch=native -rdc=true -dlink -cubin FILE.cu -lcudadevrt -o FILE.cubin`, and load that";

/// The remedy for a missing header, where no toolkit has been found.
const INSTALL_HEADERS: &str = "name your own headers' folder with `-I`; for CUDA's, install the toolkit and set \
    CUDA_HOME, or have pip put `nvidia-cuda-runtime-cu12 nvidia-cuda-cccl-cu12 nvidia-cuda-nvcc-cu12 \
    nvidia-curand-cu12` beside NVRTC, in the same version of CUDA";

/// CUDA C++, to be compiled at run time. This needs NVRTC and no GPU.
#[derive(Clone, Debug)]
pub struct Source {
    name: String,
    text: String,
    options: Vec<String>,
    instances: Vec<String>,
}

impl Source {
    /// A source text, and the file name that the compiler's log gives it.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), options: Vec::new(), instances: Vec::new() }
    }

    /// [`Source::new`] for the contents of a file: UTF-8, or UTF-16 with a byte order mark.
    pub fn from_bytes(name: impl Into<String>, bytes: &[u8]) -> Self {
        Self::new(name, includes::decode(bytes))
    }

    /// Adds one of NVRTC's options, such as `-DSIZE=4`, `-Iinclude` or `--use_fast_math`.
    pub fn option(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
        self
    }

    /// Asks for an instance of a kernel template, such as `blur<float>`. The module then has a kernel of that name.
    pub fn instantiate(mut self, name: impl AsRef<str>) -> Self {
        self.instances.push(Vec::from_iter(name.as_ref().split_whitespace()).join(" "));
        self
    }

    /// The file name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Compiles to PTX for GPUs of this architecture (90 for compute capability 9.0) and later.
    pub fn to_ptx(&self, architecture: u32) -> Result<String> {
        let name = &self.name;
        ensure!(self.text.len() <= MAX_CODE_BYTES, Compile, "{name} has {} bytes", self.text.len();
            "split it into files of at most {} MiB", MAX_CODE_BYTES >> 20);
        let c_string = |text: &str| {
            CString::new(text)
                .map_err(|_| error!(Compile, "{name} or its options hold a NUL byte"; "pass CUDA C++ as text"))
        };
        let file = |name: &str, text: &str| Result::<_>::Ok(File { name: c_string(name)?, text: c_string(text)? });
        let (text, included) = includes::gather(name, includes::decode(self.text.as_bytes()).into(), &self.options);
        let source = file(name, &text)?;
        let nvrtc = Nvrtc::get()?;
        let mut options = self.all_options(nvrtc, architecture)?;
        let c_library = headers::write_c_library();
        match &c_library {
            Ok(folder) => options.push(format!("-I{}", folder.path().display())),
            Err(error) => log::warn!("the C library's headers cannot be written to the temporary folder: {error}"),
        }
        let included = included.iter().map(|(name, text)| (name.as_str(), text.as_str()));
        let headers = included.chain(headers::IN_MEMORY).map(|(name, text)| file(name, text));
        let headers = headers.collect::<Result<Vec<_>>>()?;
        let c_strings = |texts: &[String]| texts.iter().map(|text| c_string(text)).collect::<Result<Vec<_>>>();

        let compiled = nvrtc.compile(&source, &headers, &c_strings(&options)?, &c_strings(&self.instances)?)?;
        let log = compiled.log.trim_end();
        let Some(mut ptx) = compiled.ptx else {
            let remedy = if log.contains("device-side kernel launch") {
                LINK_DEVICE_RUNTIME
            } else if log.contains("open source file") && nvrtc.header_folders.is_empty() {
                INSTALL_HEADERS
            } else {
                ""
            };
            return Err(error!(Compile, "{name} does not compile:\n{log}"; "{remedy}"));
        };
        if !log.is_empty() {
            log::warn!("{log}");
        }
        for (symbol, instance) in compiled.symbols.iter().zip(&self.instances) {
            ptx += &format!("{INSTANCE_COMMENT}{symbol} {instance}\n");
        }
        Ok(ptx)
    }

    /// The user's options, with a target and the toolkit's headers.
    fn all_options(&self, nvrtc: &Nvrtc, architecture: u32) -> Result<Vec<String>> {
        let (major, minor) = nvrtc.version;
        let known = nvrtc.architectures.iter().copied().filter(|&known| known as u32 <= architecture).max();
        let target = known.ok_or_else(|| {
            error!(NoCompiler, "NVRTC {major}.{minor} no longer compiles for sm_{architecture}";
                "{}", nvrtc::install_advice())
        })?;
        let mut options = self.options.clone();
        if !options.iter().any(|option| option.starts_with("-arch") || option.starts_with("--gpu-architecture")) {
            options.push(format!("-arch=compute_{target}"));
        }
        options.extend(nvrtc.header_folders.iter().map(|folder| format!("-I{}", folder.display())));
        Ok(options)
    }

    /// Compiles for this machine, and has `load` give the PTX to the driver.
    ///
    /// A compiler that is newer than the driver labels all its PTX as new, whatever that uses. Such PTX is tried again
    /// under the driver's own version, and the driver still refuses any instruction that it lacks.
    pub(crate) fn load<T>(&self, architecture: u32, load: impl Fn(&str) -> Result<T>) -> Result<T> {
        let ptx = self.to_ptx(architecture)?;
        let too_new = match load(&ptx) {
            Err(error) if error.kind() == ErrorKind::PtxTooNew => error,
            loaded => return loaded,
        };
        match load(&with_version_of(&ptx, cuda::driver_version()?)) {
            Err(error) if matches!(error.kind(), ErrorKind::PtxTooNew | ErrorKind::Compile) => {
                Err(error!(PtxTooNew, "{}\n{}", too_new.problem(), error.problem();
                    "update the driver, or {}", nvrtc::install_advice()))
            }
            loaded => loaded,
        }
    }
}

/// The PTX, labelled with the newest version that a driver for this CUDA takes.
fn with_version_of(ptx: &str, (major, minor): (u32, u32)) -> String {
    // CUDA 12.0 has PTX 8.0, and the two rise together, except that CUDA 12.6 kept the PTX of 12.5.
    let ptx_major = major - 4;
    let ptx_minor = if major == 12 && minor > 5 { minor - 1 } else { minor };
    let relabel = |line: &str| match line.starts_with(".version") {
        true => format!(".version {ptx_major}.{ptx_minor}\n"),
        false => line.into(),
    };
    ptx.split_inclusive('\n').map(relabel).collect()
}

/// The version of NVRTC, as major and minor.
pub fn compiler_version() -> Result<(u32, u32)> {
    Nvrtc::get().map(|nvrtc| nvrtc.version)
}

#[test]
fn ptx_is_labelled_with_the_version_that_each_driver_takes() {
    for (driver, version) in [((12, 4), "8.4"), ((12, 5), "8.5"), ((12, 6), "8.5"), ((12, 9), "8.8"), ((13, 0), "9.0")]
    {
        let relabelled = with_version_of("// .version 1\n.version 9.5\n.target sm_75\n", driver);
        assert_eq!(relabelled, format!("// .version 1\n.version {version}\n.target sm_75\n"));
    }
}
