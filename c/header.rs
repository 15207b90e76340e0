//! Prints cuglass.h. After a change to the API: `cargo run -p cuglass-c --example header > c/include/cuglass.h`.

use cuglass::Format;

/// The formats, from the library's own table.
fn formats() -> String {
    let constant = |format: &Format| {
        let name = format!("{format:?}");
        let (channels, numbers) = name.split_at(name.rfind(char::is_uppercase).expect("a name has capitals"));
        format!("    CUGLASS_FORMAT_{channels}_{numbers} = {},\n", format.to_vulkan().as_raw()).to_uppercase()
    };
    let constants: String = Format::ALL.iter().map(constant).collect();
    format!("\n// The formats of images. Each has the value of its `VkFormat`.\nenum CuglassFormat {{\n{constants}}};")
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = env!("CARGO_MANIFEST_DIR");
    let mut config = cbindgen::Config::from_file(format!("{folder}/cbindgen.toml"))?;
    *config.after_includes.get_or_insert_default() += &formats();
    let bindings = cbindgen::Builder::new().with_config(config).with_src(format!("{folder}/src/lib.rs")).generate()?;
    bindings.write(std::io::stdout());
    Ok(())
}
