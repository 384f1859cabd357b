//! The sandbox on macOS. In a profile the last rule that matches decides, so parents come before children.

use ws_pty::sandbox::Network;

use super::{Access, Confinement};

/// This allows only the services that compilers and TLS look up, and no keychain, clipboard, Apple events or Launch
/// Services. The sysctls are named one by one, since `kern.procargs2` shows other processes' variables.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork ipc-posix* pseudo-tty file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw." "machdep.cpu." "kern.os" "kern.proc.pid." "kern.proc.pgrp." "net.routetable.")
  (sysctl-name "kern.argmax" "kern.bootargs" "kern.boottime" "kern.hostname" "kern.maxfiles" "kern.maxfilesperproc" "kern.maxproc"
    "kern.ngroups" "kern.secure_kernel" "kern.usrstack64" "kern.version" "sysctl.proc_cputype" "sysctl.proc_translated"
    "vm.loadavg"))
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.opendirectoryd.membership"
  "com.apple.system.logger" "com.apple.trustd.agent" "com.apple.ocspd" "com.apple.FSEvents"))
"#;
const DEVICES: &str = r#"(allow file-read-data file-write* file-ioctl (literal "/dev/null" "/dev/tty" "/dev/ptmx") (subpath "/dev/fd")
  (regex #"^/dev/ttys[0-9]+$"))
"#;
const OPEN_NETWORK: &str = r#"(allow system-socket)
(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"
  "com.apple.networkd"))
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
"#;
/// This allows no resolver either, since a look-up can carry a secret out.
const LISTED_NETWORK: &str = r#"(allow network-bind network-inbound (local ip "localhost:*"))
"#;

pub fn arguments(confinement: &Confinement) -> Vec<String> {
    let mut profile = BASE.to_owned();
    let mut words = vec!["/usr/bin/sandbox-exec".to_owned()];
    // Paths go in as parameters, so that no name of a folder can become part of the profile.
    for (number, (path, access)) in confinement.paths.iter().enumerate() {
        let read = if *access >= Access::Read { "allow" } else { "deny" };
        let write = if *access >= Access::Write { "allow" } else { "deny" };
        let scope = format!("(subpath (param \"P{number}\"))");
        profile += &format!("({read} file-read-data {scope})\n");
        profile += &format!("({write} file-write* network-bind network-outbound {scope})\n");
        profile += &format!("(deny file-write-unlink (literal (param \"P{number}\")))\n");
        if confinement.open_sockets.contains(path) {
            profile += &format!("(allow network-outbound {scope})\n");
        }
        if confinement.doors.contains(path) {
            profile += &format!("(allow file-write-data (require-all {scope} (vnode-type FIFO)))\n");
        }
        words.push(format!("-DP{number}={}", path.display()));
    }
    profile += DEVICES;
    match confinement.network {
        Network::Open => profile += OPEN_NETWORK,
        Network::Closed => {}
        Network::Listed => {
            profile += LISTED_NETWORK;
            for port in &confinement.loopback_ports {
                profile += &format!("(allow network-outbound (remote ip \"localhost:{port}\"))\n");
            }
        }
    }
    words.extend(["-p".into(), profile, "--".into()]);
    words
}
