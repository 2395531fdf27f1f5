"""Machine-readable reports, one module per format."""
