"""The default method. `docs/stillnet.md` explains it."""
