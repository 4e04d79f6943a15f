"""PMDAPF (García-González et al.), and its variant with a distilled encoder."""
