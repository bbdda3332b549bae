//! Runs a snippet from Rust, with no crate. Build with:
//! rustc --edition 2021 hello.rs -C link-args="$(pkg-config --libs libsandbox)"

use std::error::Error;
use std::ffi::{CStr, CString};
use std::os::raw::{c_char, c_int, c_void};
use std::{ptr, slice};

#[link(name = "sandbox")]
extern "C" {
    fn sbx_create(config: *const c_void, sandbox: *mut *mut c_void) -> c_int;
    fn sbx_run(sandbox: *mut c_void, language: *const c_char, code: *const c_char) -> c_int;
    fn sbx_result(sandbox: *const c_void) -> *const c_void;
    fn sbx_result_stdout(result: *const c_void, size: *mut usize) -> *const u8;
    fn sbx_destroy(sandbox: *mut c_void);
    fn sbx_last_error() -> *const c_char;
}

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn check(status: c_int) -> Result<()> {
    if status >= 0 {
        return Ok(());
    }
    // SAFETY: the message is never NULL, and is copied before this thread's next call.
    let message = unsafe { CStr::from_ptr(sbx_last_error()) };
    Err(message.to_string_lossy().into())
}

struct Sandbox(*mut c_void);

impl Sandbox {
    fn new() -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: a NULL config stands for the defaults.
        check(unsafe { sbx_create(ptr::null(), &mut handle) })?;
        Ok(Self(handle))
    }

    /// Gives the program's stdout. A program that fails is not an error.
    fn run(&mut self, language: &str, code: &str) -> Result<&str> {
        let (language, code) = (CString::new(language)?, CString::new(code)?);
        let mut size = 0;
        // SAFETY: the result lasts until the next run or the drop, and the borrow rules both out.
        let stdout = unsafe {
            check(sbx_run(self.0, language.as_ptr(), code.as_ptr()))?;
            let text = sbx_result_stdout(sbx_result(self.0), &mut size);
            slice::from_raw_parts(text, size)
        };
        Ok(std::str::from_utf8(stdout)?)
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // SAFETY: the handle is ours alone.
        unsafe { sbx_destroy(self.0) }
    }
}

fn main() -> Result<()> {
    print!("{}", Sandbox::new()?.run("python", "print(6 * 7)")?);
    Ok(())
}
