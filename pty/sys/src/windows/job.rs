//! Job objects. A process that is in one cannot leave it, and neither can any that it starts.

use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{ERROR_MORE_DATA, HANDLE};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_BREAKAWAY_OK, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicProcessIdList, JobObjectExtendedLimitInformation,
    QueryInformationJobObject, SetInformationJobObject,
};

use super::win32::{check, has_code, own};

const MAX_LISTED: usize = 1024;

/// `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room for its list.
#[repr(C)]
struct Members {
    assigned: u32,
    listed: u32,
    ids: [usize; MAX_LISTED],
}

/// Its processes are killed when it is dropped, or when this process ends in any way.
pub struct Job(OwnedHandle);

impl Job {
    /// `process` is open, with the rights to set its quotas and to end it.
    pub fn around(process: HANDLE) -> io::Result<Self> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        let size = size_of_val(&limits) as u32;
        // SAFETY: the job's handle is new, and `limits` is the structure of that class.
        unsafe {
            let job = own(CreateJobObjectW(null(), null()))?;
            let handle = job.as_raw_handle();
            check(SetInformationJobObject(
                handle,
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size,
            ))?;
            check(AssignProcessToJobObject(handle, process))?;
            Ok(Self(job))
        }
    }

    /// The ids of its living processes, or of the first thousand.
    pub fn members(&self) -> io::Result<Vec<u32>> {
        let mut members = Members { assigned: 0, listed: 0, ids: [0; MAX_LISTED] };
        let size = size_of::<Members>() as u32;
        let job = self.0.as_raw_handle();
        // SAFETY: `members` is the structure of that class, and has that size.
        let listed = check(unsafe {
            QueryInformationJobObject(job, JobObjectBasicProcessIdList, (&raw mut members).cast(), size, null_mut())
        });
        match listed {
            Err(error) if !has_code(&error, ERROR_MORE_DATA) => Err(error),
            _ => Ok(members.ids.iter().take(members.listed as usize).map(|id| *id as u32).collect()),
        }
    }
}

/// Whether this process is in a job that lets a child start outside it, as that of an SSH login does.
pub fn allows_breakaway() -> bool {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    let size = size_of_val(&limits) as u32;
    // SAFETY: `limits` is the structure of that class. No handle means this process's own job.
    let has_job = unsafe {
        QueryInformationJobObject(
            null_mut(),
            JobObjectExtendedLimitInformation,
            (&raw mut limits).cast(),
            size,
            null_mut(),
        )
    };
    has_job != 0 && limits.BasicLimitInformation.LimitFlags & JOB_OBJECT_LIMIT_BREAKAWAY_OK != 0
}
