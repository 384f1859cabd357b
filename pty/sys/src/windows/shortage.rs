//! The errors that show that memory or handles have run out. A process may have millions of handles, so none are counted.

use std::io;

use windows_sys::Win32::Foundation::{
    ERROR_COMMITMENT_LIMIT, ERROR_NO_SYSTEM_RESOURCES, ERROR_NOT_ENOUGH_MEMORY, ERROR_OUTOFMEMORY,
};

pub use crate::types::Lack;

impl Lack {
    pub fn of(error: &io::Error) -> Option<Self> {
        let code = error.raw_os_error()? as u32;
        [ERROR_NOT_ENOUGH_MEMORY, ERROR_OUTOFMEMORY, ERROR_NO_SYSTEM_RESOURCES, ERROR_COMMITMENT_LIMIT]
            .contains(&code)
            .then_some(Self::Memory)
    }
}

pub fn is_shortage(error: &io::Error) -> bool {
    Lack::of(error).is_some()
}

pub fn has_spare_descriptors(_count: u64) -> bool {
    true
}

pub fn raise_descriptor_limit(_wanted: u64) -> io::Result<()> {
    Ok(())
}
