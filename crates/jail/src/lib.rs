//! coldframe's kernel jail: namespaces, mounts, Landlock and seccomp.
