//! Link options that shorten the loading of the program, which is the largest part of a jail's start.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

/// The first glibc whose loader reads packed relocations.
const PACKING_GLIBC: (u32, u32) = (2, 36);
const START_UP_FUNCTIONS: &str = include_str!("start-up-functions.txt");

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("PROFILE").is_ok_and(|profile| profile == "release") {
        gather_start_up_functions();
    }
    // What this machine's tools say holds only for a program that is to run on its like.
    let Some(glibc) = glibc_version().filter(|_| env::var("HOST") == env::var("TARGET")) else { return };
    if glibc >= PACKING_GLIBC {
        link_with("-z,pack-relative-relocs");
    }
    // With the jail crate's `pow`, and the `libm` crate for our own sums, nothing is wanted of libm.so.
    link_with("--defsym=pow=coldframe_pow");
    // The unwinder is all that the program wants of libgcc_s.
    if let Some(unwinder) =
        answer("cc", "-print-file-name=libgcc_eh.a").filter(|path| Path::new(path).is_file())
    {
        link_with(&format!("--whole-archive,{unwinder},--no-whole-archive"));
    }
}

/// Left where they fall, they have the kernel map and unmap three times as many pages of the program.
fn gather_start_up_functions() {
    let gather = |paragraph: &str| {
        let patterns = paragraph.lines().filter(|line| !line.starts_with('#'));
        let sections: String = patterns.map(|name| format!(".text.{name} .text.unlikely.{name}\n")).collect();
        format!("*({sections})\n")
    };
    let groups: String = START_UP_FUNCTIONS.split("\n\n").map(gather).collect();
    let script = output_folder().join("start-up.ld");
    fs::write(&script, format!("SECTIONS {{ .text.start_up : {{ {groups} }} }} INSERT BEFORE .text;\n"))
        .expect("cargo's output folder is writable");
    let option = format!("-T{}", script.display());
    // mold and gold read no such script.
    if linker_takes(&option) {
        println!("cargo::rustc-link-arg-bins={option}");
    }
}

/// Links an empty program in the way that cargo will link this one.
fn linker_takes(option: &str) -> bool {
    let variable = |name| env::var(name).unwrap_or_default();
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["-", "--test", "--target", &variable("TARGET"), &format!("-Clink-arg={option}")]);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc
        .arg("--out-dir")
        .arg(output_folder())
        .stdin(Stdio::null())
        .status()
        .is_ok_and(|ended| ended.success())
}

fn output_folder() -> PathBuf {
    env::var_os("OUT_DIR").expect("cargo sets it for a build script").into()
}

fn link_with(options: &str) {
    println!("cargo::rustc-link-arg-bins=-Wl,{options}");
}

fn glibc_version() -> Option<(u32, u32)> {
    let version = answer("getconf", "GNU_LIBC_VERSION")?;
    let mut numbers = version.strip_prefix("glibc ")?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

fn answer(program: &str, question: &str) -> Option<String> {
    Some(String::from_utf8(Command::new(program).arg(question).output().ok()?.stdout).ok()?.trim().into())
}
