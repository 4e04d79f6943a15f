"""Training stillnet on synthetic scenes that run through its real update loop."""
