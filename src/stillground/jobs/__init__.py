"""The jobs that join the stages: reading, a method, and writing."""
