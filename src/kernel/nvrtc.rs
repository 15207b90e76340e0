//! Finding NVRTC, and calling it.
//!
//! cudarc's binding panics when NVRTC is missing, looks only on the library path and takes no headers,
//! so the few functions are looked up here.

use std::ffi::{CStr, CString, c_char, c_int};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cudarc::nvrtc::sys::nvrtcProgram;
use libloading::Library;

use super::toolkit;
use crate::cuda::driver::{self, symbol};
use crate::error::{Error, ErrorKind, Result, ensure, error};

/// NVRTC's file names, newest first.
const NAMES: [&str; 2] =
    if cfg!(windows) { ["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"] } else { ["libnvrtc.so.13", "libnvrtc.so.12"] };

/// How to get an NVRTC that suits every supported driver and GPU.
pub(super) fn install_advice() -> String {
    let folder = if cfg!(windows) { "bin" } else { "lib" };
    format!(
        "run `pip install --target nvrtc nvidia-cuda-nvrtc-cu12==12.4.127`, and set CUGLASS_NVRTC to the full path of \
         nvrtc/nvidia/cuda_nvrtc/{folder}/{}",
        NAMES[1]
    )
}

type Strings = *const *const c_char;
type Version = (u32, u32);

pub(super) struct Nvrtc {
    create: unsafe extern "C" fn(*mut nvrtcProgram, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int,
    compile: unsafe extern "C" fn(nvrtcProgram, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut nvrtcProgram) -> c_int,
    add_name: unsafe extern "C" fn(nvrtcProgram, *const c_char) -> c_int,
    lowered_name: unsafe extern "C" fn(nvrtcProgram, *const c_char, *mut *const c_char) -> c_int,
    log: TextGetter,
    ptx: TextGetter,
    /// The GPUs that it compiles for, as 90 for compute capability 9.0.
    pub architectures: Vec<c_int>,
    pub version: Version,
    /// Where the headers of its toolkit are.
    pub header_folders: Vec<PathBuf>,
    _builtins: Option<Library>,
    _library: Library,
}

/// The pair of functions that fetch one text from a program.
struct TextGetter {
    size: unsafe extern "C" fn(nvrtcProgram, *mut usize) -> c_int,
    text: unsafe extern "C" fn(nvrtcProgram, *mut u8) -> c_int,
}

impl TextGetter {
    /// # Safety
    /// The program is alive.
    unsafe fn get(&self, program: nvrtcProgram) -> String {
        let mut size = 0;
        // SAFETY: the buffer is at least as long as NVRTC asks.
        let text = unsafe {
            (self.size)(program, &mut size);
            let mut text = vec![0; size + 1];
            (self.text)(program, text.as_mut_ptr());
            text
        };
        CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned()
    }
}

/// A source file or a header, in memory.
pub(super) struct File {
    pub name: CString,
    pub text: CString,
}

/// What the compiler printed and, if it succeeded, the PTX.
pub(super) struct Compiled {
    pub log: String,
    pub ptx: Option<String>,
    /// The symbol of each instance that was asked for.
    pub symbols: Vec<String>,
}

impl Nvrtc {
    /// The NVRTC of this process, which is chosen on first use.
    pub fn get() -> Result<&'static Self> {
        static NVRTC: OnceLock<Result<Nvrtc>> = OnceLock::new();
        NVRTC.get_or_init(find).as_ref().map_err(Error::clone)
    }

    fn open(path: &Path) -> Option<Self> {
        let kind = ErrorKind::NoCompiler;
        // SAFETY: NVRTC has no initialiser with preconditions. The types are those in nvrtc.h, the list has room for
        // `count`, and the library is kept beside its functions.
        unsafe {
            type GetIntegers = unsafe extern "C" fn(*mut c_int) -> c_int;
            type GetVersion = unsafe extern "C" fn(*mut u32, *mut u32) -> c_int;
            let library = Library::new(path).ok()?;
            let mut count = 0;
            symbol::<GetIntegers>(&library, "nvrtcGetNumSupportedArchs", kind).ok()?(&mut count);
            let mut architectures = vec![0; count as usize];
            symbol::<GetIntegers>(&library, "nvrtcGetSupportedArchs", kind).ok()?(architectures.as_mut_ptr());
            let mut version = (0, 0);
            symbol::<GetVersion>(&library, "nvrtcVersion", kind).ok()?(&mut version.0, &mut version.1);
            // Some builds of NVRTC look for this library on the search path, and not beside themselves.
            let (major, minor) = version;
            let builtins = path.with_file_name(match cfg!(windows) {
                true => format!("nvrtc-builtins64_{major}{minor}.dll"),
                false => format!("libnvrtc-builtins.so.{major}.{minor}"),
            });
            Some(Self {
                create: symbol(&library, "nvrtcCreateProgram", kind).ok()?,
                compile: symbol(&library, "nvrtcCompileProgram", kind).ok()?,
                destroy: symbol(&library, "nvrtcDestroyProgram", kind).ok()?,
                add_name: symbol(&library, "nvrtcAddNameExpression", kind).ok()?,
                lowered_name: symbol(&library, "nvrtcGetLoweredName", kind).ok()?,
                log: TextGetter {
                    size: symbol(&library, "nvrtcGetProgramLogSize", kind).ok()?,
                    text: symbol(&library, "nvrtcGetProgramLog", kind).ok()?,
                },
                ptx: TextGetter {
                    size: symbol(&library, "nvrtcGetPTXSize", kind).ok()?,
                    text: symbol(&library, "nvrtcGetPTX", kind).ok()?,
                },
                architectures,
                version,
                header_folders: toolkit::header_folders(path),
                _builtins: Library::new(builtins).ok(),
                _library: library,
            })
        }
    }

