"""Training PMDAPF's autoencoder, and distilling its encoder."""
