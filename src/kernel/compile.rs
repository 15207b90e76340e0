//! CUDA C++ to PTX, through NVRTC.
//!
//! cudarc's binding panics when NVRTC is missing, looks only on the library path and takes no headers,
//! so the few functions are looked up here.

use std::ffi::{CStr, CString, c_char, c_int};
use std::path::PathBuf;
use std::sync::OnceLock;

use cudarc::nvrtc::sys::nvrtcProgram;
use libloading::Library;

use super::code::MAX_CODE_BYTES;
use crate::cuda::driver::symbol;
use crate::error::{Error, ErrorKind, Result, ensure, error};

/// The text of `cuglass.cuh`, for builds with nvcc. A [`Source`] can always include it.
pub const HEADER: &str = include_str!("../../kernels/cuglass.cuh");

/// CUDA C++, to be compiled at run time. This needs NVRTC and no GPU.
#[derive(Clone, Debug)]
pub struct Source {
    name: String,
    text: String,
    options: Vec<String>,
}

impl Source {
    /// A source text, and the file name that the compiler's log gives it.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), options: Vec::new() }
    }

    /// Adds one of NVRTC's options, such as `-DSIZE=4`, `-Iinclude` or `--use_fast_math`.
    pub fn option(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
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
        // NVRTC does not end a line at a carriage return alone, so the first comment would swallow the file.
        let text = self.text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let (text, file, header) = (c_string(&text)?, c_string(name)?, c_string(HEADER)?);
        let nvrtc = nvrtc()?;
        let known = nvrtc.architectures.iter().copied().filter(|&known| known as u32 <= architecture).max();
        let target = known.ok_or_else(|| {
            error!(NoCompiler, "NVRTC {}.{} no longer compiles for sm_{architecture}", nvrtc.version.0, nvrtc.version.1;
                "install NVRTC 12, and name it in CUGLASS_NVRTC")
        })?;
        let mut options = self.options.clone();
        if !options.iter().any(|option| option.starts_with("-arch") || option.starts_with("--gpu-architecture")) {
            options.push(format!("-arch=compute_{target}"));
        }
        let includes =
            toolkits().map(|root| root.join("include")).filter(|folder| folder.join("cuda_fp16.h").is_file());
        options.extend(includes.take(1).map(|folder| format!("-I{}", folder.display())));
        let options = options.iter().map(|option| c_string(option)).collect::<Result<Vec<_>>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();

        let mut program = std::ptr::null_mut();
        // SAFETY: every string outlives the program, which is used only once it is made, and then destroyed.
        let (status, log, ptx) = unsafe {
            let status = (nvrtc.create)(
                &mut program,
                text.as_ptr(),
                file.as_ptr(),
                1,
                &header.as_ptr(),
                &c"cuglass.cuh".as_ptr(),
            );
            ensure!(status == 0, Compile, "nvrtcCreateProgram failed with error {status}"; "free some host memory");
            let status = (nvrtc.compile)(program, options.len() as c_int, options.as_ptr());
            let texts = (status, nvrtc.log.read(program), nvrtc.ptx.read(program));
            (nvrtc.destroy)(&mut program);
            texts
        };
        ensure!(status == 0, Compile, "{name} does not compile:\n{}", log.trim_end(); "");
        if !log.is_empty() {
            log::warn!("{}", log.trim_end());
        }
        Ok(ptx)
    }
}

/// The version of NVRTC, as major and minor.
pub fn compiler_version() -> Result<(u32, u32)> {
    nvrtc().map(|nvrtc| nvrtc.version)
}

type Strings = *const *const c_char;

struct Nvrtc {
    create: unsafe extern "C" fn(*mut nvrtcProgram, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int,
    compile: unsafe extern "C" fn(nvrtcProgram, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut nvrtcProgram) -> c_int,
    log: Output,
    ptx: Output,
    architectures: Vec<c_int>,
    version: (u32, u32),
    _library: Library,
}

/// The pair of functions that fetch one text from a program.
struct Output(
    unsafe extern "C" fn(nvrtcProgram, *mut usize) -> c_int,
    unsafe extern "C" fn(nvrtcProgram, *mut u8) -> c_int,
);

impl Output {
    /// # Safety
    /// The program is alive.
    unsafe fn read(&self, program: nvrtcProgram) -> String {
        let mut size = 0;
        // SAFETY: the buffer is at least as long as NVRTC asks.
        let text = unsafe {
            self.0(program, &mut size);
            let mut text = vec![0; size + 1];
            self.1(program, text.as_mut_ptr());
            text
        };
        CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned()
    }
}

/// The folders where a CUDA toolkit may be.
fn toolkits() -> impl Iterator<Item = PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    named.chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from)).filter(|root| root.is_absolute())
}

fn nvrtc() -> Result<&'static Nvrtc> {
    static NVRTC: OnceLock<Result<Nvrtc>> = OnceLock::new();
    NVRTC.get_or_init(open).as_ref().map_err(Error::clone)
}

fn open() -> Result<Nvrtc> {
    let (names, folders) = match cfg!(windows) {
        true => (["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"], ["bin/x64", "bin"]),
        false => (["libnvrtc.so.13", "libnvrtc.so.12"], ["lib64", "lib"]),
    };
    let named = std::env::var_os("CUGLASS_NVRTC").map(PathBuf::from);
    let folders =
        std::iter::once(PathBuf::new()).chain(toolkits().flat_map(|root| folders.map(|folder| root.join(folder))));
    let candidates: Vec<_> = match &named {
        Some(path) => vec![path.clone()],
        None => folders.flat_map(|folder| names.map(|name| folder.join(name))).collect(),
    };
    // SAFETY: NVRTC has no initialiser with preconditions.
    let library = candidates.iter().find_map(|path| unsafe { Library::new(path) }.ok()).ok_or_else(|| {
        error!(NoCompiler, "NVRTC ({}) was not found, and CUDA C++ needs it", named.as_ref().map_or(names.join(" or "), |path| format!("a library file at {}", path.display()));
            "install the CUDA toolkit, or `pip install nvidia-cuda-nvrtc-cu12` and set CUGLASS_NVRTC to its {}; \
             PTX needs neither", names[1])
    })?;
    let kind = ErrorKind::NoCompiler;
    // SAFETY: the types are those in nvrtc.h, the list has room for `count`, and the library is kept.
    unsafe {
        type Query = unsafe extern "C" fn(*mut c_int) -> c_int;
        let (mut count, mut version) = (0, (0, 0));
        symbol::<Query>(&library, "nvrtcGetNumSupportedArchs", kind)?(&mut count);
        let mut architectures = vec![0; count as usize];
        symbol::<Query>(&library, "nvrtcGetSupportedArchs", kind)?(architectures.as_mut_ptr());
        symbol::<unsafe extern "C" fn(*mut u32, *mut u32) -> c_int>(&library, "nvrtcVersion", kind)?(
            &mut version.0,
            &mut version.1,
        );
        Ok(Nvrtc {
            create: symbol(&library, "nvrtcCreateProgram", kind)?,
            compile: symbol(&library, "nvrtcCompileProgram", kind)?,
            destroy: symbol(&library, "nvrtcDestroyProgram", kind)?,
            log: Output(
                symbol(&library, "nvrtcGetProgramLogSize", kind)?,
                symbol(&library, "nvrtcGetProgramLog", kind)?,
            ),
            ptx: Output(symbol(&library, "nvrtcGetPTXSize", kind)?, symbol(&library, "nvrtcGetPTX", kind)?),
            architectures,
            version,
            _library: library,
        })
    }
}
