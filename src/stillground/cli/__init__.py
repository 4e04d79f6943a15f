"""The command line. Each command imports its job only when run, so `--help` is quick."""
