//! Compiles the one C++ file, and names the shared library as it is installed.

fn main() {
    println!("cargo::rerun-if-changed=src/callback.cpp");
    cc::Build::new().cpp(true).std("c++11").flag_if_supported("/EHs").file("src/callback.cpp").compile("callback");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        let version = concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"));
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuglass.so.{version}");
    }
}
