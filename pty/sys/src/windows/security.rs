//! Keeping things to this user. What `ws` makes names the user as its owner, and gives nobody else any right.

use std::io;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, GetNamedSecurityInfoW,
    GetSecurityInfo, SDDL_REVISION_1, SE_FILE_OBJECT, SE_KERNEL_OBJECT, SetNamedSecurityInfoW,
};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetSecurityDescriptorControl, GetSecurityDescriptorDacl, GetTokenInformation,
    OWNER_SECURITY_INFORMATION, PROTECTED_DACL_SECURITY_INFORMATION, PSECURITY_DESCRIPTOR, PSID, SE_DACL_PROTECTED,
    SECURITY_ATTRIBUTES, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::win32::{check, check_code, own, wide};

/// These own what an elevated process or the system makes. They can take any file anyway.
const ADMINISTRATORS_AND_SYSTEM: [&str; 2] = ["S-1-5-32-544", "S-1-5-18"];

/// A security descriptor that the system has allocated.
pub struct Descriptor(PSECURITY_DESCRIPTOR);

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: it is null, or was allocated for this value alone.
        unsafe { LocalFree(self.0) };
    }
}

impl Descriptor {
    pub fn for_pipe() -> io::Result<Self> {
        let user = current_user()?;
        Self::parse(&format!("O:{user}D:P(A;;GA;;;{user})"))
    }

    /// All that is made in the folder inherits its rights.
    fn for_folder() -> io::Result<Self> {
        Self::parse(&format!("D:P(A;OICI;FA;;;{})(A;OICI;FA;;;SY)", current_user()?))
    }

    fn parse(text: &str) -> io::Result<Self> {
        let text = wide(text);
        let mut descriptor = Self(null_mut());
        // SAFETY: the text ends with a NUL, and `descriptor` frees what it is given.
        check(unsafe {
            ConvertStringSecurityDescriptorToSecurityDescriptorW(
                text.as_ptr(),
                SDDL_REVISION_1,
                &mut descriptor.0,
                null_mut(),
            )
        })?;
        Ok(descriptor)
    }

    /// They point into `self`.
    pub fn attributes(&self) -> SECURITY_ATTRIBUTES {
        SECURITY_ATTRIBUTES {
            nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
            lpSecurityDescriptor: self.0,
            bInheritHandle: 0,
        }
    }
}

/// # Safety
/// `sid` must point to a SID.
unsafe fn text_of(sid: PSID) -> io::Result<String> {
    let mut text = null_mut();
    // SAFETY: the call allocates a string that ends with a NUL, which is read up to there and then freed.
    unsafe {
        check(ConvertSidToStringSidW(sid, &mut text))?;
        let length = (0..).take_while(|at| *text.add(*at) != 0).count();
        let copy = String::from_utf16_lossy(std::slice::from_raw_parts(text, length));
        LocalFree(text.cast());
        Ok(copy)
    }
}

fn current_user() -> io::Result<String> {
    // This is aligned for pointers, and longer than a user with the longest SID.
    let mut user = [0usize; 32];
    let mut token = null_mut();
    let mut length = 0;
    // SAFETY: the call fills `user` with a `TOKEN_USER` and the SID that this points to.
    unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let token = own(token)?;
        let room = size_of_val(&user) as u32;
        check(GetTokenInformation(token.as_raw_handle(), TokenUser, user.as_mut_ptr().cast(), room, &mut length))?;
        text_of((*user.as_ptr().cast::<TOKEN_USER>()).User.Sid)
    }
}

/// All users share the names of pipes, so another could take one that has become free. But none can give it our owner.
pub fn ensure_own_pipe(pipe: &impl AsRawHandle) -> io::Result<()> {
    let mut descriptor = Descriptor(null_mut());
    let mut owner = null_mut();
    // SAFETY: `owner` points into `descriptor`, which outlives its use.
    let owner = unsafe {
        check_code(GetSecurityInfo(
            pipe.as_raw_handle(),
            SE_KERNEL_OBJECT,
            OWNER_SECURITY_INFORMATION,
            &mut owner,
            null_mut(),
            null_mut(),
            null_mut(),
            &mut descriptor.0,
        ))?;
        text_of(owner)?
    };
    if owner == current_user()? { Ok(()) } else { Err(io::Error::other("the pipe belongs to another user")) }
}

/// Leaves a folder to this user, unless it has rights of its own already. It refuses one of another user's.
pub fn make_folder_private(folder: &Path) -> io::Result<()> {
    let name = wide(folder);
    let mut descriptor = Descriptor(null_mut());
    let mut owner = null_mut();
    let mut control = 0;
    // SAFETY: the name ends with a NUL, and `owner` points into `descriptor`, which outlives its use.
    let owner = unsafe {
        check_code(GetNamedSecurityInfoW(
            name.as_ptr(),
            SE_FILE_OBJECT,
            OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION,
            &mut owner,
            null_mut(),
            null_mut(),
            null_mut(),
            &mut descriptor.0,
        ))?;
        check(GetSecurityDescriptorControl(descriptor.0, &mut control, &mut 0))?;
        if owner.is_null() { None } else { Some(text_of(owner)?) }
    };
    // A FAT disk keeps no rights, and names nobody or everybody as the owner.
    let Some(owner) = owner.filter(|owner| owner != "S-1-1-0") else { return Ok(()) };
    if owner != current_user()? && !ADMINISTRATORS_AND_SYSTEM.contains(&owner.as_str()) {
        return Err(io::Error::other(format!("{} belongs to another user", folder.display())));
    }
    if control & SE_DACL_PROTECTED != 0 {
        return Ok(());
    }
    let private = Descriptor::for_folder()?;
    let mut rights = null_mut();
    let changed = DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION;
    // SAFETY: `rights` points into `private`, which outlives its use.
    unsafe {
        check(GetSecurityDescriptorDacl(private.0, &mut 0, &mut rights, &mut 0))?;
        check_code(SetNamedSecurityInfoW(
            name.as_ptr(),
            SE_FILE_OBJECT,
            changed,
            null_mut(),
            null_mut(),
            rights,
            null(),
        ))
    }
}
