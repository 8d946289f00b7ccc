"""The adapters for Triton. They are imported only after Triton is."""