    pub fn compile(
        &self,
        source: &File,
        headers: &[File],
        options: &[CString],
        instances: &[CString],
    ) -> Result<Compiled> {
        let names: Vec<_> = headers.iter().map(|header| header.name.as_ptr()).collect();
        let texts: Vec<_> = headers.iter().map(|header| header.text.as_ptr()).collect();
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let count = headers.len() as c_int;
        let mut program = std::ptr::null_mut();
        // SAFETY: every string outlives the program, which is used only once it is made, and then destroyed.
        unsafe {
            let status = (self.create)(
                &mut program,
                source.text.as_ptr(),
                source.name.as_ptr(),
                count,
                texts.as_ptr(),
                names.as_ptr(),
            );
            ensure!(status == 0, Compile, "nvrtcCreateProgram failed with error {status}"; "free some host memory");
            for instance in instances {
                (self.add_name)(program, instance.as_ptr());
            }
            let status = (self.compile)(program, options.len() as c_int, options.as_ptr());
            let symbol_of = |instance: &CString| {
                let mut symbol = c"".as_ptr();
                (self.lowered_name)(program, instance.as_ptr(), &mut symbol);
                CStr::from_ptr(symbol).to_string_lossy().into_owned()
            };
            let compiled = Compiled {
                log: self.log.get(program),
                ptx: (status == 0).then(|| self.ptx.get(program)),
                symbols: instances.iter().filter(|_| status == 0).map(symbol_of).collect(),
            };
            (self.destroy)(&mut program);
            Ok(compiled)
        }
    }
}

fn find() -> Result<Nvrtc> {
    let missing = |what: String| {
        error!(NoCompiler, "NVRTC ({what}) was not found, and CUDA C++ needs it";
            "install the CUDA toolkit, or {}; PTX needs neither", install_advice())
    };
    if let Some(path) = std::env::var_os("CUGLASS_NVRTC").filter(|path| !path.is_empty()).map(PathBuf::from) {
        return Nvrtc::open(&path).ok_or_else(|| missing(format!("a library file at {}", path.display())));
    }
    let in_toolkits = toolkit::roots().flat_map(|root| toolkit::library_folders(&root));
    let folders = std::iter::once(PathBuf::new()).chain(in_toolkits);
    let installed =
        folders.flat_map(|folder| NAMES.map(|name| folder.join(name))).filter_map(|path| Nvrtc::open(&path));
    choose(installed, |nvrtc| nvrtc.version, driver::driver_version().ok()).ok_or_else(|| missing(NAMES.join(" or ")))
}

/// The first compiler that is no newer than the driver or, if all are newer, the oldest.
fn choose<T>(
    installed: impl Iterator<Item = T>,
    version: impl Fn(&T) -> Version,
    driver: Option<Version>,
) -> Option<T> {
    let mut too_new = Vec::new();
    for compiler in installed {
        if driver.is_none_or(|driver| version(&compiler) <= driver) {
            return Some(compiler);
        }
        too_new.push(compiler);
    }
    too_new.into_iter().min_by_key(version)
}

#[test]
fn the_compiler_is_chosen_to_suit_the_driver() {
    let chosen = |driver| choose([(13, 1), (12, 6), (12, 9)].into_iter(), |&version| version, driver);
    assert_eq!(chosen(None), Some((13, 1)));
    assert_eq!(chosen(Some((13, 1))), Some((13, 1)));
    assert_eq!(chosen(Some((13, 0))), Some((12, 6)));
    assert_eq!(chosen(Some((12, 4))), Some((12, 6)));
}
