"""Reading and writing video and pictures. Only this package imports PyAV."""
