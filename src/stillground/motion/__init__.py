"""From masks to the objects in them. No I/O."""
