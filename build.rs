//! On Linux, links `ws` at a fixed address.
//!
//! Every terminal is a process of this binary. Relocating it dirties about 700 KiB in each, which is more
//! than the rest of a keeper, and takes a millisecond at every start. Libraries, stack and heap stay randomised.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Cargo sees a change to a file that is built in, but not a new one.
    println!("cargo::rerun-if-changed=ui/web/dist");
    let target = std::env::var("TARGET").unwrap_or_default();
    if target.ends_with("-linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
