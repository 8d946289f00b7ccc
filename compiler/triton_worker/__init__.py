"""The Triton engine's worker. It runs in the user's Python, and needs nothing there but Triton."""
