//! Finds libglyd or builds it, and links it so that the application finds it at run time.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const LIBRARY: &str = "libglyd.so.0";

fn main() {
    println!("cargo::rerun-if-changed=src/lib.rs");
    if let Err(error) = link() {
        eprintln!("{error}");
        std::process::exit(1);
    }
}

fn link() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    if env::var_os("CARGO_CFG_WINDOWS").is_some() {
        return link_for_windows(&out);
    }
    if let Some(path) = setting("GLYD_RUNTIME_PATH") {
        return link_by_path(Path::new(&path), &out);
    }
    let folder = match setting("GLYD_LIB_DIR").or_else(installed_folder) {
        Some(folder) => PathBuf::from(folder),
        None => build_checkout(&out)?,
    };
    if !folder.is_absolute() || !folder.join(LIBRARY).is_file() {
        let problem = format!("{folder:?} is not the absolute path of a folder with {LIBRARY}");
        return Err(io::Error::other(problem));
    }
    link_by_path(&folder.canonicalize()?.join(LIBRARY), &out)
}

/// Windows finds a DLL by its name alone: beside the program, or on PATH. `cargo run` and
/// `cargo test` add a folder of libraries to PATH only if it is under `target/`, hence the copy.
fn link_for_windows(out: &Path) -> io::Result<()> {
    let folder = PathBuf::from(setting("GLYD_LIB_DIR").unwrap_or_default());
    let library = folder.with_file_name("bin").join("glyd.dll");
    if !folder.is_absolute() || !folder.join("glyd.lib").is_file() || !library.is_file() {
        return Err(io::Error::other(format!(
            "Unpack Glyd's zip file for Windows, and set GLYD_LIB_DIR to the absolute path of its \
             lib folder. It is now {folder:?}."
        )));
    }
    println!("cargo::rerun-if-changed={}", library.display());
    // `fs::copy` would carry a read-only attribute over, and the next copy would fail.
    fs::write(out.join("glyd.dll"), fs::read(library)?)?;
    println!("cargo::rustc-link-search=native={}", out.display());
    println!("cargo::rustc-link-search=native={}", folder.display());
    println!("cargo::rustc-link-lib=dylib=glyd");
    Ok(())
}

fn setting(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn installed_folder() -> Option<String> {
    println!("cargo::rerun-if-env-changed=PKG_CONFIG_PATH");
    let package = concat!("glyd >= ", env!("CARGO_PKG_VERSION"));
    let mut query = Command::new("pkg-config");
    let answer = query.args(["--variable=libdir", package]).output().ok()?;
    // pkg-config escapes a path's spaces for the shell.
    let folder = String::from_utf8(answer.stdout).ok()?.replace("\\ ", " ");
    answer.status.success().then(|| folder.trim_end().into())
}

/// Returns the folder of the library.
fn build_checkout(out: &Path) -> io::Result<PathBuf> {
    let checkout = env::current_dir()?.ancestors().nth(3).map(PathBuf::from);
    let Some(checkout) = checkout.filter(|root| root.join("include/glyd.h").is_file()) else {
        return Err(io::Error::other(
            "libglyd was not found. Install it where pkg-config sees it, set GLYD_LIB_DIR to its \
             folder, or depend on Glyd's git repository to have it built.",
        ));
    };
    for part in ["CMakeLists.txt", "cmake", "include", "core", "graphs", "kernels"] {
        println!("cargo::rerun-if-changed={}", checkout.join(part).display());
    }
    let build = out.join("build");
    let settings = setting("GLYD_CMAKE_ARGS").unwrap_or_default();
    run(Command::new("cmake")
        .args([Path::new("-S"), &checkout, Path::new("-B"), &build])
        .args(["-DGLYD_TOOLS=OFF", "-DGLYD_TESTS=OFF"])
        .args(settings.split_whitespace()))?;
    run(Command::new("cmake")
        .args([Path::new("--build"), &build])
        .args(["--target", "glyd_shared", "--parallel"])
        .args(env::var_os("NUM_JOBS")))?;
    Ok(build)
}

/// Cargo does not pass a dependency's rpath on to the application. So the application is linked
/// with an import library: empty functions under a SONAME that is the real library's path. The
/// linker records that name, and the loader opens it without a search.
fn link_by_path(library: &Path, out: &Path) -> io::Result<()> {
    let mut source = String::new();
    for declaration in include_str!("src/lib.rs").split("pub fn ").skip(1) {
        let (name, _) = declaration.split_once('(').expect("it has parameters");
        source += &format!("void {name}(void) {{}}\n");
    }
    fs::write(out.join("import.c"), source)?;
    let compiler = env::var_os("RUSTC_LINKER").unwrap_or("cc".into());
    run(Command::new(compiler)
        .current_dir(out)
        .args(["-shared", "-nostdlib", "import.c", "-o", "libglyd_import.so"])
        .args(["-Xlinker", "-soname", "-Xlinker"])
        .arg(library))?;
    println!("cargo::rustc-link-search=native={}", out.display());
    println!("cargo::rustc-link-lib=dylib=glyd_import");
    Ok(())
}

fn run(command: &mut Command) -> io::Result<()> {
    let problem = match command.status() {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    };
    Err(io::Error::other(format!("{command:?} failed: {problem}")))
}
