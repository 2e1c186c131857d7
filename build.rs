//! The tables are embedded, so a change under `hosts/` has to rebuild the crate.

fn main() {
    println!("cargo::rerun-if-changed=hosts");
}
