//! Normalizes two rows through the C ABI, with no crate.
//!
//!     rustc --edition 2021 ffi.rs $(pkg-config --libs-only-L bnorm)

use std::ffi::{c_void, CStr};
use std::os::raw::{c_char, c_int, c_uint};
use std::ptr::null_mut;

type Handle = *mut c_void;
type Status = c_int;

const CPU: c_int = 1;
const IN_ORDER: c_uint = 1;
const F32: c_int = 3;
const ROW_MAJOR: c_int = 3;
const INFERENCE: c_int = 96;
const SRC: c_int = 1;
const DST: c_int = 17;

#[repr(C)]
struct Argument(c_int, Handle);

#[link(name = "bnorm")]
#[rustfmt::skip]
extern "C" {
    fn bnorm_get_last_error() -> *const c_char;
    fn bnorm_engine_create(engine: *mut Handle, kind: c_int, index: usize) -> Status;
    fn bnorm_stream_create(stream: *mut Handle, engine: Handle, flags: c_uint) -> Status;
    fn bnorm_memory_desc_create_with_tag(
        desc: *mut Handle, ndims: c_int, dims: *const i64, data_type: c_int, tag: c_int) -> Status;
    fn bnorm_memory_create(
        memory: *mut Handle, desc: Handle, engine: Handle, data: *mut c_void) -> Status;
    fn bnorm_layer_normalization_forward_primitive_desc_create(
        desc: *mut Handle, engine: Handle, prop_kind: c_int, src: Handle, dst: Handle,
        stats: Handle, epsilon: f32, flags: c_uint, attr: Handle) -> Status;
    fn bnorm_primitive_create(primitive: *mut Handle, desc: Handle) -> Status;
    fn bnorm_primitive_execute(
        primitive: Handle, stream: Handle, count: c_int, args: *const Argument) -> Status;
    fn bnorm_stream_wait(stream: Handle) -> Status;
    fn bnorm_engine_destroy(engine: Handle) -> Status;
    fn bnorm_stream_destroy(stream: Handle) -> Status;
    fn bnorm_memory_desc_destroy(desc: Handle) -> Status;
    fn bnorm_memory_destroy(memory: Handle) -> Status;
    fn bnorm_primitive_desc_destroy(desc: Handle) -> Status;
    fn bnorm_primitive_destroy(primitive: Handle) -> Status;
}

fn check(status: Status) -> Result<(), String> {
    match status {
        0 => Ok(()),
        _ => Err(unsafe { CStr::from_ptr(bnorm_get_last_error()) }.to_string_lossy().into_owned()),
    }
}

/// A handle, with the function that destroys it.
struct Owned(Handle, unsafe extern "C" fn(Handle) -> Status);

impl Drop for Owned {
    fn drop(&mut self) {
        unsafe { (self.1)(self.0) };
    }
}

fn create(
    destroy: unsafe extern "C" fn(Handle) -> Status,
    make: impl FnOnce(*mut Handle) -> Status,
) -> Result<Owned, String> {
    let mut handle = null_mut();
    check(make(&mut handle))?;
    Ok(Owned(handle, destroy))
}

#[rustfmt::skip]
fn normalize_rows(values: &mut [f32], width: usize) -> Result<(), String> {
    let dims = [(values.len() / width) as i64, width as i64];
    unsafe {
        let engine = create(bnorm_engine_destroy, |out| bnorm_engine_create(out, CPU, 0))?;
        let stream = create(bnorm_stream_destroy, |out| bnorm_stream_create(out, engine.0, IN_ORDER))?;
        let rows = create(bnorm_memory_desc_destroy, |out| {
            bnorm_memory_desc_create_with_tag(out, 2, dims.as_ptr(), F32, ROW_MAJOR)
        })?;
        let memory = create(bnorm_memory_destroy, |out| {
            bnorm_memory_create(out, rows.0, engine.0, values.as_mut_ptr().cast())
        })?;
        let desc = create(bnorm_primitive_desc_destroy, |out| {
            bnorm_layer_normalization_forward_primitive_desc_create(
                out, engine.0, INFERENCE, rows.0, rows.0, null_mut(), 1e-5, 0, null_mut())
        })?;
        let primitive = create(bnorm_primitive_destroy, |out| bnorm_primitive_create(out, desc.0))?;
        let args = [Argument(SRC, memory.0), Argument(DST, memory.0)];
        check(bnorm_primitive_execute(primitive.0, stream.0, 2, args.as_ptr()))?;
        check(bnorm_stream_wait(stream.0))
    }
}

fn main() -> Result<(), String> {
    let mut values = [1., 2., 3., 4., 40001., 40002., 40003., 40004.];
    normalize_rows(&mut values, 4)?;
    println!("{}", values.map(|value| format!("{value:.3}")).join(" "));
    Ok(())
}
