"""The parts of `watch`: a process for each camera, and what looks after them."""
