"""A drawn night scene, and the pictures that show what is found in it."""
