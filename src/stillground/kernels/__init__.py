"""What the methods' compiled kernels share: the compiler's settings, vectors and threads."""
