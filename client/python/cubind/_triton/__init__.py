"""The adapters for Triton."""

# Importing Triton runs the plug-in's hooks, which must find none of these modules half loaded.
import triton  # noqa: F401
